"""Older opsets and expanded operators, against ONNX Runtime, or against NumPy where it has no such opset."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def vector(*values, dtype=np.float32):
    return np.array(values, dtype)


def ints(*values):
    return vector(*values, dtype=np.int64)


def case(op, opset, x, *constants, outputs=1, **attributes):
    return pytest.param(op, opset, x, constants, outputs, attributes, id=f"{op}-{opset}")


def save_model(path, op, opset, x, constants, output_count, attributes, dims):
    names = ["" if constant is None else f"c{index}" for index, constant in enumerate(constants)]
    outputs = [f"y{index}" for index in range(output_count)]
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *names], outputs, **attributes)],
        "graph",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), dims)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(constant, name) for name, constant in zip(names, constants, strict=True) if name],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)]), path)
    return path


def assert_outputs(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)


IMAGE = floats(2, 4, 5, 6)
CHANNEL = floats(4)
BYTES = np.random.default_rng(0).integers(200, 256, (3, 1100), np.uint8)
EMPTY = vector()
ARGUMENTS = ("op", "opset", "x", "constants", "outputs", "attributes")

CASES = [
    case("Clip", 7, IMAGE, min=-0.5, max=0.25),
    case("Clip", 7, IMAGE, max=0.25),
    case("Pad", 7, IMAGE, pads=[0, 0, 1, 2, 0, 1, 0, -1], value=1.5),
    case("Pad", 10, IMAGE, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
    case("Slice", 9, IMAGE, starts=[1, -4], ends=[1000, -1], axes=[1, 3]),
    case("Slice", 9, IMAGE, starts=[0, 1], ends=[1, 3]),
    case("Split", 7, IMAGE, outputs=2, axis=2, split=[2, 3]),
    case("Split", 11, IMAGE, outputs=3, axis=-1),
    case("Split", 13, IMAGE, ints(1, 3), outputs=2, axis=1),
    case("Split", 18, IMAGE, outputs=2, axis=2, num_outputs=2),
    case("Squeeze", 11, floats(1, 3, 1), axes=[-1]),
    case("Unsqueeze", 11, IMAGE, axes=[5, 0]),
    case("Softmax", 11, IMAGE),
    case("Softmax", 11, IMAGE, axis=0),
    case("Softmax", 11, floats(2, 7, 1, 1)),
    case("LogSoftmax", 7, IMAGE, axis=2),
    case("Upsample", 7, IMAGE, scales=[1.0, 1.0, 2.0, 3.0]),
    case("Upsample", 9, IMAGE, vector(1, 1, 1.5, 2), mode="linear"),
    case("Resize", 10, IMAGE, vector(1, 1, 1.7, 2)),
    case("Resize", 10, IMAGE, vector(1, 1, 0.6, 1.7)),
    case("Resize", 10, IMAGE, vector(1, 1, 0.6, 2), mode="linear"),
    case("Resize", 11, IMAGE, EMPTY, EMPTY, ints(2, 4, 7, 3), mode="linear"),
    case("Resize", 11, IMAGE, EMPTY, vector(1, 1, 0.6, 3), coordinate_transformation_mode="tf_half_pixel_for_nn"),
    case("Resize", 13, IMAGE, None, vector(1, 1, 2, 2), mode="cubic"),
    case("ReduceSum", 11, IMAGE, axes=[1, -1], keepdims=0),
    case("ReduceMean", 13, IMAGE, axes=[2, 3]),
    case("ReduceMax", 12, IMAGE),
    case("ReduceL1", 11, IMAGE, axes=[0]),
    case("ReduceSumSquare", 11, IMAGE, axes=[2], keepdims=0),
    case("ReduceLogSum", 11, np.abs(IMAGE), axes=[1]),
    case("BatchNormalization", 7, IMAGE, CHANNEL, -CHANNEL, CHANNEL / 2, np.abs(CHANNEL), spatial=1, momentum=0.5),
    case("BatchNormalization", 7, IMAGE, IMAGE[0], IMAGE[1], -IMAGE[0], np.abs(IMAGE[1]) + 1, spatial=0),
    case("InstanceNormalization", 7, IMAGE, CHANNEL, -CHANNEL, epsilon=0.1),
    case("GroupNormalization", 21, IMAGE, CHANNEL, -CHANNEL, num_groups=2),
    case("LpNormalization", 7, IMAGE, axis=1, p=1),
    case("Gemm", 7, floats(3, 4), floats(5, 4), floats(5), transB=1),
    case("Gemm", 9, floats(3, 4), floats(4, 5), floats(1, 5)),
    case("Gemm", 9, floats(3, 4), floats(4, 3), floats(3, 1)),
    case("Gemm", 11, floats(4, 3), floats(4, 5), floats(1), transA=1, alpha=0.5, beta=2.0),
    case("GlobalAveragePool", 7, floats(2, 3, 7)),
    case("GlobalMaxPool", 7, floats(2, 3, 4, 5, 2)),
    case("GlobalLpPool", 7, IMAGE, p=3),
    case("Sum", 8, IMAGE),
    case("Mean", 8, IMAGE, floats(6), floats(5, 1)),
    case("Max", 8, IMAGE, floats(6), floats(5, 1)),
    case("Dropout", 7, IMAGE, ratio=0.5),
    case("DepthToSpace", 7, floats(2, 8, 3, 5), blocksize=2),
    case("DepthToSpace", 11, floats(2, 18, 3, 5), blocksize=3, mode="CRD"),
    case("SpaceToDepth", 7, floats(2, 3, 4, 6), blocksize=2),
    case("Trilu", 14, IMAGE, np.array(-1), upper=0),
    case("Celu", 12, IMAGE, alpha=-2.0),
    case("Size", 7, IMAGE),
    case("Einsum", 12, IMAGE, floats(6, 3), floats(2, 3), equation="bchw,wk,bk->hcb"),
    case("Einsum", 12, floats(3, 2, 3), equation="iji->ji"),
    case("Einsum", 12, floats(3, 3), equation="ii"),
    case("Einsum", 12, IMAGE, floats(1, 3), equation="...k,kj->...j"),
    case("Attention", 23, IMAGE, floats(2, 2, 7, 6), floats(2, 2, 7, 3), floats(5, 7) > -1, is_causal=1),
    case("Attention", 23, floats(2, 5, 8), floats(2, 7, 4), floats(2, 7, 3), q_num_heads=2, kv_num_heads=1),
    case("RotaryEmbedding", 23, IMAGE, floats(2, 5, 3), -floats(2, 5, 3), interleaved=1),
    case("RotaryEmbedding", 23, IMAGE, floats(2, 5, 2), -floats(2, 5, 2), rotary_embedding_dim=4),
    case("QuantizeLinear", 13, IMAGE, np.abs(CHANNEL) / 50, vector(-3, 0, 5, 100, dtype=np.int8)),
    case("QuantizeLinear", 21, floats(2, 5), np.abs(floats(2, 3)) / 50, block_size=2),
    case("DequantizeLinear", 13, BYTES[:, :4], CHANNEL, vector(3, 0, 5, 200, dtype=np.uint8)),
    case("DynamicQuantizeLinear", 11, IMAGE, outputs=3),
    case("DynamicQuantizeLinear", 11, 0 * IMAGE, outputs=3),
    case("Hardmax", 11, IMAGE),
    case("Hardmax", 13, IMAGE.round(), axis=1),
    case("OneHot", 11, ints(0, -1, 7, 2, -9), np.array(4), vector(2, 5), axis=0),
    case("SoftmaxCrossEntropyLoss", 13, floats(3, 4), ints(3, 9, 0), np.abs(CHANNEL), outputs=2, ignore_index=9),
    case("LpPool", 18, IMAGE, kernel_shape=[2, 3], pads=[1, 0, 0, 2], p=3),
    case("EyeLike", 9, floats(3, 5), k=-1),
    case("CenterCropPad", 18, IMAGE, ints(2, 9), axes=[2, -1]),
    case("ReverseSequence", 10, IMAGE, ints(3, 1), time_axis=1, batch_axis=0),
    case("TensorScatter", 24, IMAGE, floats(2, 4, 2, 6), ints(4, 1), mode="circular"),
    *(
        case("GridSample", 20, IMAGE, 2 * floats(2, 7, 9, 2), mode=mode, padding_mode=padding, align_corners=aligns)
        for mode in ("nearest", "linear", "cubic")
        for padding in ("zeros", "border", "reflection")
        for aligns in (0, 1)
    ),
    case("GridSample", 20, floats(2, 2, 1, 4, 5), floats(2, 3, 2, 4, 3), padding_mode="reflection"),
    case("AffineGrid", 20, floats(2, 2, 3), ints(2, 1, 4, 5)),
]


@pytest.mark.parametrize(ARGUMENTS, CASES)
def test_matches_onnx_runtime_with_fixed_and_open_dims(infer, tmp_path, op, opset, x, constants, outputs, attributes):
    for dims in (x.shape, [f"d{axis}" for axis in range(x.ndim)]):
        path = save_model(tmp_path / "model.onnx", op, opset, x, constants, outputs, attributes, dims)
        assert_outputs(infer(path, {"x": x}), onnxruntime.InferenceSession(path).run(None, {"x": x}))


def standardised_groups(x, groups):
    grouped = x.reshape(len(x), groups, -1)
    return (grouped - grouped.mean(-1, keepdims=True)) / np.sqrt(grouped.var(-1, keepdims=True) + np.float32(1e-5))


PER_CHANNEL = CHANNEL[:, None, None]
SQUARE = floats(2, 4, 4, 4)


@pytest.mark.parametrize(
    ("op", "opset", "x", "constants", "attributes", "expected"),
    [
        ("Add", 6, SQUARE, [CHANNEL], {"broadcast": 1, "axis": 1}, SQUARE + PER_CHANNEL),
        ("Sub", 6, SQUARE, [CHANNEL], {"broadcast": 1}, SQUARE - CHANNEL),
        ("Less", 6, IMAGE, [floats(4, 5)], {"broadcast": 1, "axis": 1}, np.less(IMAGE, floats(4, 5)[..., None])),
        ("PRelu", 6, SQUARE, [CHANNEL], {}, np.where(SQUARE < 0, SQUARE * PER_CHANNEL, SQUARE)),
        ("PRelu", 7, SQUARE, [CHANNEL], {}, np.where(SQUARE < 0, SQUARE * CHANNEL, SQUARE)),
        (
            "GroupNormalization",
            18,
            IMAGE,
            [vector(2, 3), vector(5, 7)],
            {"num_groups": 2},
            (standardised_groups(IMAGE, 2) * vector(2, 3)[:, None] + vector(5, 7)[:, None]).reshape(IMAGE.shape),
        ),
        ("Relu", 1000, IMAGE, [], {}, np.maximum(IMAGE, 0)),
    ],
)
def test_matches_numpy(infer, tmp_path, op, opset, x, constants, attributes, expected):
    path = save_model(tmp_path / "model.onnx", op, opset, x, constants, 1, attributes, x.shape)
    assert_outputs(infer(path, {"x": x}), [expected])


def test_integer_products_are_exact_past_the_digits_of_float32(infer, tmp_path):
    zero = np.array(1, np.uint8)
    path = save_model(tmp_path / "model.onnx", "MatMulInteger", 10, BYTES, [BYTES.T, zero], 1, {}, BYTES.shape)
    wide = BYTES.astype(np.int32)
    np.testing.assert_array_equal(infer(path, {"x": BYTES})[0], (wide - 1) @ wide.T, strict=True)


@pytest.mark.parametrize("op", ["Tan", "Sinh", "Cosh"])
def test_expanded_functions_keep_their_digits_from_tiny_to_huge(infer, tmp_path, op):
    x = np.outer([1, -1], [*np.geomspace(1e-30, 89.3, 2000), np.pi / 2]).astype(np.float32)
    path = save_model(tmp_path / "model.onnx", op, 13, x, [], 1, {}, x.shape)
    np.testing.assert_allclose(infer(path, {"x": x})[0], getattr(np, op.lower())(x.astype(np.float64)), rtol=1e-6)


def test_global_pool_of_an_input_without_a_rank(infer, tmp_path):
    path = save_model(tmp_path / "model.onnx", "GlobalAveragePool", 13, IMAGE, [], 1, {}, None)
    assert_outputs(infer(path, {"x": IMAGE}), [IMAGE.mean((2, 3), keepdims=True)])


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u8", "f2", ">f8"])
def test_tensor_files_agree_with_numpy_and_onnx(cli, tmp_path, dtype):
    x = np.asfortranarray((np.arange(24) % 7).reshape(2, 3, 4).astype(dtype))
    native = x.astype(x.dtype.newbyteorder("="))
    path = save_model(tmp_path / "model.onnx", "Identity", 16, native, [], 1, {}, x.shape)
    np.save(tmp_path / "x.npy", x)
    typed = helper.make_tensor("x", helper.np_dtype_to_tensor_dtype(native.dtype), x.shape, native.flatten())
    onnx.save_tensor(typed, tmp_path / "x.pb")
    cli("run", path, "-i", tmp_path / "x.npy", "-o", tmp_path, "--format", "pb")
    cli("run", path, "-i", tmp_path / "x.pb", "-o", tmp_path, "--format", "npy")
    written = [np.load(tmp_path / "output_0.npy"), numpy_helper.to_array(onnx.load_tensor(tmp_path / "output_0.pb"))]
    assert_outputs(written, [native, native])
