import subprocess

import pytest


@pytest.fixture
def run_c(gcc, tmp_path):
    """Compiles a C program and gives what it prints."""

    def run(source, *flags, stdin=""):
        (tmp_path / "main.c").write_text(source)
        built = subprocess.run([gcc, *flags, "main.c", "-o", "main"], cwd=tmp_path, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr
        return subprocess.check_output([tmp_path / "main"], input=stdin, text=True)

    return run
