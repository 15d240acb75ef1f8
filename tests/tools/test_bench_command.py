"""`restride bench`: streams, profiles, and the flags and reports of OpenVINO's benchmark_app."""

import contextlib
import csv
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from onnx.helper import make_node
from sample_models import DEMO, ROOT, awkwardly_named, difference, save

from operator_graphs import make_model, value

HEADER = ["layerName", "execStatus", "layerType", "execType", "realTime (ms)", "cpuTime (ms)"]

pytestmark = pytest.mark.usefixtures("working_folder")


def load(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=";"))


def closing_lines(text):
    return {key: float(number) for key, number in re.findall(r"^\[ INFO \] +(\w+): +([\d.]+) ", text, re.MULTILINE)}


def input_shapes(cli, model, *flags):
    cli("bench", "-m", model, "-niter", 4, "--profile", "--json", "f.json", *flags)
    return [tensor["shape"] for tensor in load("f.json")["profile"]["inputs"]]


def test_a_command_line_of_benchmark_app_works_as_typed(cli):
    cli("convert", DEMO, "--output_model", "split.xml")
    typed = (
        "-m split.xml -report_type detailed_counters -nstreams 24 -nthreads 24 -hint none -exec_graph_path graph.xml"
    )
    text = cli("bench", *typed.split(), "-t", 0.05).stdout
    assert re.search(r"\[ INFO \] Throughput:   \d+\.\d\d FPS\n$", text)
    figures = closing_lines(text)
    assert figures["Min"] <= figures["Median"] <= figures["Max"]
    assert figures["Min"] <= figures["Average"] <= figures["Max"]
    assert figures["Duration"] >= 49
    assert figures["Throughput"] == pytest.approx(1e3 * figures["Count"] / figures["Duration"], rel=1e-3)

    rows = rows_of("benchmark_detailed_counters_report.csv")
    assert rows.count(HEADER) == 24
    *nodes, total = rows[1 : rows.index([])]
    assert {row[1] for row in nodes} == {"EXECUTED", "NOT_RUN"}
    assert total[:4] == ["Total", "", "", ""]
    assert float(total[4]) == pytest.approx(sum(float(row[4]) for row in nodes), abs=0.001 * len(nodes))
    summary = dict(row for row in rows_of("benchmark_report.csv") if len(row) == 2)
    assert summary["-nstreams"] == summary["number of CPU streams"] == "24"
    assert int(summary["total number of iterations"]) == figures["Count"]
    assert any(data.get("execTimeMcs").isdigit() for data in ElementTree.parse("graph.xml").iter("data"))


@pytest.mark.parametrize(
    ("flags", "streams", "requests"),
    [
        ("-nthreads 2", 2, 2),
        ("-nthreads 2 -hint latency", 1, 1),
        ("-nthreads 2 -api sync -d CPU -infer_precision f32", 1, 1),
        ("-nstreams CPU:2 -nireq 5 -hint none", 2, 5),
        ("--number_streams 3 -nireq 2", 3, 2),
        ("--streams 3 --threads 3", 3, 3),
    ],
)
def test_flags_choose_the_streams_requests_and_iterations(cli, flags, streams, requests):
    cli("bench", "-m", DEMO, "-niter", 7, "--json", "f.json", *flags.split())
    assert [load("f.json")[key] for key in ("streams", "requests", "iterations")] == [streams, requests, 7]


def test_no_iterations_only_compiles(cli):
    assert re.fullmatch(r"\[ INFO \] Compile model took [\d.]+ ms\n", cli("bench", "-m", DEMO, "-niter", 0).stdout)


def test_average_counters_are_one_block_in_the_report_folder(cli):
    flags = ["-niter", 4, "-nireq", 3, "-pc", "-report_type", "average_counters", "-report_folder", "a/b"]
    assert cli("bench", "-m", DEMO, *flags).stdout.count("Total time: ") == 3
    assert sorted(os.listdir("a/b")) == ["benchmark_average_counters_report.csv", "benchmark_report.csv"]
    assert rows_of("a/b/benchmark_average_counters_report.csv").count(HEADER) == 1


