"""Offline scoring on Ray Data. It needs the extra `restride[ray]`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import ray
from numpy.typing import NDArray

from restride._bridge import quoted
from restride._source import ModelLike
from restride.errors import InvalidArgument
from restride.options import Options
from restride.session import InferenceSession

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _assigned_threads() -> int:
    """A thread for each whole CPU that Ray gave this worker, and at least one. Outside a worker, 0 for the default."""
    if not ray.is_initialized():
        return 0
    context = ray.get_runtime_context()
    if context.get_actor_id() is None and context.get_task_id() is None:
        return 0
    return max(1, int(context.get_assigned_resources().get("CPU", 1)))


def _column(batch: Mapping[str, NDArray[Any]], name: str) -> NDArray[Any]:
    if name not in batch:
        raise InvalidArgument(f'the column "{name}" is expected, but the batch has {quoted(batch)}')
    return batch[name]


def _stacked(column: NDArray[Any], name: str) -> NDArray[Any]:
    """Ray gives a column of lists, as Parquet has them, as an array of objects."""
    if column.dtype != object:
        return column
    rows = [_stacked(np.asarray(row), name) if isinstance(row, np.ndarray) else np.asarray(row) for row in column]
    if len(shapes := {row.shape for row in rows}) > 1:
        raise InvalidArgument(f'the rows of column "{name}" have the shapes {sorted(shapes)}, but one is expected')
    return np.stack(rows)


class Scorer:
    """A class for `Dataset.map_batches`. Each worker makes one, and so loads the model once.

    `inputs` gives the column for an input that has none of its own name. The result has the columns in `keep`, by
    default those that feed no input, and then one for each output. Other keywords are the session's options.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        inputs: Mapping[str, str] | None = None,
        keep: Sequence[str] | None = None,
        weights: bytes | None = None,
        **options: "Unpack[Options]",
    ) -> None:
        options["threads"] = options.get("threads") or _assigned_threads()
        self.session = InferenceSession(model, weights=weights, **options)
        self._columns = {value.name: value.name for value in self.session.get_inputs()}
        if unknown := (inputs or {}).keys() - self._columns.keys():
            raise InvalidArgument(f"there is no input {quoted(unknown)}; the model expects {quoted(self._columns)}")
        self._columns.update(inputs or {})
        self._output_names = [value.name for value in self.session.get_outputs()]
        self._keep = keep

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        feed = {name: _stacked(_column(batch, column), column) for name, column in self._columns.items()}
        keep = [name for name in batch if name not in self._columns.values()] if self._keep is None else self._keep
        result = {name: _column(batch, name) for name in keep}
        rows = len(next(iter(batch.values())))
        self.session.reset_state()  # which batches a worker saw before is a matter of chance
        for name, output in zip(self._output_names, self.session.run(None, feed), strict=True):
            if name in result:
                raise InvalidArgument(f'output "{name}" would replace a column; rename that, or leave it out of `keep`')
            if not isinstance(output, np.ndarray) or output.shape[:1] != (rows,):
                found = f"has the shape {output.shape}" if isinstance(output, np.ndarray) else "is no tensor"
                raise InvalidArgument(f'output "{name}" {found}, but {rows} rows are expected; `outputs` picks others')
            result[name] = output
        return result
