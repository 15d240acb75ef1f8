"""Writes the node tests of the installed onnx, which no longer ships their files, in the layout of `restride test`."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper


def _tensor(value: Any) -> onnx.TensorProto:
    return value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value))


def _sequence(items: Any) -> onnx.SequenceProto:
    return onnx.SequenceProto(elem_type=onnx.SequenceProto.TENSOR, tensor_values=[_tensor(item) for item in items])


def _message(value: Any, declared: onnx.TypeProto) -> Any:
    if declared.HasField("sequence_type"):
        return _sequence(value)
    if not declared.HasField("optional_type"):
        return _tensor(value)
    optional = onnx.OptionalProto
    if value is None:
        return optional(elem_type=optional.UNDEFINED)
    if declared.optional_type.elem_type.HasField("sequence_type"):
        return optional(elem_type=optional.SEQUENCE, sequence_value=_sequence(value))
    return optional(elem_type=optional.TENSOR, tensor_value=_tensor(value))


def serialized(value: Any, declared: onnx.TypeProto) -> bytes:
    """The contents of a value's .pb file."""
    return bytes(_message(value, declared).SerializeToString())


def _write_suite(root: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        cases: list[Any] = collect_testcases()
    for case in cases:
        folder = root / case.name
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder / "model.onnx")
        (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}), encoding="utf-8")
        graph = case.model.graph
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data_set = folder / f"test_data_set_{number}"
            data_set.mkdir(exist_ok=True)
            for stem, values, declared in (("input", inputs, graph.input), ("output", outputs, graph.output)):
                for index, (value, info) in enumerate(zip(values, declared, strict=False)):
                    (data_set / f"{stem}_{index}.pb").write_bytes(serialized(value, info.type))


def node_suite(build: Path) -> Path:
    """The suite's folder, which is made once in the build folder."""
    folder = build / f"onnx-{onnx.__version__}-node-suite"
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.part")
        _write_suite(partial)
        partial.rename(folder)
    return folder
