"""The command line's tools, as functions."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from restride import _engine
from restride._source import ModelLike
from restride.errors import NoSuchFile
from restride.options import Options, SessionOptions, Shapes, StrPath, for_engine
from restride.session import Drawing, Feed, InferenceSession

if TYPE_CHECKING:
    from typing_extensions import Unpack


def convert(
    model: StrPath,
    output_model: StrPath,
    *,
    compress_to_fp16: bool | None = None,
    shapes: Shapes | None = None,
    outputs: Sequence[str] = (),
    extensions: Sequence[StrPath] = (),
    overwrite_input: bool = False,
    weights_folder: StrPath | None = None,
) -> None:
    """Writes OpenVINO IR to a path that ends in ".xml", or ONNX to one in ".onnx". By default only IR is compressed.

    A failure, or Ctrl-C, leaves earlier files as they were.
    """
    options = for_engine(
        SessionOptions(shapes=shapes or {}, outputs=outputs, extensions=extensions, weights_folder=weights_folder)
    )
    compression = 0 if compress_to_fp16 is None else 2 if compress_to_fp16 else 1
    _engine.convert(os.fsencode(model), os.fsencode(output_model), compression, overwrite_input, options)


def explain(
    model: ModelLike, input_feed: Feed | None = None, *, profiled_runs: int = 0, **options: "Unpack[Options]"
) -> str:
    """Where the model's time goes, what would make it faster, and the reason for each copy."""
    return InferenceSession(model, **options).explain(input_feed, profiled_runs=profiled_runs)


def draw(model: ModelLike, input_feed: Feed | None = None, **options: "Unpack[Options]") -> Drawing:
    """The model's plan as a picture, which a notebook shows."""
    return InferenceSession(model, **options).draw(input_feed)


def get_ort_provider_path() -> str:
    """The path of librestride_ort.so, for onnxruntime.register_execution_provider_library."""
    path = Path(__file__).with_name("librestride_ort.dll" if os.name == "nt" else "librestride_ort.so")
    if not path.exists():
        raise NoSuchFile(
            "this package was built without librestride_ort.so, since ONNX Runtime's headers were not found; "
            "install it again with `pip install --config-settings cmake.define.RESTRIDE_ORT_HEADERS=FOLDER .`"
        )
    return str(path)
