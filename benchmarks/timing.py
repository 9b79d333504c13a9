"""What the speed benchmarks share. It imports nothing of cwsr's, since a child inherits its parent's peak memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

CWSR = [sys.executable, "-m", "cwsr"]
ROOT = Path(__file__).parents[1]


class Usage(NamedTuple):
    wall: float
    cpu: float
    megabytes: int
    """The peak of the largest process."""


def chosen_tree():
    newest = Path(os.environ.get("CWSR_KERNELS", Path.home() / ".cache/cwsr-kernels")) / "newest"
    return Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else newest


def compile_package(root=ROOT):
    """As pip does on installing, so that no run pays for compiling."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", root / "cwsr"], check=True)


def measure(*commands, runs=1, statuses=(0,), folder=None):
    """The quickest of several runs of these commands, one after another."""

    def once():
        start, cpu, peak = time.perf_counter(), 0, 0
        for command in commands:
            child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, outcome, usage = os.wait4(child.pid, 0)
            if (status := os.waitstatus_to_exitcode(outcome)) not in statuses:
                sys.exit(f"{command} exited with {status}")
            cpu, peak = cpu + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024)
        return Usage(time.perf_counter() - start, cpu, peak // 1_000_000)

    return min(once() for _ in range(runs))
