"""Quantised operators against ONNX Runtime and OpenVINO, as they are and converted."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from test_convert import EXACT, in_onnx_runtime, in_openvino, openvino
from test_onnx_opsets import floats

RANDOM = np.random.default_rng(0)
INT4, UINT4 = (helper.tensor_dtype_to_np_dtype(each) for each in (TensorProto.INT4, TensorProto.UINT4))
MICROSOFT = "com.microsoft"
WINOGRAD = {"integer_winograd_2x3", "integer_winograd_4x3"}


def quantized(*shape, dtype=np.uint8):
    """int8 keeps to 7 bits, beyond which ONNX Runtime's products saturate on AVX2."""
    low, high = {np.uint8: (0, 256), np.int8: (-64, 64), INT4: (-8, 8), UINT4: (0, 16)}[dtype]
    return RANDOM.integers(low, high, shape).astype(dtype)


def scales(*shape):
    return np.array(RANDOM.uniform(0.01, 0.02, shape), np.float32)


def quant_params(scale, zero=120, dtype=np.uint8):
    return np.array(scale, np.float32), np.array(zero, dtype)


def case(op, *operands, given=0, kernel=None, domain=MICROSOFT, **attributes):
    """The operand at `given` is the model's input, and the others are constants."""
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    node = helper.make_node(op, names, ["y"], domain=domain, **attributes)
    return pytest.param(node, dict(zip(names, operands, strict=True)), names[given], kernel, id=op)


