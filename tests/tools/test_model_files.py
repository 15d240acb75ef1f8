"""Which files a model may read, and how many."""

import os
import resource
import subprocess

import numpy as np
import pytest
from onnx import helper, numpy_helper
from sample_models import difference

from models_with_files import LFS_POINTER, WEIGHTS, external, graph_of, link, model_bytes, put, serialized

MARKER = "blobs/.huggingface-shared-blobs"


@pytest.fixture(params=[".onnx", ".xml"])
def ending(request):
    return request.param


@pytest.fixture
def model(tmp_path, ending):
    return put(tmp_path / "model" / f"m{ending}", model_bytes(ending))


@pytest.fixture
def check(cli, infer):
    """check(model, weights, is_own) runs the model, whose file of weights really is `weights`."""

    def run(model, weights, is_own, *options):
        if is_own:
            assert infer(model, {}, *options)[0].tolist() == WEIGHTS.tolist()
        else:
            message = cli("run", model, *options, status=2).stderr
            assert all(part in message for part in ("m.bin", f"leads to {weights.resolve()}", "--weights-folder"))

    return run


@pytest.mark.parametrize(
    ("place", "is_own"),
    [("model/w", True), ("model/deep/er/w", True), ("w", False), ("other/w", False), ("model2/w", False)],
)
@pytest.mark.unix
def test_a_link_must_stay_under_the_models_folder(check, tmp_path, model, place, is_own):
    weights = put(tmp_path / place)
    link(model.with_suffix(".bin"), link(model.with_name("step"), weights).name)
    check(model, weights, is_own)
    check(link(tmp_path / "alias", "model") / model.name, weights, is_own)


def test_a_hard_link_is_the_models_own(check, tmp_path, model):
    os.link(put(tmp_path / "w"), model.with_suffix(".bin"))
    check(model, None, True)


@pytest.mark.unix
def test_a_model_in_the_working_folder(check, tmp_path, model, monkeypatch):
    monkeypatch.chdir(model.parent)
    link(model.with_suffix(".bin"), "w")
    check(model.name, put(model.with_name("w")), True)
    model.with_name("w").unlink()
    check(model.name, link(model.with_name("w"), put(tmp_path / "w")), False)


@pytest.mark.parametrize(("folder", "is_own"), [("model/inner", True), ("other", False)])
@pytest.mark.unix
def test_a_linked_folder_in_the_location(check, tmp_path, folder, is_own):
    model = put(tmp_path / "model/m.onnx", model_bytes(".onnx", "data/m.bin"))
    link(model.with_name("data"), tmp_path / folder)
    check(model, put(tmp_path / folder / "m.bin"), is_own)


@pytest.mark.parametrize(("place", "is_own"), [("model/w", True), ("other/w", False)])
@pytest.mark.unix
def test_the_folder_of_the_resolved_model_counts(check, tmp_path, model, place, is_own):
    alias = link(tmp_path / "links" / model.name, model)
    check(alias, link(alias.with_suffix(".bin"), put(tmp_path / place)), is_own)


@pytest.mark.unix
def test_external_data_in_every_place_of_a_model(check, tmp_path):
    tensor, identity = external("w", "m.bin"), helper.make_node("Identity", ["w"], ["y"])
    constant = helper.make_node("Constant", [], ["y"], value=tensor)
    sparse = helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.arange(4)), [4])
    branch = graph_of([identity], [tensor])
    choice = helper.make_node("If", ["yes"], ["y"], then_branch=branch, else_branch=branch)
    function = helper.make_function("local", "Weights", [], ["y"], [constant], [helper.make_opsetid("", 18)])
    models = [
        serialized(graph_of([constant])),
        serialized(graph_of([identity], sparse_initializer=[sparse])),
        serialized(graph_of([helper.make_node("Constant", [], ["y"], sparse_value=sparse)])),
        serialized(graph_of([choice], [numpy_helper.from_array(np.array(True), "yes")])),
        serialized(graph_of([helper.make_node("Weights", [], ["y"], domain="local")]), functions=[function]),
    ]
    weights = link(tmp_path / "model/m.bin", put(tmp_path / "other/w"))
    for contents in models:
        model = put(tmp_path / "model/m.onnx", contents)
        check(model, weights, False)
        check(model, weights, True, "--weights-folder", tmp_path / "other")


@pytest.mark.parametrize("model_blob", ["models--a--b/blobs/1", "blobs/0f/0f1", "models--a--b/snapshots/r/onnx/copy"])
@pytest.mark.parametrize(
    ("blob", "is_marked", "is_own"),
    [
        ("cache/models--a--b/blobs/2", False, True),
        ("cache/models--c--d/blobs/2", False, True),
        ("cache/blobs/a7/a72", True, True),
        ("cache/blobs/a7/a72", False, False),
        ("cache/blobs/private/2", True, False),
        ("cache/models--a--b/refs/main", True, False),
        ("cache/notes/blobs/2", True, False),
        ("cache/token", True, False),
        ("other/models--a--b/blobs/2", True, False),
        ("other/blobs/a7/a72", True, False),
    ],
)
@pytest.mark.unix
def test_a_hugging_face_cache(check, tmp_path, ending, model_blob, blob, is_marked, is_own):
    for cache in ("cache", "other") if is_marked else ():
        put(tmp_path / cache / MARKER, b"1\n")
    repository = tmp_path / "cache/models--a--b"
    model = link(repository / f"snapshots/r/onnx/m{ending}", put(tmp_path / "cache" / model_blob, model_bytes(ending)))
    link(model.with_suffix(".bin"), "../../../blobs/etag")
    weights = link(repository / "blobs/etag", put(tmp_path / blob))
    check(model, weights, is_own)


