"""`restride diff`, on profiles that Restride, ONNX Runtime and benchmark_app make here, and on written ones."""

import csv
import io
import json
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pytest
from onnx.helper import make_node
from sample_models import DEMO, ROOT, awkwardly_named, difference, save

from operator_graphs import make_model, value
from throughput import BENCHMARK_APP

DETAILED, AVERAGE = (f"benchmark_{kind}_counters_report.csv" for kind in ("detailed", "average"))
NODES = ["/a/Conv", "/a/Relu", "/b/Conv", "/b/Add", "/pool", "/split", "/sigmoid", "/softmax"]
HEADER = "layerName;execStatus;layerType;execType;realTime (ms);cpuTime (ms)\n"


def small_network(path):
    """Tensors are named after their nodes, as PyTorch has it."""
    a, relu, b, add, pool = (f"{name}_output_0" for name in NODES[:5])
    nodes = [
        make_node("Conv", ["x", "w1"], [a], NODES[0], pads=[1] * 4),
        make_node("Relu", [a], [relu], NODES[1]),
        make_node("Conv", [relu, "w2"], [b], NODES[2], pads=[1] * 4),
        make_node("Add", [b, relu], [add], NODES[3]),
        make_node("AveragePool", [add], [pool], NODES[4], kernel_shape=[2, 2]),
        make_node("Split", [pool, "lengths"], ["u", "v"], NODES[5], axis=1),
        make_node("Sigmoid", ["u"], ["y"], NODES[6]),
        make_node("Softmax", ["v"], ["z"], NODES[7]),
    ]
    random = np.random.default_rng(0)
    constants = {
        name: random.normal(0, 0.1, (32, inputs, 3, 3)).astype("f") for name, inputs in [("w1", 16), ("w2", 32)]
    }
    outputs = [value(name, [1, 16, 31, 31]) for name in "yz"]
    constants["lengths"] = np.array([16, 16], np.int64)
    return save(make_model(nodes, [value("x", [1, 16, 32, 32])], outputs, constants), path)


