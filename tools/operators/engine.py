"""Asks the built library what it does with a model. A process for each of the thousands of probes would be slow."""

import contextlib
import ctypes
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MAX_RANK = 12
SEQUENCE = 1
NO_COMPRESSION = 1
JSON_REPORT = 1

_pointer, _size, _int = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int32


class Options(ctypes.Structure):
    """The first members of restride_options. Its struct_size makes the rest take their defaults."""

    _fields_ = (("struct_size", _size), ("threads", _int), ("isa", ctypes.c_char_p))


class ConvertOptions(ctypes.Structure):
    _fields_ = (("struct_size", _size), ("output_path", ctypes.c_char_p), ("compression", _int))


class Shape(ctypes.Structure):
    _fields_ = (("rank", _int), ("dims", ctypes.c_int64 * MAX_RANK))


class Tensor(ctypes.Structure):
    _fields_ = (("type", _int), ("shape", Shape), ("data", _pointer), ("strides", _pointer))


class Items(ctypes.Structure):
    _fields_ = (("tensors", _pointer), ("length", ctypes.c_int64))


class Engine:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.library = ctypes.CDLL(str(build / "librestride.so"))
        self.scratch = scratch
        self.path = scratch / "probe.onnx"
        # The portable kernels are those of every processor, so the page is the same everywhere.
        self.options = Options(ctypes.sizeof(Options), 1, b"portable")

    def take(self, model: bytes) -> None:
        """The questions below are about this model."""
        self.path.unlink(missing_ok=True)
        self.path.write_bytes(model)

    def _text(self, text: ctypes.c_char_p) -> str:
        contents = (text.value or b"").decode(errors="replace")
        self.library.restride_text_free(text)
        return contents

    def describe(self) -> str:
        text = ctypes.c_char_p()
        self.library.restride_describe(bytes(self.path), None, ctypes.byref(text))
        return self._text(text)

    def _set_input(self, request: ctypes.c_void_p, index: int, contents: bytes, container: int, items: Items) -> bool:
        path = self.scratch / "input.pb"
        path.unlink(missing_ok=True)
        path.write_bytes(contents)
        if self.library.restride_items_read(bytes(path), container, ctypes.byref(items)):
            return False
        tensors = _pointer(items.tensors)
        if container & SEQUENCE and items.length >= 0:
            return not self.library.restride_request_set_input_items(
                request, _size(index), tensors, _size(items.length)
            )
        return not self.library.restride_request_set_input(request, _size(index), tensors)

    @contextlib.contextmanager
    def _run(self, inputs: list[tuple[bytes, int]], path: Path | None) -> Iterator[ctypes.c_void_p | None]:
        """Gives the request after its run; None if it is refused."""
        library, model, request = self.library, _pointer(), _pointer()
        held = [Items() for _ in inputs]
        runs = (
            not library.restride_model_load(bytes(path or self.path), ctypes.byref(self.options), ctypes.byref(model))
            and not library.restride_request_create(model, ctypes.byref(request))
            and all(self._set_input(request, index, *given, held[index]) for index, given in enumerate(inputs))
            and not library.restride_request_run(request)
        )
        yield request if runs else None
        if request:
            library.restride_request_free(request)
        library.restride_model_free(model)
        for items in held:
            library.restride_items_free(ctypes.byref(items))

    def steps(self, inputs: list[tuple[bytes, int]], path: Path | None = None) -> list[dict[str, Any]] | None:
        """The plan's steps for these inputs (each a .pb file's contents and its container); None if it is refused."""
        text = ctypes.c_char_p()
        with self._run(inputs, path) as request:
            runs = request and not self.library.restride_request_report(request, JSON_REPORT, ctypes.byref(text))
        return list(json.loads(self._text(text))["steps"]) if runs else None

    def results(self, inputs: list[tuple[bytes, int]], path: Path | None = None) -> list[bytes] | None:
        """The leading outputs that are tensors, each as a .pb file's contents; None if it is refused."""
        results: list[bytes] = []
        tensor, file = Tensor(), self.scratch / "output.pb"
        with self._run(inputs, path) as request:
            while request and not self.library.restride_request_output(
                request, _size(len(results)), ctypes.byref(tensor)
            ):
                file.unlink(missing_ok=True)
                self.library.restride_tensor_write(bytes(file), b"", ctypes.byref(tensor))
                results.append(file.read_bytes())
        return results if request else None

    def last_error(self) -> str:
        self.library.restride_last_error.restype = ctypes.c_char_p
        return str(self.library.restride_last_error().decode(errors="replace"))

    def converts(self, extension: str, inputs: list[tuple[bytes, int]]) -> bool:
        """Whether it is written, and the result runs on the same inputs."""
        result = self.scratch / f"out{extension}"
        options = ConvertOptions(ctypes.sizeof(ConvertOptions), bytes(result), NO_COMPRESSION)
        if self.library.restride_convert(bytes(self.path), None, ctypes.byref(options), None):
            return False
        return self.steps(inputs, result) is not None
