"""Counts how often `restride compare` is right: on a build against itself, idle and with a busy neighbour on one core,
and on a slowdown of 15% that is planted in one node of a small and of a larger model.

The exit status is 1 if a count misses its target. Other options go to `restride compare`, which keeps its defaults
but for a limit of 4 s beside the neighbour.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx.helper import make_node

from operator_graphs import make_model, value

ROOT = Path(__file__).resolve().parents[2]
NODES = 4
SLOWDOWN, CALIBRATION_PAIRS = 0.15, 31
MOST_SECONDS = 30
# Beside a busy core a comparison may use all its time, and 20 of them would take minutes.
BUSY_LIMIT = ["--seconds", "4"]
VERDICTS = ("slower", "faster", "same", "inconclusive")


@dataclass(frozen=True)
class Size:
    name: str
    rows: int
    width: int


SMALL, LARGER = Size("small", 144, 64), Size("larger", 384, 256)
SCENARIOS = ("idle", "busy", SMALL.name, LARGER.name)


def write_model(folder: Path, size: Size, enlarged: int = 0, extra_rows: int = 0) -> Path:
    """Equal products of one input. More rows in one of them add work to that node alone."""
    rows = [size.rows + extra_rows * (index == enlarged) for index in range(NODES)]
    random = np.random.default_rng(0)
    model = make_model(
        [make_node("MatMul", [f"w{index}", "x"], [f"y{index}"], f"product{index}") for index in range(NODES)],
        [value("x", [size.width, size.width])],
        [value(f"y{index}", [count, size.width]) for index, count in enumerate(rows)],
        {f"w{index}": random.standard_normal((count, size.width), np.float32) for index, count in enumerate(rows)},
    )
    path = folder / f"{size.name}_{enlarged}_{extra_rows}.onnx"
    path.write_bytes(model.SerializeToString())
    return path


@dataclass(frozen=True)
class Restride:
    binary: Path
    folder: Path
    options: list[str]
    compare_options: list[str]

    def report(self, *arguments: str | Path) -> Any:
        path = self.folder / "report.json"
        done = subprocess.run([self.binary, *arguments, *self.options, "--json", path], capture_output=True, text=True)
        if done.returncode not in (0, 1):
            print(done.stderr, end="", file=sys.stderr)
            sys.exit(2)
        return json.loads(path.read_text(encoding="utf-8"))

    def median_ms(self, model: Path) -> float:
        return float(self.report("bench", model, "--seconds", "0.02")["median_ms"])

    def compare(self, old: Path, new: Path) -> Any:
        return self.report("compare", old, "--new-model", new, *self.compare_options)


def calibrate(restride: Restride, size: Size) -> tuple[int, float]:
    """The extra rows that make the slowdown, and what they were then measured to cost. It does not use `compare`."""
    plain = write_model(restride.folder, size)

    def slowdown(extra_rows: int) -> float:
        planted = write_model(restride.folder, size, 0, extra_rows)
        ratios = [restride.median_ms(planted) / restride.median_ms(plain) for _ in range(CALIBRATION_PAIRS)]
        return statistics.median(ratios) - 1

    # Rows cost about their share of the arithmetic, so a correction beyond these bounds would be noise.
    by_arithmetic = size.rows * NODES * SLOWDOWN
    measured = min(max(slowdown(round(by_arithmetic)), SLOWDOWN / 1.5), SLOWDOWN * 1.25)
    extra_rows = round(by_arithmetic * SLOWDOWN / measured)
    return extra_rows, slowdown(extra_rows)


@contextmanager
def busy_neighbour() -> Iterator[None]:
    """It ends by itself if this process is killed."""
    spinner = subprocess.Popen(
        [sys.executable, "-c", f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(9999))"]
    )
    try:
        os.sched_setaffinity(spinner.pid, {max(os.sched_getaffinity(0))})
        yield
    finally:
        spinner.kill()
        spinner.wait()


def summarise(title: str, reports: list[Any], finding: str, met: bool) -> bool:
    counts, seconds = Counter(report["verdict"] for report in reports), [report["seconds"] for report in reports]
    met = met and max(seconds) < MOST_SECONDS
    print(f"{title}: {'met' if met else 'MISSED'}")
    print("  " + ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS) + f"; {finding}")
    print(
        f"  medians: {statistics.median(report['old']['median_ms'] for report in reports):.3g} ms, "
        f"ratio {statistics.median(report['ratio'] for report in reports):.3f}, "
        f"{statistics.median(report['pairs'] for report in reports):.0f} pairs, "
        f"{statistics.median(seconds):.1f} s (longest {max(seconds):.1f} s)",
        flush=True,
    )
    return met


def compare_with_itself(restride: Restride, trials: int, is_idle: bool) -> bool:
    models = [write_model(restride.folder, size) for size in (SMALL, LARGER)]
    reports = [restride.compare(models[trial % 2], models[trial % 2]) for trial in range(trials)]
    counts = Counter(report["verdict"] for report in reports)
    alarms = counts["slower"] + counts["faster"]
    met = 20 * alarms <= trials and (not is_idle or 2 * counts["same"] > trials)
    return summarise(
        f"Itself, {'idle' if is_idle else 'with a busy neighbour'}", reports, f"{alarms} false alarms", met
    )


def compare_with_planted(restride: Restride, trials: int, size: Size) -> bool:
    extra_rows, slowdown = calibrate(restride, size)
    plain = write_model(restride.folder, size)
    reports, right = [], 0
    for trial in range(trials):
        report = restride.compare(plain, write_model(restride.folder, size, trial % NODES, extra_rows))
        planted, named = f"product{trial % NODES}", ["+".join(node["source_nodes"]) for node in report["nodes"]]
        if report["verdict"] == "slower" and named[:1] == [planted]:
            right += 1
        else:
            print(f"Missed {planted}: {report['verdict']} at {report['ratio']:.3f}, naming {named}", flush=True)
        reports.append(report)
    title = f"{slowdown:.1%} planted in the {size.name} model"
    return summarise(title, reports, f"{right} caught with the right node first", 20 * right >= 19 * trials)


def run_scenario(restride: Restride, scenario: str, trials: int) -> bool:
    if scenario == "idle":
        return compare_with_itself(restride, trials, is_idle=True)
    if scenario == "busy":
        limited = replace(restride, compare_options=BUSY_LIMIT + restride.compare_options)
        with busy_neighbour():
            return compare_with_itself(limited, trials, is_idle=False)
    return compare_with_planted(restride, trials, SMALL if scenario == SMALL.name else LARGER)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that has restride")
    parser.add_argument("--trials", type=int, default=20, help="comparisons in each scenario; default: 20")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--threads")
    arguments, compare_options = parser.parse_known_args()
    binary = arguments.build.resolve() / "restride"
    if arguments.trials < 1 or not binary.exists():
        parser.error("--trials must be at least 1" if binary.exists() else f"{binary} is missing: build it")
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--threads", arguments.threads] if arguments.threads else []
        restride = Restride(binary, Path(folder), options, compare_options)
        device = restride.report("bench", write_model(restride.folder, SMALL), "--seconds", "0.01")
        print("Restride {version} on {cpu} ({isa}), threads: {threads}".format(**device), flush=True)
        met = [run_scenario(restride, scenario, arguments.trials) for scenario in arguments.only]
    print(f"{time.monotonic() - start:.0f} s in all")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
