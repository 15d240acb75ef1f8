"""The part of restride.h that the benchmark and the tests need, through ctypes."""

import ctypes
import json
import os
from collections.abc import Callable
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

LAYOUTS = ("auto", "planar", "channels-last", "blocked8", "blocked16")
SPLIT_MODES = ("auto", "view", "copy")
PRECISIONS = ("f32", "bf16")
MAX_RANK = 12
REPORT_JSON = 1
DTYPES = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8", 12: "u4", 13: "u8"}
TYPES = {np.dtype(dtype): number for number, dtype in DTYPES.items()}


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int32), ("dims", c_int64 * MAX_RANK))


class Tensor(ctypes.Structure):
    _fields_ = (("type", c_int), ("shape", Shape), ("data", c_void_p), ("strides", POINTER(c_int64)))


class Override(ctypes.Structure):
    _fields_ = (("node", c_char_p), ("layout", c_int), ("kernel", c_char_p))


class Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_int32),
        ("isa", c_char_p),
        ("layout", c_int),
        ("split", c_int),
        ("strided_outputs", c_bool),
        ("shapes", c_void_p),
        ("shape_count", c_size_t),
        ("overrides", POINTER(Override)),
        ("override_count", c_size_t),
        ("custom_ops", c_void_p),
        ("custom_op_count", c_size_t),
        ("extensions", c_void_p),
        ("extension_count", c_size_t),
        ("outputs", c_void_p),
        ("output_count", c_size_t),
        ("streams", c_int32),
        ("hint", c_int),
        ("thread_pool", c_void_p),
        ("plugin", c_char_p),
        ("log", c_void_p),
        ("log_context", c_void_p),
        ("memory_budget", c_size_t),
        ("weights_folder", c_char_p),
        ("plugins", c_void_p),
        ("plugin_count", c_size_t),
        ("machine", c_char_p),
        ("shortcuts", c_bool * 8),
        ("cache_dir", c_char_p),
        ("cache_limit", c_size_t),
        ("node_precisions", c_void_p),
        ("node_precision_count", c_size_t),
        ("tuning", c_char_p),
        ("precision", c_int),
    )


@dataclass(frozen=True)
class Choices:
    """The command line's options of the same names."""

    isa: str = "auto"
    layout: str = "auto"
    split: str = "auto"
    strided_outputs: bool = False
    node_layouts: tuple[tuple[str, str], ...] = ()
    node_kernels: tuple[tuple[str, str], ...] = ()
    machine: str = "auto"
    precision: str = "f32"

    def as_options(self, threads: int) -> Options:
        layouts, kernels = dict(self.node_layouts), dict(self.node_kernels)
        overrides = [
            Override(node.encode(), LAYOUTS.index(layouts.get(node, "auto")), kernels.get(node, "").encode() or None)
            for node in layouts | kernels
        ]
        return Options(
            struct_size=ctypes.sizeof(Options),
            threads=threads,
            isa=self.isa.encode(),
            layout=LAYOUTS.index(self.layout),
            split=SPLIT_MODES.index(self.split),
            strided_outputs=self.strided_outputs,
            overrides=(Override * len(overrides))(*overrides),
            override_count=len(overrides),
            machine=None if self.machine == "auto" else os.fsencode(self.machine),
            precision=PRECISIONS.index(self.precision),
        )


def open_library(build: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(build.resolve() / "librestride.so"))
    library.restride_version.restype = library.restride_last_error.restype = c_char_p
    library.restride_model_input_count.restype = library.restride_model_output_count.restype = c_size_t
    # The name is the first member of restride_value_info.
    library.restride_model_input.restype = POINTER(c_char_p)
    return library


def tensor_of(array: NDArray[Any]) -> Any:
    return byref(Tensor(TYPES[array.dtype], Shape(array.ndim, array.shape), array.ctypes.data))


class Model:
    """A loaded model with one request. It keeps the arrays that it is given alive."""

    def __init__(self, library: ctypes.CDLL, path: Path, threads: int, choices: Choices) -> None:
        self.library = library
        self.model, self.request = c_void_p(), c_void_p()
        self.inputs: dict[str, NDArray[Any]] = {}
        self.bound_outputs: list[NDArray[Any]] = []
        self.check(
            library.restride_model_load(os.fsencode(path), byref(choices.as_options(threads)), byref(self.model))
        )
        self.check(library.restride_request_create(self.model, byref(self.request)))

    def __del__(self) -> None:
        if self.request:
            self.library.restride_request_free(self.request)
        if self.model:
            self.library.restride_model_free(self.model)

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.library.restride_last_error().decode(errors="replace"))

    def input_names(self) -> list[str]:
        indices = range(self.library.restride_model_input_count(self.model))
        return [self.library.restride_model_input(self.model, c_size_t(index))[0].decode() for index in indices]

    def set_inputs(self, inputs: dict[str, NDArray[Any]]) -> None:
        for index, name in enumerate(self.input_names()):
            array = self.inputs[name] = np.asarray(inputs[name], order="C")
            self.check(self.library.restride_request_set_input(self.request, c_size_t(index), tensor_of(array)))

    def bind_outputs(self, buffers: list[NDArray[Any]]) -> None:
        self.bound_outputs = buffers
        for index, buffer in enumerate(buffers):
            place = c_void_p(buffer.ctypes.data), c_size_t(buffer.nbytes)
            self.check(self.library.restride_request_set_output(self.request, c_size_t(index), *place))

    def bind_call(self, inputs: dict[str, NDArray[Any]], outputs: list[NDArray[Any]]) -> Callable[[], None]:
        """Gives a function that sets these dense arrays and runs. Its arguments are converted here, once."""
        library, request = self.library, self.request
        calls: list[tuple[Any, tuple[Any, ...]]] = [
            (library.restride_request_set_input, (request, c_size_t(index), tensor_of(inputs[name])))
            for index, name in enumerate(self.input_names())
        ]
        for index, buffer in enumerate(outputs):
            place = c_void_p(buffer.ctypes.data), c_size_t(buffer.nbytes)
            calls.append((library.restride_request_set_output, (request, c_size_t(index), *place)))
        calls.append((library.restride_request_run, (request,)))

        def run() -> None:
            for function, arguments in calls:
                if status := function(*arguments):
                    self.check(status)

        return run

    def run(self) -> None:
        self.check(self.library.restride_request_run(self.request))

    def output(self, index: int) -> NDArray[Any]:
        """A dense copy."""
        tensor = Tensor()
        self.check(self.library.restride_request_output(self.request, c_size_t(index), byref(tensor)))
        dtype, shape = np.dtype(DTYPES[tensor.type]), tuple(tensor.shape.dims[: tensor.shape.rank])
        if 0 in shape:
            return np.empty(shape, dtype)
        strides = tuple(stride * dtype.itemsize for stride in tensor.strides[: len(shape)]) if tensor.strides else None
        layout = {"version": 3, "typestr": dtype.str, "shape": shape, "strides": strides, "data": (tensor.data, True)}
        return np.array(type("View", (), {"__array_interface__": layout})(), order="C")

    def outputs(self) -> list[NDArray[Any]]:
        return [self.output(index) for index in range(self.library.restride_model_output_count(self.model))]

    def plan(self) -> Any:
        """What `restride dump` writes as JSON."""
        text = c_char_p()
        self.check(self.library.restride_request_report(self.request, REPORT_JSON, byref(text)))
        report = json.loads(text.value or b"")
        self.library.restride_text_free(text)
        return report
