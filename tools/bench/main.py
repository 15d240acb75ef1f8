"""Runs Restride, ONNX Runtime and OpenVINO in turns on the same models, and checks that their outputs agree.

The exit status is 1 if Restride fails on a model or computes something else, and 2 for bad usage.
"""

import argparse
import importlib.util
import json
import platform
import re
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn

from engines import ENGINES, Settings
from measure import Result, Subject, machine_peak, measure_latency, measure_loading
from networks import EXPORTERS, HELD_OUT, NETWORKS
from operator_graphs import OPERATOR_GRAPHS, VARIANTS
from quantised import ALL_EIGHT_BIT, EIGHT_BIT, EIGHT_BIT_HELD_OUT, FROM_NNCF
from real_models import PACKAGES, QUANTISED, REAL, RECIPES, is_made, make_model, make_script
from restride_api import LAYOUTS, SPLIT_MODES, Choices
from tables import Table
from worker import Contender, EngineError, Worker
from workloads import ALL_GRAPHS, STANDARD, make, model_path

ROOT = Path(__file__).resolve().parents[2]
BAD_USAGE, NEEDS_TORCH = 2, 3
PAST_THE_CACHES_BYTES = 1 << 30
GROUPS = {
    "operator graphs": list(OPERATOR_GRAPHS),
    "networks": list(NETWORKS),
    "held-out networks": list(HELD_OUT),
    "8-bit networks": list(EIGHT_BIT),
    "held-out 8-bit networks": list(EIGHT_BIT_HELD_OUT),
    "networks from NNCF": list(FROM_NNCF),
    "variants of the operator graphs": list(VARIANTS),
    "real models": list(REAL),
    "quantised models": list(QUANTISED),
}


def stop(message: str, status: int = BAD_USAGE) -> NoReturn:
    print(f"bench: {message}", file=sys.stderr)
    sys.exit(status)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def assignment(text: str) -> tuple[str, str]:
    name, value = text.rsplit("=", 1)
    return name, value


def input_shape(text: str) -> tuple[str, list[int]]:
    name, dims = assignment(text)
    return name, [int(dim) for dim in dims.split("x")]


def engine_names(text: str) -> list[str]:
    if not set(text.split(",")) <= set(ENGINES):
        raise argparse.ArgumentTypeError(f"the engines are {', '.join(ENGINES)}")
    return [name for name in ENGINES if name in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    names = "; ".join(f"{group}: {' '.join(members)}" for group, members in GROUPS.items())
    parser = argparse.ArgumentParser("tools/bench/run.sh", description=__doc__, epilog=f"Models, by kind. {names}.")
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="MODEL",
        help="a name from below or an .onnx file; default: the operator graphs and networks",
    )
    add("--held-out", action="store_true", help="the eight networks that nothing is tuned on")
    add("--8-bit", dest="eight_bit", action="store_true", help="quantised networks; with --held-out, other ones")
    add("--variants", action="store_true", help="the operator graphs at other shapes, paddings and axes")
    add("--real", action="store_true", help="published models, each timed over a sequence of calls on real input")
    add("--batch", type=count, default=1, metavar="N", help="exports the networks at this batch size")
    add("--shape", type=input_shape, action="append", default=[], metavar="NAME=1x128", help="for unknown dims")
    add("--threads", type=count, default=2, metavar="N", help="default: 2")
    add("--seconds", type=float, default=0.08, metavar="S", help="of each turn; default: 0.08")
    add("--rounds", type=count, default=15, metavar="N", help="turns of each engine; default: 15")
    add("--engines", type=engine_names, default=list(ENGINES), metavar="A,B", help=f"of {', '.join(ENGINES)}")
    add("--default-precision", action="store_true", help="lets OpenVINO take bfloat16 where it would by default")
    add("--json", type=Path, metavar="FILE", help="also writes every round's figures")
    add("--models", type=Path, default=ROOT / "build" / "models", metavar="DIR", help="default: build/models")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="a finished build; default: builds in build")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--loading", action="store_true", help="measures the first result and the peak memory, in fresh processes")
    add("--layouts", action="store_true", help="holds Restride's own choice against each forced layout and Split mode")
    add = parser.add_argument_group("options for Restride").add_argument
    add("--plain-run", action="store_true", help="times the Python package's run, which returns new arrays")
    add("--isa", default="auto")
    add("--machine", default="auto", help="a built-in machine profile, or a file from restride calibrate")
    add("--layout", choices=LAYOUTS, default="auto")
    add("--split", choices=SPLIT_MODES, default="auto")
    add("--strided-outputs", action="store_true")
    add("--node-layout", type=assignment, action="append", default=[], metavar="NODE=LAYOUT")
    add("--node-kernel", type=assignment, action="append", default=[], metavar="NODE=KERNEL")
    return parser.parse_intermixed_args()


