"""What the commands do where a symbolic link has the name of a file that they write."""

import pytest

from models_with_files import WEIGHTS, link, model_bytes, put

pytestmark = pytest.mark.usefixtures("working_folder")

NOTES = b"the user's notes"
BENCH = ("bench", "--seconds", "0.01")


@pytest.fixture
def model(tmp_path):
    put(tmp_path / "source/m.bin")
    return put(tmp_path / "source/m.onnx", model_bytes(".onnx"))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("convert", "-o", "m.xml"), "m.bin"),
        (("convert",), "m.xml"),
        (("convert", "-o", "."), "m.xml"),
        (("convert", "-o", "m"), "m.xml"),
        (("run", "-o", "."), "output_0.npy"),
        (("run", "-o", ".", "--format", "pb"), "output_0.pb"),
        ((*BENCH, "--profile"), "m.trace.json"),
        ((*BENCH, "--profile", "--json", "times.json"), "times.trace.json"),
        ((*BENCH, "-report_type", "no_counters"), "benchmark_report.csv"),
        ((*BENCH, "-report_type", "average_counters", "-report_folder", "."), "benchmark_average_counters_report.csv"),
    ],
)
@pytest.mark.parametrize("target", ["notes/file", "notes/absent", "notes"])
def test_a_link_at_a_name_that_was_not_typed_is_replaced(cli, tmp_path, model, command, name, target):
    notes, written = put(tmp_path / "notes/file", NOTES), link(tmp_path / name, target)
    cli(*command, model)
    assert not written.is_symlink()
    assert written.stat().st_size
    assert [(each, each.read_bytes()) for each in notes.parent.iterdir()] == [(notes, NOTES)]
    assert list(tmp_path.glob(f"{name}?*")) == []


TYPED = [("convert", "-o", "out.onnx"), ("convert", "-o", "out.xml"), ("dump", "-o", "out.json")]


@pytest.mark.parametrize("command", TYPED)
def test_a_link_at_a_typed_name_is_followed(cli, tmp_path, model, command):
    target = put(tmp_path / "elsewhere/file", NOTES)
    typed = link(tmp_path / command[-1], target)
    cli(*command, model)
    assert typed.is_symlink()
    assert target.read_bytes() != NOTES


@pytest.mark.parametrize("command", TYPED)
@pytest.mark.parametrize(("place", "mode"), [("models--a/blobs/1", 0o644), ("blobs/a7/a72", 0o644), ("annex/1", 0o444)])
def test_a_caches_blob_is_never_written(cli, tmp_path, model, command, place, mode):
    blob = put(tmp_path / place, NOTES)
    blob.chmod(mode)
    typed = link(tmp_path / command[-1], blob)
    cli(*command, model)
    assert not typed.is_symlink()
    assert blob.read_bytes() == NOTES


@pytest.mark.parametrize("has_linked_weights", [False, True])
def test_a_linked_model_is_not_parted_from_its_weights(cli, infer, tmp_path, model, has_linked_weights):
    old = put(tmp_path / "v1/m.xml", model_bytes(".xml", count=2))
    link(tmp_path / "latest.xml", old)
    put(old.with_suffix(".bin"), bytes(8))
    if has_linked_weights:
        link(tmp_path / "latest.bin", old.with_suffix(".bin"))
    cli("convert", model, "-o", "latest.xml")
    assert infer("latest.xml", {})[0].tolist() == WEIGHTS.tolist()
    assert infer(old, {})[0].tolist() == [0, 0]


def test_converting_a_snapshot_in_place_leaves_the_blobs(cli, infer, tmp_path):
    blobs = {tmp_path / "models--a/blobs/1": model_bytes(".xml"), tmp_path / "models--a/blobs/2": WEIGHTS.tobytes()}
    for blob, contents in blobs.items():
        put(blob, contents)
    model = link(tmp_path / "models--a/snapshots/r/m.xml", "../../blobs/1")
    link(model.with_suffix(".bin"), "../../blobs/2")
    assert "--overwrite_input" in cli("convert", model, "-o", model, status=2).stderr
    cli("convert", model, "-o", model, "--overwrite_input")
    assert {blob: blob.read_bytes() for blob in blobs} == blobs
    assert infer(model, {})[0].tolist() == WEIGHTS.tolist()
