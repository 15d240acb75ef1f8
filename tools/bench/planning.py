"""Measures what planning costs: for DenseNet-121, for ever larger graphs, and for a text model's new lengths."""

import argparse
import ctypes
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper

from growing_models import blocks_of_five
from restride_api import Choices, Model, open_library
from workloads import make, random_inputs

ROOT = Path(__file__).resolve().parents[2]
THREADS = 2


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1e3 * (time.perf_counter() - start)


def planning_time(model: Model) -> float:
    return milliseconds(lambda: model.check(model.library.restride_request_prepare(model.request)))


def inference_time(model: Model) -> float:
    return median(milliseconds(model.run) for _ in range(30))


def time_fresh_plans(library: ctypes.CDLL, source: onnx.ModelProto, path: Path) -> tuple[Model, float, float]:
    """An unused input that keeps doubling makes each plan a new decision, with the weights already packed."""
    inputs = random_inputs(source.graph)
    source.graph.input.append(helper.make_tensor_value_info("unused", onnx.TensorProto.FLOAT, ["size"]))
    onnx.save(source, path)
    start = time.perf_counter()
    model = Model(library, path, THREADS, Choices())
    loading = 1e3 * (time.perf_counter() - start)
    times = []
    for power in range(6):
        model.set_inputs(inputs | {"unused": np.zeros(2**power, np.float32)})
        times.append(planning_time(model))
    return model, loading, median(times[1:])


def report_new_lengths(library: ctypes.CDLL) -> None:
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    model = Model(library, path, THREADS, Choices())

    def set_length(length: int) -> None:
        names = ("input_ids", "attention_mask", "token_type_ids")
        model.set_inputs({name: np.ones((1, length), np.int64) for name in names})

    set_length(16)
    call = inference_time(model)
    times = []
    for length in np.random.default_rng(0).permutation([n for n in range(3, 129) if n != 16]):
        set_length(int(length))
        times.append(planning_time(model))
    print(f"all-MiniLM-L6-v2: a call on 16 tokens takes {call:.2f} ms. Meeting each length from 3 to 128 costs")
    for name, cost in (("median", median(times)), ("mean", mean(times)), ("worst", max(times))):
        print(f"  {name:6} {cost:6.3f} ms, {cost / call:.1%} of that call")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--models", type=Path, default=ROOT / "build" / "models")
    arguments = parser.parse_args()
    library = open_library(arguments.build)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        model, _, planning = time_fresh_plans(library, onnx.load(make(arguments.models, "densenet121")), path)
        print(f"DenseNet-121: planning takes {planning:.1f} ms, and an inference {inference_time(model):.1f} ms")
        for nodes in (500, 5000, 50000):
            _, loading, planning = time_fresh_plans(library, blocks_of_five(nodes), path)
            print(f"{nodes:6} nodes: {1e3 * loading / nodes:.1f} us each to load, {1e3 * planning / nodes:.1f} to plan")
    report_new_lengths(library)


if __name__ == "__main__":
    main()
