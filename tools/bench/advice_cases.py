"""Models of many kinds, each with inputs and options as a user might have them, for advice.py."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import language_exports
from engines import Array
from quantised import quantize_static
from real_models import make_model, make_script
from workloads import make, random_inputs, read_graph, write_whole

HEAD_SIZE = 64


@dataclass(frozen=True)
class Case:
    path: Path
    feed: dict[str, Array]
    options: dict[str, Any] = field(default_factory=dict)


def network(folder: Path, name: str, **options: Any) -> Case:
    path = make(folder, name)
    return Case(path, random_inputs(read_graph(path)), options)


def published(folder: Path, name: str) -> Case:
    return Case(make_model(folder / "real", name), make_script(folder / "real", name).calls[0])


def padded_sentences(folder: Path) -> Case:
    calls = make_script(folder / "real", "minilm").calls
    most_padded = max(calls, key=lambda call: int((call["attention_mask"] == 0).sum()))
    return Case(make_model(folder / "real", "minilm"), most_padded)


def decoder(path: Path, past: int, tokens: int) -> Case:
    feed = {}
    for value in read_graph(path).input:
        if value.name.startswith("past_key_values"):
            heads = value.type.tensor_type.shape.dim[1].dim_value
            feed[value.name] = np.full((1, heads, past, HEAD_SIZE), 0.01, np.float32)
        elif value.name == "attention_mask":
            feed[value.name] = np.ones((1, past + tokens), np.int64)
        else:
            feed[value.name] = np.arange(past, past + tokens)[None]
    return Case(path, feed)


def smollm2(folder: Path, past: int, tokens: int) -> Case:
    return decoder(language_exports.genai_int4(folder / "language") / "model.onnx", past, tokens)


def written(folder: Path, name: str, write: Callable[[Path], object]) -> Case:
    path = write_whole(folder / f"{name}.onnx", write)
    return Case(path, random_inputs(read_graph(path)))


def partly_quantised(folder: Path) -> Case:
    """Every third convolution is left in float32, as after a search for accuracy."""
    source = network(folder, "resnet50")
    convolutions = [node.name for node in read_graph(source.path).node if node.op_type == "Conv"]
    return written(
        folder,
        "resnet50_partly_u8",
        lambda path: quantize_static(source.path, path, [source.feed], "u8", nodes_to_exclude=convolutions[1::3]),
    )


def with_rounded_activations(folder: Path) -> Case:
    """A Q and a DQ after each convolution, and float32 weights, as a half-finished quantisation leaves them."""
    model = onnx.load(make(folder, "mobilenet_v2"))
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        if node.op_type == "Conv":
            result, node.output[0] = node.output[0], f"{node.output[0]}_exact"
            nodes += [
                helper.make_node("QuantizeLinear", [node.output[0], "step", "zero"], [f"{result}_q"], f"{node.name}_Q"),
                helper.make_node("DequantizeLinear", [f"{result}_q", "step", "zero"], [result], f"{node.name}_DQ"),
            ]
    constants = [
        numpy_helper.from_array(np.array(0.05, np.float32), "step"),
        numpy_helper.from_array(np.array(128, np.uint8), "zero"),
    ]
    graph = helper.make_graph(
        nodes, "rounded", model.graph.input, model.graph.output, [*model.graph.initializer, *constants]
    )
    rounded = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    return written(folder, "mobilenet_v2_rounded", lambda path: onnx.save(rounded, path))


def perceptron(dtype: type, widths: list[int], rows: int, tail: list[onnx.NodeProto]) -> onnx.ModelProto:
    """The layers give "features", from which the tail must make "y"."""
    random, nodes, weights, last = np.random.default_rng(0), [], [], "x"
    for layer, shape in enumerate(pairwise(widths)):
        weights.append(
            numpy_helper.from_array((random.standard_normal(shape) / shape[0] ** 0.5).astype(dtype), f"w{layer}")
        )
        result = "features" if layer == len(widths) - 2 else f"a{layer}"
        nodes += [
            helper.make_node("MatMul", [last, f"w{layer}"], [f"z{layer}"], f"dense{layer}"),
            helper.make_node("Tanh", [f"z{layer}"], [result], f"tanh{layer}"),
        ]
        last = result
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    inputs = [helper.make_tensor_value_info("x", kind, [rows, widths[0]])]
    graph = helper.make_graph(
        [*nodes, *tail], "perceptron", inputs, [helper.make_tensor_value_info("y", kind, None)], weights
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def in_float64(folder: Path) -> Case:
    model = perceptron(
        np.float64, [64, 256, 128, 10], 256, [helper.make_node("Softmax", ["features"], ["y"], "softmax")]
    )
    return written(folder, "perceptron_float64", lambda path: onnx.save(model, path))


def with_determinants(folder: Path) -> Case:
    """As a normalising flow has, of its Jacobians."""
    shape = helper.make_tensor("shape", TensorProto.INT64, [3], [-1, 24, 24])
    tail = [
        helper.make_node("Constant", [], ["shape"], value=shape),
        helper.make_node("Reshape", ["features", "shape"], ["matrices"], "reshape"),
        helper.make_node("Det", ["matrices"], ["y"], "determinant"),
    ]
    model = perceptron(np.float32, [24, 128, 24 * 24], 512, tail)
    return written(folder, "perceptron_determinants", lambda path: onnx.save(model, path))


def with_position_table(folder: Path) -> Case:
    """It computes sinusoidal encodings from its input's length, as many models of speech do."""
    width, length = 64, 1000
    encoding = [
        helper.make_node("Shape", ["frames"], ["shape"], end=1),
        helper.make_node("Squeeze", ["shape"], ["length"]),
        helper.make_node("Cast", ["length"], ["end"], to=TensorProto.FLOAT),
        helper.make_node("Range", ["start", "end", "step"], ["positions"]),
        helper.make_node("Einsum", ["positions", "frequencies"], ["angles"], equation="i,j->ij"),
        helper.make_node("Sin", ["angles"], ["table"]),
        helper.make_node("Add", ["frames", "table"], ["x"]),
    ]
    constants = {"start": 0, "step": 1, "frequencies": 1e4 ** -np.linspace(0, 1, width)}
    model = perceptron(np.float32, [width, 32, 8], length, [helper.make_node("Softmax", ["features"], ["y"])])
    for node in reversed(encoding):
        model.graph.node.insert(0, node)
    model.graph.initializer.extend(numpy_helper.from_array(np.array(v, np.float32), k) for k, v in constants.items())
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("frames", TensorProto.FLOAT, ["length", width]))
    path = write_whole(folder / "perceptron_positions.onnx", lambda path: onnx.save(model, path))
    return Case(path, {"frames": np.ones((length, width), np.float32)})


