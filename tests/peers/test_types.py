"""Narrow types, half floats and sparse constants in real files, against NumPy, PyTorch and the peers."""

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from openvino import opset15 as op
from test_convert import EXACT, in_onnx_runtime, in_openvino, openvino

NARROW_TYPES = {TensorProto.DataType.Name(number).lower(): number for number in range(17, 29)}
OPENVINO_TYPES = ["float8e4m3fn", "float8e5m2", "float8e8m0", "float4e2m1", "int4", "uint4", "uint2"]


def saved(folder, text, *initializers, opset=28):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {text}')
    model.graph.initializer.extend(initializers)
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def narrow_weights(name, shape):
    dtype = helper.tensor_dtype_to_np_dtype(NARROW_TYPES[name])
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    weights = np.random.default_rng(1).integers(0, 2**bits, shape, np.uint8).view(dtype)
    return np.where(np.isfinite(weights.astype(np.float32)), weights, np.ones(1, dtype))


def model_of_weights(folder, tensor):
    text = "g (float[1] x) => (float[a,b] y) { t = Transpose(w) f = Cast<to=1>(t) y = Mul(f, x) }"
    return saved(folder, text, tensor)


ONE = {"x": np.ones(1, np.float32)}


@pytest.mark.parametrize("name", NARROW_TYPES)
@pytest.mark.parametrize("shape", [(3, 5), (151, 203)])
@pytest.mark.parametrize("raw", [True, False])
def test_narrow_constants_are_read(infer, tmp_path, name, shape, raw):
    weights = narrow_weights(name, shape)
    listed = helper.make_tensor("w", NARROW_TYPES[name], shape, weights.ravel())
    tensor = numpy_helper.from_array(weights, "w") if raw else listed
    expected = numpy_helper.to_array(tensor).astype(np.float32).T
    np.testing.assert_array_equal(infer(model_of_weights(tmp_path, tensor), ONE)[0], expected)


@pytest.mark.parametrize("name", NARROW_TYPES)
def test_narrow_tensors_pass_through_files_and_conversion(cli, tmp_path, name):
    x = narrow_weights(name, (3, 1, 5))
    onnx.save_tensor(numpy_helper.from_array(x), tmp_path / "x.pb")
    text = f"g ({name}[3,1,5] x) => ({name}[5,1,3] y, {name}[3,1,5] z, {name}[7] k) "
    constant = numpy_helper.from_array(narrow_weights(name, 7), "w")
    model = saved(tmp_path, text + "{ y = Transpose(x) z = Identity(x) k = Identity(w) }", constant)
    cli("convert", model, "--output_model", tmp_path / "again.onnx")
    # ONNX's Transpose takes no float6.
    onnx.checker.check_model(tmp_path / "again.onnx", full_check="float6" not in name)
    for path in (model, tmp_path / "again.onnx"):
        cli("run", path, "-i", tmp_path / "x.pb", "-o", tmp_path, "--format", "pb")
        for index, expected in enumerate([numpy_helper.from_array(x.T), numpy_helper.from_array(x), constant]):
            assert onnx.load_tensor(tmp_path / f"output_{index}.pb").raw_data == expected.raw_data
    assert f"NumPy has no type {name}" in cli("run", model, "-o", tmp_path, status=2).stderr
    if name not in OPENVINO_TYPES:
        assert f"no element type {name}" in cli("convert", model, "--output_model", tmp_path / "m.xml", status=2).stderr
        return
    cli("convert", model, "--output_model", tmp_path / "m.xml")
    written = openvino.Core().read_model(tmp_path / "m.xml").get_results()[2].input_value(0)
    widened = openvino.Model([op.convert(written, np.float32)], [])
    np.testing.assert_array_equal(in_openvino(widened, {})[0], numpy_helper.to_array(constant).astype(np.float32))


@pytest.mark.parametrize("name", ["u1", "u2", "u4", "i4", "nf4", "f4e2m1", "f8e4m3", "f8e5m2", "f8e8m0"])
@pytest.mark.parametrize("shape", [[3, 7], [301, 203]])
def test_narrow_constants_of_openvino_are_read(infer, tmp_path, name, shape):
    codes = openvino.Tensor(getattr(openvino.Type, name), shape)
    codes.data.view(np.uint8).reshape(-1)[:] = np.random.default_rng(2).integers(1, 255, codes.byte_size)
    x = op.parameter([1], np.float32, name="x")
    model = openvino.Model([op.multiply(op.convert(op.constant(codes), np.float32), x)], [x])
    openvino.save_model(model, tmp_path / "model.xml", compress_to_fp16=False)
    np.testing.assert_array_equal(infer(tmp_path / "model.xml", ONE)[0], in_openvino(model, ONE)[0])