def require(packages: tuple[str, ...], purpose: str) -> None:
    if not all(map(importlib.util.find_spec, packages)):
        stop(f"{purpose} needs {', '.join(packages)}", NEEDS_TORCH)


def real_subject(name: str, group: str, folder: Path) -> Subject:
    if not is_made(folder, name):
        require(PACKAGES, "making the real models and their input")
        print(f"Making {name} in {folder}", file=sys.stderr)
    return Subject(name, group, make_model(folder, name), {}, make_script(folder, name), RECIPES[name].criterion)


def choose_subjects(arguments: argparse.Namespace) -> list[Subject]:
    names = [*arguments.names, *(VARIANTS if arguments.variants else []), *(RECIPES if arguments.real else [])]
    if arguments.eight_bit:
        names += EIGHT_BIT_HELD_OUT | FROM_NNCF if arguments.held_out else EIGHT_BIT
    elif arguments.held_out:
        names += HELD_OUT
    subjects = []
    for name in names or (NETWORKS if arguments.batch > 1 else STANDARD):
        group = next((group for group, members in GROUPS.items() if name in members), None)
        if not group and not Path(name).is_file():
            stop(f"{name} is neither a file nor one of the models that --help lists")
        if group and name in RECIPES:
            subjects.append(real_subject(name, group, arguments.models / "real"))
            continue
        path = model_path(arguments.models, name, arguments.batch) if group else Path(name)
        subjects.append(Subject(name, group or "files", path, dict(arguments.shape)))
        if name in ALL_EIGHT_BIT:
            subjects[-1].original = model_path(arguments.models, ALL_EIGHT_BIT[name].original, arguments.batch)
    return subjects


def make_missing_models(subjects: list[Subject], arguments: argparse.Namespace) -> None:
    missing = [subject.name for subject in subjects if not subject.path.exists()]
    missing += [ALL_EIGHT_BIT[each.name].original for each in subjects if each.original and not each.original.exists()]
    if set(missing) - set(ALL_GRAPHS):
        require(EXPORTERS, "exporting networks")
    if set(missing) & set(FROM_NNCF):
        require(("nncf",), "quantising to OpenVINO IR")
    for name in missing:
        print(f"Made {make(arguments.models, name, arguments.batch)}", file=sys.stderr)


def choose_contenders(arguments: argparse.Namespace) -> list[Contender]:
    overrides = tuple(arguments.node_layout), tuple(arguments.node_kernel)
    choices = Choices(
        arguments.isa,
        arguments.layout,
        arguments.split,
        arguments.strided_outputs,
        *overrides,
        machine=arguments.machine,
    )
    settings = Settings(arguments.threads, arguments.build, choices, arguments.default_precision, arguments.plain_run)
    if not arguments.layouts:
        return [Contender(engine, engine, settings) for engine in arguments.engines]
    variants = {layout: replace(choices, layout=layout) for layout in LAYOUTS}
    variants |= {f"split-{mode}": replace(choices, split=mode) for mode in SPLIT_MODES[1:]}
    return [Contender(label, "restride", replace(settings, choices=variant)) for label, variant in variants.items()]