CASES: dict[str, Callable[[Path], Case]] = {
    "yolo": lambda folder: network(folder, "yolo"),
    "googlenet_planar": lambda folder: network(folder, "googlenet", layout="planar"),
    "vit_one_thread": lambda folder: network(folder, "vit_small", threads=1),
    "resnet50_partly_u8": partly_quantised,
    "mobilenet_v2_rounded": with_rounded_activations,
    "minilm_padded": padded_sentences,
    "smollm2_prompt": lambda folder: smollm2(folder, 0, 64),
    "smollm2_token": lambda folder: smollm2(folder, 1024, 1),
    "distilgpt2_token": lambda folder: decoder(make_model(folder / "real", "distilgpt2"), 100, 1),
    "silero_vad": lambda folder: published(folder, "silero_vad"),
    "lstm": lambda folder: published(folder, "lstm"),
    "ssdlite": lambda folder: published(folder, "ssdlite"),
    "detr": lambda folder: published(folder, "detr"),
    "whisper_encoder": lambda folder: published(folder, "whisper_encoder"),
    "ocr_recogniser": lambda folder: published(folder, "ocr_recogniser"),
    "split96": lambda folder: network(folder, "split96"),
    "perceptron_float64": in_float64,
    "perceptron_determinants": with_determinants,
    "perceptron_positions": with_position_table,
}
