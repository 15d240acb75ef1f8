"""Runs `restride bench` and OpenVINO's benchmark_app in turns, with the same flags and in float32.

For a model that only moves data, the rate of a plain copy of its input's bytes stands beside them.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from main import ROOT, count, stop
from measure import in_turn
from workloads import ALL_GRAPHS, ALL_NETWORKS, make, random_inputs, read_graph

# Without its telemetry package, which this hides, OpenVINO sends nothing.
BENCHMARK_APP = [
    sys.executable,
    "-c",
    "import sys; sys.modules['openvino_telemetry'] = None; from openvino.tools.benchmark.main import main; main()",
]
MOVERS = {"Split", "Concat"}


def frames_per_second(command: list[str]) -> float:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.search(r"Throughput: +([\d.]+) FPS", done.stdout)
    if done.returncode or not found:
        stop(f"{' '.join(command)} failed:\n{done.stdout[-1000:]}{done.stderr[-1000:]}", status=1)
    return float(found[1])


def copy_for(size: int, seconds: float, cpu: int) -> float:
    """NumPy calls memcpy, and lets other threads run meanwhile."""
    os.sched_setaffinity(0, {cpu})
    source, target = np.ones(size, np.uint8), np.ones(size, np.uint8)
    copies, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        np.copyto(target, source)
        copies += 1
    return copies / elapsed


def copies_per_second(size: int, streams: int, seconds: float) -> float:
    """As with the engines, each stream has a processor and buffers of its own."""
    cpus = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(streams) as pool:
        return sum(pool.map(partial(copy_for, size, seconds), [cpus[i % len(cpus)] for i in range(streams)]))


def contenders(model: Path, arguments: argparse.Namespace) -> dict[str, Callable[[], float]]:
    streams, seconds = arguments.streams, arguments.seconds
    flags = ["-m", str(model), "-d", "CPU", "-hint", "none", "-infer_precision", "f32", "-t", str(seconds)]
    flags += ["-nstreams", str(streams), "-nthreads", str(arguments.threads or streams)]
    chosen: dict[str, Callable[[], float]] = {
        "restride": partial(frames_per_second, [str(arguments.build / "restride"), "bench", *flags]),
        "benchmark_app": partial(frames_per_second, [*BENCHMARK_APP, *flags]),
    }
    graph = read_graph(model)
    if {node.op_type for node in graph.node} <= MOVERS:
        size = sum(array.nbytes for array in random_inputs(graph).values())
        chosen["plain copy"] = partial(copies_per_second, size, streams, seconds)
    return chosen


def take_turns(chosen: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    rates: dict[str, list[float]] = {label: [] for label in chosen}
    for index in range(rounds):
        for label in in_turn(list(chosen), index):
            rates[label].append(chosen[label]())
    return rates


def print_rates(name: str, rates: dict[str, list[float]]) -> None:
    print(name)
    for label, theirs in rates.items():
        ratios = [own / other for own, other in zip(rates["restride"], theirs, strict=True)]
        remark = f"  restride has {statistics.median(ratios):.2f}x this ({min(ratios):.2f}-{max(ratios):.2f})"
        print(f"  {label:14}{statistics.median(theirs):10.1f}/s{remark if label != 'restride' else ''}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    default_names = ["split96", "resnet50", "mobilenet_v2"]
    add("names", nargs="*", default=default_names, metavar="MODEL", help="a workload's name or an .onnx file")
    add("--streams", type=count, default=2, metavar="N", help="default: 2")
    add("--threads", type=count, metavar="N", help="of all streams together; default: one for each")
    add("--seconds", type=count, default=3, metavar="S", help="of each turn; default: 3")
    add("--rounds", type=count, default=5, metavar="N", help="turns of each engine; default: 5")
    add("--json", type=Path, metavar="FILE", help="also writes every round's rates")
    add("--models", type=Path, default=ROOT / "build" / "models", metavar="DIR", help="default: build/models")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="a finished build; default: build")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    restride = arguments.build / "restride"
    if not restride.is_file():
        stop(f"{restride} is missing: build it, or give --build")
    known = ALL_GRAPHS.keys() | ALL_NETWORKS.keys()
    models = {name: make(arguments.models, name) if name in known else Path(name) for name in arguments.names}
    if missing := [name for name, path in models.items() if not path.is_file()]:
        stop(f"{missing[0]} is neither a workload nor a file")
    print(f"Medians of {arguments.rounds} turns of {arguments.seconds} s, in {arguments.streams} streams.")
    results = {}
    for name, model in models.items():
        results[name] = take_turns(contenders(model, arguments), arguments.rounds)
        print_rates(name, results[name])
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
