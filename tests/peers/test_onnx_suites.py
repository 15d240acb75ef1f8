"""ONNX's own test suites: each case passes or is refused by name, and none that is listed as passing is lost.

After adding an operator, run with RESTRIDE_UPDATE_PASSING=1 to extend onnx_passing.txt.
"""

import json
import os
import subprocess
import sys
import warnings
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

PASSING = Path(__file__).with_name("onnx_passing.txt")
CASES = Path(__file__).parent.parent / "cases"

# Later releases no longer ship the suites' files, and cannot generate the ones that came from PyTorch.
RELEASE_WITH_DATA = "1.22.0"

# Cases whose expected values we hold to be wrong. They must still run.
DISPUTED_IN_SHIPPED = (
    # They take the output's length as fractional. onnx 1.24 corrects them, and those versions must pass.
    "test_resize_downsample_scales_*_align_corners",
)
DISPUTED_IN_INSTALLED = (
    # It counts taps beyond the padding, unlike onnx 1.22's version of it (which must pass) and ONNX Runtime.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    # They expect the precision of the fused operator from a chain of nodes that each round their result.
    "test_logsoftmax_small_log_probability_*_expanded*",
    "test_attention_4d_causal_fp16_expanded",
    # A float out of range is undefined. These expect 0, and onnx 1.22's versions (which must pass) that it wraps.
    "test_cast*_FLOAT*_to_*INT[24]*",
)


def verdicts(restride, folder):
    """Maps each case's name to its verdict and the cause."""
    done = subprocess.run([restride, "test", folder], capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode in (0, 1, 2), f"it crashed after:\n{done.stdout[-500:]}{done.stderr}"
    results = {}
    for line in done.stdout.splitlines()[:-1]:
        verdict, rest = line.split(" ", 1)
        path, _, cause = rest.partition(": ")
        results[Path(path).name] = (verdict, cause)
    assert set(results) == {case.name for case in folder.iterdir() if case.is_dir()}
    return results


def check_suite(restride, folder, suite, disputed):
    results = {
        name: (verdict, cause)
        for name, (verdict, cause) in verdicts(restride, folder).items()
        if verdict != "FAIL" or not any(fnmatch(name, pattern) for pattern in disputed)
    }
    wrong = [f"{name}: {cause}" for name, (verdict, cause) in results.items() if verdict not in ("PASS", "UNSUPPORTED")]
    assert not wrong, "\n".join(wrong)

    listed = set(PASSING.read_text(encoding="utf-8").split())
    if os.environ.get("RESTRIDE_UPDATE_PASSING"):
        listed |= {f"{suite}/{name}" for name, (verdict, _) in results.items() if verdict == "PASS"}
        PASSING.write_text("".join(f"{name}\n" for name in sorted(listed)), encoding="utf-8")
    expected = {name: result for name, result in results.items() if f"{suite}/{name}" in listed}
    lost = [f"{name}: {cause}" for name, (verdict, cause) in expected.items() if verdict != "PASS"]
    assert expected
    assert not lost, "\n".join(lost)


@pytest.fixture(scope="module")
def shipped_suites(build):
    target = build / f"onnx-{RELEASE_WITH_DATA}"
    if not target.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run([*install, "--target", target, f"onnx=={RELEASE_WITH_DATA}"], check=True)
    return target / "onnx/backend/test/data"


def write_tensors(folder, stem, values):
    for index, value in enumerate(values):
        # A model of sequences or optionals is refused before its data is read.
        if isinstance(value, np.ndarray | np.generic | onnx.TensorProto):
            tensor = value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value))
            onnx.save_tensor(tensor, folder / f"{stem}_{index}.pb")


def generate_node_suite(root):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        cases = collect_testcases(None)
    for case in cases:
        folder = root / case.name
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder / "model.onnx")
        (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}), encoding="utf-8")
        for index, (inputs, outputs) in enumerate(case.data_sets):
            data_set = folder / f"test_data_set_{index}"
            data_set.mkdir(exist_ok=True)
            write_tensors(data_set, "input", inputs)
            write_tensors(data_set, "output", outputs)


@pytest.mark.parametrize("suite", ["node", "simple", "pytorch-converted", "pytorch-operator"])
def test_shipped_suite(restride, shipped_suites, suite):
    check_suite(restride, shipped_suites / suite, suite, DISPUTED_IN_SHIPPED)


def test_node_suite_of_the_installed_release(restride, build):
    folder = build / f"onnx-{onnx.__version__}-node"
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.part")
        generate_node_suite(partial)
        partial.rename(folder)
    check_suite(restride, folder, "node", DISPUTED_IN_INSTALLED)


def test_cases_from_other_engines_bug_reports_all_pass(restride):
    assert {name: result for name, result in verdicts(restride, CASES).items() if result[0] != "PASS"} == {}
