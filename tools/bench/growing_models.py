"""Models in which one thing grows: the nodes, the weights or the batch. Each function takes the size."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

Dims = Sequence[int | str]


def model_of(
    nodes: Iterable[onnx.NodeProto], inputs: dict[str, Dims], outputs: Iterable[str], **constants: NDArray[Any]
) -> onnx.ModelProto:
    graph = helper.make_graph(
        list(nodes),
        "growing",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, dims) for name, dims in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def body_of(nodes: list[onnx.NodeProto], inputs: list[str], outputs: list[str]) -> onnx.GraphProto:
    ends = [[helper.make_empty_tensor_value_info(name) for name in names] for names in (inputs, outputs)]
    return helper.make_graph(nodes, "body", ends[0], ends[1])


def weights(*dims: int) -> NDArray[np.float32]:
    return (np.random.default_rng(0).random(dims, np.float32) - np.float32(0.5)) / np.float32(dims[-1])


def blocks_of_five(nodes: int) -> onnx.ModelProto:
    """Split, Conv, MaxPool, Concat and a residual Add, again and again."""
    made = []
    for i in range(nodes // 5):
        made += [
            make_node("Split", [f"x{i}"], [f"a{i}", f"b{i}"], axis=1),
            make_node("Conv", [f"a{i}", "w"], [f"c{i}"]),
            make_node("MaxPool", [f"b{i}"], [f"p{i}"], kernel_shape=[3, 3], pads=[1] * 4),
            make_node("Concat", [f"p{i}", f"c{i}"], [f"j{i}"], axis=1),
            make_node("Add", [f"j{i}", f"x{i}"], [f"x{i + 1}"]),
        ]
    model = model_of(made, {"x0": [1, 32, 8, 8]}, [], w=np.ones((16, 16, 1, 1), np.float32))
    model.graph.output.append(helper.make_tensor_value_info(f"x{nodes // 5}", TensorProto.FLOAT, [1, 32, 8, 8]))
    return model


def pointwise_chain(nodes: int) -> onnx.ModelProto:
    made = [make_node(("Add", "Mul", "Max")[i % 3], [f"x{i}", "x0"], [f"x{i + 1}"]) for i in range(nodes)]
    return model_of(made, {"x0": [4, 64]}, [f"x{nodes}"])


def view_chain(nodes: int) -> onnx.ModelProto:
    made = []
    for i in range(nodes // 3):
        made += [
            make_node("Transpose", [f"x{i}"], [f"t{i}"], perm=[2, 0, 1]),
            make_node("Reshape", [f"t{i}", "dims"], [f"r{i}"]),
            make_node("Slice", [f"r{i}", "last", "first", "last", "last"], [f"x{i + 1}"]),
        ]
    constants = {"dims": np.array([2, 4, 8]), "last": np.array([-1]), "first": np.array([-99])}
    return model_of(made, {"x0": [2, 4, 8]}, [f"x{nodes // 3}"], **constants)


def shape_arithmetic(nodes: int) -> onnx.ModelProto:
    made = []
    for i in range(nodes // 4):
        made += [
            make_node("Shape", [f"x{i}"], [f"s{i}"], end=1),
            make_node("Concat", [f"s{i}", "rest"], [f"d{i}"], axis=0),
            make_node("Softmax", [f"x{i}"], [f"e{i}"], axis=1),
            make_node("Reshape", [f"e{i}", f"d{i}"], [f"x{i + 1}"]),
        ]
    return model_of(made, {"x0": ["batch", 4, 8]}, [f"x{nodes // 4}"], rest=np.array([8, -1]))


def one_value_read_by_all(nodes: int) -> onnx.ModelProto:
    made = [make_node("LeakyRelu", ["x"], [f"y{i}"], alpha=1 / (i + 2)) for i in range(nodes)]
    return model_of([*made, make_node("Sum", [f"y{i}" for i in range(nodes)], ["y"])], {"x": [1, 8, 4, 4]}, ["y"])


def split_and_concat(nodes: int) -> onnx.ModelProto:
    parts, pooled = ([f"{letter}{i}" for i in range(nodes)] for letter in "xy")
    made = [make_node("MaxPool", [x], [y], kernel_shape=[2, 2]) for x, y in zip(parts, pooled, strict=True)]
    made = [make_node("Split", ["x"], parts, axis=1), *made, make_node("Concat", pooled, ["y"], axis=1)]
    return model_of(made, {"x": [1, 8 * nodes, 4, 4]}, ["y"])


def inputs_and_outputs(nodes: int) -> onnx.ModelProto:
    made = [make_node("Exp", [f"x{i}"], [f"y{i}"]) for i in range(nodes)]
    return model_of(made, {f"x{i}": [16] for i in range(nodes)}, [f"y{i}" for i in range(nodes)])


def long_skips(nodes: int) -> onnx.ModelProto:
    """As in a U-Net, all of the first half lives until the second needs it."""
    half = nodes // 2
    down = [make_node("Softmax", [f"x{i}"], [f"x{i + 1}"]) for i in range(half)]
    up = [make_node("MatMul", [f"x{half + i}", f"x{half - i - 1}"], [f"x{half + i + 1}"]) for i in range(half)]
    return model_of(down + up, {"x0": [8, 8]}, [f"x{2 * half}"])


def branches(nodes: int) -> onnx.ModelProto:
    made = []
    for i in range(nodes // 5):
        then, other = (body_of([make_node(op, [f"x{i}"], [f"{op}{i}"])], [], [f"{op}{i}"]) for op in ("Neg", "Sin"))
        made += [
            make_node("ReduceSum", [f"x{i}"], [f"s{i}"], keepdims=0),
            make_node("Greater", [f"s{i}", "zero"], [f"c{i}"]),
            make_node("If", [f"c{i}"], [f"x{i + 1}"], then_branch=then, else_branch=other),
        ]
    return model_of(made, {"x0": [16]}, [f"x{nodes // 5}"], zero=np.zeros((), np.float32))


def iterations(count: int) -> onnx.ModelProto:
    steps = [make_node("Sin", ["before"], ["after"]), make_node("Neg", ["after"], ["kept"])]
    body = body_of(steps, ["i", "go", "before"], ["go", "after", "kept"])
    loop = make_node("Loop", ["count", "", "x"], ["y", "all"], body=body)
    return model_of([loop], {"x": [64]}, ["y", "all"], count=np.array(count))


def one_large_weight(megabytes: int) -> onnx.ModelProto:
    return model_of([make_node("MatMul", ["x", "w"], ["y"])], {"x": [4, 1024]}, ["y"], w=weights(1024, 256 * megabytes))


def many_weights(megabytes: int) -> onnx.ModelProto:
    count = megabytes * 7
    made = [make_node("Conv", [f"x{i}", f"w{i}"], [f"x{i + 1}"], pads=[1] * 4) for i in range(count)]
    kernel = weights(64, 64, 3, 3) / 3
    return model_of(made, {"x0": [1, 64, 8, 8]}, [f"x{count}"], **{f"w{i}": np.roll(kernel, i) for i in range(count)})


def batch_of_images(batch: int) -> onnx.ModelProto:
    made = [
        make_node("Conv", ["x", "stem"], ["a"], strides=[2, 2], pads=[1] * 4),
        make_node("Relu", ["a"], ["b"]),
        make_node("Conv", ["b", "square"], ["c"], pads=[1] * 4),
        make_node("Concat", ["b", "c"], ["d"], axis=1),
        make_node("MaxPool", ["d"], ["y"], kernel_shape=[2, 2], strides=[2, 2]),
    ]
    return model_of(made, {"x": [batch, 3, 224, 224]}, ["y"], stem=weights(32, 3, 3, 3), square=weights(32, 32, 3, 3))


def batch_of_texts(batch: int) -> onnx.ModelProto:
    made = [
        make_node("MatMul", ["x", "w"], ["q"]),
        make_node("Transpose", ["x"], ["k"], perm=[0, 2, 1]),
        make_node("MatMul", ["q", "k"], ["scores"]),
        make_node("Softmax", ["scores"], ["shares"]),
        make_node("MatMul", ["shares", "x"], ["mixed"]),
        make_node("LayerNormalization", ["mixed", "scale"], ["y"]),
    ]
    return model_of(made, {"x": [batch, 128, 384]}, ["y"], w=weights(384, 384), scale=weights(384))


# What grows, the model, and its smaller size.
GROWING: list[tuple[str, Callable[[int], onnx.ModelProto], int]] = [
    ("nodes", blocks_of_five, 5000),
    ("nodes", pointwise_chain, 2000),
    ("nodes", view_chain, 5000),
    ("nodes", shape_arithmetic, 5000),
    ("nodes", one_value_read_by_all, 2000),
    ("nodes", split_and_concat, 5000),
    ("nodes", inputs_and_outputs, 5000),
    ("nodes", long_skips, 5000),
    ("nodes", branches, 5000),
    ("iterations", iterations, 20000),
    ("MB of weights", one_large_weight, 64),
    ("MB of weights", many_weights, 64),
    ("images", batch_of_images, 16),
    ("texts", batch_of_texts, 32),
]