@pytest.fixture(scope="module")
def saved(tmp_path_factory, cli):
    """A folder with a profile of one model in every format."""
    folder = tmp_path_factory.mktemp("profiles")
    model = small_network(folder / "m.onnx")
    own = ["--profile", "--json", folder / "own.json", "-exec_graph_path", folder / "own.xml"]
    cli("bench", model, "-niter", 3, *own, "-report_type", "detailed_counters", "-report_folder", folder / "own")

    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "ort")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    for _ in range(6):
        session.run(None, {"x": np.ones((1, 16, 32, 32), "f")})
    (folder / session.end_profiling()).rename(folder / "ort.json")

    flags = ["-m", model, "-hint", "none", "-nstreams", "2", "-niter", "6", "-infer_precision", "f32"]
    for more in (["average_counters"], ["detailed_counters", "-exec_graph_path", "graph.xml"]):
        subprocess.run([*BENCHMARK_APP, *flags, "-report_type", *more], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def diff(cli, tmp_path):
    def run(old, new):
        text = cli("diff", old, new, "--json", tmp_path / "diff.json").stdout
        return json.loads((tmp_path / "diff.json").read_text(encoding="utf-8")) | {"text": text}

    return run


@pytest.fixture
def write(tmp_path):
    def run(name, contents):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return run


def by_source(result):
    return {name: node for node in result["nodes"] if not node["inserted"] for name in node["source_nodes"]}


def changes(result):
    return [(change["kind"], change["name"]) for change in result["plan_changes"]]


def steps_json(*steps):
    """Each step is (op, source nodes, time or None for a view, kernel, layout)."""
    return json.dumps(
        {
            "steps": [
                {"name": sources[0], "op": op, "executed": time is not None, "time_us": time}
                | {"kernel": kernel, "layout": layout, "inputs": [{"name": sources[0]}]}
                | {"source_nodes": [] if op == "Reorder" else [{"name": name} for name in sources]}
                for op, sources, time, kernel, layout in steps
            ]
        }
    )


def ort_json(*runs):
    """Each run is a list of (name, op, start, duration)."""
    events = []
    for run in runs:
        events += [
            {"cat": "Node", "ph": "X", "name": f"{name}_kernel_time", "ts": ts, "dur": dur, "args": {"op_name": op}}
            for name, op, ts, dur in run
        ]
        events.append({"cat": "Session", "ph": "X", "name": "model_run"})
    return json.dumps(events)


@pytest.mark.parametrize("name", ["ort.json", DETAILED, AVERAGE, "graph.xml"])
def test_a_peers_profile_is_matched_by_source_node(diff, saved, name):
    result = diff(saved / name, saved / "own.json")
    nodes = by_source(result)
    assert set(NODES) <= set(nodes)
    assert all(nodes[node]["old"] and nodes[node]["new"] for node in NODES)
    assert nodes["/a/Conv"] is nodes["/a/Relu"] is not nodes["/b/Conv"]
    assert not nodes["/a/Conv"]["matched_by_order"]
    assert nodes["/b/Conv"]["old"]["time_us"] > 0
    assert sum(node["change_us"] for node in result["nodes"]) == pytest.approx(
        result["new"]["time_us"] - result["old"]["time_us"], abs=1e-3
    )
    assert "cannot rule out noise" in result["text"]


def test_the_times_are_those_in_the_peers_files(diff, saved):
    def split_time(name):
        return by_source(diff(saved / name, saved / "own.json"))["/split"]["old"]["time_us"]

    events = json.loads((saved / "ort.json").read_text())
    assert split_time("ort.json") == np.median([e["dur"] for e in events if e["name"] == "/split_kernel_time"][1:])
    for name in (DETAILED, AVERAGE):
        rows = [line.split(";") for line in (saved / name).read_text().splitlines() if line.startswith("/split;")]
        assert split_time(name) == pytest.approx(1e3 * np.mean([float(row[4]) for row in rows]))
    time = ElementTree.parse(saved / "graph.xml").find(".//layer[@name='/split']/data").get("execTimeMcs")
    assert split_time("graph.xml") == (0 if time == "not_executed" else int(time))


@pytest.mark.parametrize(
    ("old", "new"),
    [("own.json", "own.trace.json"), ("own.json", "own.xml"), ("own.json", f"own/{DETAILED}"), ("graph.xml", DETAILED)],
)
def test_two_formats_of_one_run_have_the_same_plan(diff, saved, old, new):
    result = diff(saved / old, saved / new)
    assert all(node["old"] and node["new"] for node in result["nodes"])
    assert changes(result) == []


@pytest.mark.parametrize("name", ["version1.json", "version1.trace.json"])
def test_profiles_of_the_first_release_are_still_read(diff, name):
    """The files are never written anew."""
    file = ROOT / "tests" / "tools" / "profiles" / name
    nodes = diff(file, file)["nodes"]
    assert {node["op"]: (node["name"], node["old"]["time_us"], node["old"]["layout"]) for node in nodes} == {
        "Transpose": ("t", 0, "strided"),
        "Reorder": ("t", 0.09454626, "planar"),
        "Relu": ("y", 0.07850487, "planar"),
    }


def test_groups_join_across_different_fusions_and_the_largest_change_leads(diff, write):
    old = steps_json(
        ("Conv", ["a", "b"], 100, "winograd", "planar"),
        ("Add", ["c"], 10, "pointwise", "planar"),
        ("Split", ["s"], None, "view", "planar"),
        ("Reorder", ["t"], 4, "copy", "planar"),
        ("Pool", ["p"], 50, "pool", "planar"),
    )
    new = steps_json(
        ("Reorder", ["a"], 30, "copy", "blocked8"),
        ("Conv", ["a"], 90, "direct", "planar"),
        ("Relu", ["b", "c"], 15, "pointwise", "planar"),
        ("Split", ["s"], 7, "copy", "planar"),
        ("Pool", ["p"], 52, "pool", "blocked8"),
    )
    result = diff(write("old", old), write("new", new))
    assert [(node["source_nodes"], node["change_us"]) for node in result["nodes"]] == [
        (["a"], 30),
        (["s"], 7),
        (["a", "b", "c"], -5),
        (["t"], -4),
        (["p"], 2),
    ]
    assert (result["ratio"], result["nodes"][0]["share"]) == (pytest.approx(194 / 164), 1)
    expected = [("new_reorder", "a"), ("lost_reorder", "t"), ("now_copy", "s"), ("kernel", "a"), ("layout", "p")]
    assert changes(result) == expected
    assert 'NEW Reorder for "a"' in result["text"]


def test_plans_without_times_show_a_split_that_became_a_copy(cli, diff, tmp_path):
    for mode in ("view", "copy"):
        cli("dump", DEMO, "--split", mode, "-o", tmp_path / f"{mode}.json")
    result = diff(tmp_path / "view.json", tmp_path / "copy.json")
    assert result["ratio"] is None
    assert ("Split", "view (not run) -> copy") in [(change["op"], change["text"]) for change in result["plan_changes"]]


def test_a_new_reorder_stands_out_in_counters(diff, write):
    split = "split;EXECUTED;Split;ref_f32;0.100;0.100\n"
    reorder = "split_abcd_aBcd8b_out;Status.EXECUTED;Reorder;jit_f32;0.400;0.400;\n"
    idle_request = f"{HEADER}split;NOT_RUN;Split;ref_f32;0.000;0.000\nTotal;;;;0.000;0.000\n\n"
    old = write("old", f"{HEADER}{split}Total;;;;0.100;0.100\n\n{idle_request}")
    result = diff(old, write("new", f"{HEADER}{split}{reorder}Total;;;;0.500;0.500\n"))
    assert (changes(result), result["ratio"]) == ([("new_reorder", "split")], 5)


def test_warm_up_and_a_loops_body_are_not_counted(diff, write):
    runs = [
        [("body", "Add", 1, time), ("body", "Add", 1 + time, time), ("loop", "Loop", 0, 2 * time + 3)]
        for time in (900, 500, 10, 12, 11, 10)
    ]
    nodes = by_source(diff(write("p", ort_json(*runs)), write("q", ort_json(runs[2]))))
    assert (nodes["body"]["old"]["time_us"], nodes["loop"]["old"]["time_us"]) == (22, 3)
    assert nodes["body"]["new"]["time_us"] == 20


def test_nodes_without_names_are_paired_in_order(diff, write):
    theirs = ort_json([("Resize_0", "Resize", 0, 5), ("Resize_1", "Resize", 5, 20)])
    ours = steps_json(("Resize", ["t"], 4, "resize", "planar"), ("Resize", ["u"], 8, "resize", "planar"))
    nodes = diff(write("old", theirs), write("new", ours))["nodes"]
    assert [(node["name"], node["change_us"], node["matched_by_order"]) for node in nodes] == [
        ("u", -12, True),
        ("t", -1, True),
    ]


def test_nodes_that_a_peer_renamed_find_their_own(diff, write):
    ours = steps_json(
        *[(op, [name], 1, "k", "planar") for op, name in [("MatMul", "/m"), ("Gelu", "g"), ("Gelu", "h")]]
    )
    renamed = [("/m/MatMulScaleFusion/", "FusedMatMul", 0, 9), ("Gelu", "Gelu", 9, 5), ("Gelu_token_1", "Gelu", 14, 3)]
    nodes = diff(write("old", ort_json(renamed)), write("new", ours))["nodes"]
    assert [(node["name"], node["change_us"], node["matched_by_order"]) for node in nodes] == [
        ("/m", -8, False),
        ("g", -4, True),
        ("h", -2, True),
    ]
    counters = write("c", f"{HEADER}/m/WithoutBiases;EXECUTED;Convolution;jit;0.007;0.007\nTotal;;;;0.007;0.007\n")
    assert by_source(diff(counters, write("new", ours)))["/m"]["change_us"] == -6


def resaved(text, delimiter, decimal=".", quoting=csv.QUOTE_MINIMAL):
    """As a spreadsheet writes it: with full rows, CRLF and no trailing zeros."""
    out = io.StringIO()
    for line in text.splitlines():
        cells = [*line.split(";"), *[""] * 6][:6]
        cells[4:] = [f"{float(cell):g}".replace(".", decimal) if cell[:1].isdigit() else cell for cell in cells[4:]]
        csv.writer(out, delimiter=delimiter, quoting=quoting).writerow(cells)
    return out.getvalue()


@pytest.mark.parametrize(
    "save_again",
    [
        lambda text: resaved(text, ",").encode("utf-8-sig"),
        lambda text: resaved(text, ";", ","),
        lambda text: resaved(text, ",", ",", csv.QUOTE_ALL),
        lambda text: resaved(text, "\t").encode("utf-16"),
        lambda text: f"sep=;\nOur counters\n\n{text}\nMeasured on Monday\n".replace("\n", "\r"),
    ],
)
def test_counters_from_a_spreadsheet_read_like_the_original(diff, write, saved, save_again):
    again = write("again.csv", save_again((saved / DETAILED).read_text()))
    assert diff(again, saved / "own.json")["nodes"] == diff(saved / DETAILED, saved / "own.json")["nodes"]


def test_a_name_may_hold_the_delimiter_unquoted(diff, write):
    file = write("c", f'{HEADER}"a;b;EXECUTED;Add;jit;1,234.5;0\nTotal;;;;1,234.5;0\n')
    assert by_source(diff(file, file))['"a;b']["old"]["time_us"] == 1234500


def test_awkward_names_stay_text(cli, diff, tmp_path):
    model = awkwardly_named(tmp_path / "m.onnx")
    for mode in ("view", "copy"):
        cli("bench", model, "-niter", 1, "--split", mode, "--trace", tmp_path / mode)
    result = diff(tmp_path / "view", tmp_path / "copy")
    assert "two\nlines\tand a tab" in by_source(result)
    assert not re.search("[\x07\x1b\t]", result["text"])


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (rb"C:\models\u12", r"C:\models\u12"),
        (b"a\tb\nc", "a\tb\nc"),
        (b"caf\xe9", r"caf\xe9"),
        (rb"\ud83d\ude00 \ud83d \u0000", "\U0001f600 " + r"\ud83d \u0000"),
    ],
)
def test_names_that_onnx_runtime_left_unescaped_are_read(diff, write, written, name):
    profile = write("old", ort_json([("NAME", "Add", 0, 5)]).encode().replace(b"NAME", written))
    assert [node["name"] for node in diff(profile, profile)["nodes"]] == [name]


