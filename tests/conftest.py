"""Fixtures for every pytest file. RESTRIDE_BUILD names the build folder, which is ./build by default."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import workloads
from pages import ROOT

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.pop("RESTRIDE_CACHE_DIR", None)
# Importing OpenVINO reports to its makers, unless this package is hidden.
sys.modules["openvino_telemetry"] = None
# A script's background job starts with SIGINT ignored, which the programs that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--networks", action="store_true", help="also run the tests that export networks with torch")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--networks"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("networks")])
        items[:] = [item for item in items if not item.get_closest_marker("networks")]


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("RESTRIDE_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def restride(build):
    """The path of the command."""
    binary = build / "restride"
    assert binary.exists(), f"{binary} is missing: build it, or set RESTRIDE_BUILD"
    return binary


@pytest.fixture(scope="session")
def cli(restride):
    """cli("info", path) runs the command and returns the finished process, which must have the exit status `status`."""

    def run(*arguments, status=0):
        command = [str(part) for part in (restride, *arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="surrogateescape", timeout=300)
        assert done.returncode == status, f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    return run


@pytest.fixture
def working_folder(tmp_path, monkeypatch):
    """For commands that write there, as `bench --profile` does its trace."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def infer(cli, tmp_path):
    """infer(path, {"x": array}, "--layout", "planar") gives the list of outputs."""

    def run(model, inputs, *options):
        folder = tmp_path / "infer"
        folder.mkdir(exist_ok=True)
        for index, (name, array) in enumerate(inputs.items()):
            np.save(folder / f"input_{index}.npy", array)
            options += ("-i", f"{name}={folder}/input_{index}.npy")
        cli("run", model, "-o", folder, *options)
        outputs = [np.load(folder / f"output_{index}.npy") for index in range(len(list(folder.glob("output_*"))))]
        for file in folder.iterdir():
            file.unlink()
        return outputs

    return run


@pytest.fixture
def plan(cli, tmp_path):
    """plan(path, "--split", "view") gives the JSON of `restride dump`."""

    def dump(model, *options):
        cli("dump", model, "-o", tmp_path / "plan.json", *options)
        return json.loads((tmp_path / "plan.json").read_text(encoding="utf-8"))

    return dump


@pytest.fixture(scope="session")
def workload(build):
    """workload("split96") gives the path of a benchmark model, which is kept in RESTRIDE_MODELS or the build folder."""
    return lambda name: workloads.make(Path(os.environ.get("RESTRIDE_MODELS", build / "models")), name)
