"""Times networks through the ONNX Runtime provider against Restride's own API, in turns, in one process."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agreement import disagreement
from engines import OnnxRuntime, Restride, Settings, aligned_copy
from measure import in_turn
from networks import NETWORKS
from workloads import make, random_inputs, read_graph

PROVIDER = "RestrideExecutionProvider"
POOLS = ("onnxruntime", "restride")
# ONNX Runtime's threads spin on after a run, and would take cores from the next contender.
PAUSE_SECONDS = 0.15


def provider_options(api: Any, **options: object) -> Any:
    """Options for a session in which the provider, which must be registered, comes first."""
    session_options = api.SessionOptions()
    devices = [device for device in api.get_ep_devices() if device.ep_name == PROVIDER]
    session_options.add_provider_for_devices(devices, {key: str(value) for key, value in options.items()})
    return session_options


class Provider(OnnxRuntime):
    def __init__(self, settings: Settings, pool: str) -> None:
        super().__init__(settings)
        self.pool = pool

    def load(self, path: Path, inputs: dict[str, Any]) -> None:
        options = provider_options(self.api, thread_pool=self.pool, threads=self.settings.threads)
        options.intra_op_num_threads = self.settings.threads
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        self.session = self.api.InferenceSession(str(path), options, enable_fallback=False)


def median_seconds(run: Callable[[], float], seconds: float) -> float:
    time.sleep(PAUSE_SECONDS)
    run()
    end, times = time.perf_counter() + seconds, [run()]
    while time.perf_counter() < end:
        times.append(run())
    return statistics.median(times)


def compare(path: Path, settings: Settings, rounds: int, seconds: float) -> dict[str, list[float]]:
    """The seconds of each contender in each round."""
    inputs = {name: aligned_copy(array) for name, array in random_inputs(read_graph(path)).items()}
    own = Restride(settings)
    own.load(path, inputs)
    expected = own.infer(inputs)
    outputs = [aligned_copy(array) for array in expected]
    calls = {"own": own.bind_call(inputs, outputs)}
    for pool in POOLS:
        provider = Provider(settings, pool)
        provider.load(path, inputs)
        if problem := disagreement(provider.infer(inputs), expected, set()):
            raise SystemExit(f"{path}: the provider differs from Restride: {problem}")
        calls[pool] = provider.bind_call(inputs, outputs)
    times: dict[str, list[float]] = {label: [] for label in calls}
    for round_index in range(rounds):
        for label in in_turn(list(calls), round_index):
            times[label].append(median_seconds(calls[label], seconds))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(NETWORKS), help="workloads (default: the networks)")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--models", type=Path, help="where the models are kept (default: BUILD/models)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each contender in each round")
    arguments = parser.parse_args()
    settings = Settings(arguments.threads, arguments.build)
    library = arguments.build.resolve() / "librestride_ort.so"
    OnnxRuntime(settings).api.register_execution_provider_library("restride", str(library))

    print("| Model | Restride, ms | Provider on ONNX Runtime's threads | Provider on its own threads |")
    print("|---|---|---|---|")
    for name in arguments.names:
        path = make(arguments.models or arguments.build / "models", name)
        times = compare(path, settings, arguments.rounds, arguments.seconds)
        ratios = [[ours / own for ours, own in zip(times[pool], times["own"], strict=True)] for pool in POOLS]
        extra = " | ".join(f"{statistics.median(each) - 1:+.1%}" for each in ratios)
        print(f"| {name} | {1e3 * statistics.median(times['own']):.2f} | {extra} |", flush=True)


if __name__ == "__main__":
    main()