def test_shape_flags_size_the_inputs(cli, tmp_path):
    fixed, dynamic = difference(tmp_path / "fixed.onnx"), difference(tmp_path / "open.onnx", ("n", "m"))
    assert input_shapes(cli, fixed, "-b", 5) == [[5, 3], [5, 3]]
    assert input_shapes(cli, fixed, "-shape", "[4,7]") == [[4, 7], [4, 7]]
    assert input_shapes(cli, fixed, "-shape", "[?,3]", "-data_shape", "[8,3][9,3]") == [[8, 3], [8, 3]]
    assert input_shapes(cli, dynamic, "-shape", "b[1,7],a[4,7]") == [[4, 7], [1, 7]]
    assert input_shapes(cli, dynamic, "-shape", "[?,6]", "-data_shape", "[2,6][9,6]") == [[2, 6], [2, 6]]


def test_every_data_shape_is_run(cli, tmp_path):
    model = save(
        make_model([make_node("Relu", ["x"], ["y"])], [value("x", ["n", 3, 8, 8])], [value("y", None)]),
        tmp_path / "m.onnx",
    )
    text = cli(
        "bench", "-m", model, "-api", "sync", "-niter", 6, "-data_shape", "x[1,3,8,8][5,3,8,8]", "--json", "f.json"
    ).stdout
    assert closing_lines(text)["Throughput"] == pytest.approx(3 * load("f.json")["throughput_per_second"], rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-d GPU", "-d takes CPU, AUTO"),
        ("-d AUTO:GPU,-CPU", "a list that has the CPU"),
        ("-ip u4", "u8, u16"),
        ("-layout [NCHW]", "as many axes"),
        ("-layout a[NCHW]", 'has 4 axes for input "a", which has 2'),
        ("-layout [NN]", "a letter for each axis"),
        ("-mean_values [1,2,3]", "no input is one"),
        ("-mean_values a[1,2,3]", "-layout names it"),
        ("-mean_values a[1,2] -layout [NC]", "has 3 channels"),
        ("-scale_values a[0]", "other than 0"),
        ("-scale_values c[2]", 'no input called "c"'),
        ("-op f16 --strided-outputs", "dense outputs"),
        ("-pin NUMA", "NO or YES"),
        ("-infer_precision f16", "bf16, f32"),
        ("-iop a:u8", "-iop is a flag of benchmark_app that bench does not take"),
        ("-nstreams two", "-nstreams takes a whole number"),
        ("-t 0", "-t takes a number of seconds"),
        ("-api sync -nireq 2", "one request"),
        ("-report_type all", "detailed_counters"),
        ("-shape c[2,3]", 'no input called "c"'),
        ("-shape a[2,3][4,3]", "-data_shape takes several"),
        ("-shape 2x3", "-shape takes shapes"),
        ("-data_shape [2,?]", "open"),
        ("-data_shape a[2,3][2,3],b[2,3][2,3][2,3]", "equally many"),
        ("-data_shape [2,4]", "[2,4]"),
        ("-exec_graph_path m.onnx", "overwrite"),
        ("other.onnx", "one MODEL"),
    ],
)
def test_bad_flags_are_refused_with_the_cause(cli, tmp_path, flags, cause):
    assert cause in cli("bench", "-m", difference(tmp_path / "m.onnx"), "-niter", 1, *flags.split(), status=2).stderr


def test_no_name_becomes_a_formula_and_all_read_back(cli, tmp_path):
    names = ["=1+1", "+a", "-b", "@c", " =d", "e;=f", 'g,"=h', "'=i"]
    nodes = [make_node("Sigmoid", ["x"], [f"y{i}"], name) for i, name in enumerate(names)]
    for index, node in enumerate(nodes):
        node.input[0] = f"={index}"
    inputs = [value(node.input[0], [2, 3]) for node in nodes]
    model = make_model(nodes, inputs, [value(node.output[0], [2, 3]) for node in nodes])
    model.graph.name = "=graph"
    save(model, tmp_path / "m.onnx")
    cli("bench", "-m", "m.onnx", "-niter", 1, "-report_type", "average_counters", "--json", "f.json")
    counters = "benchmark_average_counters_report.csv"
    cells = [cell for row in rows_of(counters) for cell in row]
    cells += [cell for row in rows_of("benchmark_report.csv") for cell in row[1:]]
    assert {"'=1+1", "e;=f", "'=graph"} <= set(cells)
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    cli("diff", counters, counters, "--json", "d.json")
    assert sorted(node["name"] for node in load("d.json")["nodes"]) == sorted(names)


