"""Small graphs on which engines have been slow. They need only onnx and numpy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

# The widths of a recommender's 96 fields.
WIDTHS = [1] * 8 + [10] + [1] * 15 + [30] * 3 + [1] * 8 + [30] + [1] * 40 + [30, 1, 30] + [1] * 17
BATCH, DEPTH, HIDDEN = 256, 81, 256


def value(name: str, shape: Sequence[int | str] | None, element_type: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, shape)


def make_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    constants: dict[str, Any] | None = None,
    opset: int = 18,
) -> onnx.ModelProto:
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()]
    graph = helper.make_graph(nodes, "g", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def x_to_y(
    nodes: Sequence[onnx.NodeProto],
    shape: Sequence[int | str],
    constants: dict[str, Any] | None = None,
    opset: int = 18,
    output_type: int = TensorProto.FLOAT,
) -> onnx.ModelProto:
    model = make_model(nodes, [value("x", shape)], [value("y", None, output_type)], constants, opset)
    return onnx.shape_inference.infer_shapes(model)


def split_features(outputs: Sequence[str], axis: int = 1) -> onnx.NodeProto:
    return make_node("Split", ["input_1", "split"], outputs, "split_features", axis=axis)


def split_outputs(
    before: Sequence[int] = (BATCH,), widths: Sequence[int] = tuple(WIDTHS), after: Sequence[int] = (DEPTH,)
) -> onnx.ModelProto:
    names = [f"output_{index + 1}" for index in range(len(widths))]
    return make_model(
        [split_features(names, len(before))],
        [value("input_1", [*before, sum(widths), *after])],
        [value(name, [*before, width, *after]) for name, width in zip(names, widths, strict=True)],
        {"split": np.array(widths, np.int64)},
        opset=13,
    )


def split_towers(batch: int = BATCH, widths: Sequence[int] = tuple(WIDTHS), depth: int = DEPTH) -> onnx.ModelProto:
    """Each field is pooled and squashed, then all are joined and fed to an MLP."""
    random = np.random.default_rng(0)
    fields = [f"field_{index}" for index in range(len(widths))]
    nodes = [split_features(fields)]
    constants: dict[str, Any] = {"split": np.array(widths, np.int64), "one": np.array([1], np.int64)}
    for index, field in enumerate(fields):
        constants[f"gain_{index}"] = random.normal(1, 0.1, depth).astype("f")
        nodes += [
            make_node("ReduceSum", [field, "one"], [f"{field}_sum"], keepdims=0),
            make_node("Mul", [f"{field}_sum", f"gain_{index}"], [f"{field}_scaled"]),
            make_node("Relu", [f"{field}_scaled"], [f"{field}_out"]),
        ]
    joined = len(widths) * depth
    constants["w1"] = random.normal(0, joined**-0.5, (joined, HIDDEN)).astype("f")
    constants["w2"] = random.normal(0, HIDDEN**-0.5, (HIDDEN, 1)).astype("f")
    nodes += [
        make_node("Concat", [f"{field}_out" for field in fields], ["joined"], axis=1),
        make_node("MatMul", ["joined", "w1"], ["h"]),
        make_node("Relu", ["h"], ["hr"]),
        make_node("MatMul", ["hr", "w2"], ["logit"]),
        make_node("Sigmoid", ["logit"], ["score"]),
    ]
    inputs, outputs = [value("input_1", [batch, sum(widths), depth])], [value("score", [batch, 1])]
    return make_model(nodes, inputs, outputs, constants, opset=13)


def average_pool(shape: Sequence[int], **attributes: Any) -> onnx.ModelProto:
    return x_to_y([make_node("AveragePool", ["x"], ["y"], **attributes)], shape, opset=19)


def resize_ceil(shape: Sequence[int] = (1, 16, 64, 64), first: float = 2, second: float = 1.5) -> onnx.ModelProto:
    nodes = [
        make_node("Resize", ["x", "", "s1"], ["a"], mode="nearest"),
        make_node("Resize", ["a", "", "s2"], ["b"], mode="linear"),
        make_node("Ceil", ["b"], ["y"]),
    ]
    return x_to_y(
        nodes, shape, {"s1": np.array([1, 1, first, first], "f"), "s2": np.array([1, 1, second, second], "f")}
    )


def clip_argmax(shape: Sequence[int] = (1, 21, 256, 256), axis: int = 1) -> onnx.ModelProto:
    nodes = [make_node("Clip", ["x", "lo", "hi"], ["c"]), make_node("ArgMax", ["c"], ["y"], axis=axis)]
    return x_to_y(nodes, shape, {"lo": np.float32(-2), "hi": np.float32(2)}, output_type=TensorProto.INT64)


def lrn_pool(shape: Sequence[int] = (1, 96, 55, 55)) -> onnx.ModelProto:
    """No convolution at all, so no operator dictates a layout."""
    nodes = [
        make_node("LRN", ["x"], ["a"], size=5),
        make_node("MaxPool", ["a"], ["b"], kernel_shape=[3, 3], strides=[2, 2]),
        make_node("AveragePool", ["a"], ["c"], kernel_shape=[3, 3], strides=[2, 2]),
        make_node("Concat", ["b", "c"], ["d"], axis=1),
        make_node("MaxPool", ["d"], ["y"], kernel_shape=[3, 3], pads=[1] * 4),
    ]
    return x_to_y(nodes, shape)


OPERATOR_GRAPHS: dict[str, Callable[[], onnx.ModelProto]] = {
    "split96": split_outputs,
    "split96_towers": split_towers,
    "avgpool1d": lambda: average_pool([8, 64, 2048], kernel_shape=[4], strides=[2]),
    "avgpool2d_ceil": lambda: average_pool([1, 64, 112, 112], kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "avgpool3d": lambda: average_pool([1, 16, 32, 32, 32], kernel_shape=[3, 3, 3]),
    "resize_ceil": resize_ceil,
    "clip_argmax": clip_argmax,
    "lrn_pool": lrn_pool,
}

# The same graphs at other shapes, paddings and axes.
VARIANTS: dict[str, Callable[[], onnx.ModelProto]] = {
    "split_batch32": lambda: split_outputs([32], [3, 1, 17, 2] * 10, [64]),
    "split_last_axis": lambda: split_outputs([64, 50], [5, 64, 27, 128, 16], []),
    "towers_batch64": lambda: split_towers(64, [2, 1, 12, 1] * 12, 48),
    "avgpool1d_padded": lambda: average_pool([4, 96, 1000], kernel_shape=[5], pads=[2, 2]),
    "avgpool2d_padded": lambda: average_pool([2, 48, 75, 61], kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
    "avgpool2d_5x5": lambda: average_pool([1, 128, 40, 40], kernel_shape=[5, 5], strides=[3, 3], ceil_mode=1),
    "avgpool3d_strided": lambda: average_pool(
        [1, 24, 20, 40, 40], kernel_shape=[2, 3, 3], strides=[2] * 3, pads=[0, 1, 1] * 2
    ),
    "resize_ceil_odd": lambda: resize_ceil([2, 5, 47, 33], 3, 1.25),
    "resize_ceil_down": lambda: resize_ceil([1, 8, 120, 120], 2, 0.625),
    "clip_argmax_last": lambda: clip_argmax([64, 20, 1000], 2),
    "clip_argmax_rows": lambda: clip_argmax([4, 8, 150, 130], 2),
    "lrn_pool_small": lambda: lrn_pool([2, 256, 27, 27]),
}
