import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from sample_models import DEMO, ROOT, unknown_operators

from agreement import Criterion, QuantisedCriterion, disagreement, in_any_order
from engines import ENGINES, Settings
from measure import Result, Subject, measure_latency
from sequences import BoundScript, Script, load_calls, save_calls
from tables import Table
from worker import Contender

VALUES = np.arange(20000, dtype=np.float32)


@pytest.fixture
def bench(build, tmp_path):
    def run(*arguments, status=0):
        options = ["--build", build, "--seconds", "0.005", "--rounds", "2", "--json", tmp_path / "figures.json"]
        command = [ROOT / "tools" / "bench" / "run.sh", *options, *arguments]
        done = subprocess.run(command, env=os.environ | {"RESTRIDE_PYTHON": sys.executable}, timeout=300)
        assert done.returncode == status
        return json.loads((tmp_path / "figures.json").read_text())["models"][0]

    return run


def changed(array, count, amount):
    return array + np.asarray(np.arange(array.size) < count, array.dtype) * amount


@pytest.mark.parametrize(
    ("actual", "expected", "rounded", "agrees"),
    [
        (changed(VALUES, 1, 1.9), VALUES, set(), True),
        (changed(VALUES, 1, 2.1), VALUES, set(), False),
        (changed(VALUES, 1, np.nan), VALUES, set(), False),
        (changed(VALUES, 2, 1), VALUES, {0}, True),
        (changed(VALUES, 3, 1), VALUES, {0}, False),
        (changed(VALUES.astype(int), 1, 1), VALUES.astype(int), set(), False),
        (VALUES.reshape(1, -1), VALUES, set(), False),
    ],
)
def test_agreement_has_the_stated_bounds(actual, expected, rounded, agrees):
    assert (disagreement([actual], [expected], rounded) is None) == agrees


def test_speed_is_against_the_faster_peer_that_is_right():
    table = Table(["ours", "slow", "fast", "wrong"], name_width=5, rival_name="faster peer")
    times = {"ours": [1.0, 1.0], "slow": [9.0, 9.0], "fast": [2.0, 2.0], "wrong": [0.1, 0.1]}
    results = [
        Result("one", "group", times, problems={"wrong": "differs"}),
        Result("two", "group", times | {"wrong": [20.0, 20.0], "fast": [8.0, 8.0]}),
    ]
    assert table.print_means(results) == {"group": pytest.approx(4)}


def test_all_three_engines_run_and_agree(bench):
    result = bench(DEMO)
    assert result["problems"] == {}
    assert {engine: len(times) for engine, times in result["milliseconds"].items()} == dict.fromkeys(
        ("restride", "onnxruntime", "openvino"), 2
    )


def test_layouts_mode_runs_every_forced_choice(bench):
    result = bench(DEMO, "--layouts")
    assert (len(result["milliseconds"]) + len(result["same_plan"]), result["problems"]) == (7, {})
    assert "split-view" in result["same_plan"]


def test_loading_mode_measures_memory(bench):
    assert min(bench(DEMO, "--loading", "--engines", "restride")["peak_megabytes"]["restride"]) > 0


def test_a_model_that_restride_cannot_run_fails_the_benchmark(bench, tmp_path):
    result = bench(unknown_operators(tmp_path / "m.onnx"), "--engines", "restride", status=1)
    assert "Frobnicate" in result["problems"]["restride"]


@pytest.fixture
def growing_history(tmp_path):
    """A model that appends its input to what it has seen, and a script that feeds that back."""
    path = tmp_path / "history.onnx"
    graph = "g (float[n] x, float[m] seen) => (float[k] all) { all = Concat<axis=0>(seen, x) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), path)
    calls = [{"x": VALUES[1:3], "seen": VALUES[:1]}, {"x": VALUES[3:4]}, {"x": VALUES[4:9]}]
    save_calls(calls, tmp_path / "calls.npz")
    return path, Script(load_calls(tmp_path / "calls.npz"), {"seen": 0})


@pytest.mark.parametrize("name", ["restride", "onnxruntime"])
def test_a_bound_script_feeds_outputs_back(build, growing_history, name):
    path, script = growing_history
    engine = ENGINES[name](Settings(1, build))
    engine.load(path, script.calls[0])
    bound = BoundScript(engine, script)
    bound.run()
    assert [outputs[0].tolist() for outputs in bound.outputs()] == [list(range(end)) for end in (3, 4, 9)]


@pytest.mark.parametrize("plain_run", [False, True])
def test_all_three_engines_agree_on_a_script(build, growing_history, plain_run):
    path, script = growing_history
    contenders = [Contender(name, name, Settings(1, build, plain_run=plain_run)) for name in ENGINES]
    result = measure_latency(Subject("history", "files", path, {}, script), contenders, contenders[1], 1, 0.001)
    assert (set(result.milliseconds), result.problems) == (set(ENGINES), {})


def test_a_disagreement_names_its_call():
    assert Criterion().disagreement([[VALUES], [VALUES + 9]], [[VALUES], [VALUES]]).startswith("call 1, output 0")


@pytest.mark.parametrize(("order", "agrees"), [([0, 2, 1], True), ([1, 0, 2], False), ([0, 1, 1], False)])
def test_detections_may_change_places_only_where_their_scores_tie(order, agrees):
    found = [VALUES[:12].reshape(3, 4), np.float32([0.9, 0.500001, 0.5]), np.array([3, 1, 1])]
    moved = [output[order] for output in found]
    assert (Criterion(arrange=in_any_order).disagreement([moved], [found]) is None) == agrees


@pytest.mark.parametrize(
    ("factors", "agrees"),
    [([1, 1.02, 1.2], True), ([1, 1.04, 1.04], False), ([1, 1, 1.3], False), ([1, 1, np.nan], False)],
)
def test_quantised_outputs_are_judged_by_their_median_and_their_worst(factors, agrees):
    found = QuantisedCriterion().disagreement([[VALUES * factor] for factor in factors], [[VALUES]] * 3)
    assert (found is None) == agrees
