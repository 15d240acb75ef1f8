import json
import os
import re
import resource
import subprocess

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


@pytest.mark.parametrize(("command", "option"), [("dump", "-o"), ("bench", "--json")])
def test_a_report_does_not_overwrite_the_model(cli, model, command, option):
    before = model.read_bytes()
    assert "overwrite" in cli(command, model, option, "./model.onnx", status=2).stderr
    assert model.read_bytes() == before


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
