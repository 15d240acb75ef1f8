"""The benchmark's models against ONNX Runtime, and what their plans must look like."""

import functools

import onnxruntime
import pytest

from agreement import disagreement, rounded_outputs
from networks import NETWORKS
from operator_graphs import OPERATOR_GRAPHS
from restride_api import LAYOUTS, SPLIT_MODES, Choices, Model, open_library
from workloads import random_inputs, read_graph

NAMES = [*OPERATOR_GRAPHS, *(pytest.param(name, marks=pytest.mark.networks) for name in NETWORKS)]


@functools.lru_cache(maxsize=1)
def oracle(path):
    graph = read_graph(path)
    inputs = random_inputs(graph)
    has_split = any(node.op_type == "Split" for node in graph.node)
    return inputs, onnxruntime.InferenceSession(path).run(None, inputs), rounded_outputs(graph), has_split


def count_steps(report, op, executed=True):
    return sum(step["op"] == op and step["executed"] == executed for step in report["steps"])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", NAMES)
def test_results_match_in_every_layout_and_split_mode(build, workload, name, layout):
    inputs, expected, rounded, has_split = oracle(workload(name))
    variants = [Choices(layout=layout, split=mode) for mode in (SPLIT_MODES if has_split else ["auto"])]
    for choices in [*variants, Choices(layout=layout, strided_outputs=True)]:
        model = Model(open_library(build), workload(name), 2, choices)
        model.set_inputs(inputs)
        model.run()
        assert disagreement(model.outputs(), expected, rounded) is None, choices


@pytest.mark.parametrize(
    ("name", "options", "executed_splits", "reorders"),
    [
        ("split96", ["--split", "view"], 0, 96),
        ("split96", ["--split", "copy"], 1, 0),
        ("split96", [], 1, 0),
        ("split96", ["--strided-outputs"], 0, 0),
        ("split96_towers", [], 0, 0),
    ],
)
def test_a_split_copies_only_when_that_pays(plan, workload, name, options, executed_splits, reorders):
    report = plan(workload(name), *options)
    assert count_steps(report, "Split") == executed_splits
    assert count_steps(report, "Split", executed=False) == 1 - executed_splits
    assert count_steps(report, "Reorder") == reorders


@pytest.mark.networks
@pytest.mark.parametrize("name", ["resnet50", "googlenet", "mobilenet_v2"])
def test_a_plain_network_has_at_most_one_reorder(plan, workload, name):
    assert count_steps(plan(workload(name)), "Reorder") <= 1


@pytest.mark.networks
@pytest.mark.parametrize("name", ["googlenet", "densenet121"])
def test_concats_copy_nothing(plan, workload, name):
    report = plan(workload(name))
    assert count_steps(report, "Concat") == 0
    assert count_steps(report, "Concat", executed=False) > 0