def save_model(path, node, operands, given):
    x = operands[given]
    declared = helper.make_tensor_value_info(given, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    weights = [numpy_helper.from_array(array, name) for name, array in operands.items() if name not in ("", given)]
    graph = helper.make_graph([node], "graph", [declared], [helper.make_empty_tensor_value_info("y")], weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)
    return {given: x}


def nbits(rows, depth, bits, block, zeros=None, bias=None):
    blocks, columns = -(-depth // block), 37
    zeros = {None: None, "packed": quantized(columns, -(-blocks * bits // 8)), "float": floats(columns, blocks) + 8}[
        zeros
    ]
    operands = (floats(rows, depth), quantized(columns, blocks, block * bits // 8), scales(columns, blocks), zeros)
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return case("MatMulNBits", *operands, None, bias, kernel="weight_only_matmul", **sizes)


def lookup(table, zeros, **attributes):
    return case("GatherBlockQuantized", table, INDICES, scales(9, 3), zeros, given=1, block_size=16, **attributes)


IMAGE, IN, OUT = quantized(2, 16, 7, 6), quant_params(0.0213), quant_params(0.0371, 101)
MATRIX, WEIGHTS = quantized(5, 40), quantized(40, 19, dtype=np.int8)
SYMMETRIC = (scales(19), np.zeros(19, np.int8))
SUMS = RANDOM.integers(-5000, 5000, 19, np.int32)
INDICES = np.array([[3, -1], [0, 8]])
FILTERS = (quantized(19, 16, 3, 3, dtype=np.int8), *SYMMETRIC, *quant_params(0.23), SUMS)
PROJECTION, LENGTHS = (quantized(40, 24, dtype=np.int8), floats(24)), np.array([5, 3], np.int32)
DEPTHWISE = (quantized(16, 1, 3, 3), *quant_params(0.003), *OUT)

CASES = [
    case("QuantizeLinear", floats(3, 40), *IN, kernel="requantize"),
    case("DequantizeLinear", MATRIX, *IN, kernel="requantize"),
    case("DequantizeLinear", MATRIX, scales(5, 3), quantized(5, 3), domain="", block_size=16),
    case("MatMulInteger", MATRIX, WEIGHTS, IN[1], quantized(19, dtype=np.int8), domain="", kernel="integer_matmul"),
    case("ConvInteger", IMAGE, quantized(4, 8, 3, 2), IN[1], OUT[1], domain="", group=2, pads=[1, 0, 2, 1]),
    case("QLinearMatMul", MATRIX, *IN, WEIGHTS, *SYMMETRIC, *quant_params(0.23), domain="", kernel="integer_matmul"),
    case("QLinearConv", IMAGE, *IN, *FILTERS, domain="", kernel="integer_conv", pads=[1, 1, 1, 1]),
    case("QLinearConv", IMAGE, *IN, *DEPTHWISE, domain="", kernel="integer_conv", group=16, strides=[2, 1]),
    case("QLinearConv", quantized(1, 5, 6, 16), *IN, *FILTERS, kernel="integer_conv", channels_last=1),
    case("DynamicQuantizeMatMul", floats(2, 5, 40), WEIGHTS, *SYMMETRIC, floats(19), kernel="integer_matmul"),
    case("MatMulIntegerToFloat", MATRIX, WEIGHTS, IN[0], scales(19), IN[1], None, floats(19), kernel="integer_matmul"),
    case("QGemm", MATRIX, *IN, WEIGHTS, *SYMMETRIC, SUMS, kernel="integer_matmul", alpha=0.7),
    case("QGemm", MATRIX.T.copy(), *IN, WEIGHTS.T.copy(), *SYMMETRIC, SUMS, *quant_params(0.23), transA=1, transB=1),
    case("QLinearAdd", IMAGE, *IN, quantized(16, 1, 1), *quant_params(0.0117, 3), *OUT),
    case("QLinearMul", IMAGE, *IN, quantized(*IMAGE.shape), *quant_params(0.0117, 3), *OUT),
    case("QLinearWhere", MATRIX > 99, MATRIX, *IN, quantized(5, 40), *quant_params(0.0117), *OUT, given=1),
    case("QLinearSigmoid", IMAGE, *IN, *quant_params(1 / 256, 0), kernel="byte_chain"),
    case("QLinearLeakyRelu", quantized(3, 50, dtype=np.int8), IN[0], None, OUT[0], None, alpha=0.2),
    case("QLinearConcat", *OUT, IMAGE, *IN, quantized(2, 3, 7, 6), *quant_params(0.0117), given=2, axis=1),
    case("QLinearGlobalAveragePool", IMAGE, *IN, *quant_params(0.0037)),
    case("QLinearGlobalAveragePool", IMAGE, *IN, *quant_params(0.0037), channels_last=1),
    case("QLinearAveragePool", IMAGE, *IN, *OUT, kernel_shape=[3, 2], pads=[1, 0, 1, 1], strides=[2, 2]),
    case("QLinearSoftmax", IMAGE, *IN, *quant_params(1 / 256, 0), opset=13, axis=1),
    case("QLinearSoftmax", IMAGE, *IN, *quant_params(1 / 256, 0), opset=11, axis=2),
    case("QAttention", quantized(2, 5, 40), *PROJECTION, IN[0], scales(24) / 9, LENGTHS, IN[1], num_heads=2),
    nbits(1, 96, 4, 32),
    nbits(9, 70, 4, 32, "packed", floats(37)),
    nbits(2, 64, 4, 16, "float"),
    nbits(1, 96, 8, 32, "packed"),
    nbits(5, 96, 2, 32, "packed"),
    lookup(quantized(9, 48, dtype=INT4), None),
    lookup(quantized(9, 40, dtype=UINT4), quantized(9, 3, dtype=UINT4)),
    lookup(quantized(9, 24), quantized(9, 2)),
    lookup(quantized(9, 48), None, bits=8),
]
ARGUMENTS = ("node", "operands", "given", "kernel")


def assert_agrees(ours, theirs):
    """Engines round in different places, so a rare step may be its neighbour."""
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    if theirs.dtype.itemsize == 1:
        difference = np.abs(ours.astype(int) - theirs)
        assert difference.max() <= 1
        assert difference.sum() <= 1 + difference.size // 100
    elif theirs.dtype == np.int32:
        np.testing.assert_array_equal(ours, theirs)
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5 * np.abs(theirs).max())


def in_peer(path, inputs):
    if path.suffix == ".xml":
        return in_openvino(path, inputs)
    onnx.checker.check_model(path, full_check=True)
    return in_onnx_runtime(path, inputs)


def kernels_of(dumped):
    """Which integer convolution is the fastest depends on the processor."""
    return {"integer_conv" if step.get("kernel") in WINOGRAD else step.get("kernel") for step in dumped["steps"]}


@pytest.mark.parametrize(ARGUMENTS, CASES)
def test_operator_agrees_with_onnx_runtime(infer, plan, tmp_path, node, operands, given, kernel):
    path = tmp_path / "model.onnx"
    inputs = save_model(path, node, operands, given)
    assert_agrees(*infer(path, inputs), *in_onnx_runtime(path, inputs))
    assert kernel is None or kernel in kernels_of(plan(path))


@pytest.mark.parametrize("ending", [".xml", ".onnx"])
@pytest.mark.parametrize(ARGUMENTS, CASES)
def test_converted_operator_agrees(cli, infer, plan, tmp_path, node, operands, given, kernel, ending):
    path, converted = tmp_path / "model.onnx", tmp_path / f"converted{ending}"
    inputs = save_model(path, node, operands, given)
    cli("convert", path, "--output_model", converted, *EXACT)
    (expected,) = in_onnx_runtime(path, inputs)
    assert_agrees(*in_peer(converted, inputs), expected)
    assert_agrees(*infer(converted, inputs), expected)
    assert kernel in (None, "requantize", "byte_chain", *kernels_of(plan(converted)))


@pytest.mark.parametrize(("ending", "weights"), [(".xml", ".bin"), (".onnx", ".onnx")])
def test_converted_weights_stay_narrow(cli, plan, tmp_path, ending, weights):
    sizes = {"K": 256, "N": 128, "bits": 4, "block_size": 128}
    node, operands, given, _ = case(
        "MatMulNBits", floats(1, 256), quantized(128, 2, 64), scales(128, 2), **sizes
    ).values
    path, converted = tmp_path / "model.onnx", tmp_path / f"converted{ending}"
    save_model(path, node, operands, given)
    cli("convert", path, "--output_model", converted)
    assert converted.with_suffix(weights).stat().st_size < 1.2 * path.stat().st_size
    assert "weight_only_matmul" in kernels_of(plan(converted))


def test_compression_spares_small_scales(cli, tmp_path):
    node, operands, given, _ = case("DequantizeLinear", quantized(3, 40), scales(40) * 1e-5, domain="").values
    inputs = save_model(tmp_path / "model.onnx", node, operands, given)
    cli("convert", tmp_path / "model.onnx", "--output_model", tmp_path / "model.xml")
    assert_agrees(*in_peer(tmp_path / "model.xml", inputs), operands["x0"] * operands["x1"])


@pytest.mark.parametrize("per_unit", [(), (20,)])
def test_lstm_is_within_the_noise_of_quantised_activations(infer, tmp_path, per_unit):
    weights = (
        quantized(2, 7, 20, dtype=np.int8),
        quantized(2, 5, 20, dtype=np.int8),
        floats(2, 40),
        None,
        None,
        None,
        None,
    )
    params = [each for _ in range(2) for each in (scales(2, *per_unit), np.zeros((2, *per_unit), np.int8))]
    lstm = case("DynamicQuantizeLSTM", floats(4, 3, 7), *weights, *params, hidden_size=5, direction="bidirectional")
    inputs = save_model(tmp_path / "model.onnx", *lstm.values[:3])
    expected = in_onnx_runtime(tmp_path / "model.onnx", inputs)
    np.testing.assert_allclose(infer(tmp_path / "model.onnx", inputs), expected, atol=0.02)


def test_products_do_not_saturate(infer, tmp_path):
    a, b = np.full((3, 3000), 255, np.uint8), np.tile(np.array([127, -128], np.int8), (3000, 9))
    inputs = save_model(tmp_path / "model.onnx", *case("MatMulInteger", a, b, domain="").values[:3])
    np.testing.assert_array_equal(*infer(tmp_path / "model.onnx", inputs), a.astype(np.int32) @ b.astype(np.int32))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (case("MatMulNBits", floats(1, 32), quantized(4, 1, 8), scales(4), K=32, N=4, block_size=32), "call for 64"),
        (
            case("MatMulNBits", floats(1, 32), quantized(4, 1, 12), scales(4), K=32, N=4, block_size=32, bits=3),
            "bits is 3",
        ),
        (case("DequantizeLinear", MATRIX, scales(7), domain=""), "the scale has the shape [7]"),
        (case("MatMulInteger", MATRIX, WEIGHTS, quantized(4), domain=""), "the zero point"),
        (case("QLinearAdd", IMAGE, *IN), "input 3 or its scale is missing"),
    ],
)
def test_misfitting_operands_are_named(cli, tmp_path, parameters, message):
    save_model(tmp_path / "model.onnx", *parameters.values[:3])
    assert message in cli("run", tmp_path / "model.onnx", status=2).stderr


def fake_quantized(x, low, high, levels=256):
    low, high = np.array(low, np.float32), np.array(high, np.float32)
    return openvino.opset13.fake_quantize(x, low, high, low, high, levels)


def decompressed(weights, scale):
    ops = openvino.opset13
    return ops.multiply(ops.convert(ops.constant(weights), np.float32), scale)


def convolved(x):
    weights = decompressed(quantized(19, 16, 3, 3, dtype=np.int8), scales(19, 1, 1, 1))
    return openvino.opset13.convolution(fake_quantized(x, -2.56, 2.54), weights, [1, 1], [1, 1], [1, 1], [1, 1])


def convolved_by_channel(x):
    weights = decompressed(quantized(16, 1, 1, 3, 3, dtype=np.int8), scales(16, 1, 1, 1, 1))
    return openvino.opset13.group_convolution(fake_quantized(x, 0, 2.55), weights, [1, 1], [1, 1], [1, 1], [1, 1])


def with_a_range_for_each_channel(x):
    """As NNCF quantises what goes into a depthwise convolution, with weights that it has not yet compressed."""
    ops, window = openvino.opset13, ([1, 1], [1, 1], [1, 1], [1, 1])
    middle = fake_quantized(ops.clamp(convolved(x), 0, 6), np.zeros((1, 19, 1, 1)), scales(1, 19, 1, 1) * 300)
    largest = scales(19, 1, 1, 1, 1) * 100
    weights = fake_quantized(ops.constant(floats(19, 1, 1, 3, 3)), -largest, largest, 255)
    return ops.group_convolution(middle, weights, *window)


def test_ranges_for_each_channel_stay_in_bytes(infer, plan, tmp_path):
    x, path = floats(1, 16, 5, 6), tmp_path / "model.xml"
    parameter = openvino.opset13.parameter(x.shape, np.float32, name="x")
    model = openvino.Model([with_a_range_for_each_channel(parameter)], [parameter])
    openvino.save_model(model, path, compress_to_fp16=False)
    (ours,), (theirs,) = infer(path, {"x": x}), in_peer(path, {"x": x})
    assert np.linalg.norm(ours - theirs) < 2e-3 * np.linalg.norm(theirs)
    assert kernels_of(plan(path)) - {"copy", "view"} <= {"requantize", "integer_conv", "conv+depthwise"}


def test_explain_says_where_bytes_end(cli, tmp_path):
    (tmp_path / "model.rir").write_text(
        "input %x : uint8[1,8,4,4]; const %w : int8[8,8,1,1] = random(1, 99); const %v : float32[8,8,1,1] = random(2)\n"
        "%a = DequantizeLinear(%x, 0.1); %f = DequantizeLinear(%w, 0.01); %bytes = Conv(%a, %f)\n"
        "%q = QuantizeLinear(%bytes, 0.3); %b = DequantizeLinear(%q, 0.3); %floats = Conv(%b, %v); output %floats\n"
        "%soft = Softmax(%b); %y = QuantizeLinear(%soft, 0.004); output %y"
    )
    said = cli("explain", tmp_path / "model.rir").stdout.split("The model leaves 8 bits at these nodes:\n")[1]
    assert sorted(line.strip() for line in said.split("\n\n")[0].splitlines()) == [
        '1 x Conv, its weights are not bytes with at most a scale for each output channel: "floats"',
        '1 x Softmax, no 8-bit kernel takes it with these operands: "soft"',
    ]


def test_rows_of_an_8_bit_table_are_no_end_of_bytes(cli, tmp_path):
    (tmp_path / "model.rir").write_text(
        "input %ids : int64[4]; const %table : int8[100,64] = random(1, 99)\n"
        "%rows = Gather(%table, %ids); %y = DequantizeLinear(%rows, 0.1); output %y"
    )
    said = cli("explain", tmp_path / "model.rir").stdout
    assert "Where the time goes" in said
    assert "leaves 8 bits" not in said


@pytest.mark.parametrize(
    ("build_graph", "kernel"),
    [
        (lambda x: fake_quantized(x, -1.28, 1.27), "requantize"),
        (lambda x: fake_quantized(x, -scales(1, 16, 1, 1) * 90, scales(1, 16, 1, 1) * 70, 255), "pointwise"),
        (convolved, "integer_conv"),
        (convolved_by_channel, "integer_conv"),
    ],
)
def test_fake_quantize_agrees_with_openvino(infer, plan, tmp_path, build_graph, kernel):
    x, path = floats(1, 16, 5, 6), tmp_path / "model.xml"
    parameter = openvino.opset13.parameter(x.shape, np.float32, name="x")
    openvino.save_model(openvino.Model([build_graph(parameter)], [parameter]), path, compress_to_fp16=False)
    assert_agrees(*infer(path, {"x": x}), *in_peer(path, {"x": x}))
    assert kernel in kernels_of(plan(path))


@pytest.mark.parametrize("shift", [None, np.float32(0.75)])
@pytest.mark.parametrize("narrow", ["f8e4m3", "f8e5m2"])
def test_fake_convert_agrees_with_openvino(infer, tmp_path, narrow, shift):
    # OpenVINO rounds through float16, which holds these exactly. The largest saturate.
    x, path = (floats(4, 16) * 64).round() * np.float32([[1 / 64], [1 / 8], [1], [1]]), tmp_path / "model.xml"
    x[2:] = (x[2:] / 8).round() * np.float32([[1], [4096]])
    parameter = openvino.opset13.parameter(x.shape, np.float32, name="x")
    rounded = openvino.opset13.fake_convert(parameter, np.float32(2), shift, narrow)
    openvino.save_model(openvino.Model([rounded], [parameter]), path, compress_to_fp16=False)
    np.testing.assert_array_equal(*infer(path, {"x": x}), *in_peer(path, {"x": x}))
