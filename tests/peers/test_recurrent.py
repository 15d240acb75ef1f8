"""RNN, GRU and LSTM against ONNX Runtime, and both ways through OpenVINO's IR."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from test_convert import EXACT, in_onnx_runtime, in_openvino, openvino

STEPS, BATCH, FEATURES, HIDDEN = 5, 3, 7, 18
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
CELLS = [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})]


def reals(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-0.5, 0.5, shape).astype(np.float32)


def layer(path, kind, optional="B h c", lengths=None, outputs="y last_h last_c", **attributes):
    """Saves a model of one layer, and gives its inputs."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows = GATES[kind] * HIDDEN
    names = ["x", "W", "R", "B", "lengths", "h", "c", "P"][: 8 if kind == "LSTM" else 6]
    given = {"x", "W", "R", *optional.split(), *(["lengths"] if lengths else [])} & set(names)
    shapes = {"W": (rows, FEATURES), "R": (rows, HIDDEN), "B": (2 * rows,), "P": (3 * HIDDEN,)}
    weights = [numpy_helper.from_array(reals(directions, *shapes[name]), name) for name in shapes if name in given]
    inputs = {"x": 4 * reals(STEPS, BATCH, FEATURES)}
    inputs |= {name: reals(directions, BATCH, HIDDEN, seed=ord(name)) for name in "hc" if name in given}
    if attributes.get("layout"):
        inputs = {name: array.swapaxes(0, 1).copy() for name, array in inputs.items()}
    # With open dims, OpenVINO's CPU plugin ignores the lengths, also in the ONNX file itself.
    declared = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape if lengths else [None, None, array.shape[2]])
        for name, array in inputs.items()
    ]
    if lengths:
        inputs["lengths"] = np.int32(lengths)
        declared.append(helper.make_tensor_value_info("lengths", TensorProto.INT32, [BATCH]))
    results = [name if name in outputs.split() else "" for name in ["y", "last_h", "last_c"][: 2 + (kind == "LSTM")]]
    operands = [name if name in given else "" for name in names]
    node = helper.make_node(kind, operands, results, hidden_size=HIDDEN, **attributes)
    wanted = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results if name]
    graph = helper.make_graph([node], "layer", declared, wanted, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8), path)
    return inputs


def assert_close(found, expected):
    for mine, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=2e-5, rtol=1e-4, strict=True)


def common_cases():
    for (kind, attributes), direction in itertools.product(CELLS, ["forward", "reverse", "bidirectional"]):
        yield kind, {**attributes, "direction": direction}
    for kind, attributes in CELLS:
        yield kind, {**attributes, "direction": "bidirectional", "lengths": [2, 5, 1]}
        yield kind, {**attributes, "optional": "", "outputs": "last_h"}
    yield "RNN", {"activations": ["Relu"]}


def onnx_only_cases():
    both = {"direction": "bidirectional"}
    for kind, attributes in CELLS:
        yield kind, {**attributes, **both, "lengths": [0, 4, 0]}
        yield kind, {**attributes, "clip": 0.4}
    yield "LSTM", {**both, "optional": "B h c P", "clip": 0.8}
    yield "LSTM", {"input_forget": 1, "outputs": "last_c"}
    names = ["HardSigmoid", "Softsign", "ScaledTanh", "Sigmoid", "Elu", "Affine"]
    parameters = {"activation_alpha": [0.3, 1.5, 0.9, 0.5], "activation_beta": [0.4, 0.7, 0.1]}
    yield "LSTM", {**both, "activations": names, **parameters}
    yield "GRU", {**both, "activations": ["Sigmoid", "Softplus", "HardSigmoid", "LeakyRelu"]}


@pytest.mark.parametrize(("kind", "options"), [*common_cases(), *onnx_only_cases()], ids=str)
def test_runs_and_converts_as_onnx_runtime_runs_it(kind, options, cli, infer, tmp_path):
    path, converted = tmp_path / "layer.onnx", tmp_path / "converted.onnx"
    inputs = layer(path, kind, **options)
    expected = in_onnx_runtime(path, inputs)
    assert_close(infer(path, inputs), expected)
    cli("convert", path, "--output_model", converted, *EXACT)
    assert_close(in_onnx_runtime(converted, inputs), expected)


