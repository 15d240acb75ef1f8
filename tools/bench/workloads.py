"""The benchmark's models as ONNX files, and inputs for them. As a script: workloads.py DIR [NAME...]."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from engines import Array
from networks import HELD_OUT, NETWORKS, export
from operator_graphs import OPERATOR_GRAPHS, VARIANTS
from quantised import ALL_EIGHT_BIT, FROM_NNCF, quantize_prepared, quantize_with_nncf

STANDARD = [*OPERATOR_GRAPHS, *NETWORKS]
ALL_GRAPHS = OPERATOR_GRAPHS | VARIANTS
ALL_NETWORKS = NETWORKS | HELD_OUT
ALL_NAMES = [*ALL_GRAPHS, *ALL_NETWORKS, *ALL_EIGHT_BIT]
CALIBRATION_CALLS = 4


def model_path(folder: Path, name: str, batch: int = 1) -> Path:
    """The operator graphs have one size only."""
    stem = f"{name}_batch{batch}" if batch > 1 and name not in ALL_GRAPHS else name
    return folder / (f"{stem}.xml" if name in FROM_NNCF else f"{stem}.onnx")


def write(folder: Path, name: str, batch: int, path: Path) -> None:
    if name in ALL_GRAPHS:
        path.write_bytes(ALL_GRAPHS[name]().SerializeToString())
    elif name in ALL_NETWORKS:
        export(ALL_NETWORKS[name], batch, path)
    else:
        original = make(folder, ALL_EIGHT_BIT[name].original, batch)
        calls = [random_inputs(read_graph(original), seed=1 + call) for call in range(CALIBRATION_CALLS)]
        if name in FROM_NNCF:
            quantize_with_nncf(original, path, calls)
        else:
            quantize_prepared(original, path, calls, ALL_EIGHT_BIT[name].form)


def write_whole(path: Path, write_to: Callable[[Path], object]) -> Path:
    """Writes a model unless it is there. It appears after its weights, since it is the sign that all is there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            write_to(Path(scratch) / path.name)
            for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == path.name):
                file.replace(path.parent / file.name)
    return path


def make(folder: Path, name: str, batch: int = 1) -> Path:
    return write_whole(model_path(folder, name, batch), lambda path: write(folder, name, batch, path))


def read_graph(path: Path) -> onnx.GraphProto:
    return onnx.load(path, load_external_data=False).graph


def random_inputs(
    graph: onnx.GraphProto, shapes: dict[str, list[int]] | None = None, seed: int = 0
) -> dict[str, Array]:
    """Unknown dims are 1. Integers are token ids where the input indexes a table, and otherwise 0 or 1."""
    random = np.random.default_rng(seed)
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
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(ALL_NAMES):
        sys.exit(f"usage: workloads.py DIR [NAME...], with names from: {' '.join(ALL_NAMES)}")
    for chosen in sys.argv[2:] or STANDARD:
        print(make(Path(sys.argv[1]), chosen), flush=True)
