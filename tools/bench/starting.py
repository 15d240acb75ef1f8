"""Times the first result from each engine's warm cache, in fresh processes, and weighs processes that share a model.

python tools/bench/starting.py [MODEL...]

OpenVINO has its cache_dir, and ONNX Runtime loads the optimised model that it saved. The files are in the page cache.
"""

import argparse
import re
import statistics
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import language_exports
from engines import Array, Settings
from measure import in_turn
from networks import NETWORKS
from real_models import make_model, make_script
from worker import Contender, EngineError, Worker
from workloads import make, model_path, random_inputs, read_graph

ROOT = Path(__file__).resolve().parents[2]
MODELS = [*(name for name in NETWORKS if name != "minilm_128"), "minilm", "smollm2_int4"]
PROMPT_TOKENS, HEAD_SIZE, SERVERS, TURN_SECONDS = 16, 64, 4, 0.15
UNCACHED, CACHED, PEERS = "no cache", "restride", ("onnxruntime", "openvino")


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    inputs: dict[str, Array]


def prompt_for(path: Path) -> dict[str, Array]:
    inputs = {"input_ids": np.arange(PROMPT_TOKENS)[None], "attention_mask": np.ones((1, PROMPT_TOKENS), np.int64)}
    return inputs | {
        value.name: np.zeros((1, value.type.tensor_type.shape.dim[1].dim_value, 0, HEAD_SIZE), np.float32)
        for value in read_graph(path).input
        if value.name.startswith("past_key_values")
    }


def case_named(name: str, folder: Path, language_folder: Path) -> Case:
    if name == "minilm":
        return Case(name, make_model(folder / "real", name), make_script(folder / "real", name).calls[0])
    if name == "smollm2_int4":
        path = language_exports.genai_int4(language_folder) / "model.onnx"
        return Case(name, path, prompt_for(path))
    path = model_path(folder, name)
    if not path.exists():
        make(folder, name)
    return Case(name, path, random_inputs(read_graph(path)))


def first_results(case: Case, contenders: dict[str, Contender], rounds: int) -> dict[str, list[float]]:
    """In milliseconds. The round before the first fills the caches."""
    times: dict[str, list[float]] = {label: [] for label in contenders}
    for round_index in range(-1, rounds):
        for label in in_turn(list(times), round_index):
            try:
                with Worker(contenders[label]) as worker:
                    seconds, _ = worker.call("load", case.path, case.inputs)
            except EngineError as error:
                print(f"  ! {label} fails on {case.name}: {str(error).splitlines()[-1][:150]}")
                del times[label]
                continue
            times[label] += [1e3 * seconds] if round_index >= 0 else []
    return times


def later_results(case: Case, contenders: dict[str, Contender], rounds: int) -> tuple[dict[str, list[float]], bool]:
    """Also whether the two give the same bits. Each round has new processes, since their pages' luck differs."""
    times: dict[str, list[float]] = {UNCACHED: [], CACHED: []}
    outputs = set()
    for _ in range(rounds):
        with ExitStack() as stack:
            workers = {label: stack.enter_context(Worker(contenders[label])) for label in times}
            for worker in workers.values():
                worker.call("load", case.path, case.inputs)
                outputs.add(b"".join(output.tobytes() for output in worker.call("bind_outputs")))
            for turn in range(4):
                for label in in_turn(list(times), turn):
                    times[label].append(1e3 * workers[label].call("median_seconds", TURN_SECONDS))
    return times, len(outputs) == 1


def ratio(slower: list[float], faster: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(slower, faster, strict=True))


def compare(case: Case, contenders: dict[str, Contender], rounds: int) -> list[float]:
    first = first_results(case, contenders, rounds)
    later, are_identical = later_results(case, contenders, (rounds + 1) // 2)
    medians = {label: statistics.median(times) for label, times in first.items()}
    peer = min((label for label in PEERS if label in first), key=medians.__getitem__)
    inference = statistics.median(later[CACHED])
    ratios = [
        ratio(first[peer], first[CACHED]),
        medians[peer] / inference,
        ratio(first[UNCACHED], first[CACHED]),
        medians[CACHED] / inference,
        ratio(later[CACHED], later[UNCACHED]),
    ]
    times = [f"{medians[label]:11.1f}" if label in medians else f"{'-':>11}" for label in contenders]
    print(f"{case.name:16}", *times, *(f"{each:11.2f}" for each in ratios), "" if are_identical else "OTHER BITS")
    return ratios


def proportional_megabytes(case: Case, contender: Contender) -> float:
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(contender)) for _ in range(SERVERS)]
        for worker in workers:
            worker.call("load", case.path, case.inputs)
        files = [Path(f"/proc/{worker.process.pid}/smaps_rollup").read_text() for worker in workers]
    return sum(int(re.findall(r"^Pss:\s*(\d+)", file, re.MULTILINE)[0]) for file in files) * 1024 / 1e6


def print_memory(case: Case, contenders: dict[str, Contender]) -> None:
    if case.name == "resnet50":
        without, shared = (proportional_megabytes(case, contenders[label]) for label in (UNCACHED, CACHED))
        print(
            f"{SERVERS} processes with {case.name} take {without:.0f} MB (PSS), and with a cache {shared:.0f} MB:",
            end="",
        )
        print(f" {shared / without:.2f}")
    elif case.name == "minilm":
        with Worker(contenders[UNCACHED]) as worker:
            _, peak = worker.call("load", case.path, case.inputs)
        print(f"Without a cache, {case.name} grows a process by {peak / case.path.stat().st_size:.2f} times its file")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=MODELS, metavar="MODEL", help=f"default: {' '.join(MODELS)}")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models", metavar="DIR")
    parser.add_argument("--language-models", type=Path, default=ROOT / "build/models/language", metavar="DIR")
    parser.add_argument("--build", type=Path, default=ROOT / "build", metavar="DIR")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    cases = [case_named(name, arguments.models, arguments.language_models) for name in arguments.names]
    settings = Settings(arguments.threads, arguments.build, plain_run=True)
    with tempfile.TemporaryDirectory(dir=arguments.models) as folder:
        contenders = {UNCACHED: Contender(UNCACHED, "restride", settings)} | {
            name: Contender(name, name, replace(settings, cache=Path(folder) / name)) for name in (CACHED, *PEERS)
        }
        print("Milliseconds to the first result. Then: how much sooner than in the better peer; the same if loading")
        print(
            "took no time; how much sooner than without a cache; the time in inferences; and how long later ones take."
        )
        titles = [*contenders, "sooner", "at best", "cache gain", "inferences", "later"]
        print(f"{'model':16}", *(f"{title:>11}" for title in titles))
        rows = [compare(case, contenders, arguments.rounds) for case in cases]
        means = (f"{statistics.geometric_mean(column):11.2f}" for column in zip(*rows, strict=True))
        print(f"{'geometric mean':{16 + 12 * len(contenders)}}", *means)
        for case in cases:
            print_memory(case, contenders)


if __name__ == "__main__":
    main()
