import json
import os
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from sample_models import DEMO, ROOT, difference, unknown_operators

COMMANDS = ["run", "bench", "dump", "explain", "info", "test", "diff"]
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.full((2, 3), 10, np.float32)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """y = a - b, in a working folder with a.npy and b.pb."""
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    onnx.save_tensor(numpy_helper.from_array(B), "b.pb")
    return difference(tmp_path / "model.onnx")


def test_version_is_the_projects(cli):
    version = re.search(r"project\(restride VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert cli("--version").stdout == f"restride {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_the_manual_has_every_option(cli, command):
    text = cli(command, "--help").stdout
    assert f"Example:\n  restride {command} " in text
    assert f"\n  {command} " in cli("--help").stdout
    manual = (ROOT / "docs" / "cli.md").read_text()
    assert [option for option in re.findall(r"--[a-z_-]+", text) if option not in manual] == []


@pytest.mark.parametrize(
    "inputs",
    [
        ["-i", "a.npy", "-i", "b.pb"],
        ["-i", "b=b.pb", "-i", "a=a.npy"],
        ["-i", "b.pb", "--input=a=a.npy"],
    ],
)
def test_inputs_go_by_name_or_in_order(cli, model, inputs):
    done = cli("run", model, *inputs, "-o", "new/folder")
    np.testing.assert_array_equal(np.load("new/folder/output_0.npy"), A - B)
    assert done.stderr == ""


def test_names_and_paths_may_hold_an_equals_sign(cli, model, tmp_path):
    os.rename("b.pb", "k=v.pb")
    cli("run", difference(tmp_path / "m.onnx", names=("x", "x=1")), "-i", "x=1=a.npy", "-i", "k=v.pb", "-o", ".")
    np.testing.assert_array_equal(np.load("output_0.npy"), B - A)


def test_outputs_can_be_named_tensor_protos(cli, model):
    cli("run", model, "-i", "a.npy", "-i", "b.pb", "-o", ".", "--format", "pb")
    tensor = onnx.load_tensor("output_0.pb")
    assert tensor.name == "y"
    np.testing.assert_array_equal(numpy_helper.to_array(tensor), A - B)


def test_without_a_folder_it_prints_a_summary(cli, model):
    assert "y: float32[2,3]  min -10  max -5  mean -7.5" in cli("run", model, "-i", "a.npy", "-i", "b.pb").stdout


def test_random_inputs_are_announced_seeded_and_distinct(cli, model):
    assert "random" in cli("run", model, "-o", "first").stderr
    cli("run", model, "-o", "second")
    np.testing.assert_array_equal(np.load("first/output_0.npy"), np.load("second/output_0.npy"))
    assert np.load("first/output_0.npy").all()


def test_unknown_dims_are_one_unless_a_shape_is_given(cli, tmp_path):
    dynamic = difference(tmp_path / "m.onnx", shape=("n", 3))
    done = cli("run", dynamic)
    assert "float32[1,3]" in done.stdout
    assert "--shape" in done.stderr
    assert "float32[5,3]" in cli("run", dynamic, "--shape", "a=5x3", "--shape=b=5x?").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--frobnicate"], "unknown option --frobnicate"),
        (["--threads"], "--threads needs a value"),
        (["-o", "--strided-outputs"], "-o needs a value"),
        (["-i", "a="], "no file after"),
        (["--threads", "0"], "--threads takes a whole number"),
        (["--threads=2x"], "--threads takes a whole number"),
        (["--layout", "nhwc"], "channels-last"),
        (["--split", "maybe"], "auto, view or copy"),
        (["--isa", "mmx"], "mmx"),
        (["--format", "csv"], "npy or pb"),
        (["--strided-outputs=yes"], "takes no value"),
        (["--shape", "a=2,3"], "NAME=1x3x224x224"),
        (["--shape", "a=2x"], "NAME=1x3x224x224"),
        (["--shape", "a=99999999999999999999x3"], "NAME=1x3x224x224"),
        (["--shape", "nobody=2x3"], "nobody"),
        (["--node-layout", "sub"], "NODE=LAYOUT"),
        (["--node-layout", "nobody=planar"], "nobody"),
        (["--extension", "./absent.so"], "absent.so"),
        (["second.onnx"], "takes one MODEL"),
        (["-i", "a.npy"], 'input "b" is missing'),
        (["-i", "a=a.npy", "-i", "a=a.npy"], "given twice"),
        (["-i", "c=a.npy"], 'no input called "c"; its inputs are: "a", "b"'),
        (["-i", "a.npy"] * 3, "too many inputs"),
        (["-i", "absent.npy", "-i", "b.pb"], "absent.npy"),
        (["-o", "a.npy"], "cannot create the folder"),
    ],
)
def test_bad_usage_is_named(cli, model, arguments, cause):
    assert cause in cli("run", model, *arguments, status=2).stderr


