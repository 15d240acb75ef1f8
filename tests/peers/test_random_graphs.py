"""A sample of the random graphs, judged by ONNX Runtime, which shares neither shape rules nor references with them.

RANDOM_GRAPHS in the environment sets their number, for a long run.
"""

import json
import os
import re
import subprocess

import numpy as np
import onnxruntime
import pytest

COUNT = int(os.environ.get("RANDOM_GRAPHS", "100"))

# ONNX Runtime's output is shorter than the specification's where a stride exceeds the kernel. It drops a Cast to
# float16 before a node that it computes in float32, and on AVX2 its products of uint8 and int8 saturate.
DISPUTED = re.compile(r"ConvTranspose\([^}]*auto_pad=SAME|float16|MatMulInteger")


@pytest.fixture
def graphs(build, tmp_path):
    """The paths of the graphs' texts, each with its ONNX form beside it."""
    subprocess.run([build / "tests" / "random_graphs_test", "1", str(COUNT), tmp_path], check=True, timeout=600)
    return [tmp_path / f"{seed}.rir" for seed in range(1, COUNT + 1)]


def last_shapes(path):
    runs = [line.split()[2:] for line in path.read_text().splitlines() if line.startswith("# run")]
    return [json.loads(shape) for shape in runs[-1]]


def in_onnx_runtime(path):
    """The inputs and the outputs. There are none where ONNX Runtime lacks a kernel, or refuses the sizes."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    random = np.random.default_rng(int(path.stem))
    try:
        session = onnxruntime.InferenceSession(path.with_suffix(".onnx"), options)
        inputs = {
            given.name: random.uniform(-2, 2, shape).astype(np.float32)
            for given, shape in zip(session.get_inputs(), last_shapes(path), strict=True)
        }
        return inputs, session.run(None, inputs)
    except (errors.NotImplemented, errors.Fail, errors.InvalidArgument, errors.RuntimeException):
        return None, None


def agrees(ours, theirs):
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return False
    if ours.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    return np.allclose(ours, theirs, 0, 1e-4 * np.abs(theirs[np.isfinite(theirs)]).max(initial=1), equal_nan=True)


def test_random_graphs_give_the_results_of_onnx_runtime(graphs, infer):
    compared, differing = 0, []
    for path in graphs:
        # ONNX Runtime's kernels each treat empty tensors in their own way, and its GRU aborts on one.
        if DISPUTED.search(path.read_text()) or any(0 in shape for shape in last_shapes(path)):
            continue
        inputs, expected = in_onnx_runtime(path)
        if expected is None or not all(array.size for array in expected):
            continue
        outputs = infer(path, inputs, "--threads", "1")
        # The mean of nothing is undefined: NaN here, and 0 there.
        if "ReduceMean" in path.read_text() and any(np.isnan(output).any() for output in outputs):
            continue
        compared += 1
        differing += [
            f"seed {path.stem}, output {index}"
            for index, pair in enumerate(zip(outputs, expected, strict=True))
            if not agrees(*pair)
        ]
    assert not differing, "; ".join(differing)
    assert compared > 0.5 * COUNT
