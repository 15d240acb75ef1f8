"""Measures converted models and the conversion itself against OpenVINO's ovc. Run it on a quiet machine."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from engines import Settings, import_openvino
from measure import in_turn
from process_cost import cost_of
from worker import Contender, Worker
from workloads import STANDARD, make, random_inputs, read_graph

OVC = "import sys; sys.modules['openvino_telemetry'] = None; from openvino.tools.ovc.main import main; sys.exit(main())"


def time_ratio(engine: str, source: Path, paths: dict[str, Path], options: argparse.Namespace) -> str:
    """The first path's time over the second's, as the median of the rounds and its range."""
    inputs, labels = random_inputs(read_graph(source)), list(paths)
    times: dict[str, list[float]] = {label: [] for label in labels}
    with ExitStack() as stack:
        settings = Settings(options.threads, options.build)
        workers = {label: stack.enter_context(Worker(Contender(label, engine, settings))) for label in labels}
        for label, worker in workers.items():
            worker.call("load", paths[label], inputs)
            worker.call("bind_outputs")
        for round_index in range(options.rounds):
            for label in in_turn(labels, round_index):
                times[label].append(workers[label].call("median_seconds", options.seconds))
    ratios = [first / second for first, second in zip(*times.values(), strict=True)]
    return f"{statistics.median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})"


def compare_models(name: str, folder: Path, options: argparse.Namespace) -> None:
    source = Path(name) if name.endswith(".onnx") else make(options.models, name)
    ours, theirs = folder / "ours.xml", folder / "ovc.xml"
    subprocess.check_output([options.build / "restride", source, "-o", ours, "--compress_to_fp16", "False"])
    openvino = import_openvino()
    openvino.save_model(openvino.convert_model(source), theirs, compress_to_fp16=False)
    in_openvino = time_ratio("openvino", source, {"ours": ours, "ovc": theirs}, options)
    in_restride = time_ratio("restride", source, {"ovc": theirs, "onnx": source}, options)
    print(f"| {name} | {in_openvino} | {in_restride} |", flush=True)


def compare_converters(source: Path, folder: Path, options: argparse.Namespace) -> None:
    programs = {"restride": [str(options.build / "restride")], "ovc": [sys.executable, "-c", OVC]}
    print(f"\n| Converting {source.stem} | FP16 | Seconds | Peak MiB |\n|---|---|---|---|")
    for compresses in ["True", "False"]:
        for label, program in programs.items():
            arguments = [str(source), "--compress_to_fp16", compresses, "--output_model", f"{folder}/out/"]
            runs = []
            for _ in range(3):
                shutil.rmtree(folder / "out", ignore_errors=True)
                runs.append(cost_of([*program, *arguments]))
            seconds, megabytes = (statistics.median(column) for column in zip(*runs, strict=True))
            print(f"| {label} | {compresses} | {seconds:.2f} | {megabytes:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=STANDARD, help="workloads or .onnx files; default: all workloads")
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default="build")
    parser.add_argument("--models", type=Path, default="build/models", help="where the workloads are kept")
    parser.add_argument("--converted", default="resnet50", help="the workload whose conversion is timed")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each turn")
    options = parser.parse_args()
    print("| Ratio of times | OpenVINO: our IR / ovc's | Restride: ovc's IR / ONNX |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            compare_models(name, Path(folder), options)
        compare_converters(make(options.models, options.converted), Path(folder), options)


if __name__ == "__main__":
    main()
