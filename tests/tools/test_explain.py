"""What `explain` says of a model's time, and the actions that it proposes. tools/bench/advice.py times those."""

import json
import re
import shlex

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from sample_models import AWKWARD_NAMES, DEMO, difference, save

from advice_cases import in_float64, with_determinants
from operator_graphs import make_model, value

pytestmark = pytest.mark.usefixtures("working_folder")


@pytest.fixture
def explain(cli, tmp_path):
    def findings(model, *options):
        cli("explain", model, "--json", tmp_path / "findings.json", "--machine", "zen", *options)
        found = json.loads((tmp_path / "findings.json").read_text(encoding="utf-8"))
        assert found["not_tried"] == []
        return found

    return findings


def actions_of(findings):
    return {action["kind"]: action for action in findings["actions"]}


def names_of(groups):
    return [group["name"] for group in groups]


def random_weights(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32) / 16


def dense_layers(path, names, rows=64, width=256, input_name="x"):
    tensors = [input_name, *(f"t{index}" for index in range(len(names)))]
    nodes = [make_node("MatMul", [tensors[i], f"w{i}"], [tensors[i + 1]], name) for i, name in enumerate(names)]
    weights = {f"w{index}": random_weights(index, width, width) for index in range(len(names))}
    return save(
        make_model(nodes, [value(input_name, [rows, width])], [value(tensors[-1], [rows, width])], weights), path
    )


