"""Small models for the tests of the tools."""

from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node

from operator_graphs import make_model, value
from pages import ROOT

DEMO = ROOT / "examples" / "demo.onnx"
CUSTOM_OP = ROOT / "examples" / "custom_op" / "model.onnx"

AWKWARD_NAMES = [
    "say \"hi\" and 'bye' \\",
    "</script><script>document.title='taken'</script><!--",
    "<img src=x onerror=\"document.title='taken'\"> &amp; & ]]>",
    "two\nlines\tand a tab",
    "bell\x07 escape\x1b[2J",
    "{{plan}} %s%n \\N \u00e9\u4e2d\U0001f600\u2028",
]


def save(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def difference(path, shape=(2, 3), element_type=onnx.TensorProto.FLOAT, names=("a", "b")):
    """y = a - b, which tells its inputs apart."""
    inputs = [value(name, shape, element_type) for name in names]
    return save(make_model([make_node("Sub", names, ["y"], "sub")], inputs, [value("y", shape, element_type)]), path)


def from_text(path, text, **constants):
    """In ONNX's own syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in constants.items())
    return save(model, Path(path))


def identity(path, declaration):
    """identity(path, "float[1,3,?,?]") shows what its input x was given."""
    return from_text(path, f"m ({declaration} x) => ({declaration} y) {{y = Identity(x)}}")


def unknown_operators(path):
    nodes = [make_node("Frobnicate", ["x"], ["t"], "first"), make_node("Quux", ["t"], ["y"], "second")]
    return save(make_model(nodes, [value("x", [2])], [value("y", [2])]), path)


def awkwardly_named(path):
    """One Split for each name, whose node and output both have it. Each leaves a note in the explanation."""
    nodes = [
        make_node("Split", [f"x{index}", "lengths"], [name, f"rest{index}"], name, axis=1)
        for index, name in enumerate(AWKWARD_NAMES)
    ]
    inputs = [value(node.input[0], [4, 6, 8]) for node in nodes]
    outputs = [value(name, [4, 3, 8]) for node in nodes for name in node.output]
    return save(make_model(nodes, inputs, outputs, {"lengths": np.array([3, 3], np.int64)}), path)


def densely_connected(path, layers=12):
    """Each layer reads all the earlier ones, as in a DenseNet."""
    nodes, features, weights = [], ["x"], {}
    for index in range(layers):
        weights[f"w{index}"] = np.full((16, 16 * len(features), 3, 3), 0.01 * (index + 1), np.float32)
        nodes += [
            make_node("Concat", features, [f"joined{index}"], f"concat{index}", axis=1),
            make_node("Conv", [f"joined{index}", f"w{index}"], [f"feature{index}"], f"conv{index}", pads=[1] * 4),
        ]
        features.append(f"feature{index}")
    return save(make_model(nodes, [value("x", [1, 16, 8, 8])], [value(features[-1], [1, 16, 8, 8])], weights), path)
