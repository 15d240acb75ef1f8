"""The commands on sequences, optionals and models that run in stages, and what they say of fallbacks."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from sample_models import DEMO, save

from operator_graphs import value

ITEMS = [np.float32([1, 2]), np.arange(1000, dtype=np.float32), np.float32([])]
VECTOR = helper.make_tensor_type_proto(TensorProto.FLOAT, [None])
SEQUENCE = helper.make_sequence_type_proto(VECTOR)
OPTIONAL = helper.make_optional_type_proto(VECTOR)
OPTIONAL_SEQUENCE = helper.make_optional_type_proto(SEQUENCE)

pytestmark = pytest.mark.usefixtures("working_folder")


def model_of(path, nodes, inputs, outputs):
    graph = helper.make_graph(nodes, "g", inputs, outputs)
    return save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path / "model.onnx")


def identity(path, declared):
    x, y = (helper.make_value_info(name, declared) for name in "xy")
    return model_of(path, [make_node("Identity", ["x"], ["y"])], [x], [y])


def finder(path):
    nodes = [
        make_node("Det", ["x"], ["a"], "first"),
        make_node("Relu", ["x"], ["r"], "rectify"),
        make_node("Det", ["r"], ["b"], "second"),
        make_node("Greater", ["a", "b"], ["c"], "compare"),
        make_node("NonZero", ["c"], ["y"], "find"),
    ]
    return model_of(path, nodes, [value("x", ["n", "m", "m"])], [value("y", [1, None], TensorProto.INT64)])


def encode(declared, contents):
    if declared == SEQUENCE:
        return onnx.SequenceProto(name="x", elem_type=1, tensor_values=map(numpy_helper.from_array, contents))
    if contents is None:
        return onnx.OptionalProto(name="x", elem_type=0)
    if declared == OPTIONAL:
        return onnx.OptionalProto(name="x", elem_type=1, tensor_value=numpy_helper.from_array(contents))
    return onnx.OptionalProto(name="x", elem_type=3, sequence_value=encode(SEQUENCE, contents))


@pytest.mark.parametrize(
    ("declared", "contents"),
    [
        (SEQUENCE, ITEMS),
        (SEQUENCE, []),
        (OPTIONAL, ITEMS[1]),
        (OPTIONAL, None),
        (OPTIONAL_SEQUENCE, ITEMS),
        (OPTIONAL_SEQUENCE, []),
        (OPTIONAL_SEQUENCE, None),
    ],
)
def test_onnx_reads_back_the_container_that_it_wrote(cli, tmp_path, declared, contents):
    given = save(encode(declared, contents), tmp_path / "x.pb")
    cli("run", identity(tmp_path, declared), "-i", given, "-o", tmp_path, "--format", "pb")
    written = (tmp_path / "output_0.pb").read_bytes()
    if declared == SEQUENCE:
        np.testing.assert_equal(numpy_helper.to_list(onnx.SequenceProto.FromString(written)), contents)
    else:
        np.testing.assert_equal(numpy_helper.to_optional(onnx.OptionalProto.FromString(written)), contents)


def test_a_sequence_is_a_npy_file_for_each_item(cli, tmp_path):
    model, options = identity(tmp_path, SEQUENCE), []
    for index, item in enumerate(ITEMS):
        np.save(tmp_path / f"{index}.npy", item)
        options += ["-i", f"x={tmp_path}/{index}.npy"]
    cli("run", model, *options, "-o", tmp_path / "out")
    np.testing.assert_equal([np.load(path) for path in sorted((tmp_path / "out").iterdir())], ITEMS)
    assert "output_0_1.npy is from an earlier run" in cli("run", model, *options[:2], "-o", tmp_path / "out").stderr


def test_a_scalar_is_not_taken_for_an_absent_optional(cli, tmp_path):
    declared = helper.make_optional_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    given = save(numpy_helper.from_array(np.array(7, np.float32)), tmp_path / "x.pb")
    assert "mean 7" in cli("run", identity(tmp_path, declared), "-i", given).stdout


def test_containers_are_summarised(cli, tmp_path):
    text = cli("run", identity(tmp_path, SEQUENCE), "--shape", "x=5").stdout
    assert "y: a sequence of 3 items" in text
    assert "y[2]: float32[5]" in text
    given = save(encode(OPTIONAL, None), tmp_path / "x.pb")
    assert cli("run", identity(tmp_path, OPTIONAL), "-i", given).stdout == "y: an optional with no element\n"


@pytest.mark.parametrize(
    ("declared", "contents", "cause"),
    [
        (SEQUENCE, b"", "empty"),
        (SEQUENCE, encode(SEQUENCE, ITEMS).SerializeToString()[:-50], "cut short"),
        (SEQUENCE, encode(OPTIONAL_SEQUENCE, ITEMS).SerializeToString(), "other than tensors"),
        (SEQUENCE, encode(SEQUENCE, [ITEMS[0], np.int32([1])]).SerializeToString(), "item 1: its type is int32"),
        (OPTIONAL, encode(SEQUENCE, ITEMS).SerializeToString(), "3 elements"),
        (OPTIONAL_SEQUENCE, encode(OPTIONAL, ITEMS[0]).SerializeToString(), "other than a sequence"),
    ],
    ids=["empty", "cut", "nested", "mixed", "several", "flat"],
)
def test_a_bad_container_is_named_with_its_fault(cli, tmp_path, declared, contents, cause):
    (tmp_path / "bad.pb").write_bytes(contents)
    message = cli("run", identity(tmp_path, declared), "-i", tmp_path / "bad.pb", status=2).stderr
    assert "bad.pb: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("expected", "status", "words"),
    [(ITEMS, 0, "PASS"), (ITEMS[:2], 1, "3 items, but should have 2"), ([ITEMS[0], -ITEMS[1], ITEMS[2]], 1, "item 1")],
)
def test_sequences_are_compared_by_length_and_item(cli, tmp_path, expected, status, words):
    identity(tmp_path, SEQUENCE)
    save(encode(SEQUENCE, ITEMS), tmp_path / "test_data_set_0/input_0.pb")
    save(encode(SEQUENCE, expected), tmp_path / "test_data_set_0/output_0.pb")
    assert words in cli("test", tmp_path, status=status).stdout


@pytest.mark.parametrize("make", [finder, lambda path: identity(path, OPTIONAL_SEQUENCE)], ids=["nonzero", "sequence"])
def test_every_command_takes_a_staged_model(cli, tmp_path, make):
    model = make(tmp_path)
    assert "median" in cli("bench", model, "--seconds", 0.01, "--streams", 2, "--profile").stdout
    assert "difference is 0." in cli("convert", model, "-o", tmp_path / "out.onnx", "--verify").stdout
    for command in ("dump", "explain"):
        assert "random data" in cli(command, model).stderr


def test_verifying_compares_the_items_of_a_sequence(cli, tmp_path):
    x, y = (helper.make_value_info(name, SEQUENCE) for name in "xy")
    model = model_of(tmp_path, [make_node("SequenceErase", ["x"], ["y"])], [x], [y])
    given = save(encode(SEQUENCE, ITEMS), tmp_path / "x.pb")
    assert "difference is 0." in cli("convert", model, "-o", tmp_path / "out.onnx", "--verify", "-i", given).stdout


def test_given_inputs_are_not_called_random(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2, 3, 3), np.float32))
    for command in ("dump", "explain", "info"):
        done = cli(command, finder(tmp_path), "-i", tmp_path / "x.npy")
        assert "random" not in done.stdout + done.stderr


@pytest.mark.parametrize("command", ["info", "explain"])
def test_fallbacks_and_stages_are_told_in_the_users_names(cli, tmp_path, command):
    text = cli(command, finder(tmp_path)).stdout
    assert '2 x Det, float32: "first", "second"' in text
    assert '1 x NonZero, the data decides its output\'s size: "find"' in text
    assert '"rectify"' not in text
    tuned = cli(command, DEMO).stdout
    assert "No node falls back" in tuned
    assert "stages" not in tuned


def test_fallbacks_are_in_the_json(plan, tmp_path):
    group = {"op": "Det", "run_as": "Det", "type": "float32", "nodes": ["first", "second"]}
    assert plan(finder(tmp_path))["fallbacks"] == [group]
    assert plan(DEMO)["fallbacks"] == []


def test_info_says_what_it_assumed(cli, tmp_path):
    assert 'Assuming that "x" is [1,32,32]' in cli("info", finder(tmp_path)).stdout
    assert "Assuming" not in cli("info", finder(tmp_path), "--shape", "x=2x3x3").stdout


def test_info_names_a_shape_that_is_computed(cli, tmp_path):
    nodes = [make_node("ArgMax", ["x"], ["n"]), make_node("ConstantOfShape", ["n"], ["y"], "fill")]
    text = cli("info", model_of(tmp_path, nodes, [value("x", [5000])], [value("y", [None])])).stdout
    assert 'a computed value decides its output\'s shape: "fill"' in text


def test_info_accepts_a_model_that_it_cannot_make_inputs_for(cli, tmp_path):
    model = model_of(tmp_path, [make_node("Relu", ["x"], ["y"])], [value("x", None)], [value("y", None)])
    assert "is not known" in cli("info", model).stdout
