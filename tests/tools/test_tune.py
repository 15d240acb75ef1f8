"""Precisions on the command line, and `tune`."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

WIDTH, ROWS, LAYERS, TOLERANCE = 256, 24, 6, 0.03
SENSITIVE = "layer #3, the größte\\one"
EMULATED = ("--isa", "portable16-bf16", "--machine", "zen")


def write_model(path, seed=0):
    """One layer's weights have a huge part that cancels, and that bfloat16 keeps in place of the rest."""
    random = np.random.default_rng(seed)
    nodes, constants, value = [], [], "x"
    for layer in range(LAYERS):
        weights = random.standard_normal((WIDTH, WIDTH)) / np.sqrt(WIDTH)
        name = f"layer{layer}"
        if layer == 3:
            name, weights = SENSITIVE, np.concatenate([weights + 50, np.full((WIDTH, WIDTH), -50)])
            nodes.append(helper.make_node("Concat", [value, value], [value := "twice"], axis=1))
        constants.append(numpy_helper.from_array(weights.astype(np.float32), f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [value, f"w{layer}"], [f"p{layer}"], name))
        nodes.append(helper.make_node("Tanh", [f"p{layer}"], [value := f"t{layer}"]))
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [ROWS, WIDTH]) for name in ("x", value))
    graph = helper.make_graph(nodes, "planted", [x], [y], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10), path)
    return path


def sample(seed):
    return np.random.default_rng(seed).standard_normal((ROWS, WIDTH)).astype(np.float32)


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "m.onnx")


@pytest.fixture
def samples(tmp_path):
    (folder := tmp_path / "samples").mkdir()
    for seed in range(8):
        np.save(folder / f"{seed}.npy", sample(seed))
    return folder


@pytest.fixture
def tune(cli, model, samples, tmp_path):
    def run(*options, inputs=samples, tolerance=TOLERANCE):
        return cli("tune", model, "-i", inputs, "--tolerance", tolerance, "-o", tmp_path / "m.tune", *options)

    return run


def error(infer, model, seed, *options):
    [exact], [lowered] = (infer(model, {"x": sample(seed)}, *given) for given in ((), options))
    return np.abs(lowered - exact).max() / np.abs(exact).max()


@pytest.mark.parametrize("machine", [("--isa", "portable"), EMULATED], ids=["only weights", "products"])
def test_it_keeps_the_planted_layer_and_the_result_holds_on_fresh_samples(tune, infer, model, tmp_path, machine):
    report = tune(*machine).stdout
    assert f"{LAYERS - 1} of {LAYERS} layers are lowered" in report
    assert re.findall(r'MatMul "(.*)":', report) == [SENSITIVE]
    assert re.search(r"It runs \d+\.\d+ times as fast", report)
    for seed in range(100, 104):
        assert 1e-4 < error(infer, model, seed, *machine, "--tuning", tmp_path / "m.tune") < TOLERANCE
    assert error(infer, model, 100, *machine, "--precision", "bf16") > 3 * TOLERANCE


def test_the_tolerance_decides_between_all_and_none(tune):
    assert f"{LAYERS} of {LAYERS} layers" in tune(tolerance=100).stdout
    assert f"0 of {LAYERS} layers" in tune(tolerance=1e-7).stdout


def test_a_sample_may_be_a_folder_and_few_get_a_warning(tune, tmp_path):
    for seed in range(2):
        (tmp_path / "cases" / str(seed)).mkdir(parents=True)
        np.save(tmp_path / "cases" / str(seed) / "x.npy", sample(seed))
    done = tune(inputs=tmp_path / "cases")
    assert "on 2 samples" in done.stdout
    assert "fewer than 8 samples" in done.stderr


def kernels(cli, model, tmp_path, *options):
    cli("dump", model, "-o", tmp_path / "plan.json", *EMULATED, *options)
    steps = json.loads((tmp_path / "plan.json").read_text())["steps"]
    return [step["kernel"] for step in steps if step["op"] == "MatMul"]


def test_a_file_is_read_however_it_was_saved_and_options_overrule_it(cli, tune, model, tmp_path):
    tune()
    file = tmp_path / "m.tune"
    expected = ["matmul" if layer == 3 else "matmul_bf16" for layer in range(LAYERS)]
    file.write_text(file.read_text().replace("\n", " \r\n"), encoding="utf-16", newline="")
    assert kernels(cli, model, tmp_path, "--tuning", file) == expected
    assert kernels(cli, model, tmp_path, "--tuning", file, "--node-precision", "layer0=f32") == [
        "matmul",
        *expected[1:],
    ]
    assert kernels(cli, model, tmp_path, "--node-precision", "layer0=bf16") == ["matmul_bf16"] + ["matmul"] * 5


@pytest.mark.parametrize("command", [["run"], ["run", "--cache-dir", "cache"], ["dump", "--after", "simplify"]])
def test_a_file_for_other_weights_is_refused(cli, tune, model, tmp_path, working_folder, command):
    tune()
    cli(*command, model, "--tuning", "m.tune")
    write_model(model, seed=1)
    assert "m.tune was made for another model" in cli(*command, model, "--tuning", "m.tune", status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'starts with "restride-tuning 1"'),
        ("restride-tuning 2", "reads version 1"),
        ("restride-tuning 1\nprecision bf16", "names its model is missing"),
        ("restride-tuning 1\nmodel 12", "line 2: the model is not 32"),
        ("restride-tuning 1\nprecision f16", "f32 or bf16 is expected"),
        ("restride-tuning 1\nf32 a\\", "must start a byte"),
        ("restride-tuning 1\nkeep a", 'no key "keep"'),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cli, model, tmp_path, text, message):
    (tmp_path / "bad.tune").write_text(text)
    assert message in cli("run", model, "--tuning", tmp_path / "bad.tune", status=2).stderr


def test_each_choice_is_explained_and_a_processor_without_units_is_named(cli, model):
    explanation = cli("explain", model, "--precision", "bf16", *EMULATED).stdout
    assert "multiplies in bfloat16" in explanation
    slow = cli("explain", model, "--precision", "bf16", "--isa", "portable16-bf16", "--machine", "intel-server").stdout
    assert "a float32 kernel is estimated to be faster" in slow
    note = "portable has no instructions for bfloat16"
    assert note in cli("bench", "-m", model, "-infer_precision", "bf16", "-niter", "1", "--isa", "portable").stderr
    assert 'no node called "nobody"' in cli("run", model, "--node-precision", "nobody=f32", status=2).stderr
