"""Models that keep their weights in a file of their own, and give them out."""

import numpy as np
from onnx import TensorProto, helper

WEIGHTS = np.float32([1, 2, 3, 4])
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"5e" * 32 + b"\nsize 16\n"

IR = """<net name="weights" version="11"><layers>
<layer id="0" name="w" type="Const" version="opset1"><data element_type="f32" shape="{count}" offset="0" size="{size}"/>
<output><port id="0" precision="FP32" names="y"><dim>{count}</dim></port></output></layer>
<layer id="1" name="result" type="Result" version="opset1"><input><port id="0"><dim>{count}</dim></port></input></layer>
</layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges></net>"""


def external(name, location, dims=WEIGHTS.shape):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=dims, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return tensor


def graph_of(nodes, initializers=(), **more):
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    return helper.make_graph(nodes, "weights", [], [output], initializers, **more)


def serialized(graph, **more):
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets, **more).SerializeToString()


def model_bytes(ending, location="m.bin", count=WEIGHTS.size):
    """Under the name m.onnx or m.xml, its output is the floats in m.bin."""
    if ending == ".xml":
        return IR.format(count=count, size=4 * count).encode()
    return serialized(graph_of([helper.make_node("Identity", ["w"], ["y"])], [external("w", location, [count])]))


def put(path, contents=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(WEIGHTS.tobytes() if contents is None else contents)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path