@pytest.mark.parametrize("name", ["own.json", "own.trace.json", "ort.json", AVERAGE, "graph.xml"])
def test_a_cut_profile_is_refused(cli, write, saved, name):
    whole = (saved / name).read_bytes().rstrip()
    for length in (len(whole) // 3, len(whole) // 2, len(whole) - 12):
        assert "cut short" in cli("diff", write("part", whole[:length]), saved / name, status=2).stderr


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("", "is empty"),
        ("name,age\nAda,36\n", "is not a profile"),
        ('{"name": "package"}', "is not a profile"),
        ('{"median_ms": 1}', "--profile"),
        ('{"traceEvents": []}', "some other program"),
        ('{"steps": [1]}', "a step lacks"),
        ('{"steps": [{"op": "Add", "executed": "yes", "source_nodes": []}]}', "a step lacks"),
        ('{"format_version": 2, "steps": []}', "use a newer one"),
        ('{"profile": {"format_version": 2}}', "use a newer one"),
        ('{"traceEvents": [], "otherData": {"format_version": 2}}', "use a newer one"),
        (steps_json(("Add", ["/pool"], "1.5", "", "")), "is not a number"),
        ('{"steps": [] "x": 1}', "not valid JSON"),
        ('{"steps": }', "not valid JSON"),
        ('{"steps": []} []', "not valid JSON"),
        ('{"steps": [tr', "cut short"),
        ("[] []", "not valid JSON"),
        ("[1, 2]", "is not a profile"),
        ("[]", "no run"),
        ("[" * 5000, "nested"),
        ("<!DOCTYPE net [<!ENTITY a 'b'>]><net/>", "is not a profile"),
        ('<net><layers><layer name="x" type="Parameter"/></layers></net>', "may be a model"),
        (b"\x08\x09\x00\x12", "not text"),
        (f"Name;Status\na;EXECUTED;Add;jit;1;1\n{HEADER}", "no header above line 2"),
        ("Command line parameters\n-m;m.xml\n", "summary"),
        (f"{HEADER}a;EXECUTED;Add;jit;fast;1\nTotal;;;;1;1\n", 'line 2 has "fast"'),
        (f"{HEADER}a;EXECUTED;Add;jit;0.6;1\nb;EXECUTED;Add;jit;0.405;1\nTotal;;;;1005;1\n", "add up to 1.005 ms"),
        (steps_json(("Add", ["/pool"], -1, "", "")), "a time of -1"),
        (steps_json(("Erf", ["other"], 1, "", "")), "no source node in common"),
    ],
    ids=lambda case: str(case)[:20],
)
def test_a_foreign_file_is_refused_with_the_cause(cli, write, saved, contents, cause):
    assert cause in cli("diff", saved / "own.json", write("file", contents), status=2).stderr


def test_bad_usage_is_refused(cli, saved, tmp_path):
    own = saved / "own.json"
    cli("dump", difference(tmp_path / "m.onnx"), "-o", tmp_path / "other.json")
    assert "different inputs" in cli("diff", own, tmp_path / "other.json", status=2).stderr
    assert "OLD NEW" in cli("diff", own, status=2).stderr
    assert "cannot read" in cli("diff", own, tmp_path, status=2).stderr
    assert "overwrite" in cli("diff", own, own, "--json", own, status=2).stderr
