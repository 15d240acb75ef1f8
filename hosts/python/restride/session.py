"""InferenceSession, and what it tells of its model."""

import contextlib
import copy
import dataclasses
import html
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from restride._bridge import OPTIONAL, SEQUENCE, TYPES, dtype_of, quoted, split_maps
from restride._profile import Profile
from restride._source import Loading, ModelLike, Source
from restride.binding import IOBinding, OrtValue
from restride.errors import InvalidArgument
from restride.options import Options, RunOptions, SessionOptions, number_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from restride._engine import _Value

CPU_PROVIDER = "CPUExecutionProvider"

Feed: TypeAlias = Mapping[str, Any]
Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]]

# In the order of the C API's numbers.
Report: TypeAlias = Literal["text", "json", "xml", "dot", "html", "explanation", "profile", "trace"]


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A dim is a size, the name of one, or None. As in onnxruntime, an unknown rank gives []."""

    name: str
    type: str
    shape: list[Any]


@dataclass(frozen=True)
class ModelMetadata:
    graph_name: str
    producer_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]
    graph_description: str = ""


@dataclass(frozen=True)
class Device:
    name: str
    isa: str
    threads: int
    streams: int
    machine: str


@dataclass(frozen=True, repr=False)
class Drawing:
    """The drawn graph, which a notebook shows. `html` is a whole page that needs no other file."""

    html: str
    height: int = 640

    def _repr_html_(self) -> str:
        style = f"width:100%;height:{self.height:d}px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def _type_name(element_type: int) -> str:
    return TYPES[element_type][0] if element_type in TYPES else "undefined"


def _node_args(values: "list[_Value]") -> list[NodeArg]:
    args = []
    rest = iter(values)
    for name, element_type, container, dims, map_name, key_type in rest:
        text = f"tensor({_type_name(element_type)})"
        if map_name is not None:
            name, text, dims = map_name, f"map({_type_name(element_type)},tensor({_type_name(next(rest)[1])}))", None
        elif key_type:
            text, dims = f"seq(map({_type_name(key_type)},{text}))", None
        elif container & SEQUENCE:
            text, dims = f"seq({text})", None
        args.append(NodeArg(name, f"optional({text})" if container & OPTIONAL else text, dims or []))
    return args


def _warn_of_other_providers(providers: Providers | None) -> None:
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers or ()]
    if others := [name for name in names if name not in (CPU_PROVIDER, "RestrideExecutionProvider")]:
        warnings.warn(f"Restride runs on the CPU, and leaves out the providers {quoted(others)}", stacklevel=3)


_sessions: "weakref.WeakSet[InferenceSession]" = weakref.WeakSet()


def _forget_threads() -> None:
    """Those that held a lock or served a queue do not exist in the child of a fork."""
    for session in _sessions:
        session._renew_thread_state()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


class InferenceSession:
    """A loaded model, which any number of threads may run at once. It stands in for onnxruntime's.

    The model is ONNX or OpenVINO IR: a path, bytes or an onnx.ModelProto. IR as bytes has its ".bin" in `weights`.
    Other keywords set Restride's own fields of SessionOptions.
    """

    _profiling_start_time_ns = 0
    _write_profile: Callable[[], str | None] | None = None

    def __init__(
        self,
        path_or_bytes: ModelLike,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        *,
        weights: bytes | None = None,
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: bool = True,
        read_config_from_model: bool = False,
        **options: "Unpack[Options]",
    ) -> None:
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options is {sess_options!r}, but a restride.SessionOptions is expected")
        if unknown := options.keys() - Options.__annotations__.keys():
            raise InvalidArgument(f"there is no option {quoted(unknown)}; there are {quoted(Options.__annotations__)}")
        _warn_of_other_providers(providers)
        self._options = copy.deepcopy(dataclasses.replace(sess_options or SessionOptions(), **options))
        profile = Profile(self._options.profile_file_prefix) if self._options.enable_profiling else None
        if self._options.optimized_model_filepath:
            warnings.warn("optimized_model_filepath is not written; restride.convert writes models", stacklevel=2)
        self._source = Source.of(path_or_bytes, weights, self._options)
        self._model = self._source.load(self._options)
        if note := self._model.precision_note():
            warnings.warn(note, stacklevel=2)
        self._fix_free_dimensions()
        self._find_states()
        if profile:
            profile.add_loading()
            self._model.set_profiler(profile.add_run)
            self._profiling_start_time_ns = profile.start_time_ns
            # As in onnxruntime, the file is written even if end_profiling is never called.
            self._write_profile = weakref.finalize(self, profile.write)

    def _find_states(self) -> None:
        self._state_indices = {value[0]: index for index, value in enumerate(self._model.states())}
        self._map_names = {value[4] for value in self._model.inputs() if value[4] is not None}
        self._renew_thread_state()
        _sessions.add(self)

    def _renew_thread_state(self) -> None:
        self._turn, self._queue_lock = threading.RLock(), threading.Lock()
        self._queue: ThreadPoolExecutor | None = None

    def _fix_free_dimensions(self) -> None:
        """Only a loaded model tells the names of its dims, so one that has any of these is loaded again."""
        sizes: Mapping[Any, int] = self._options.free_dimensions
        shapes = {
            value.name: [dim if isinstance(dim, int) else sizes.get(dim) for dim in value.shape]
            for value in self.get_inputs()
            if sizes.keys() & value.shape
        }
        if shapes:
            self._options.shapes = {**self._options.shapes, **shapes}
            del self._model
            self._model = self._source.load(self._options)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("_model", "_turn", "_queue", "_queue_lock", "_write_profile")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._model = self._source.load(self._options)
        self._find_states()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: RunOptions | None = None
    ) -> list[Any]:
        """The named outputs, or all for None. A sequence is a list of arrays, and an empty optional is None."""
        if self._map_names:
            input_feed = split_maps(input_feed, self._map_names)
        if not self._state_indices:
            return self._model.run(output_names, input_feed, run_options, None)
        with self._turn:
            return self._model.run(output_names, input_feed, run_options, None)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any = None,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls callback(outputs, user_data, error) on another thread. The error is an empty text if there is none."""
        feed = dict(input_feed)

        def run_and_tell() -> None:
            try:
                outputs, error = self.run(output_names, feed, run_options), ""
            except Exception as failure:
                outputs, error = [], str(failure) or repr(failure)
            try:
                callback(outputs, user_data, error)
            except Exception:
                sys.excepthook(*sys.exc_info())  # the pool would keep it to itself

        with self._queue_lock:
            # Runs that share a state must keep their order.
            self._queue = self._queue or ThreadPoolExecutor(1 if self._state_indices else self.device.streams)
        self._queue.submit(run_and_tell)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value._value for name, value in input_dict_ort_values.items()}
        return [OrtValue(result) for result in self.run(output_names, feed, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        buffers = iobinding._buffers
        if not buffers:
            raise InvalidArgument("no output is bound")
        feed = split_maps(iobinding._inputs, self._map_names) if self._map_names else iobinding._inputs
        with self._turn if self._state_indices else contextlib.nullcontext():
            iobinding._results = self._model.run(buffers, feed, run_options, list(buffers.values()))

    def end_profiling(self) -> str:
        """Writes the profile, and gives the file's name. It is empty if there is no profile to write."""
        self._model.set_profiler(None)
        return (self._write_profile and self._write_profile()) or ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def get_states(self) -> list[NodeArg]:
        """What a stateful model keeps from one run to the next."""
        return _node_args(self._model.states())

    def _state_index(self, name: str) -> int:
        if name not in self._state_indices:
            raise InvalidArgument(f'there is no state "{name}"; there are {quoted(self._state_indices) or "none"}')
        return self._state_indices[name]

    def get_state(self, name: str) -> Any:
        """A copy, or None while the next run would start from the initial value."""
        with self._turn:
            state = self._model.get_state(self._state_index(name))
            return None if state is None else state.copy()

    def set_state(self, name: str, value: Any) -> None:
        """None resets it."""
        with self._turn:
            self._model.set_state(self._state_index(name), value)

    def reset_state(self) -> None:
        """The next run starts from the model's initial values."""
        with self._turn:
            for index in self._state_indices.values():
                self._model.set_state(index, None)

    def get_inputs(self) -> list[NodeArg]:
        return _node_args(self._model.inputs())

    def get_outputs(self) -> list[NodeArg]:
        return _node_args(self._model.outputs())

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The initializers that are also inputs, which a run may feed."""
        return _node_args(self._model.overridables())

    def get_modelmeta(self) -> ModelMetadata:
        graph_name, producer, domain, description, version, entries = self._model.metadata()
        return ModelMetadata(graph_name, producer, domain, description, version, dict(entries))

    def get_session_options(self) -> SessionOptions:
        return copy.deepcopy(self._options)

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[Any, Any]] | None = None
    ) -> None:
        _warn_of_other_providers(providers)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    enable_fallback = disable_fallback

    @property
    def _model_path(self) -> str | None:
        """optimum reads this private attribute of onnxruntime's."""
        return str(self._source.path) if self._source.data is None else None

    @property
    def device(self) -> Device:
        return Device(*self._model.device())

    def report(self, kind: Report = "text", input_feed: Feed | None = None, *, profiled_runs: int = 0) -> str:
        """The plan for these inputs, as `restride dump` writes it. Without any they are zeros, and open dims are 1."""
        return self._report(kind, input_feed, profiled_runs, None)

    def _report(self, kind: Report, input_feed: Feed | None, profiled_runs: int, loading: Loading | None) -> str:
        feed = self._zeros() if input_feed is None else split_maps(input_feed, self._map_names)
        return self._model.report(feed, number_of("the kind of report", kind, Report), profiled_runs, loading)

    def explain(self, input_feed: Feed | None = None, *, profiled_runs: int = 0) -> str:
        """Where the time goes, what would make the model faster, and the reason for each copy.

        The model is loaded again with each change that may help. With profiled runs, times and savings are measured.
        """
        return self._report("explanation", input_feed, profiled_runs, self._source.loading(self._options))

    def profile(self, input_feed: Feed | None = None, runs: int = 10) -> str:
        """A table of the steps' mean times."""
        return self.report("profile", input_feed, profiled_runs=runs)

    def draw(self, input_feed: Feed | None = None, *, profiled_runs: int = 0) -> Drawing:
        return Drawing(self._report("html", input_feed, profiled_runs, self._source.loading(self._options)))

    def _zeros(self) -> Feed:
        feed = {}
        for name, element_type, container, dims, *_ in self._model.inputs():
            zeros = np.zeros([dim if isinstance(dim, int) else 1 for dim in dims or ()], dtype_of(element_type))
            feed[name] = [zeros] if container & SEQUENCE else zeros
        return feed