def describe_setting(contenders: list[Contender], arguments: argparse.Namespace) -> dict[str, Any]:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {}
    for engine, contender in {contender.engine: contender for contender in contenders}.items():
        try:
            with Worker(contender) as worker:
                versions[engine] = worker.call("version")
        except EngineError as error:
            stop(f"cannot start {engine}: {error}")
    setting = {"cpu": named[1] if named else platform.machine(), "threads": arguments.threads, "versions": versions}
    precision = "each engine's default precision" if arguments.default_precision else "float32"
    print(f"{setting['cpu']}, {arguments.threads} threads, {precision}")
    print(", ".join(f"{engine} {version}" for engine, version in versions.items()))
    setting["plain_run"] = arguments.plain_run
    if arguments.plain_run:
        print("Restride is called through Python's run, which returns new arrays; the peers' outputs are bound")
    if not arguments.loading and not arguments.layouts and "restride" in versions:
        if not (arguments.build / "restride_peak").exists():
            stop(f"{arguments.build} has no restride_peak: build that target")
        setting["peak_gflops"] = machine_peak(arguments.build, arguments.threads)
        setting["memory_gb_s"] = machine_peak(arguments.build, arguments.threads, PAST_THE_CACHES_BYTES)
        print(
            f"Measured: {setting['peak_gflops']:.0f} GFLOP/s at most, and {setting['memory_gb_s']:.1f} GB/s from memory"
        )
    return setting


def measure(subject: Subject, contenders: list[Contender], table: Table, arguments: argparse.Namespace) -> Result:
    if subject.path.suffix == ".xml":
        contenders = [contender for contender in contenders if contender.engine != "onnxruntime"]
    if arguments.loading:
        return measure_loading(subject, contenders, arguments.rounds)
    peer = "openvino" if subject.path.suffix == ".xml" else "onnxruntime"
    oracle = Contender(peer, peer, contenders[0].settings)
    result = measure_latency(subject, contenders, oracle, arguments.rounds, arguments.seconds)
    if arguments.default_precision and "openvino" in result.milliseconds:
        result.problems.pop("openvino", None)  # bfloat16 is not expected to agree
    if table.peak_gflops and result.bytes:
        result.bandwidth_gb_s = machine_peak(arguments.build, arguments.threads, result.bytes)
    return result


def main() -> int:
    arguments = parse_arguments()
    subjects, contenders = choose_subjects(arguments), choose_contenders(arguments)
    make_missing_models(subjects, arguments)
    setting = describe_setting(contenders, arguments)
    has_restride = "restride" in arguments.engines
    table = Table(
        labels=[contender.label for contender in contenders],
        name_width=max(len("model"), *(len(subject.name) for subject in subjects)),
        rival_name="best forced choice" if arguments.layouts else "faster peer" if has_restride else "other peer",
        shows_memory=arguments.loading,
        peak_gflops=setting.get("peak_gflops"),
    )
    what = "Time from opening the file to the first result, and peak memory" if arguments.loading else "Milliseconds"
    print(f"\n{what}: the median of {arguments.rounds} rounds\n")
    table.print_head()
    results = []
    for subject in subjects:
        results.append(measure(subject, contenders, table, arguments))
        table.print_result(results[-1])
    means = table.print_means(results)
    if table.peak_gflops:
        print("A share counts the operations of direct convolution, so Winograd's can pass 100%.")
    if arguments.json:
        figures = {"speeds": table.speeds(results), "geometric_means": means, "models": list(map(asdict, results))}
        arguments.json.write_text(json.dumps(setting | figures, indent=1) + "\n")
    ours = [contender.label for contender in contenders if contender.engine == "restride"]
    return int(any(label in result.problems for result in results for label in ours))


if __name__ == "__main__":
    sys.exit(main())
