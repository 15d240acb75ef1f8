"""Extensions in any letter case, "-" for the standard output, and what a failure leaves behind."""

import io
import json
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from sample_models import difference, from_text, unknown_operators


@pytest.fixture
def model(working_folder, monkeypatch):
    monkeypatch.setenv("RESTRIDE_PYTHON", "")
    return difference(Path("m.onnx"))


@pytest.mark.parametrize(
    ("name", "start"), [("G.HTML", "<!doctype"), ("G.Json", "{"), ("G.DOT", "digraph"), ("G.XML", "<?xml")]
)
def test_dump_goes_by_the_extension_in_any_case(cli, model, name, start):
    cli("dump", model, "-o", name)
    assert Path(name).read_text(encoding="utf-8").lower().startswith(start)


def test_convert_goes_by_the_extension_in_any_case(cli, model):
    cli(model, "-o", "OUT.Xml", "--verify")
    cli("OUT.Xml", "-o", "BACK.ONNX", "--verify")
    assert sorted(os.listdir()) == ["BACK.ONNX", "OUT.Xml", "OUT.bin", "m.onnx"]
    assert [node.op_type for node in onnx.load_from_string(Path("BACK.ONNX").read_bytes()).graph.node] == ["Sub"]
    assert "would overwrite the model" in cli("dump", "OUT.Xml", "-o", "OUT.bin", status=2).stderr


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("bench m.onnx --seconds 0.001 --json -", "restride-bench"),
        ("bench m.onnx -niter 1 --trace -", "restride-trace"),
        ("compare m.onnx --seconds 0.001 --json -", "restride-compare"),
        ("diff plan.json plan.json --json -", "restride-diff"),
    ],
)
def test_a_document_has_the_standard_output_to_itself(cli, model, command, kind):
    cli("dump", model, "-o", "plan.json")
    done = cli(*command.split())
    document = json.loads(done.stdout)
    assert document.get("otherData", document)["format"] == kind
    assert done.stderr != "" and not Path("-").exists()


def test_dump_prints_its_table_and_only_one_option_may_have_the_standard_output(cli, model):
    assert cli("dump", model, "-o", "-").stdout == cli("dump", model).stdout
    assert "another option has" in cli("bench", model, "--json", "-", "--trace", "-", status=2).stderr
    assert os.listdir() == ["m.onnx"]


def test_run_and_convert_send_their_files_whole(cli, restride, model):
    def output_of(*arguments):
        return subprocess.run([restride, *arguments, "-o", "-"], capture_output=True, check=True, timeout=60).stdout

    cli(model, "-o", "out.onnx")
    assert output_of("convert", model, "--verify") == Path("out.onnx").read_bytes()
    both = from_text("two.onnx", "m (float[3] x) => (float[3] y, float[3] z) {y = Neg(x)  z = Abs(x)}")
    np.save("x.npy", np.array([1, -2, 3], np.float32))
    stream = io.BytesIO(output_of("run", both, "-i", "x.npy"))
    assert [np.load(stream).tolist(), np.load(stream).tolist(), stream.read()] == [[-1, 2, -3], [1, 2, 3], b""]
    assert "only one .pb file" in cli("run", both, "-o", "-", "--format", "pb", status=2).stderr


@pytest.mark.parametrize("argument", ["missing.npz", "x=missing.npy", "x:missing.npy"])
def test_a_mistyped_input_stops_a_conversion_before_it_writes(cli, model, tmp_path, argument):
    done = cli("convert", model, "--verify", "-i", argument, "-o", tmp_path / "new" / "m.xml", status=2)
    assert f"-i {argument}: there is no such file" in done.stderr
    assert not (tmp_path / "new").exists()


def test_a_failure_leaves_no_new_folder_and_keeps_an_old_one(cli, model):
    Path("old").mkdir()
    cli("convert", unknown_operators(Path("bad.onnx")), "-o", "old/new/deeper/", status=2)
    cli("convert", "absent.onnx", "-o", "old/new/../other/out.onnx", status=2)
    no_npy_type = from_text("bf16.onnx", "m (float[3] x) => (bfloat16[3] y) {y = Cast<to = 16>(x)}")
    cli("run", no_npy_type, "-o", "old/results", status=2)
    assert os.listdir("old") == []


@pytest.mark.parametrize("command", [[], ["convert"], ["run"], ["info"]])
def test_another_frameworks_model_is_told_its_exporter(cli, model, command):
    for folder, name in (("saved", "saved_model.pb"), ("hub", "model.safetensors")):
        Path(folder).mkdir()
        Path(folder, name).write_bytes(b"\x08\x01\x12\x04\x0a\x02\x0a\x00")
    Path("frozen.pb").write_bytes(b"\x0a\x10\x0a\x01x\x12\x0bPlaceholder")
    with zipfile.ZipFile("weights.pt", "w") as archive:
        archive.writestr("weights/data.pkl", "")
    exporters = {
        "saved": "tf2onnx.convert --saved-model",
        "saved/saved_model.pb": "tf2onnx.convert --saved-model",
        "frozen.pb": "tf2onnx.convert --graphdef",
        "hub": "optimum-cli export onnx",
        "weights.pt": "torch.onnx.export",
    }
    for path, exporter in exporters.items():
        assert exporter in cli(*command, path, status=2).stderr
