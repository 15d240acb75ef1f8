import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from sample_models import CUSTOM_OP, DEMO, ROOT

from agreement import disagreement
from restride_api import LAYOUTS
from workloads import random_inputs, read_graph


class SpatialSoftmax(OpRun):
    op_domain = "example"

    def _run(self, x, temperature):
        weights = np.exp(x / temperature)
        return (weights / weights.sum(axis=(2, 3), keepdims=True),)


def inputs_and_outputs(model):
    inputs = random_inputs(read_graph(model))
    return inputs, ReferenceEvaluator(str(model), new_ops=[SpatialSoftmax]).run(None, inputs)


@pytest.fixture
def extension(build):
    return "--extension", build / "examples" / "libspatial_softmax.so"


def test_the_shipped_models_are_what_their_script_makes(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "make_models.py", tmp_path], check=True)
    for shipped in (DEMO, CUSTOM_OP):
        assert onnx.load(tmp_path / shipped.relative_to(ROOT / "examples")) == onnx.load(shipped)


def test_run_model_computes_the_demo(build, tmp_path):
    inputs, expected = inputs_and_outputs(DEMO)
    np.save(tmp_path / "in.npy", inputs["image"])
    subprocess.run([build / "examples" / "run_model", DEMO, tmp_path / "in.npy", tmp_path / "out.npy"], check=True)
    assert disagreement([np.load(tmp_path / "out.npy")], expected, set()) is None


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_custom_operator_is_right_beside_any_layout(infer, extension, layout):
    inputs, expected = inputs_and_outputs(CUSTOM_OP)
    assert disagreement(infer(CUSTOM_OP, inputs, *extension, "--layout", layout), expected, set()) is None


def test_the_reorder_before_the_custom_operator_is_blamed_on_it(plan, extension):
    report = plan(CUSTOM_OP, *extension, "--layout", "channels-last")
    custom = next(step for step in report["steps"] if step["op"] == "SpatialSoftmax")
    assert custom["layout"] == custom["inputs"][0]["layout"] == "planar"
    note = next(note for note in report["notes"] if note["step"] == custom["inputs"][0]["step"])
    assert "heat" in note["forced_by"]


def test_without_the_extension_the_operator_is_unsupported(cli):
    assert "SpatialSoftmax" in cli("run", CUSTOM_OP, status=2).stderr
