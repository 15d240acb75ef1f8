"""These tests use the package that the CMake build leaves in its folder python."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pages import ROOT

PACKAGES = Path(os.environ.get("RESTRIDE_BUILD", ROOT / "build")).resolve() / "python"
sys.path.insert(0, str(PACKAGES))


@pytest.fixture
def python(tmp_path):
    """python(code, *arguments) runs a program in a process of its own, in tmp_path, and gives what it printed."""

    def run(code, *arguments, timeout=120, **variables):
        program = tmp_path / "program.py"
        program.write_text(code, encoding="utf-8")
        path = os.pathsep.join(map(str, (PACKAGES, Path(__file__).parent)))
        done = subprocess.run(
            [sys.executable, program, *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": path, **variables},
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
