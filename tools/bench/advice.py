"""Carries out each action that `restride explain` proposes, as a user would, and holds its gain against the estimate.

python tools/bench/advice.py [CASE...]

Models are edited with onnx and onnxruntime's quantisers, and timed through the Python package, in turns with the
unchanged one. Each case is explained twice: with --profile, and without.
"""

import argparse
import json
import logging
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import onnx

from advice_cases import CASES, Case
from engines import Array, import_onnxruntime
from measure import in_turn
from quantised import quantize_prepared, quantize_static
from workloads import make

ROOT = Path(__file__).resolve().parents[2]
ROUNDS, TURN_SECONDS, TOKENS_IN_A_TURN = 15, 0.1, 8

Action = dict[str, Any]


def command_line(case: Case, scratch: Path) -> list[str]:
    np.savez(scratch / "inputs.npz", **case.feed)  # type: ignore[arg-type]
    options = [word for name, value in case.options.items() for word in (f"--{name}", str(value))]
    return [str(case.path), "-i", str(scratch / "inputs.npz"), *options]


def findings(build: Path, scratch: Path, *arguments: str) -> Any:
    file = scratch / "findings.json"
    subprocess.run([build / "restride", *arguments, "--json", file], check=True, capture_output=True)
    return json.loads(file.read_text())


# Edits to the model. Each writes the edited one to `path`.


def quantise_statically(case: Case, _: Action, path: Path) -> None:
    quantize_prepared(case.path, path, [case.feed], "u8")


def quantise_dynamically(case: Case, _: Action, path: Path) -> None:
    import_onnxruntime()
    from onnxruntime import quantization

    quantization.quantize_dynamic(case.path, path, op_types_to_quantize=["MatMul"])


def quantise_remaining_layers(case: Case, _: Action, path: Path) -> None:
    """By quantising the original again, with nothing left out."""
    quantize_static(make(case.path.parent, case.path.stem.removesuffix("_partly_u8")), path, [case.feed], "u8")


def remove_pairs(case: Case, action: Action, path: Path) -> None:
    model = onnx.load(case.path)
    sources = {node.output[0]: node.input[0] for node in model.graph.node if node.name in action["nodes"]}
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in sources:
            node.CopyFrom(onnx.helper.make_node("Identity", [sources[node.input[0]]], node.output))
    onnx.save(model, path)


def export_in_float32(case: Case, _: Action, path: Path) -> None:
    model = onnx.load(case.path)
    for weights in model.graph.initializer:
        weights.CopyFrom(onnx.numpy_helper.from_array(as_float32(onnx.numpy_helper.to_array(weights)), weights.name))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    onnx.save(model, path)


def take_nodes_out(case: Case, action: Action, path: Path) -> None:
    """The model then returns what they read, which suits nodes at its end."""
    model = onnx.load(case.path)
    for node in model.graph.node:
        if node.name in action["nodes"]:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
    onnx.save(model, path)


EDITS = {
    "quantize_static": quantise_statically,
    "quantize_dynamic": quantise_dynamically,
    "quantize_layers": quantise_remaining_layers,
    "remove_qdq": remove_pairs,
    "float32": export_in_float32,
    "reference_code": take_nodes_out,
}


