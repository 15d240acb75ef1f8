"""`convert --verify` asks the real OpenVINO, and tells a fault of the conversion from one of OpenVINO's own."""

import sys

import numpy as np
import pytest
from test_convert import CASES, save_model


@pytest.fixture
def verify(cli, tmp_path, monkeypatch):
    def run(source, *options, python=sys.executable, status=0):
        monkeypatch.setenv("RESTRIDE_PYTHON", str(python))
        return cli(source, "-o", tmp_path / "out.xml", "--verify", *options, status=status).stdout

    return run


@pytest.fixture
def model(tmp_path):
    text = "m (float[2,64] x) => (float[2,64] y) {t = MatMul(x, w)\n y = Tanh(t)}"
    return save_model(tmp_path / "m.onnx", text, w=np.random.default_rng(0).standard_normal((64, 64), np.float32))


def test_both_engines_are_named_and_compression_is_no_fault(verify, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file beside the model was imported')")
    said = verify(model)
    assert "Restride ran the source and the result" in said
    assert float(said.split("from Restride by at most ")[1].split(",")[0].rstrip(".\n")) < 1e-4


@pytest.mark.parametrize("python", ["", "no-such-python", "false"])
def test_it_says_so_if_openvino_is_not_asked(verify, model, python):
    assert "OpenVINO was not asked" in verify(model, python=python)


@pytest.mark.parametrize(("read_as", "said"), [("Sigmoid", "differs from Restride"), ("Unknown", "cannot run")])
def test_a_result_that_only_restride_gets_right_is_a_finding(verify, model, tmp_path, read_as, said):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nsed -i s/Tanh/{read_as}/ {tmp_path}/out.xml\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    assert said in verify(model, "--output", "t,y", python=python, status=1)


def test_a_limit_of_openvinos_own_is_no_finding(verify):
    case = CASES / "add_uint8_wraps"
    inputs = [part for path in sorted(case.glob("*/input_*.pb")) for part in ("-i", path)]
    assert "converting is not the cause" in verify(case / "model.onnx", *inputs)
