"""Runs contenders on one model, in turns."""

import statistics
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from agreement import Criterion, disagreement, further_from, rounded_outputs
from engines import PEERS, Array, open_oracle
from sequences import Script
from worker import Contender, EngineError, Worker
from workloads import random_inputs, read_graph


@dataclass
class Subject:
    name: str
    group: str  # "networks", "operator graphs" and so on
    path: Path
    shapes: dict[str, list[int]]
    script: Script | None = None  # takes the place of one call on random input
    criterion: Criterion = field(default_factory=Criterion)
    original: Path | None = None  # the float32 model from which it was quantised


@dataclass
class Result:
    """The lists have one item for each round. A contender that failed has none."""

    name: str
    group: str
    milliseconds: dict[str, list[float]] = field(default_factory=dict)
    peak_megabytes: dict[str, list[float]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    same_plan: list[str] = field(
        default_factory=list
    )  # as an earlier contender's, so timing it would measure only noise
    flops: float | None = None
    bytes: int = 0  # that any engine must touch: inputs, outputs and weights
    bandwidth_gb_s: float | None = None  # of the machine, on that many bytes

    def median(self, label: str) -> float:
        return statistics.median(self.milliseconds[label])

    def fastest(self, labels: list[str]) -> str | None:
        """Of those that computed the right thing."""
        valid = [label for label in labels if label in self.milliseconds and label not in self.problems]
        return min(valid, key=self.median, default=None)

    def speed_ratios(self, label: str, rival: str) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.milliseconds[label], self.milliseconds[rival], strict=True)]


def in_turn(labels: list[str], round_index: int) -> list[str]:
    """Each round starts with another contender."""
    first = round_index % max(len(labels), 1)
    return labels[first:] + labels[:first]


def load_and_check(result: Result, subject: Subject, workers: dict[str, Worker], oracle: str) -> None:
    graph = read_graph(subject.original or subject.path)
    inputs, rounded = random_inputs(graph, subject.shapes), rounded_outputs(graph)
    weight_bytes = sum(len(constant.raw_data) for constant in graph.initializer) // (4 if subject.original else 1)
    exact = open_oracle(subject.original).run(None, inputs) if subject.original else None
    expected: list[Array] | None = None
    plans = set()
    for label in sorted(workers, key=lambda label: label != oracle):
        try:
            workers[label].call("load", subject.path, inputs)
            outputs = workers[label].call("bind_outputs")
            plan = workers[label].call("plan")
            result.flops = result.flops or workers[label].call("flops")
        except EngineError as error:
            result.problems[label] = str(error)
            continue
        if plan and plan in plans:
            result.same_plan.append(label)
            continue
        plans.add(plan)
        result.milliseconds[label] = []
        if expected is None:
            expected, oracle = outputs, label
            result.bytes = weight_bytes + sum(array.nbytes for array in (*inputs.values(), *outputs))
        elif exact:
            # Peers saturate without VNNI. Their users get those results, so their times count all the same.
            if label not in PEERS and (found := further_from(exact, outputs, expected)):
                result.problems[label] = f"is further from float32 than {oracle}: {found}"
        elif found := disagreement(outputs, expected, rounded):
            result.problems[label] = f"differs from {oracle}: {found}"


def load_and_check_script(
    result: Result, subject: Subject, script: Script, workers: dict[str, Worker], oracle: str
) -> None:
    expected: list[list[Array]] | None = None
    for label in sorted(workers, key=lambda label: label != oracle):
        try:
            workers[label].call("load", subject.path, script.calls[0])
            outputs = workers[label].call("bind_script", script)
        except EngineError as error:
            result.problems[label] = str(error)
            continue
        result.milliseconds[label] = []
        if expected is None:
            expected, oracle = outputs, label
        elif found := subject.criterion.disagreement(outputs, expected):
            result.problems[label] = f"differs from {oracle}: {found}"


def measure_latency(
    subject: Subject, contenders: list[Contender], oracle: Contender, rounds: int, seconds: float
) -> Result:
    """The oracle is timed only if it is also a contender."""
    result = Result(subject.name, subject.group)
    with ExitStack() as stack:
        everyone = {contender.label: contender for contender in (*contenders, oracle)}
        workers = {label: stack.enter_context(Worker(contender)) for label, contender in everyone.items()}
        if subject.script:
            load_and_check_script(result, subject, subject.script, workers, oracle.label)
        else:
            load_and_check(result, subject, workers, oracle.label)
        if oracle not in contenders:
            result.milliseconds.pop(oracle.label, None)
        for round_index in range(rounds):
            for label in in_turn(list(result.milliseconds), round_index):
                try:
                    result.milliseconds[label].append(1e3 * workers[label].call("median_seconds", seconds))
                except EngineError as error:
                    result.problems[label] = str(error)
                    del result.milliseconds[label]
    return result


def measure_loading(subject: Subject, contenders: list[Contender], rounds: int) -> Result:
    """Reading the graph for its inputs also leaves the file in the page cache, for the first engine as for the last."""
    result = Result(subject.name, subject.group)
    graph = read_graph(subject.original or subject.path)
    inputs = subject.script.calls[0] if subject.script else random_inputs(graph, subject.shapes)
    by_label = {contender.label: contender for contender in contenders}
    for round_index in range(rounds):
        for label in in_turn([label for label in by_label if label not in result.problems], round_index):
            try:
                with Worker(by_label[label]) as worker:
                    seconds, peak_bytes = worker.call("load", subject.path, inputs)
            except EngineError as error:
                result.problems[label] = str(error)
                result.milliseconds.pop(label, None)
                continue
            result.milliseconds.setdefault(label, []).append(1e3 * seconds)
            result.peak_megabytes.setdefault(label, []).append(peak_bytes / 1e6)
    return result


def machine_peak(build: Path, threads: int, working_set_bytes: int | None = None) -> float:
    """GFLOP/s of float32 multiply-adds, or GB/s over a working set."""
    size = [] if working_set_bytes is None else [str(working_set_bytes)]
    return float(subprocess.check_output([str(build / "restride_peak"), str(threads), *size]))
