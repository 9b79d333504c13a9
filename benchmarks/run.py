"""Every speed and memory figure of docs/performance.md. Run: python benchmarks/run.py [TREE]"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
NEWEST = Path(os.environ.get("CWSR_KERNELS", Path.home() / ".cache/cwsr-kernels")) / "newest"
CWSR = [sys.executable, "-m", "cwsr"]
SCONS = [sys.executable, "-m", "SCons", "-Q"]
TARGETS = "from cwsr.arch import TARGETS; print(*TARGETS)"
SPIN = (0xBF82_FFFF).to_bytes(4, "little") * 2  # s_branch to itself, at both entries of a gfx9 handler


def measure(command, folder=None, runs=1):
    """Wall seconds and the peak megabytes of its largest process, from the quickest run."""

    def once():
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit(f"{command} failed")
        return time.perf_counter() - start, usage.ru_maxrss // 1024

    return min(once() for _ in range(runs))


def show(title, *results):
    print(f"{title:<40}" + "".join(f"{seconds:>8.2f} s{peak:>6} MB" for seconds, peak in results), flush=True)


def verifier(tree, folder):
    print(f"{'cwsr verify, one core':<40}{'ours':>19}{'the kernel':>19}")
    # Asked of a child, so that this process stays small: children inherit its peak memory.
    for name in subprocess.check_output([sys.executable, "-c", TARGETS], text=True).split():
        show(f"  {name}", *(measure([*CWSR, "verify", *given, "-t", name, "-j1"]) for given in ([], [tree])))
    show("all eleven, all cores", *(measure([*CWSR, "verify", *given]) for given in ([], [tree])))
    (folder / "spin.bin").write_bytes(SPIN)
    show("an endless loop, one core", measure([*CWSR, "verify", folder / "spin.bin", "-t", "gfx9", "-j1"]))


def builds(folder):
    shutil.copytree(HERE.parent / "cwsr", folder / "cwsr")
    shutil.copy(HERE.parent / "SConstruct", folder)
    for arguments in (["target=gfx12"], ["target=all"]):
        shutil.rmtree(folder / "out", ignore_errors=True)
        show(f"scons {arguments[0]}, cold", measure([*SCONS, *arguments], folder))
        show(f"scons {arguments[0]}, nothing to do", measure([*SCONS, *arguments], folder, runs=5))
    show("cwsr --help", measure([*CWSR, "--help"], runs=5))


def main():
    tree = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else NEWEST
    subprocess.run([sys.executable, HERE / "assembler.py", tree], check=True)
    with tempfile.TemporaryDirectory() as name:
        verifier(tree, Path(name))
        builds(Path(name))
    subprocess.run([sys.executable, HERE / "dump.py"], check=True)


if __name__ == "__main__":
    main()
