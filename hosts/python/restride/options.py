"""Options of sessions and runs: onnxruntime's, and Restride's own."""

import enum
import operator
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from restride import _engine
from restride._bridge import quoted
from restride.binding import OrtValue
from restride.errors import InvalidArgument

StrPath: TypeAlias = str | os.PathLike[str]
Shapes: TypeAlias = Mapping[str, Sequence[int | None]]

# In the order of the C API's numbers.
Layout: TypeAlias = Literal["auto", "planar", "channels-last", "blocked8", "blocked16"]
Split: TypeAlias = Literal["auto", "view", "copy"]
Precision: TypeAlias = Literal["f32", "bf16"]
Hint: TypeAlias = Literal["none", "latency", "throughput"]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


_default_severity = 2


def set_default_logger_severity(severity: int) -> None:
    """For later sessions. At 1 they log loading and slow nodes to standard error, and at 0 also each new plan."""
    global _default_severity
    if severity not in range(5):
        raise InvalidArgument(f"the severity is {severity!r}, but 0 to 4 is expected")
    _default_severity = severity


class Options(TypedDict, total=False):
    """The fields of SessionOptions that are Restride's own, which functions also take as keywords."""

    threads: int
    streams: int
    hint: Hint
    isa: str
    machine: StrPath
    precision: Precision
    node_precisions: Mapping[str, Precision]
    tuning: StrPath | None
    layout: Layout
    split: Split
    strided_outputs: bool
    skip_padding: bool
    last_logits: bool
    memory_budget: int
    shapes: Shapes
    node_layouts: Mapping[str, Layout]
    node_kernels: Mapping[str, str]
    outputs: Sequence[str]
    plugin: StrPath | Sequence[StrPath] | None
    extensions: Sequence[StrPath]
    weights_folder: StrPath | None
    cache_dir: StrPath | None
    cache_limit: int


@dataclass(kw_only=True, slots=True)
class SessionOptions:
    """A session copies them, so later changes do not reach it."""

    threads: int = 0
    streams: int = 0
    hint: Hint = "none"
    isa: str = "auto"
    machine: StrPath = "auto"
    precision: Precision = "f32"
    node_precisions: Mapping[str, Precision] = field(default_factory=dict)
    tuning: StrPath | None = None
    layout: Layout = "auto"
    split: Split = "auto"
    strided_outputs: bool = False
    skip_padding: bool = False
    last_logits: bool = False
    memory_budget: int = 0
    shapes: Shapes = field(default_factory=dict)
    node_layouts: Mapping[str, Layout] = field(default_factory=dict)
    node_kernels: Mapping[str, str] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    plugin: StrPath | Sequence[StrPath] | None = None
    extensions: Sequence[StrPath] = ()
    weights_folder: StrPath | None = None
    cache_dir: StrPath | None = None
    cache_limit: int = 0

    log_severity_level: int = -1
    config_entries: dict[str, str] = field(default_factory=dict)
    free_dimensions: dict[str, int] = field(default_factory=dict)
    denoted_dimensions: dict[str, int] = field(default_factory=dict)
    initializers: dict[str, Any] = field(default_factory=dict)
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"

    # Restride does not write this file, so a session warns of it.
    optimized_model_filepath: str = ""

    # These tune parts of onnxruntime that Restride does not have.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    @property
    def intra_op_num_threads(self) -> int:
        """onnxruntime's name for `threads`, where a negative number also stands for the default."""
        return self.threads

    @intra_op_num_threads.setter
    def intra_op_num_threads(self, threads: int) -> None:
        self.threads = max(threads, 0)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.config_entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self.config_entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self.free_dimensions[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self.denoted_dimensions[denotation] = size

    def add_initializer(self, name: str, value: OrtValue) -> None:
        self.initializers[name] = value.numpy()

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def register_custom_ops_library(self, path: StrPath) -> None:
        """The library must be an extension for Restride."""
        self.extensions = (*self.extensions, path)


class RunOptions:
    """Setting `terminate`, from any thread, cancels the runs that were given this object, now and until it is unset."""

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._terminate = False
        self._config_entries: dict[str, str] = {}

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, on: bool) -> None:
        self._terminate = on
        if on:
            _engine.terminate_runs(self)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._config_entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._config_entries, key)


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidArgument(f'there is no config entry "{key}"')
    return entries[key]


def number_of(option: str, value: str, choices: object) -> int:
    """The position of a value in a Literal."""
    if value not in get_args(choices):
        raise InvalidArgument(f'{option} is "{value}", but one of {quoted(get_args(choices))} is expected')
    return get_args(choices).index(value)


def _listed(option: str, values: Sequence[StrPath]) -> tuple[bytes, ...]:
    if isinstance(values, str | os.PathLike):
        raise InvalidArgument(f'{option} is "{values}", but a list is expected')
    return tuple(map(os.fsencode, values))


def _paths(paths: StrPath | Sequence[StrPath] | None) -> tuple[bytes, ...]:
    if isinstance(paths, str | bytes | os.PathLike):
        return (os.fsencode(paths),)
    return tuple(map(os.fsencode, paths or ()))


def _byte_count(option: str, value: int) -> int:
    if not hasattr(value, "__index__") or not 0 <= value <= sys.maxsize:
        raise InvalidArgument(f"{option} is {value!r}, but a whole number of bytes is expected, or 0 for the default")
    return value


def _dims(name: str, shape: Sequence[int | None]) -> tuple[int, ...]:
    try:
        return tuple(-1 if dim is None else operator.index(dim) for dim in shape)
    except TypeError:
        raise InvalidArgument(f'the shape of "{name}" is {shape!r}, but a list of ints or None is expected') from None


def for_engine(options: SessionOptions) -> tuple[object, ...]:
    """What parse_options of the extension module reads."""
    layouts, kernels = options.node_layouts, options.node_kernels
    return (
        options.threads,
        options.streams,
        number_of("hint", options.hint, Hint),
        options.isa,
        number_of("layout", options.layout, Layout),
        number_of("split", options.split, Split),
        options.strided_outputs,
        options.skip_padding,
        options.last_logits,
        _byte_count("memory_budget", options.memory_budget),
        _default_severity if options.log_severity_level < 0 else options.log_severity_level,
        _paths(options.plugin),
        None if options.weights_folder is None else os.fsencode(options.weights_folder),
        None if options.cache_dir is None else os.fsencode(os.path.expanduser(options.cache_dir)),
        _byte_count("cache_limit", options.cache_limit),
        os.fsencode(options.machine),
        tuple((name.encode(), _dims(name, shape)) for name, shape in options.shapes.items()),
        tuple(
            (node.encode(), number_of(f'the layout of "{node}"', layouts.get(node, "auto"), Layout), kernels.get(node))
            for node in {**layouts, **kernels}
        ),
        _listed("extensions", options.extensions),
        _listed("outputs", options.outputs),
        number_of("precision", options.precision, Precision),
        tuple(
            (node.encode(), number_of(f'the precision of "{node}"', precision, Precision))
            for node, precision in options.node_precisions.items()
        ),
        None if options.tuning is None else os.fsencode(options.tuning),
    )