def test_awkward_names_keep_each_counter_on_one_line(cli, tmp_path):
    cli("bench", "-m", awkwardly_named(tmp_path / "m.onnx"), "-niter", 1, "-report_type", "average_counters")
    rows = rows_of("benchmark_average_counters_report.csv")
    assert {len(row) for row in rows} == {0, 6}
    assert len(rows) == Path("benchmark_average_counters_report.csv").read_bytes().count(b"\n")


def test_a_profile_saves_its_steps_as_json_and_as_a_trace(cli):
    options = ["--split", "view", "--layout", "channels-last"]
    text = cli("bench", DEMO, "--seconds", 0.01, "--profile", "--json", "f.json", *options).stdout
    assert "planar>channels-last" in text
    steps = load("f.json")["profile"]["steps"]
    events = [event for event in load("f.trace.json")["traceEvents"] if event["ph"] != "M"]
    assert [event["args"] for event in events] == steps
    assert [event["ph"] for event in events] == ["X" if step["executed"] else "i" for step in steps]
    now = 0
    for event, step in zip(events, steps, strict=True):
        assert event["ts"] == pytest.approx(now, abs=1e-6)
        assert all(source["name"] in text for source in step["source_nodes"])
        if step["executed"]:
            assert event["dur"] == pytest.approx(step["time_us"], rel=1e-5, abs=1e-3)
            assert step["gflop_per_s"] == pytest.approx(step["flops"] / step["time_us"] / 1e3, rel=1e-5)
            assert step["gb_per_s"] == pytest.approx(step["bytes"] / step["time_us"] / 1e3, rel=1e-5)
            now += event["dur"]


def test_every_report_records_the_machine_and_the_version(cli):
    options = ["--threads", 3, "--isa", "portable"]
    flags = ["-niter", 1, "-report_type", "no_counters", "-exec_graph_path", "g.xml", "--trace", "t.json"]
    table = cli("bench", DEMO, *flags, "--json", "f.json", *options).stdout
    for name in ("d.json", "d.dot", "d.html", "d.txt"):
        cli("dump", DEMO, "-o", name, *options)
    reports = {name: Path(name).read_text(encoding="utf-8") for name in os.listdir()} | {"table": table}
    assert len(reports) == 9
    for name, text in reports.items():
        assert all(fact in text for fact in (load("f.json")["cpu"], "portable", cli("--version").stdout.split()[1])), (
            name
        )
        assert re.search(r'3 threads|threads(": |;| value=")3', text), name


@pytest.mark.unix
def test_progress_shows_on_a_terminal_only(restride):
    command = [restride, "bench", DEMO, "--seconds", "1.5", "--threads", "1"]
    terminal, program_side = pty.openpty()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=program_side):
        assert "Measuring" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    os.close(program_side)
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal ends
        while more := os.read(terminal, 4096):
            shown += more
    os.close(terminal)
    assert re.search(rb"Measuring: \d+%", shown)
    assert shown.endswith(b"\r\x1b[K")


def test_the_throughput_script_runs_both_engines_and_a_plain_copy(build, tmp_path):
    script = ROOT / "tools" / "bench" / "throughput.py"
    options = ["--seconds", "1", "--rounds", "1", "--build", build, "--models", tmp_path, "--json", "rates.json"]
    subprocess.run([sys.executable, script, "split_batch32", *options], check=True)
    rates = load("rates.json")["split_batch32"]
    assert list(rates) == ["restride", "benchmark_app", "plain copy"]
    assert all(rate > 0 for (rate,) in rates.values())
