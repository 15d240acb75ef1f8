"""Times a call from Python on one-node models, in Restride and in onnxruntime by turns.

PYTHONPATH=build/python python tools/bench/python_call.py
"""

import argparse
import statistics
import time
from typing import Any

import numpy as np
import onnx.parser

import restride
from engines import import_onnxruntime

MODELS = {
    "Relu": "(float[1, 8] x) => (float[1, 8] a) { a = Relu(x) }",
    "Relu, open dims": "(float[m, n] x) => (float[m, n] a) { a = Relu(x) }",
    "Add, 2 inputs": "(float[1, 8] x, float[1, 8] y) => (float[1, 8] a) { a = Add(x, y) }",
    "Split, 2 outputs": "(float[1, 8] x) => (float[1, 4] a, float[1, 4] b) { a, b = Split<axis=1, num_outputs=2>(x) }",
}


def microseconds_per_call(session: Any, feed: dict[str, Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        session.run(None, feed)
    return 1e6 * (time.perf_counter() - start) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1001)
    parser.add_argument("--calls", type=int, default=20, help="in each round")
    arguments = parser.parse_args()
    onnxruntime = import_onnxruntime()

    print("| Model | Restride, µs | onnxruntime, µs | Ratio |\n|---|--:|--:|--:|")
    for name, graph in MODELS.items():
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> one {graph}').SerializeToString()
        sessions = [restride.InferenceSession(model), onnxruntime.InferenceSession(model)]
        feed = {value.name: np.linspace(-1, 1, 8, dtype=np.float32)[None] for value in sessions[0].get_inputs()}
        np.testing.assert_array_equal(sessions[0].run(None, feed), sessions[1].run(None, feed))
        times: tuple[list[float], list[float]] = [], []
        for round_index in range(arguments.rounds):
            for side in (0, 1) if round_index % 2 else (1, 0):
                times[side].append(microseconds_per_call(sessions[side], feed, arguments.calls))
        ours, theirs = map(statistics.median, times)
        print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
