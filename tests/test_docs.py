"""Runs every `$` line of the manual's console blocks, page by page. A line's `# exit N` is its status; else 0."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cwsr import api
from cwsr.kernel.tree import AMDKFD

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    return [line[2:] for block in blocks(page, "console") for line in block.splitlines() if line.startswith("$ ")]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands(page, kernels, tmp_path):
    for name, tree in (("linux", "newest"), ("linux-6.12", "6.12")):
        shutil.copytree(kernels[tree] / AMDKFD, tmp_path / name / AMDKFD)
    shutil.copy(ROOT / "SConstruct", tmp_path)
    for block in blocks(page, "toml"):
        if named := re.match(r"# (\S+\.toml)\n", block):
            (tmp_path / named[1]).write_text(block)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in commands(page):
        run = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        status = re.search(r"# exit (\d)", command)
        assert (command, run.returncode) == (command, int(status[1]) if status else 0), run.stdout[-2000:] + run.stderr
        assert "Traceback" not in run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", page.read_text())):
        linked = page.parent / file if file else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_ci_runs_the_readmes_test_command():
    assert blocks(PAGES[0], "sh")[1].strip() in (ROOT / ".ci/run").read_text()


def test_the_public_api_is_listed():
    table = (ROOT / "docs/integrate.md").read_text().partition("| in `cwsr.api`")[2]
    assert set(re.findall(r"^\| `(\w+)", table, re.M)) == set(api.__all__)


def test_the_api_parses_a_record():
    record = api.wave_record("GFX1201", vgprs=8, lds=512)
    assert record.parse(bytes(range(128)) * 17).vgprs[1][0] == 0x03020100
    with pytest.raises(api.CwsrError, match="8 to 256"):
        api.wave_record("gfx12", vgprs=7)
