"""Asks the built library what it does with a model. A process for each of the thousands of probes would be slow."""

import ctypes
import json
from pathlib import Path
from typing import Any

SEQUENCE = 1
NO_COMPRESSION = 1
JSON_REPORT = 1

_pointer, _size, _int = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int32


class Options(ctypes.Structure):
    """The first members of restride_options. Its struct_size makes the rest take their defaults."""

    _fields_ = (("struct_size", _size), ("threads", _int), ("isa", ctypes.c_char_p))


class ConvertOptions(ctypes.Structure):
    _fields_ = (("struct_size", _size), ("output_path", ctypes.c_char_p), ("compression", _int))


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

    def steps(self, inputs: list[tuple[bytes, int]], path: Path | None = None) -> list[dict[str, Any]] | None:
        """The plan's steps for these inputs (each a .pb file's contents and its container); None if it is refused."""
        library, model, request, text = self.library, _pointer(), _pointer(), ctypes.c_char_p()
        held = [Items() for _ in inputs]
        runs = (
            not library.restride_model_load(bytes(path or self.path), ctypes.byref(self.options), ctypes.byref(model))
            and not library.restride_request_create(model, ctypes.byref(request))
            and all(self._set_input(request, index, *given, held[index]) for index, given in enumerate(inputs))
            and not library.restride_request_run(request)
            and not library.restride_request_report(request, JSON_REPORT, ctypes.byref(text))
        )
        if request:
            library.restride_request_free(request)
        library.restride_model_free(model)
        for items in held:
            library.restride_items_free(ctypes.byref(items))
        return list(json.loads(self._text(text))["steps"]) if runs else None

    def converts(self, extension: str, inputs: list[tuple[bytes, int]]) -> bool:
        """Whether it is written, and the result runs on the same inputs."""
        result = self.scratch / f"out{extension}"
        options = ConvertOptions(ctypes.sizeof(ConvertOptions), bytes(result), NO_COMPRESSION)
        if self.library.restride_convert(bytes(self.path), None, ctypes.byref(options), None):
            return False
        return self.steps(inputs, result) is not None