def converted_results(cli, infer, model, inputs):
    """From the model, from OpenVINO on its IR, and from that IR read back."""
    xml = model.with_suffix(".xml")
    cli("convert", model, "--output_model", xml, *EXACT)
    return [infer(model, inputs)[0], in_openvino(xml, inputs)[0], infer(xml, inputs)[0]]


@pytest.mark.parametrize("name", ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"])
def test_functions_convert(cli, infer, tmp_path, name):
    model = saved(tmp_path, f"g (float[50] x) => (float[50] y) {{ y = {name}(x) }}", opset=22)
    inputs = {"x": np.linspace(-0.9, 0.9, 50, dtype=np.float32) + 2 * (name == "Acosh")}
    for result in converted_results(cli, infer, model, inputs):
        np.testing.assert_allclose(result, in_onnx_runtime(model, inputs)[0], rtol=1e-5)


@pytest.mark.parametrize("dtype", ["int32", "uint8", "int8"])
@pytest.mark.parametrize(
    "node",
    [
        *(f"Bitwise{name}(x, n)" for name in ["And", "Or", "Xor"]),
        "BitwiseNot(x)",
        *(f'BitShift<direction="{direction}">(x, n)' for direction in ["LEFT", "RIGHT"]),
    ],
)
def test_bitwise_operators_convert(cli, infer, tmp_path, node, dtype):
    model = saved(tmp_path, f"g ({dtype}[4,1] x, {dtype}[6] n) => ({dtype}[4,6] y) {{ y = {node} }}")
    inputs = {"x": np.array([[-7], [0], [5], [100]]).astype(dtype), "n": np.array([0, 1, 3, 8, 33, -1]).astype(dtype)}
    expected = ReferenceEvaluator(str(model)).run(None, inputs)[0]
    for result in converted_results(cli, infer, model, inputs):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("name", ["float8e4m3fn", "float8e5m2"])
@pytest.mark.parametrize("saturate", [0, 1])
def test_saturation_converts(cli, infer, tmp_path, name, saturate):
    body = f"n = Cast<to={NARROW_TYPES[name]}, saturate={saturate}>(x) y = Cast<to=1>(n)"
    model = saved(tmp_path, f"g (float[6] x) => (float[6] y) {{ {body} }}")
    inputs = {"x": np.array([0.3, -2.7, 500, 1e6, -np.inf, np.nan], np.float32)}
    expected = ReferenceEvaluator(str(model)).run(None, inputs)[0]
    for result in converted_results(cli, infer, model, inputs):
        np.testing.assert_array_equal(result, expected)


def model_of_sparse_constant(folder, indices, dims=(2, 3)):
    values = numpy_helper.from_array(np.array([5, -1], np.float32), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), dims)
    model = onnx.load(saved(folder, "g (float[1] x) => (float[2,3] y) { y = Mul(w, x) }"))
    model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_constants_become_dense(infer, tmp_path, indices):
    np.testing.assert_array_equal(infer(model_of_sparse_constant(tmp_path, indices), ONE)[0], [[0, 5, 0], [0, 0, -1]])


@pytest.mark.parametrize(
    ("indices", "dims", "cause"),
    [
        ([1, 6], (2, 3), "lies outside"),
        ([[0, 3], [1, 2]], (2, 3), "lies outside"),
        ([1], (2, 3), "indices have the shape"),
        ([1, 5], (2**20, 2**20), "once dense"),
    ],
)
def test_bad_sparse_constants_are_refused(cli, tmp_path, indices, dims, cause):
    assert cause in cli("run", model_of_sparse_constant(tmp_path, indices, dims), status=2).stderr


def resnet(torch):
    import torchvision

    return torchvision.models.resnet18(), torch.randn(1, 3, 64, 64)


def bert(torch):
    import transformers

    config = transformers.BertConfig(
        vocab_size=500,
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=128,
        attn_implementation="eager",
    )

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.bert = transformers.BertModel(config)

        def forward(self, tokens):
            return self.bert(tokens, attention_mask=(tokens > 50).long()).last_hidden_state

    return Encoder(), torch.randint(0, 500, (2, 24))


@pytest.mark.networks
@pytest.mark.parametrize("make", [resnet, bert])
def test_float16_networks_run_on_kernels(infer, plan, tmp_path, make):
    import torch

    torch.manual_seed(0)
    network, x = make(torch)
    x = x.half() if x.is_floating_point() else x
    path = tmp_path / "model.onnx"
    torch.onnx.export(network.eval().half(), (x,), path, input_names=["x"], opset_version=17, dynamo=False)
    expected = network.float()(x.float() if x.is_floating_point() else x).detach().numpy()
    [result] = infer(path, {"x": x.numpy()})
    assert result.dtype == np.float16
    np.testing.assert_allclose(result, expected, atol=2e-3 * np.abs(expected).max())
    assert [step["op"] for step in plan(path)["steps"] if step.get("kernel") == "reference"] == []
