"""Translates between the names of tensor types, NumPy's, PyTorch's and ONNX's numbers."""

import importlib
from typing import Any

import numpy as np

from restride._bridge import TYPES, dtype_of
from restride.errors import InvalidArgument
from restride.session import InferenceSession, NodeArg

_NUMBERS = {f"tensor({names[0]})": number for number, names in TYPES.items()}


def _type_named(values: list[NodeArg], name: str) -> str:
    for value in values:
        if value.name == name:
            return value.type
    raise ValueError(f'the model has no "{name}"')


def _types_of(session: InferenceSession) -> dict[str, str]:
    return {value.name: value.type for value in (*session.get_inputs(), *session.get_outputs())}


def _torch_type(numpy_name: str) -> Any:
    """PyTorch has NumPy's names for its types."""
    found = getattr(importlib.import_module("torch"), numpy_name, None)
    if found is None:
        raise InvalidArgument(f"PyTorch has no type {numpy_name}")
    return found


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_named(ort_session.get_inputs(), name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_named(ort_session.get_outputs(), name)

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        if ort_type not in _NUMBERS:
            raise ValueError(f"{ort_type} is no type of a tensor")
        return _NUMBERS[ort_type]

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return dtype_of(TypeHelper.ort_type_to_onnx_type(ort_type)).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _torch_type(TYPES[TypeHelper.ort_type_to_onnx_type(ort_type)][1])

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return _torch_type(np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return np.dtype(str(torch_type).removeprefix("torch.")).type

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return {name: TypeHelper.ort_type_to_onnx_type(text) for name, text in _types_of(ort_session).items()}

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {name: TypeHelper.ort_type_to_numpy_type(text) for name, text in _types_of(ort_session).items()}

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {name: TypeHelper.ort_type_to_torch_type(text) for name, text in _types_of(ort_session).items()}