def as_float32(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype == np.float64 else array


def options_of(arguments: list[str]) -> dict[str, Any]:
    """The Python package's keywords for the action's arguments."""
    options: dict[str, Any] = {}
    for flag, value in zip(arguments, [*arguments[1:], "--"], strict=True):
        if flag == "--shape":
            name, _, dims = value.rpartition("=")
            options.setdefault("shapes", {})[name] = [int(dim) for dim in dims.split("x") if dim]
        elif flag.startswith("--"):
            options[flag[2:].replace("-", "_")] = True if value.startswith("--") else value
    return options


def carried_out(case: Case, action: Action, scratch: Path) -> Case:
    if action["kind"] in EDITS:
        EDITS[action["kind"]](case, action, scratch / "edited.onnx")
        feed = {name: as_float32(array) for name, array in case.feed.items()}
        return replace(case, path=scratch / "edited.onnx", feed=feed)
    kept = {name: value for name, value in case.options.items() if action["kind"] != f"drop_{name}"}
    return replace(case, options=kept | (options_of(action["arguments"]) if action["arguments"] else {}))


# Timing


def repeated_runs(session: Any, feed: dict[str, Array]) -> float:
    session.run(None, feed)
    start, runs = perf_counter(), 0
    while perf_counter() < start + TURN_SECONDS:
        session.run(None, feed)
        runs += 1
    return (perf_counter() - start) / runs


def generated_tokens(session: Any, feed: dict[str, Array]) -> float:
    """Each run is fed the last one's presents. The first two fill the session's own memory, and are not timed."""
    pasts, times = [name for name in feed if name.startswith("past_key_values")], []
    for _ in range(TOKENS_IN_A_TURN + 2):
        start = perf_counter()
        _, *presents = session.run(None, feed)
        times.append(perf_counter() - start)
        mask = np.pad(feed["attention_mask"], ((0, 0), (0, feed["input_ids"].shape[1])), constant_values=1)
        feed = feed | dict(zip(pasts, presents, strict=True)) | {"attention_mask": mask}
    return statistics.mean(times[2:])


def timed_pairs(old: Callable[[], float], new: Callable[[], float]) -> list[tuple[float, float]]:
    """The first round only warms up."""
    turns = {"old": old, "new": new}
    times = [{label: turns[label]() for label in in_turn(list(turns), index)} for index in range(ROUNDS + 1)]
    return [(pair["old"], pair["new"]) for pair in times[1:]]


def saving_of_inference(case: Case, action: Action, scratch: Path) -> float:
    import restride

    changed = carried_out(case, action, scratch)
    old, new = (restride.InferenceSession(side.path, **side.options) for side in (case, changed))
    turn = generated_tokens if action["kind"] == "kv_cache" else repeated_runs
    pairs = timed_pairs(lambda: turn(old, case.feed), lambda: turn(new, changed.feed))
    return statistics.median(before - after for before, after in pairs)


def saving_of_start(case: Case, build: Path, scratch: Path) -> float:
    """Between the fastest starts: a virtual machine's host may take ten times as long to supply fresh memory."""

    def first_result(*cache: str) -> float:
        figures = findings(build, scratch, "bench", *command_line(case, scratch), "--seconds", "0.001", *cache)
        return float(figures["first_ms"]) / 1e3

    pairs = timed_pairs(first_result, lambda: first_result("--cache-dir", str(scratch / "cache")))
    return min(before for before, _ in pairs) - min(after for _, after in pairs)


def check_case(name: str, options: argparse.Namespace, scratch: Path) -> dict[str, list[float]]:
    """Gives each gain over its estimate, by the way of explaining."""
    case = CASES[name](options.models)
    ways = {"--profile": ["--profile"], "plain": []}
    proposed = {
        way: {
            action["kind"]: action
            for action in findings(options.build, scratch, "explain", *command_line(case, scratch), *flags)["actions"]
        }
        for way, flags in ways.items()
    }
    ratios: dict[str, list[float]] = {way: [] for way in ways}
    for kind, action in (proposed["plain"] | proposed["--profile"]).items():
        is_per_start = action["per"] == "start"
        gain = (
            saving_of_start(case, options.build, scratch)
            if is_per_start
            else saving_of_inference(case, action, scratch)
        )
        cells = []
        for way, actions in proposed.items():
            if kind not in actions:
                cells.append(f"{'-':>20}")
                continue
            estimate = actions[kind]["saving_us"] / 1e6
            ratios[way].append(gain / estimate)
            cells.append(
                f"{1e3 * estimate:10.3f} ({gain / estimate:5.2f}x){' ' if 0.5 <= gain / estimate <= 2 else '!'}"
            )
        print(f"{name:24} {kind:17} {1e3 * gain:9.3f} {' '.join(cells)}", flush=True)
    if not any(proposed.values()):
        print(f"{name:24} nothing is left")
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--models", type=Path, default=ROOT / "build" / "models")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    sys.path.insert(0, str(options.build / "python"))
    logging.disable(logging.WARNING)  # the quantisers'
    print(f"{'case':24} {'action':17} {'gain, ms':>9} {'with --profile':>19} {'without':>20}")
    results = []
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(check_case(name, options, Path(scratch)))
    for way in results[0]:
        if ratios := [ratio for result in results for ratio in result[way]]:
            within = sum(0.5 <= ratio <= 2 for ratio in ratios)
            span = f"{min(ratios):.2f}x to {max(ratios):.2f}x"
            print(f"{way}: {within} of {len(ratios)} gain between half and twice their estimate ({span})")


if __name__ == "__main__":
    main()