@pytest.mark.parametrize(("kind", "options"), list(common_cases()), ids=str)
def test_goes_both_ways_through_openvino(kind, options, cli, infer, tmp_path):
    path, ours, theirs = tmp_path / "layer.onnx", tmp_path / "ours.xml", tmp_path / "theirs.xml"
    inputs = layer(path, kind, **options)
    expected = in_onnx_runtime(path, inputs)
    cli("convert", path, "--output_model", ours, *EXACT)
    assert_close(in_openvino(ours, inputs), expected)
    assert_close(infer(ours, inputs), expected)
    openvino.serialize(openvino.Core().read_model(path), theirs)
    assert_close(infer(theirs, inputs), expected)


@pytest.mark.parametrize(("kind", "attributes"), CELLS, ids=str)
def test_batch_first_is_the_same_layer_transposed(kind, attributes, cli, infer, tmp_path):
    path = tmp_path / "layer.onnx"
    y, *states = in_onnx_runtime(path, layer(path, kind, direction="bidirectional", **attributes))
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    inputs = layer(path, kind, direction="bidirectional", layout=1, **attributes)
    assert_close(infer(path, inputs), expected)
    for name, peer in [("converted.onnx", in_onnx_runtime), ("converted.xml", in_openvino)]:
        cli("convert", path, "--output_model", tmp_path / name, *EXACT)
        assert_close(peer(tmp_path / name, inputs), expected)


@pytest.mark.parametrize(("kind", "attributes"), CELLS, ids=str)
def test_cells_of_openvino(kind, attributes, infer, tmp_path):
    op = openvino.opset15
    rows, late = GATES[kind] * HIDDEN, bool(attributes)
    inputs = {"x": reals(BATCH, FEATURES), "h": reals(BATCH, HIDDEN), "c": reals(BATCH, HIDDEN, seed=1)}
    if kind != "LSTM":
        del inputs["c"]
    parameters = [op.parameter(array.shape, np.float32, name=name) for name, array in inputs.items()]
    weights = [op.constant(each) for each in (reals(rows, FEATURES), reals(rows, HIDDEN), reals(rows + late * HIDDEN))]
    data = {"hidden_size": HIDDEN, "activations_alpha": [], "activations_beta": [], "clip": 0.0}
    data["activations"] = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}[kind]
    data |= {"linear_before_reset": late} if kind == "GRU" else {}
    cell = openvino.utils.node_factory.NodeFactory("opset15").create(f"{kind}Cell", [*parameters, *weights], data)
    openvino.serialize(openvino.Model(cell.outputs(), parameters), tmp_path / "cell.xml")
    assert_close(infer(tmp_path / "cell.xml", inputs), in_openvino(tmp_path / "cell.xml", list(inputs.values())))


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"optional": "P"}, "peepholes"), ({"activations": ["Sigmoid", "Elu", "Tanh"]}, "only Sigmoid, Tanh and Relu")],
)
def test_what_openvino_cannot_say_is_refused(options, reason, cli, tmp_path):
    layer(tmp_path / "layer.onnx", "LSTM", **options)
    assert reason in cli("convert", tmp_path / "layer.onnx", "--output_model", tmp_path / "out.xml", status=2).stderr


@pytest.mark.parametrize(
    ("activations", "reason"),
    [(["Sigmoid", "Tanh"], "3 activations for each direction"), (["Sigmoid", "Sine", "Tanh"], 'no activation "Sine"')],
)
def test_wrong_activations_are_named(activations, reason, cli, tmp_path):
    layer(tmp_path / "layer.onnx", "LSTM", activations=activations)
    assert reason in cli("run", tmp_path / "layer.onnx", status=2).stderr