@pytest.mark.parametrize("arguments", [[], ["launch"], ["run"], ["bench", DEMO, "--seconds", "-1"]])
def test_an_incomplete_command_is_bad_usage(cli, arguments):
    done = cli(*arguments, status=2)
    assert done.stderr
    assert not done.stdout


@pytest.mark.parametrize(("array", "cause"), [(A.T.copy(), "[3,2]"), (A.astype(np.float64), "float64")])
def test_an_input_of_the_wrong_shape_or_type_is_refused(cli, model, array, cause):
    np.save("wrong.npy", array)
    message = cli("run", model, "-i", "wrong.npy", "-i", "b.pb", "-o", "out", status=2).stderr
    assert cause in message
    assert '"a"' in message
    assert not os.path.exists("out")


@pytest.mark.parametrize("command", COMMANDS[:-1])
@pytest.mark.parametrize("kind", ["missing", "empty", "cut", "foreign", "folder"])
def test_a_bad_model_file_is_named(cli, tmp_path, command, kind):
    path = tmp_path / "bad.onnx"
    contents = {"empty": b"", "cut": DEMO.read_bytes()[:20000], "foreign": b"\x89PNG\r\n\x1a\n" + bytes(100)}
    if kind in contents:
        path.write_bytes(contents[kind])
    elif kind == "folder":
        path.mkdir()
    assert "bad.onnx" in cli(command, path, status=2).stderr


@pytest.mark.parametrize("command", ["run", "info"])
def test_unsupported_operators_are_listed_at_once(cli, tmp_path, command):
    message = cli(command, unknown_operators(tmp_path / "m.onnx"), status=2).stderr
    assert "Frobnicate" in message
    assert "Quux" in message


def test_info_names_inputs_outputs_and_operators(cli):
    text = cli("info", DEMO).stdout
    assert all(word in text for word in ("image", "probabilities", "Conv", "Split", "Concat"))


@pytest.mark.parametrize(("streams", "threads"), [(1, 2), (2, 3)])
def test_bench_writes_its_figures(cli, tmp_path, streams, threads):
    file = tmp_path / "figures.json"
    done = cli("bench", DEMO, "--seconds", 0.02, "--json", file, "--streams", streams, "--threads", threads)
    figures = json.loads(file.read_text())
    assert 0 < figures["min_ms"] <= figures["median_ms"] <= figures["p90_ms"]
    assert figures["first_ms"] > 0
    assert figures["iterations"] >= streams
    assert (figures["streams"], figures["threads"]) == (streams, threads)
    assert re.search(rf"iterations +{figures['iterations']}\n", done.stdout)


def test_dump_shows_the_graph_after_each_pass_that_help_lists(cli):
    passes = cli("dump", "--help").stdout.split("in their order:")[1].split("Example")[0].split()
    assert len(passes) > 3
    for name in passes:
        assert "logits" in cli("dump", DEMO, "--after", name).stdout
    assert "no-such-pass" in cli("dump", DEMO, "--after", "no-such-pass", status=2).stderr


