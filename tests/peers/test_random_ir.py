"""The IR of a sample of the random graphs, in the real OpenVINO.

RANDOM_IR in the environment gives the first seed and the number of graphs, as in "1,5000", for a long run.
"""

import os
import subprocess

import numpy as np
from isolated_openvino import openvino  # noqa: F401
from test_random_graphs import agrees, last_shapes

from workloads import read_graph

EXACT = ("--compress_to_fp16", "False")
FIRST, COUNT = map(int, os.environ.get("RANDOM_IR", "1,100").split(","))


def inputs_for(path):
    random = np.random.default_rng(int(path.stem))
    names = [value.name for value in read_graph(path.with_suffix(".onnx")).input]
    arrays = [np.asarray(random.uniform(-2, 2, shape), np.float32) for shape in last_shapes(path)]
    if "may hold NaNs" in path.read_text():
        for array in arrays:
            spots = random.random(array.shape) < 0.02
            array[spots] = random.choice([np.nan, np.inf, -np.inf], spots.sum())
    return dict(zip(names, arrays, strict=True))


def difference(outputs, expected):
    if isinstance(outputs, str):
        return outputs
    wrong = [index for index, pair in enumerate(zip(outputs, expected, strict=True)) if not agrees(*pair)]
    return f"outputs {wrong} differ" if wrong else None


def convert(restride, source):
    """None if IR cannot express the graph."""
    written = source.with_suffix(".xml")
    done = subprocess.run([restride, source, "-o", written, *EXACT], capture_output=True, text=True)
    assert not done.returncode or "cannot express" in done.stderr, done.stderr
    return None if done.returncode else written


def test_random_ir_is_right_wherever_openvino_gets_the_onnx_file_right(build, restride, infer, openvino, tmp_path):  # noqa: F811
    subprocess.run([build / "tests" / "random_graphs_test", str(FIRST), str(COUNT), tmp_path], check=True, timeout=600)
    right, faults = 0, []
    for source in [tmp_path / f"{seed}.rir" for seed in range(FIRST, FIRST + COUNT)]:
        # NumPy has no bfloat16.
        if "bfloat16" in source.read_text() or not (written := convert(restride, source)):
            continue
        inputs = inputs_for(source)
        expected = infer(source, inputs, "--threads", "1")
        found = difference(openvino.run(written, inputs), expected)
        right += found is None
        if found and not difference(openvino.run(source.with_suffix(".onnx"), inputs), expected):
            # An earlier graph may have spoilt OpenVINO's memory.
            openvino.close()
            if found := difference(openvino.run(written, inputs), expected):
                faults.append(f"seed {source.stem}: {found}")
    assert not faults, "\n".join(faults)
    assert right > COUNT / 2
