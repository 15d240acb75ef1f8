"""Measures what ten times the nodes, the weights or the batch costs in loading, converting and running."""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx

from growing_models import GROWING
from process_cost import Cost, cost_of

GROWTH = 10
COLUMNS = ["Load and run once", "Convert to IR", "The same from IR", "Convert to ONNX", "Run again"]


def costs_of(model: onnx.ModelProto, folder: Path, options: argparse.Namespace) -> list[Cost]:
    """In the order of the columns, each at its least over the rounds."""
    source, ir, saved = folder / "source.onnx", folder / "ir.xml", folder / "bench.json"
    onnx.save(model, source)
    program, threads = options.build / "restride", ["--threads", str(options.threads)]
    commands = [
        [program, "bench", source, *threads, "-niter", "1"],
        [program, "convert", source, "-o", ir, "--compress_to_fp16", "False"],
        [program, "bench", ir, *threads, "-niter", "1"],
        [program, "convert", source, "-o", folder / "copy.onnx"],
    ]
    rounds = []
    for _ in range(options.rounds):
        costs = [cost_of(command) for command in commands]
        running = cost_of([program, "bench", source, *threads, "--seconds", "0.3", "--json", saved])
        rounds.append([*costs, Cost(json.loads(saved.read_text())["min_ms"] / 1e3, running.megabytes)])
    return [Cost(*(min(figures) for figures in zip(*column, strict=True))) for column in zip(*rounds, strict=True)]


def report(what: str, make: Callable[[int], onnx.ModelProto], size: int, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (costs_of(make(size * factor), Path(folder), options) for factor in (1, GROWTH))
    cells = [
        f"{after.seconds / before.seconds:.1f}x, {after.megabytes / before.megabytes:.1f}x"
        + (f" ({after.seconds:.3g} s, {after.megabytes:.0f} MiB)" if options.absolute else "")
        for before, after in zip(small, large, strict=True)
    ]
    print(f"| {make.__name__} | {size:,} {what} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of the models; default: all")
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default="build")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--absolute", action="store_true", help="also prints the larger model's time and memory")
    options = parser.parse_args()
    print(f"| Time, peak memory | From | {' | '.join(COLUMNS)} |\n|{'---|' * (2 + len(COLUMNS))}")
    for what, make, size in GROWING:
        if not options.names or make.__name__ in options.names:
            report(what, make, size, options)


if __name__ == "__main__":
    main()