@pytest.mark.unix
def test_links_of_the_users_into_a_cache(check, tmp_path, ending):
    put(tmp_path / "cache" / MARKER, b"1\n")
    model = link(tmp_path / f"app/m{ending}", put(tmp_path / "cache/blobs/0f/0f1", model_bytes(ending)))
    weights = link(model.with_suffix(".bin"), put(tmp_path / "cache/blobs/a7/a72"))
    check(model, weights, True)
    model.unlink()
    check(put(model, model_bytes(ending)), weights, False)


@pytest.mark.unix
def test_a_folder_of_blobs_that_is_a_link_opens_nothing(check, tmp_path, ending):
    model = put(tmp_path / f"models--a--b/snapshots/r/m{ending}", model_bytes(ending))
    link(tmp_path / "models--a--b/blobs", put(tmp_path / "private/w").parent)
    check(model, link(model.with_suffix(".bin"), "../../blobs/w"), False)


@pytest.mark.parametrize("command", ["run", "info", "dump", "explain", "bench", "convert", "compare", "test"])
@pytest.mark.unix
def test_every_command_keeps_the_rule_and_takes_the_option(cli, tmp_path, model, command):
    link(model.with_suffix(".bin"), put(tmp_path / "other/w"))
    link(model.with_stem("model"), model.name)
    link(model.with_name("model.bin"), "m.bin")
    put(model.with_name("test_data_set_0") / "output_0.pb", numpy_helper.from_array(WEIGHTS).SerializeToString())
    arguments = {
        "bench": [model, "--seconds", "0.01"],
        "convert": [model, "-o", tmp_path / "out.xml", "--verify"],
        "compare": [model, "--seconds", "0.1", "--threshold", "1000000"],
        "test": [model.parent],
    }.get(command, [model])
    assert "--weights-folder" in cli(command, *arguments, status=2).stderr
    assert not list(tmp_path.glob("out*"))
    assert "leads to" in cli(command, *arguments, "--weights-folder", tmp_path / "else", status=2).stderr
    cli(command, *arguments, "--weights-folder", tmp_path / "other")


@pytest.mark.unix
def test_the_weights_folder_has_what_is_not_beside_the_model(cli, check, tmp_path, model):
    option = ("--weights-folder", tmp_path / "other")
    assert "other/m.bin: cannot open" in cli("run", model, *option, status=2).stderr
    weights = link(tmp_path / "other/m.bin", put(tmp_path / "private/w"))
    check(model, weights, False, *option)
    weights.unlink()
    check(model, put(weights), True, *option)
    put(weights, bytes(16))
    check(model, put(model.with_suffix(".bin")), True, *option)


@pytest.mark.parametrize("count", [1, 4, 100_000])
def test_a_git_lfs_pointer_is_no_weights(cli, tmp_path, ending, count):
    model = put(tmp_path / f"m{ending}", model_bytes(ending, count=count))
    put(tmp_path / "m.bin", LFS_POINTER)
    for command in (["run"], ["info"], ["convert", "-o", tmp_path / "out.xml"]):
        assert "m.bin: it is a Git LFS pointer" in cli(*command, model, status=2).stderr


@pytest.mark.parametrize("name", ["m.onnx", "m.xml", "m.rir", "x.npy", "x.pb"])
def test_a_git_lfs_pointer_is_no_model_and_no_input(cli, tmp_path, name):
    pointer = put(tmp_path / name, LFS_POINTER)
    arguments = [pointer] if name[0] == "m" else [difference(tmp_path / "model.onnx"), "-i", pointer, "-i", pointer]
    assert f"{name}: it is a Git LFS pointer" in cli("run", *arguments, status=2).stderr


@pytest.mark.parametrize(("count", "most_descriptors"), [(1100, 1024), (200, 12)])
@pytest.mark.unix
def test_more_files_than_descriptors(restride, tmp_path, count, most_descriptors):
    """The weights are too large to be read while importing."""
    rows = np.arange(count * 1100, dtype=np.float32).reshape(count, 1100) % 7
    tensors = [external(f"w{i}", put(tmp_path / f"w{i}", row.tobytes()).name, row.shape) for i, row in enumerate(rows)]
    nodes = [helper.make_node("Add", [f"s{i}", f"w{i}"], [f"s{i + 1}"]) for i in range(count)]
    nodes[-1].output[0] = "y"
    graph = graph_of(nodes, tensors)
    graph.input.append(helper.make_tensor_value_info("s0", tensors[0].data_type, [1100]))
    put(tmp_path / "m.onnx", serialized(graph))
    np.save(tmp_path / "x.npy", np.zeros(1100, np.float32))

    def run(*arguments):
        limit = (most_descriptors, most_descriptors)
        lower = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit)  # noqa: E731
        subprocess.run([restride, *arguments], cwd=tmp_path, preexec_fn=lower, check=True)

    run("convert", "m.onnx", "-o", "out.xml")
    run("convert", "m.onnx", "-o", "out.onnx")
    for model in ("m.onnx", "out.xml", "out.onnx"):
        run("run", model, "-i", "x.npy", "-o", ".", "--threads", "4")
        np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), rows.sum(0))
