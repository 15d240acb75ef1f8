"""Writes the two small models that the project ships: make_models.py [DIR]. The weights are seeded and random."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """Each method adds a node and gives the name of its output, which is also the node's."""

    def __init__(self) -> None:
        self.random = np.random.RandomState(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, name: str, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def weights(self, name: str, *shape: int) -> str:
        scale = (2 / np.prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.1
        return self.constant(name, self.random.normal(0, scale, shape).astype(np.float32))

    def node(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv_relu(self, name: str, source: str, channels: int, filters: int, size: int, stride: int = 1) -> str:
        operands = self.weights(f"{name}.weight", filters, channels, size, size), self.weights(f"{name}.bias", filters)
        conv = self.node("Conv", name, source, *operands, pads=[size // 2] * 4, strides=[stride] * 2)
        return self.node("Relu", f"{name}_relu", conv)

    def model(self, name: str, input_shape: list[int], output_shape: list[int]) -> onnx.ModelProto:
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, input_shape)
        result = helper.make_tensor_value_info(self.nodes[-1].output[0], TensorProto.FLOAT, output_shape)
        graph = helper.make_graph(self.nodes, name, [image], [result], self.constants)
        domains = sorted({node.domain for node in self.nodes})
        opsets = [helper.make_opsetid(domain, 1 if domain else 17) for domain in domains]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def demo() -> onnx.ModelProto:
    """A classifier with one block that splits its channels, works on each part and joins them again."""
    net = Builder()
    stem = net.conv_relu("stem", "image", 3, 48, size=3, stride=2)
    lengths = net.constant("lengths", np.array([16, 16, 16], np.int64))
    net.nodes.append(helper.make_node("Split", [stem, lengths], ["a", "b", "c"], "split", axis=1))
    branches = [
        net.conv_relu("narrow", "a", 16, 16, size=1),
        net.conv_relu("wide", "b", 16, 32, size=3),
        net.node("MaxPool", "pool", "c", kernel_shape=[3, 3], pads=[1] * 4),
    ]
    mixed = net.conv_relu("mix", net.node("Concat", "join", *branches, axis=1), 64, 32, size=1)
    features = net.node("Flatten", "features", net.node("GlobalAveragePool", "average", mixed))
    logits = net.node("Gemm", "logits", features, net.weights("classifier", 10, 32), transB=1)
    net.node("Softmax", "probabilities", logits)
    return net.model("demo", [1, 3, 96, 96], [1, 10])


def custom_op() -> onnx.ModelProto:
    net = Builder()
    features = net.conv_relu("conv", net.conv_relu("stem", "image", 3, 32, size=3), 32, 32, size=3)
    heat = net.node("SpatialSoftmax", "heat", features, domain="example", temperature=2.0)
    net.node("MaxPool", "peaks", heat, kernel_shape=[2, 2], strides=[2, 2])
    return net.model("custom_op", [1, 3, 56, 56], [1, 32, 28, 28])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    (folder / "custom_op").mkdir(parents=True, exist_ok=True)
    onnx.save(demo(), folder / "demo.onnx")
    onnx.save(custom_op(), folder / "custom_op" / "model.onnx")