def convolutions(path, quantised=(), rounded=(), side=56, size=1):
    """Four layers. A quantised one has 8-bit weights between pairs, and a rounded one only a pair after it."""
    nodes, last = [], "x"
    constants = {
        "step": np.array(0.05, np.float32),
        "zero": np.array(128, np.uint8),
        "unit": np.array(0.01, np.float32),
    }

    def add_pair(tensor):
        nodes.append(make_node("QuantizeLinear", [tensor, "step", "zero"], [f"{tensor}_q"], f"{tensor}_Q"))
        nodes.append(make_node("DequantizeLinear", [f"{tensor}_q", "step", "zero"], [f"{tensor}_dq"], f"{tensor}_DQ"))
        return f"{tensor}_dq"

    for index in range(4):
        weights = random_weights(index, 16 if rounded else 128, 16 if rounded else 128, size, size)
        if index in quantised:
            last = last if last.endswith("_dq") else add_pair(last)
            constants[f"b{index}"] = (100 * weights).astype(np.int8)
            nodes.append(make_node("DequantizeLinear", [f"b{index}", "unit"], [f"w{index}"]))
        else:
            constants[f"w{index}"] = weights
        nodes.append(make_node("Conv", [last, f"w{index}"], [f"c{index}"], f"conv{index}", pads=[size // 2] * 4))
        last = add_pair(f"c{index}") if index in (*quantised, *rounded) else f"c{index}"
    shape = [1, len(weights), side, side]
    return save(make_model(nodes, [value("x", shape)], [value(last, shape)], constants), path)


# Where the time goes


@pytest.mark.parametrize("options", [(), ("--profile",)])
def test_blocks_and_kinds_each_hold_every_step_that_runs_once(explain, options):
    found = explain(DEMO, *options)
    breakdown, executed = found["breakdown"], [i for i, step in enumerate(found["steps"]) if step["executed"]]
    assert breakdown["measured"] == bool(options)
    for groups in (breakdown["blocks"], breakdown["kinds"]):
        times = [group["time_us"] for group in groups]
        assert sorted(step for group in groups for step in group["steps"]) == executed
        assert times == sorted(times, reverse=True)
        assert sum(times) == pytest.approx(breakdown["time_us"], rel=1e-3)
        assert all(0 < group["limit_us"] <= group["time_us"] * 1.001 for group in groups)
    if options:
        assert breakdown["time_us"] == pytest.approx(found["summary"]["time_us"], rel=1e-3)


def test_like_layers_are_one_block(explain, tmp_path):
    names = [
        f"/encoder/layer.{layer}/{part}/MatMul" for layer in range(12) for part in ("attention", "mlp/up", "mlp/down")
    ]
    blocks = explain(dense_layers(tmp_path / "m.onnx", [*names, "/head/MatMul"], width=32))["breakdown"]["blocks"]
    parts = ("attention", "mlp/up", "mlp/down")
    assert {block["name"]: len(block["steps"]) for block in blocks} == {
        "/head": 1,
        **{f"/encoder/layer.N/{part}": 12 for part in parts},
    }


def test_without_modules_in_the_names_blocks_go_by_resolution(explain):
    assert set(names_of(explain(DEMO)["breakdown"]["blocks"])) == {
        "outputs of 48x48",
        "outputs of 1x1",
        "outputs of [1,10]",
    }


@pytest.mark.parametrize(("rows", "bound"), [(1, "memory"), (512, "arithmetic")])
def test_the_limit_is_that_of_the_machines_arithmetic_or_memory(explain, tmp_path, rows, bound):
    breakdown = explain(dense_layers(tmp_path / "m.onnx", ["dense"], rows, 1024))["breakdown"]
    [kind], roofline = breakdown["kinds"], breakdown["roofline"]
    [point] = roofline["points"]
    assert (kind["name"], kind["limited_by"]) == ("MatMul", bound)
    assert point["flops"] == pytest.approx(2 * rows * 1024 * 1024, rel=1e-3)
    assert point["bytes"] == pytest.approx(4 * 1024 * (1024 + 2 * rows), rel=1e-3)
    if bound == "arithmetic":
        assert kind["limit_us"] == pytest.approx(point["flops"] / roofline["peak_gflop_per_s"] / 1e3, rel=1e-2)


def test_winograd_is_held_against_the_products_that_it_does(explain, tmp_path):
    found = explain(convolutions(tmp_path / "m.onnx", side=32, size=3), "--node-kernel", "conv1=winograd_4x3")
    [point] = [
        each for each in found["breakdown"]["roofline"]["points"] if found["steps"][each["step"]]["name"] == "conv1"
    ]
    assert point["flops"] == pytest.approx(found["steps"][point["step"]]["flops"] * 36 / (16 * 9), rel=1e-3)


# Actions


def test_it_says_when_nothing_is_left(cli, explain, tmp_path):
    model = difference(tmp_path / "m.onnx")
    assert explain(model)["actions"] == []
    assert "Nothing is left" in cli("explain", model).stdout


def test_actions_are_ranked_and_an_option_is_not_proposed_once_it_is_given(explain, workload):
    actions = explain(workload("split96"), "--split", "view")["actions"]
    assert [action["kind"] for action in actions] == ["strided_outputs", "drop_split"][: len(actions)]
    assert actions[0]["arguments"] == ["--strided-outputs"]
    assert explain(workload("split96"), *actions[0]["arguments"])["actions"] == []


@pytest.mark.parametrize("options", [(), ("--profile",)])
def test_every_given_option_is_tried_without(explain, options):
    given = (
        "--layout",
        "planar",
        "--split",
        "copy",
        "--isa",
        "portable",
        "--threads",
        "1",
        "--node-layout",
        "pool=planar",
    )
    actions = explain(DEMO, *given, *options)["actions"]
    shares = [action["saving_us"] / action["baseline_us"] for action in actions]
    assert len(actions) <= 5
    assert shares == sorted(shares, reverse=True)
    assert options or "drop_isa" in [action["kind"] for action in actions]


def test_a_saving_that_was_not_measured_is_called_an_estimate(cli, explain):
    actions = explain(DEMO, "--isa", "portable")["actions"]
    text = cli("explain", DEMO, "--machine", "zen", "--isa", "portable").stdout
    assert {action["measured"] for action in actions} == {False}
    assert text.count(": saves ") == text.count(": saves an estimated ") == len(actions)


def test_float64_on_reference_code_is_to_become_float32(explain, tmp_path):
    actions = actions_of(explain(in_float64(tmp_path).path))
    assert {"dense0", "dense1", "dense2"} <= set(actions["float32"]["nodes"])
    assert "reference_code" not in actions


def test_an_operator_without_a_tuned_kernel_is_named_with_its_time(explain, tmp_path):
    found = explain(with_determinants(tmp_path).path)
    action = actions_of(found)["reference_code"]
    [kind] = [kind for kind in found["breakdown"]["kinds"] if kind["name"] == "Det, on reference code"]
    assert (action["nodes"], action["saving_us"]) == (["determinant"], kind["time_us"])


def test_a_float_layer_that_breaks_an_8_bit_chain_is_named(explain, tmp_path):
    assert actions_of(explain(convolutions(tmp_path / "m.onnx", quantised=(0, 1, 3))))["quantize_layers"]["nodes"] == [
        "conv2"
    ]
    assert explain(convolutions(tmp_path / "m.onnx", quantised=range(4)))["actions"] == []


def test_pairs_that_no_kernel_uses_are_named(explain, tmp_path):
    assert actions_of(explain(convolutions(tmp_path / "m.onnx", rounded=(0, 2))))["remove_qdq"]["nodes"] == [
        "c0_Q",
        "c2_Q",
    ]


def test_float_networks_are_to_be_quantised_in_the_way_that_suits_them(explain, tmp_path):
    assert "quantize_static" in actions_of(explain(convolutions(tmp_path / "m.onnx")))
    assert "quantize_dynamic" in actions_of(explain(dense_layers(tmp_path / "m.onnx", ["first", "second"], 4, 1024)))


def test_streamed_weights_are_to_be_halved_and_cached_and_trials_leave_the_cache_alone(cli, explain, tmp_path):
    model = dense_layers(tmp_path / "m.onnx", ["first", "second", "third"], 1, 1024)
    assert actions_of(explain(model))["precision"]["arguments"] == ["--precision", "bf16"]
    cache = ("--cache-dir", tmp_path / "cache")
    cli("cache", "fill", model, *cache, "--machine", "zen")
    entries = sorted((tmp_path / "cache").iterdir())
    assert "cache_dir" not in actions_of(explain(model, *cache))
    assert sorted((tmp_path / "cache").iterdir()) == entries


@pytest.mark.parametrize(("words", "is_proposed"), [(2000, True), (9, False)])
def test_only_a_vocabularys_logits_are_to_be_cut_to_the_last(explain, tmp_path, words, is_proposed):
    node = make_node("MatMul", ["x", "w"], ["logits"], "head")
    model = make_model(
        [node], [value("x", [1, 64, 64])], [value("logits", [1, 64, words])], {"w": random_weights(0, 64, words)}
    )
    assert ("last_logits" in actions_of(explain(save(model, tmp_path / "m.onnx")))) == is_proposed


def repeating_work_on_its_size(path, name):
    """It builds a table from the input's length, which a fixed shape turns into a constant."""
    nodes = [
        make_node("Shape", [name], ["shape"]),
        make_node("Squeeze", ["shape"], ["length"]),
        make_node("Range", ["zero", "length", "one"], ["positions"]),
        make_node("Cast", ["positions"], ["angles"], to=onnx.TensorProto.FLOAT),
        make_node("Sin", ["angles"], ["waves"]),
        make_node("Add", [name, "waves"], ["y"]),
    ]
    constants = {"zero": np.array(0), "one": np.array(1)}
    return save(make_model(nodes, [value(name, ["n"])], [value("y", ["n"])], constants), path)


@pytest.mark.parametrize("name", ["x", "it's $(x) `y`; z"])
def test_a_fixed_shape_is_proposed_as_arguments_that_a_shell_takes(cli, explain, tmp_path, name):
    model = repeating_work_on_its_size(tmp_path / "m.onnx", name)
    np.save(tmp_path / "x.npy", np.zeros(4096, np.float32))
    arguments = actions_of(explain(model, "-i", tmp_path / "x.npy"))["fixed_shape"]["arguments"]
    assert arguments == ["--shape", f"{name}=4096"]
    assert (
        shlex.split(re.search("Add: (--shape.*)", cli("explain", model, "-i", tmp_path / "x.npy").stdout)[1])
        == arguments
    )
    assert "fixed_shape" not in actions_of(explain(model, *arguments))


def test_a_trial_that_the_budget_refuses_is_told_and_is_no_failure(cli, tmp_path):
    model = dense_layers(tmp_path / "m.onnx", [f"dense{index}" for index in range(16)], 1, 512)
    assert re.search("Not tried: .*bfloat16.*budget", cli("explain", model, "--memory-budget", "30M").stdout)


@pytest.mark.parametrize(("layers", "is_proposed"), [(2, False), (16, True)])
def test_narrower_weights_are_proposed_only_if_they_outgrow_the_caches(explain, tmp_path, layers, is_proposed):
    model = dense_layers(tmp_path / "m.onnx", [f"dense{index}" for index in range(layers)], 1, 512)
    assert ("precision" in actions_of(explain(model))) == is_proposed


def test_names_stay_text(cli, tmp_path):
    text = cli("explain", dense_layers(tmp_path / "m.onnx", [f"/{name}/MatMul" for name in AWKWARD_NAMES])).stdout
    assert r"bell\x07" in text
    assert not re.search("[\x00-\x09\x0b-\x1f]", text)


# The reasons for copies


def split_into_concat(path):
    nodes = [
        make_node("Split", ["x", "lengths"], ["kept", "changed"], "split", axis=1),
        make_node("Relu", ["changed"], ["positive"], "relu"),
        make_node("Concat", ["positive", "kept"], ["y"], "join", axis=1),
    ]
    shape = [2, 32, 16, 16]
    return save(make_model(nodes, [value("x", shape)], [value("y", shape)], {"lengths": np.array([16, 16])}), path)


def test_a_split_that_writes_into_a_concat_says_so(plan, tmp_path):
    report = plan(split_into_concat(tmp_path / "m.onnx"), "--split", "copy")
    choices = {(report["steps"][note["step"]]["op"], note["tensor"]): note["choice"] for note in report["notes"]}
    assert choices["Split", "kept"] == "copied into its place in a Concat"
    assert choices["Concat", "kept"] == "written in place"
    assert choices["Split", "changed"] == "dense copy"


@pytest.mark.parametrize("options", [(), ("--split", "copy"), ("--split", "view"), ("--layout", "blocked8")])
def test_no_advice_on_a_copy_would_cost_time(plan, workload, tmp_path, options):
    for model in (DEMO, split_into_concat(tmp_path / "m.onnx"), workload("split96")):
        for note in plan(model, *options)["notes"]:
            if note["advice"].startswith("drop"):
                assert note["alternative_cost_us"] is None or note["alternative_cost_us"] < 0
            else:
                assert note["advice"].startswith(("nothing to do: ", "pass --strided-outputs"))
