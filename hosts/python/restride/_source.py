"""Where a session's model came from, so that it can be loaded again elsewhere."""

import contextlib
import os
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeAlias, runtime_checkable

from restride import _engine
from restride._edits import edited
from restride.errors import InvalidArgument, InvalidGraph
from restride.options import SessionOptions, StrPath, for_engine

EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelLike: TypeAlias = StrPath | bytes | bytearray | memoryview | ModelProto


Stamp: TypeAlias = tuple[int, int, int]

# The engine's arguments: the path, the model's bytes, those of its weights, and the options.
Loading: TypeAlias = tuple[bytes | None, bytes | None, bytes | None, tuple[object, ...]]


def _is_ir(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _stamps(files: Iterable[Path]) -> dict[Path, Stamp]:
    return {file: _stamp(file.stat()) for file in files if os.path.isfile(file)}


def _absolute(folder: StrPath | None) -> Path | None:
    return Path(os.fsdecode(folder)).absolute() if folder else None


@dataclass
class Source:
    """With data, the path only says where the model's other files are."""

    path: Path | None
    data: bytes | None = None
    weights: bytes | None = None
    weights_folder: Path | None = None
    external_data_folder: Path | None = None  # of an ONNX file; it is searched before the file's own

    def __post_init__(self) -> None:
        self._loaded_files = _stamps(self._files())

    @classmethod
    def of(cls, model: ModelLike, weights: bytes | None, options: SessionOptions) -> "Source":
        weights_folder = _absolute(options.weights_folder)
        data_folder = _absolute(options.config_entries.get(EXTERNAL_DATA_FOLDER))
        if isinstance(model, str | os.PathLike):
            if weights is not None:
                raise InvalidArgument("weights are expected only with a model that is given as bytes")
            path = Path(os.fsdecode(model)).absolute()
            if _is_ir(path):
                return cls(path, weights_folder=weights_folder or data_folder)
            return cls(path, weights_folder=weights_folder, external_data_folder=data_folder)
        if isinstance(model, ModelProto):
            model = model.SerializeToString()
        if not isinstance(model, bytes | bytearray | memoryview):
            raise TypeError(f"the model is a {type(model).__name__}, but a path, bytes or a ModelProto is expected")
        place = data_folder / "model" if data_folder else None
        return cls(place, bytes(model), None if weights is None else bytes(weights), weights_folder)

    def _files(self) -> list[Path]:
        """Those whose contents a pickle would hold."""
        if self.path is None or self.data is not None:
            return []
        if not _is_ir(self.path):
            return [self.path]
        beside = self.path.with_suffix(".bin")
        return [self.path, beside, *([self.weights_folder / beside.name] if self.weights_folder else [])]

    def _in_memory(self, path: Path, data: bytes) -> "Source":
        if self.external_data_folder:
            return Source(self.external_data_folder / path.name, data, None, self.weights_folder or path.parent)
        return Source(path, data, None, self.weights_folder)

    def load(self, options: SessionOptions) -> _engine.Model:
        return _engine.Model(*self.loading(options))

    def loading(self, options: SessionOptions) -> Loading:
        has_edits = bool(options.initializers or options.denoted_dimensions)
        needs_bytes = self.data is None and (self.external_data_folder or has_edits)
        if self.path and needs_bytes and os.access(self.path, os.R_OK) and self.path.is_file():
            return self._in_memory(self.path, self.path.read_bytes()).loading(options)
        data = edited(self.data, options) if has_edits and self.data else self.data
        settings = for_engine(replace(options, weights_folder=self.weights_folder))
        return bytes(self.path) if self.path else None, data, self.weights, settings

    def _read_loaded_files(self, path: Path) -> "Source":
        changed = pickle.PicklingError(f"{path} has changed or gone since the session loaded it")
        if path not in self._loaded_files or _stamps(self._files()) != self._loaded_files:
            raise changed
        with path.open("rb") as file:
            if _stamp(os.fstat(file.fileno())) != self._loaded_files[path]:
                raise changed
            data = file.read()
        source = self._in_memory(path, data)
        if _is_ir(path) and len(self._loaded_files) > 1:
            settings = for_engine(SessionOptions(weights_folder=self.weights_folder))
            # A ".bin" that is not the model's own stays out. Since the model loaded, it has no need of it.
            with contextlib.suppress(InvalidGraph):
                source.weights = _engine.read_ir_weights(bytes(path), data, settings)
        if _stamps(self._files()) != self._loaded_files:
            raise changed
        return source

    def __reduce__(self) -> tuple[type["Source"], tuple[object, ...]]:
        """A pickle holds the files' contents, since the other side may not have them."""
        source = self._read_loaded_files(self.path) if self.path and self.data is None else self
        return Source, (source.path, source.data, source.weights, source.weights_folder)
