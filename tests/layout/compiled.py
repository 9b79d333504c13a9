import shutil
import subprocess

from tests.conftest import lacking


def compile_and_run(folder, source, *flags, stdin=""):
    if not shutil.which("gcc"):
        lacking("needs gcc")
    (folder / "main.c").write_text(source)
    built = subprocess.run(["gcc", *flags, "main.c", "-o", "main"], cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return subprocess.run([folder / "main"], input=stdin, capture_output=True, text=True, check=True).stdout
