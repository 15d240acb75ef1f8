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


@pytest.mark.parametrize("layout", ["planar", "channels-last", "blocked8"])
def test_dropping_an_option_is_advised_only_where_it_would_save_time(cli, extension, layout):
    _, *entries = cli("explain", CUSTOM_OP, *extension, "--layout", layout).stdout.split("\n\n")
    advised = [entry for entry in entries if "drop " in entry]
    assert advised or layout == "planar"
    assert all("it would save" in entry and "drop --layout, which" in entry for entry in advised)


@pytest.mark.parametrize("version", ["example", "extension"])
@pytest.mark.parametrize("temperature", ["2", "0.5"])
def test_a_custom_layer_of_openvino_ir_runs_and_converts(cli, infer, extension, tmp_path, version, temperature):
    path, back = tmp_path / "model.xml", tmp_path / "back.onnx"
    path.write_text(f"""<net version="11"><layers>
        <layer id="0" name="x" type="Parameter" version="opset1"><data shape="1,2,3,4" element_type="f32"/>
            <output><port id="0"/></output></layer>
        <layer id="1" name="heat" type="SpatialSoftmax" version="{version}">
            <data temperature="{temperature}" sizes="1, 2" rates="1,2.5" mode="3d" blank=""/>
            <input><port id="0"/></input><output><port id="1"/></output></layer>
        <layer id="2" name="y" type="Result" version="opset1"><input><port id="0"/></input></layer>
        </layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
        <edge from-layer="1" from-port="1" to-layer="2" to-port="0"/></edges></net>""")
    x = np.random.default_rng(0).standard_normal((1, 2, 3, 4), np.float32)
    weights = np.exp(x / float(temperature))
    expected = [weights / weights.sum(axis=(2, 3), keepdims=True)]
    assert disagreement(infer(path, {"x": x}, *extension), expected, set()) is None
    assert "SpatialSoftmax" in cli("run", path, status=2).stderr

    cli("convert", path, "-o", back, *extension)
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in onnx.load(back).graph.node[0].attribute}
    others = {"sizes": [1, 2], "rates": [1, 2.5], "mode": b"3d", "blank": b""}
    assert attributes == {"temperature": float(temperature), **others}


@pytest.mark.parametrize("hint", ["latency", "throughput", "none"])
def test_a_hint_does_not_change_the_result(infer, hint):
    inputs = random_inputs(read_graph(DEMO))
    hinted = infer(DEMO, inputs, "--threads", "3", "--hint", hint)
    assert np.array_equal(hinted[0], infer(DEMO, inputs, "--threads", "1")[0])


def test_an_unknown_hint_is_refused(cli):
    assert "latency, throughput or none" in cli("run", DEMO, "--hint", "fast", status=2).stderr
