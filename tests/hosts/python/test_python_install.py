"""Installs into fresh environments. The library is compiled once, without optimisation, for the git URL, and pip keeps
the wheel that it made on the way."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx
import pytest
from small_models import AFFINE

from pages import ROOT

PROGRAM = """
import restride
restride.convert("model.onnx", "model.xml")
for path in "model.onnx", "model.xml":
    print(restride.InferenceSession(path).run(None, {"x": [[1, 1, 1]]})[0].tolist())
print(open("/proc/self/maps").read())
"""


def run(*command, cwd=None):
    unset = ("PYTHONPATH", "LD_LIBRARY_PATH", "PIP_NO_CACHE_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    variables = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, *arguments):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile", *arguments)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def from_git(folder):
    """The repository has the working tree's files, so that what is not yet committed is tested too."""
    repository = folder / "repository"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "-m", "Everything")
    url = f"git+{repository.as_uri()}@{run(*git, 'rev-parse', 'HEAD').strip()}"
    environment = install(folder / "from_git", "--cache-dir", folder / "cache", "-C", "cmake.build-type=None", url)
    shutil.rmtree(repository)
    return environment


@pytest.fixture(scope="module")
def wheel(folder, from_git):
    (path,) = (folder / "cache").rglob("restride-*.whl")
    return path


@pytest.fixture(scope="module")
def from_wheel(folder, wheel):
    return install(folder / "from_wheel", "--cache-dir", folder / "cache", wheel)


@pytest.mark.parametrize("source", ["from_git", "from_wheel"])
def test_a_fresh_environment_runs_a_model_on_the_libraries_that_it_carries(source, request, tmp_path):
    environment = request.getfixturevalue(source)
    onnx.save(AFFINE, tmp_path / "model.onnx")
    printed = run(environment / "bin/python", "-c", PROGRAM, cwd=tmp_path)
    assert printed.splitlines()[:2] == ["[[10.0, 13.0]]"] * 2
    loaded = set(re.findall(r"/\S*/lib(?:restride|xml2|protobuf-c|hwloc|udev|icu|lzma)[^/\s]*$", printed, re.MULTILINE))
    assert len(loaded) >= 4
    assert [path for path in loaded if not Path(path).is_relative_to(environment.resolve())] == []
    assert "MatMul" in run(environment / "bin/restride", "info", "model.xml", cwd=tmp_path)


def test_one_wheel_serves_later_pythons_and_holds_only_the_package(wheel):
    assert "-cp310-abi3-" in wheel.name
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if not re.match(r"restride/|restride-.*\.dist-info/|_restride_command", name)] == []
    assert [name for name in names if "icudata" in name] == []
    assert {"restride/py.typed", "restride/_engine.pyi"} <= set(names)
