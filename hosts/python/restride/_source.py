"""Where a session's model came from, so that it can be loaded again elsewhere."""

import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias, runtime_checkable

from restride import _engine
from restride.errors import InvalidArgument
from restride.options import SessionOptions, StrPath, for_engine

EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelLike: TypeAlias = StrPath | bytes | bytearray | memoryview | ModelProto


def _stamps(path: Path) -> list[tuple[Path, int, int]]:
    files = (path, path.with_suffix(".bin")) if path.suffix == ".xml" else (path,)
    return [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files if os.path.isfile(file)]


@dataclass
class Source:
    """With data, the path only says where the model's other files are."""

    path: Path | None
    data: bytes | None = None
    weights: bytes | None = None

    def __post_init__(self) -> None:
        self._loaded_files = _stamps(self.path) if self.path and self.data is None else []

    @classmethod
    def of(cls, model: ModelLike, weights: bytes | None, options: SessionOptions) -> "Source":
        if isinstance(model, str | os.PathLike):
            if weights is not None:
                raise InvalidArgument("weights are expected only with a model that is given as bytes")
            return cls(Path(os.fsdecode(model)).absolute())
        if isinstance(model, ModelProto):
            model = model.SerializeToString()
        if not isinstance(model, bytes | bytearray | memoryview):
            raise TypeError(f"the model is a {type(model).__name__}, but a path, bytes or a ModelProto is expected")
        folder = options.config_entries.get(EXTERNAL_DATA_FOLDER)
        path = Path(folder, "model").absolute() if folder else None
        return cls(path, bytes(model), None if weights is None else bytes(weights))

    def load(self, options: SessionOptions) -> _engine.Model:
        return _engine.Model(bytes(self.path) if self.path else None, self.data, self.weights, for_engine(options))

    def __reduce__(self) -> tuple[type["Source"], tuple[object, ...]]:
        """A pickle holds the files' contents, since the other side may not have them."""
        if self.path is None or self.data is not None:
            return Source, (self.path, self.data, self.weights)
        if not self._loaded_files or _stamps(self.path) != self._loaded_files:
            raise pickle.PicklingError(f"{self.path} has changed or gone since the session loaded it")
        return Source, (self.path, *(file.read_bytes() for file, _, _ in self._loaded_files))