@pytest.mark.parametrize(("command", "option"), [("dump", "-o"), ("bench", "--json"), ("compare", "--html")])
@pytest.mark.parametrize("needed", ["m.xml", "m.bin", "a.npy", "b.pb"])
def test_a_report_overwrites_neither_the_model_nor_an_input(cli, model, command, option, needed):
    cli("convert", model, "-o", "m.xml")
    before = Path(needed).read_bytes()
    inputs = ["-i", "a.npy", "-i", "b=b.pb"]
    assert "overwrite" in cli(command, "m.xml", *inputs, option, f"./{needed}", status=2).stderr
    assert Path(needed).read_bytes() == before


@pytest.mark.parametrize("option", ["--json", "--trace", "-exec_graph_path"])
@pytest.mark.parametrize("target", [".", "absent/file", "absent/", "a.npy/file"])
def test_an_unwritable_report_is_refused_before_the_measuring(cli, model, option, target):
    done = cli("bench", model, "--seconds", 0.01, option, target, status=2)
    assert (done.stdout, f"cannot write {target}" in done.stderr) == ("", True)


@pytest.mark.unix
def test_a_report_to_the_standard_output_adds_to_a_log(restride, model):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        subprocess.run([restride, "bench", model, "--seconds", "0.01", "--json", "/dev/stdout"], stdout=log, check=True)
    table, brace, document = Path("log").read_text().partition("{")
    assert table.startswith("earlier\n") and "median" in table
    assert json.loads(brace + document)["median_ms"] > 0


def test_every_json_says_its_format_and_the_manual_has_its_keys(cli, model):
    def keys(part):
        if isinstance(part, dict):
            return set(part).union(*map(keys, part.values()))
        return set().union(*map(keys, part)) if isinstance(part, list) else set()

    cli("dump", DEMO, "--layout", "planar", "-o", "plan.json")
    cli("bench", DEMO, "--seconds", 0.01, "--json", "bench.json", "--trace", "trace.json")
    cli("diff", "plan.json", "bench.json", "--json", "diff.json")
    briefly = ["--seconds", 0.001, "--process-seconds", 0.001]
    cli("compare", model, *briefly, "--json", "compare.json")
    cli("compare", ".", *briefly, "--json", "compare-folder.json")
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("cli.md", "compare.md"))
    for name in ("plan", "bench", "trace", "diff", "compare", "compare-folder"):
        document = json.loads(Path(f"{name}.json").read_text())
        document = document.get("otherData", document)
        assert (document["format"], document["format_version"]) == (f"restride-{name}", 1)
        assert [key for key in keys(document) | {document["format"]} if f"`{key}`" not in manual] == []


def test_a_summary_has_every_digit_of_an_integer(cli, model, tmp_path):
    np.save("a.npy", np.int64([2**53 + 3]))
    np.save("b.npy", np.int64([2]))
    integers = difference(tmp_path / "m.onnx", [1], onnx.TensorProto.INT64)
    assert f"\n  {2**53 + 1}\n" in cli("run", integers, "-i", "a.npy", "-i", "b.npy").stdout


@pytest.mark.unix
def test_stray_bytes_and_controls_in_a_path_are_escaped(cli, model):
    path = model.rename(os.fsdecode(b"\xc3\xa9\xff\xc2\x9b.onnx"))
    assert "\u00e9\\xff\\xc2\\x9b.onnx on" in cli("bench", path, "--seconds", 0.01, "--json", "f.json").stdout
    assert json.loads(Path("f.json").read_bytes())["model"] == "\u00e9\\xff\x9b.onnx"


@pytest.mark.unix
def test_a_write_that_fails_leaves_the_earlier_file(restride, tmp_path):
    file = tmp_path / "graph.html"
    file.write_text("earlier")
    done = subprocess.run(
        [restride, "dump", DEMO, "-o", file],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert done.returncode == 2
    assert "graph.html" in done.stderr
    assert file.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [file]
