"""The engines behind one interface. Creating one imports its library, and `load` does the rest."""

import importlib
import json
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

import restride_api

Array = NDArray[Any]
CACHE_LINE_BYTES = 64
PEERS = ("onnxruntime", "openvino")


@dataclass(frozen=True)
class Settings:
    threads: int
    build: Path
    choices: restride_api.Choices = field(default_factory=restride_api.Choices)
    default_precision: bool = False
    plain_run: bool = False
    cache: Path | None = None  # a folder for what the engine can keep of a model; Restride needs plain_run for it


def aligned_copy(array: Array) -> Array:
    """NumPy aligns to 16 bytes only, and luck would then favour one engine or another."""
    memory = np.empty(array.nbytes + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    copy: Array = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def timed(function: Callable[[], object]) -> Callable[[], float]:
    def run() -> float:
        start = perf_counter()
        function()
        return perf_counter() - start

    return run


class Engine(ABC):
    version: str

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def load(self, path: Path, inputs: dict[str, Array]) -> None:
        """Compiles the model and binds the inputs, which the caller keeps alive."""

    @abstractmethod
    def bind_outputs(self, buffers: list[Array]) -> None:
        """Has later runs write into the buffers, which the caller keeps alive."""

    @abstractmethod
    def run(self) -> float:
        """Runs once, and gives the seconds that it took."""

    @abstractmethod
    def outputs(self) -> list[Array]: ...

    @abstractmethod
    def infer(self, inputs: dict[str, Array]) -> list[Array]:
        """Runs on other inputs, untimed."""

    @abstractmethod
    def bind_call(self, inputs: dict[str, Array], outputs: list[Array]) -> Callable[[], float]:
        """Gives a function that runs from and to these arrays, which the caller keeps alive, and gives its seconds."""

    def flops(self) -> float | None:
        return None

    def plan(self) -> str | None:
        """A text that is equal for two loads that run the same steps."""
        return None


class Restride(Engine):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.library = restride_api.open_library(settings.build)
        self.version = self.library.restride_version().decode()

    def load(self, path: Path, inputs: dict[str, Array]) -> None:
        self.model = restride_api.Model(self.library, path, self.settings.threads, self.settings.choices)
        self.model.set_inputs(inputs)

    def bind_outputs(self, buffers: list[Array]) -> None:
        if not self.settings.choices.strided_outputs:
            self.model.bind_outputs(buffers)

    def run(self) -> float:
        start = perf_counter()
        self.model.run()
        return perf_counter() - start

    def outputs(self) -> list[Array]:
        return self.model.outputs()

    def infer(self, inputs: dict[str, Array]) -> list[Array]:
        self.model.set_inputs(inputs)
        self.model.run()
        return self.model.outputs()

    def bind_call(self, inputs: dict[str, Array], outputs: list[Array]) -> Callable[[], float]:
        return timed(self.model.bind_call(inputs, outputs))

    def flops(self) -> float:
        return float(sum(step["flops"] for step in self.model.plan()["steps"]))

    def plan(self) -> str:
        return str(self.model.plan()["steps"])


class RestrideFromPython(Engine):
    """Through InferenceSession.run, which returns new arrays. Each run's outputs live until the next has ended."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        sys.path.insert(0, str(settings.build.resolve() / "python"))
        self.api: Any = importlib.import_module("restride")
        self.version = self.api.__version__

    def load(self, path: Path, inputs: dict[str, Array]) -> None:
        choices = self.settings.choices
        options = asdict(choices) | {
            "node_layouts": dict(choices.node_layouts),
            "node_kernels": dict(choices.node_kernels),
        }
        self.session = self.api.InferenceSession(
            path, threads=self.settings.threads, cache_dir=self.settings.cache or "", **options
        )
        self.inputs = inputs

    def bind_outputs(self, buffers: list[Array]) -> None:
        """The call has no use for them."""

    def run(self) -> float:
        start = perf_counter()
        self.results: list[Array] = self.session.run(None, self.inputs)
        return perf_counter() - start

    def outputs(self) -> list[Array]:
        return [np.array(result) for result in self.results]

    def infer(self, inputs: dict[str, Array]) -> list[Array]:
        self.inputs = inputs
        self.run()
        return self.outputs()

    def bind_call(self, inputs: dict[str, Array], outputs: list[Array]) -> Callable[[], float]:
        def run() -> float:
            self.inputs = inputs
            seconds = self.run()
            # A script reads its outputs from these buffers. A program would pass the new arrays on, so it is not timed.
            for buffer, result in zip(outputs, self.results, strict=True):
                buffer[...] = result
            return seconds

        return run

    def steps(self) -> Any:
        return json.loads(self.session.report("json", self.inputs))["steps"]

    def flops(self) -> float:
        return float(sum(step["flops"] for step in self.steps()))

    def plan(self) -> str:
        return str(self.steps())


def open_restride(settings: Settings) -> Engine:
    return RestrideFromPython(settings) if settings.plain_run else Restride(settings)


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def open_oracle(path: Path) -> Any:
    """A session of ONNX Runtime for values, not for times."""
    api = import_onnxruntime()
    options = api.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return api.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


class OnnxRuntime(Engine):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.api = import_onnxruntime()
        self.version = self.api.__version__

    def saved_model(self, path: Path, options: Any) -> Path:
        """The optimised model, or else the original with options that save it. Weights in a file of their own load
        fastest, since they are mapped."""
        saved = Path(f"{self.settings.cache}-{path.parent.name}-{path.name}")
        if saved.exists():
            options.graph_optimization_level = self.api.GraphOptimizationLevel.ORT_DISABLE_ALL
            return saved
        options.optimized_model_filepath = str(saved)
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", f"{saved.name}.data"
        )
        return path

    def load(self, path: Path, inputs: dict[str, Array]) -> None:
        options = self.api.SessionOptions()
        options.intra_op_num_threads = self.settings.threads
        options.graph_optimization_level = self.api.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.log_severity_level = 3
        if self.settings.cache:
            path = self.saved_model(path, options)
        self.session = self.api.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        for output in self.session.get_outputs():
            self.binding.bind_output(output.name)

    def bind_outputs(self, buffers: list[Array]) -> None:
        for output, buffer in zip(self.session.get_outputs(), buffers, strict=True):
            self.binding.bind_output(output.name, "cpu", 0, buffer.dtype, buffer.shape, buffer.ctypes.data)

    def run(self) -> float:
        start = perf_counter()
        self.session.run_with_iobinding(self.binding)
        return perf_counter() - start

    def outputs(self) -> list[Array]:
        return [np.array(output) for output in self.binding.copy_outputs_to_cpu()]

    def infer(self, inputs: dict[str, Array]) -> list[Array]:
        return list(self.session.run(None, inputs))

    def bind_call(self, inputs: dict[str, Array], outputs: list[Array]) -> Callable[[], float]:
        binding = self.binding = self.session.io_binding()
        for name, array in inputs.items():
            binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        self.bind_outputs(outputs)
        return timed(lambda: self.session.run_with_iobinding(binding))


# By default OpenVINO rounds to bfloat16, and quantises activations and KV caches, on processors that gain by it.
OPENVINO_EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
    "KV_CACHE_PRECISION": "f32",
}


def import_openvino() -> Any:
    # Without its telemetry package, which this hides, OpenVINO sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


class OpenVino(Engine):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.api = import_openvino()
        self.version = self.api.__version__.split("-")[0]
        self.core = self.api.Core()
        self.core.get_versions("CPU")  # loads the plugin, which counts as importing

    def load(self, path: Path, inputs: dict[str, Array]) -> None:
        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": self.settings.threads}
        if not self.settings.default_precision:
            config["INFERENCE_PRECISION_HINT"] = "f32"
        if self.settings.cache:
            config["CACHE_DIR"] = str(self.settings.cache)
        # The latency hint takes one thread for each physical core, even where that is fewer than were asked for.
        if self.settings.threads > physical_cores():
            config["ENABLE_HYPER_THREADING"] = True
        self.request = self.core.compile_model(str(path), "CPU", config).create_infer_request()
        for name, array in inputs.items():
            self.request.set_tensor(name, self.api.Tensor(array, shared_memory=True))

    def bind_outputs(self, buffers: list[Array]) -> None:
        for index, buffer in enumerate(buffers):
            self.request.set_output_tensor(index, self.api.Tensor(buffer, shared_memory=True))

    def run(self) -> float:
        # Its own clock leaves out the time that Python takes to wrap each output, which the others do not pay.
        self.request.infer(share_outputs=True)
        return float(self.request.latency) / 1e3

    def outputs(self) -> list[Array]:
        return [np.array(tensor.data) for tensor in self.request.output_tensors]

    def infer(self, inputs: dict[str, Array]) -> list[Array]:
        for name, array in inputs.items():
            self.request.set_tensor(name, self.api.Tensor(array, shared_memory=True))
        self.run()
        return self.outputs()

    def bind_call(self, inputs: dict[str, Array], outputs: list[Array]) -> Callable[[], float]:
        def run() -> float:
            # Its clock starts after the tensors are set, so copying the outputs costs it nothing.
            for buffer, output in zip(outputs, self.infer(inputs), strict=True):
                buffer[...] = output
            return float(self.request.latency) / 1e3

        return run


def physical_cores() -> int:
    files = [Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") for cpu in os.sched_getaffinity(0)]
    return len({file.read_text() if file.exists() else file for file in files})


ENGINES: dict[str, Callable[[Settings], Engine]] = {
    "restride": open_restride,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
}
