"""The main job, through the SConstruct in a copy of the checkout, and through `cwsr build`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cwsr import api
from cwsr.kernel.tree import Tree

ROOT = Path(__file__).parents[1]
OUTPUTS = {
    "cwsr_trap_handler.h",
    "gfx8/verify.json",
    "gfx8/cwsr_layout_gfx8.h",
    *(f"gfx8/cwsr_trap_gfx8.{suffix}" for suffix in ("s", "o", "bin", "lst", "h")),
}


def scons(folder, *arguments):
    command = [sys.executable, "-P", "-m", "SCons", "-Q", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def outputs(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".sconsign"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def copy_checkout(folder):
    shutil.copytree(ROOT / "cwsr", folder / "cwsr", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "SConstruct", folder)
    return folder


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture(scope="module")
def built_once(tmp_path_factory):
    folder = copy_checkout(tmp_path_factory.mktemp("a checkout"))
    run = scons(folder, "target=GFX8", "-j2")
    assert run.returncode == 0, run.stdout
    return folder


@pytest.fixture
def built(built_once, tmp_path):
    return shutil.copytree(built_once, tmp_path / "moved")


def test_outputs_are_those_of_cwsr_build(built, cwsr, tmp_path):
    files = outputs(built / "out")
    assert set(files) == OUTPUTS
    assert b"not run on hardware" in files["cwsr_trap_handler.h"]
    assert json.loads(files["gfx8/verify.json"])["results"][0]["status"] == "pass"
    assert cwsr("build", "-t", "gfx8", "-o", tmp_path / "direct").exit_code == 0
    assert outputs(tmp_path / "direct") == files


def test_both_headers_compile(built, gcc):
    program = '#include "cwsr_trap_handler.h"\n#include "gfx8/cwsr_layout_gfx8.h"\n'
    program += "int main(void) { return !cwsr_trap_gfx8_hex[0]; }"
    command = [gcc, "-Wall", "-Werror", "-fsyntax-only", "-I", built / "out", "-x", "c", "-"]
    assert subprocess.run(command, input=program, text=True).returncode == 0


def test_a_second_run_does_nothing_and_clean_removes_all(built):
    assert all("is up to date" in line for line in scons(built, "target=gfx8").stdout.splitlines())
    assert scons(built, "target=gfx8", "-c").returncode == 0
    assert outputs(built / "out") == {}


@pytest.mark.parametrize("file", ["handlers/gfx8.sp3", "handlers/common/lds.sp3", "layout/record.py", "sim/wave.py"])
def test_an_edit_rebuilds(built, file):
    append(built / "cwsr" / file, "\n")
    assert "assemble out/gfx8" in scons(built, "target=gfx8", "-n").stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L_RESTORE:", "L_RESTORE:\ns_endpgm", "never returns"),
        ("L_RESTORE:", "L_RESTORE:\nfor var n = 0; n < 2000; n++\ns_nop 0\nend", "size limit"),
        ("L_RESTORE:", "L_RESTORE:\ns_nope", "gfx8.sp3:"),
    ],
)
def test_a_failure_leaves_no_header(built, old, new, message):
    source = built / "cwsr/handlers/gfx8.sp3"
    source.write_text(source.read_text().replace(old, new))
    run = scons(built, "target=gfx8")
    assert (run.returncode != 0, message in run.stdout, "Traceback" in run.stdout) == (True, True, False)
    left = outputs(built / "out")
    assert not {"cwsr_trap_handler.h", "gfx8/cwsr_trap_gfx8.h"} & set(left)
    assert b'"status": "pass"' not in left.get("gfx8/verify.json", b"")


@pytest.mark.parametrize(
    ("argument", "status", "words"),
    [
        ("traget=gfx8", 2, "target, kernel"),
        ("target=gfx13", 2, "gfx12_1_0"),
        ("kernel=nowhere", 2, "no such folder"),
        pytest.param("kernel=" + "x" * 300, 2, "xxx", id="a name that the system refuses"),
        ("-h", 0, "kernel="),
        ("-n", 0, "assemble out/gfx12_1_0"),
    ],
)
def test_runs_that_build_nothing(tmp_path, argument, status, words):
    run = scons(copy_checkout(tmp_path), argument)
    assert (run.returncode, words in run.stdout, (tmp_path / "out").exists()) == (status, True, False)
    assert 'File "' not in run.stdout


@pytest.mark.parametrize(("tree", "target", "known"), [("6.12", "gfx12", "W46"), ("newest", "gfx8", "save:vgprs")])
def test_a_kernel_tree_builds_byte_for_byte(built, kernels, tree, target, known):
    sources = shutil.copytree(Tree(kernels[tree]).folder, built / "amd $kfd", ignore=shutil.ignore_patterns("cwsr*.h"))
    run = scons(built, f"target={target}", f"kernel={sources}")
    assert (run.returncode, f"KNOWN {target}  {known}" in run.stdout) == (0, True), run.stdout
    assert api.load(built / "out/cwsr_trap_handler.h", target).words == api.load(kernels[tree], target).words


def test_cwsr_build_fails_on_a_finding_that_is_not_known(cwsr, kernels, tmp_path):
    (tmp_path / "cwsr_trap_handler.h").write_text("an older header")
    result = cwsr("build", "-t", "gfx9", "--kernel", kernels["6.12"], "-o", tmp_path)
    assert (result.exit_code, "W14:MODE.VSKIP" in result.output) == (1, True)
    assert not list(tmp_path.rglob("cwsr_trap*.h"))


def test_a_source_that_cannot_be_used_is_not_passed_over(built, cwsr, kernels, tmp_path):
    tree = shutil.copytree(Tree(kernels["6.1"]).folder, tmp_path / "amdkfd")
    assert "will lack" not in scons(built, "-n", f"kernel={tree}").stdout
    source = tree / "cwsr_trap_handler_gfx10.asm"
    source.write_text(source.read_text(), encoding="utf-16")
    assert "will lack cwsr_trap_nv1x_hex" in scons(built, "-n", f"kernel={tree}").stdout
    assert "will lack" not in scons(built, "-n", f"kernel={tree}", "target=gfx8").stdout
    assert "read as UTF-8" in cwsr("check", tree, "-t", "nv1x").stderr

    (tree / "cwsr_trap_handler_gfx8.asm").write_text("oops")
    result = cwsr("build", "--kernel", tree, "-o", built / "out")
    assert (result.exit_code, "will lack cwsr_trap_nv1x_hex" in result.stderr) == (2, True)
    assert not (built / "out/gfx8/verify.json").exists()


def test_the_tool_in_another_project(tmp_path):
    (tmp_path / "src/inc").mkdir(parents=True)
    (tmp_path / "src/inc/delay.inc").write_text("#define DELAY (BASE + 1)\n")
    (tmp_path / "src/my.asm").write_text('#include "delay.inc"\nshader main\ns_sleep DELAY\ns_endpgm\nend\n')
    (tmp_path / "src/SConscript").write_text(
        "import cwsr.scons\n"
        "env = Environment(tools=[cwsr.scons.generate], CPPPATH=['inc'])\n"
        "env.CwsrHandler('k.h', 'my.asm', CWSR_TARGET='gfx900', CPPDEFINES={'BASE': ARGUMENTS['base']})\n"
        "env.CwsrLayout('layout.h', CWSR_TARGET='gfx9')\n"
    )
    (tmp_path / "SConstruct").write_text("SConscript('src/SConscript', variant_dir='build', duplicate=False)")

    def delay(base):
        run = scons(tmp_path, f"base={base}")
        assert run.returncode == 0, run.stdout
        return api.load(tmp_path / "build/k.h", "gfx9").words[0] & 0xFFFF

    assert (delay(1), delay(5)) == (2, 6)
    (tmp_path / "src/inc/delay.inc").write_text("#define DELAY BASE\n")
    assert delay(5) == 5
    assert (tmp_path / "build/layout.h").exists()


def test_llvm_directives_are_scanned_in_any_case(tmp_path):
    (tmp_path / "my.s").write_text('.INCLUDE "body.inc"\n')
    (tmp_path / "SConstruct").write_text(
        "import cwsr.scons\nEnvironment(tools=[cwsr.scons.generate]).CwsrHandler('k.bin', 'my.s', CWSR_TARGET='gfx9')"
    )
    for count in (1, 2):
        (tmp_path / "body.inc").write_text("s_nop 0\n" * count)
        assert scons(tmp_path).returncode == 0
        assert (tmp_path / "k.bin").stat().st_size == 4 * count
