"""The benchmark's models as ONNX files, and inputs for them. As a script: workloads.py DIR [NAME...]."""

import sys
from pathlib import Path

import numpy as np
import onnx

from engines import Array
from networks import HELD_OUT, NETWORKS, export
from operator_graphs import OPERATOR_GRAPHS, VARIANTS

STANDARD = [*OPERATOR_GRAPHS, *NETWORKS]
ALL_GRAPHS = OPERATOR_GRAPHS | VARIANTS
ALL_NETWORKS = NETWORKS | HELD_OUT


def model_path(folder: Path, name: str, batch: int = 1) -> Path:
    """The operator graphs have one size only."""
    return folder / (f"{name}_batch{batch}.onnx" if batch > 1 and name in ALL_NETWORKS else f"{name}.onnx")


def make(folder: Path, name: str, batch: int = 1) -> Path:
    """Writes the model unless it is there."""
    path = model_path(folder, name, batch)
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        if name in ALL_GRAPHS:
            partial.write_bytes(ALL_GRAPHS[name]().SerializeToString())
        else:
            export(ALL_NETWORKS[name], batch, partial)
        partial.replace(path)
    return path


def read_graph(path: Path) -> onnx.GraphProto:
    return onnx.load(path, load_external_data=False).graph


def random_inputs(graph: onnx.GraphProto, shapes: dict[str, list[int]] | None = None) -> dict[str, Array]:
    """Unknown dims are 1. Integers are token ids where the input indexes a table, and otherwise 0 or 1."""
    random = np.random.default_rng(0)
    constants = {constant.name: constant for constant in graph.initializer}
    table_rows = {
        node.input[1]: constants[node.input[0]].dims[0]
        for node in graph.node
        if node.op_type == "Gather" and node.input[0] in constants and not any(each.i for each in node.attribute)
    }
    inputs = {}
    for value in graph.input:
        if value.name in constants:
            continue
        tensor = value.type.tensor_type
        shape = (shapes or {}).get(value.name, [max(dim.dim_value, 1) for dim in tensor.shape.dim])
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        limit = table_rows.get(value.name, 2)
        data = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, limit, shape)
        inputs[value.name] = np.asarray(data, dtype)
    return inputs


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= {*ALL_GRAPHS, *ALL_NETWORKS}:
        sys.exit(f"usage: workloads.py DIR [NAME...], with names from: {' '.join([*ALL_GRAPHS, *ALL_NETWORKS])}")
    for chosen in sys.argv[2:] or STANDARD:
        print(make(Path(sys.argv[1]), chosen), flush=True)
