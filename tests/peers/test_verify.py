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


def test_harmless_compression_passes_unless_the_tolerance_is_less(verify, model):
    assert verify(model, python="").endswith("PASSED\n")
    assert "beyond the tolerance of 1e-06.\n[ VERIFY ] FAILED" in verify(model, "--tolerance", "1e-6", status=1)


def test_harmful_compression_fails_and_its_advice_helps(cli, verify, tmp_path):
    """float16 has steps of 1 above 1024, and the output is what is left of such weights."""
    text = "m (float[64] x) => (float[64] y) {t = Add(x, w)\n y = Sub(t, v)}"
    fractions = np.linspace(0, 0.49, 64, dtype=np.float32)
    model = save_model(tmp_path / "m.onnx", text, w=1500 + fractions, v=1500 - fractions)
    done = cli(model, "-o", tmp_path / "out.xml", "--verify", status=1)
    assert done.stdout.endswith("FAILED\n") and "--compress_to_fp16 False" in done.stderr
    assert verify(model, "--compress_to_fp16", "False", python="").endswith("PASSED\n")


def test_large_values_do_not_hide_harm_to_the_others(verify, tmp_path):
    text = "m (float[64] x) => (float[66] y) {t = Add(x, w)\n s = Sub(t, v)\n y = Concat<axis = 0>(boxes, s)}"
    weights = {"w": np.full(64, 1500.4, np.float32), "v": np.full(64, 1499.6, np.float32)}
    model = save_model(tmp_path / "m.onnx", text, **weights, boxes=np.full(2, 640, np.float32))
    assert "off by more than a tenth" in verify(model, status=1)


@pytest.mark.parametrize(("op", "status"), [("TopK(s, all)", 0), ("ArgMax(s)", 1)])
def test_near_ties_may_change_places_in_a_ranking_but_a_label_may_not_change(verify, tmp_path, op, status):
    """Rounding the weights makes the first score the best, in place of the last."""
    text = f"m (float[1] x) => (int64[?] y) {{s = Add(x, w)\n {'' if status else 'best, '}y = {op}}}"
    model = save_model(tmp_path / "m.onnx", text, w=np.linspace(1, 1.0004, 8, dtype=np.float32), all=np.array([8]))
    said = verify(model, python="", status=status)
    assert "1 constant is compressed" in said and ("1 element changed" in said) == bool(status)


def test_every_sample_counts(verify, tmp_path):
    text = "m (float[2] x) => (float[2] y) {y = Sub(x, w)}"
    model = save_model(tmp_path / "m.onnx", text, w=np.full(2, 1500.4, np.float32))
    (tmp_path / "samples").mkdir()
    for index, level in enumerate((0, 1500, 0)):
        np.save(tmp_path / "samples" / f"{index}.npy", np.full(2, level, np.float32))
    assert verify(model, "-i", tmp_path / "samples" / "0.npy", python="").endswith("PASSED\n")
    assert "on 3 samples" in verify(model, "-i", tmp_path / "samples", status=1)


def test_both_models_draw_the_same_random_numbers(verify, tmp_path):
    model = save_model(tmp_path / "m.onnx", "m (float[n] x) => (float[n] y) {y = RandomNormalLike(x)}")
    assert "The largest difference is 0." in verify(model, "-o", tmp_path / "out.onnx")
