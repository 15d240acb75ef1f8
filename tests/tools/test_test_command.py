"""`restride test`, on folders whose verdicts are known."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from sample_models import difference, unknown_operators

ONES = np.ones(3, np.float32)


def write_data_set(folder, number, inputs, outputs):
    data_set = folder / f"test_data_set_{number}"
    data_set.mkdir()
    for stem, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data_set / f"{stem}_{index}.pb")


def write_case(folder, computed, expected):
    """The model gives `computed`, and the case expects `expected`."""
    difference(folder / "model.onnx", computed.shape, helper.np_dtype_to_tensor_dtype(computed.dtype))
    write_data_set(folder, 0, [computed, np.zeros_like(computed)], [expected])
    return folder


@pytest.mark.parametrize(
    ("computed", "expected", "passes"),
    [
        (ONES, ONES * 1.0009, True),
        (ONES, ONES * 1.0011, False),
        (np.float32([np.nan, np.inf]), np.float32([np.nan, np.inf]), True),
        (np.float32([np.nan]), np.float32([1]), False),
        (np.float32([1]), np.float32([np.inf]), False),
        (np.int64([2**60 + 1]), np.int64([2**60 + 1]), True),
        (np.int64([2**60 + 1]), np.int64([2**60]), False),
        (np.int32([100000]), np.int32([100001]), False),
        (ONES, ONES.reshape(1, 3), False),
        (ONES, ONES.astype(np.float64), False),
    ],
)
def test_results_are_held_to_onnxs_tolerances(cli, tmp_path, computed, expected, passes):
    done = cli("test", write_case(tmp_path, computed, expected), status=0 if passes else 1)
    assert done.stdout.startswith("PASS " if passes else "FAIL ")


def test_data_json_sets_the_tolerances(cli, tmp_path):
    write_case(tmp_path, ONES, ONES * 1.05)
    (tmp_path / "data.json").write_text('{"note": {"rtol": 0}, "atol": 1e-7, "rtol" : 0.1}', "utf-8-sig")
    cli("test", tmp_path)


@pytest.mark.parametrize("contents", ['{"rtol": 1,5}', '{"rtol": "0.1"}', '{"atol": -1}', "rtol = 0.1"])
def test_a_bad_data_json_is_an_error(cli, tmp_path, contents):
    (write_case(tmp_path, ONES, ONES) / "data.json").write_text(contents)
    assert "data.json" in cli("test", tmp_path, status=2).stdout


def test_an_expected_output_that_the_model_lacks_fails(cli, tmp_path):
    difference(tmp_path / "model.onnx", [3])
    write_data_set(tmp_path, 0, [ONES, 0 * ONES], [ONES, ONES])
    assert "output_1.pb" in cli("test", tmp_path, status=1).stdout


@pytest.mark.parametrize("name", ["input_2.pb", "input_7.pb", "input_01.pb", "input_b.pb", "input.pb", "input_2.npy"])
@pytest.mark.parametrize(("stem", "status"), [("input", 2), ("output", 1)])
def test_a_file_that_nothing_reads_is_no_pass(cli, tmp_path, name, stem, status):
    name = name.replace("input", stem)
    unused = write_case(tmp_path, ONES, ONES) / "test_data_set_0" / name
    onnx.save_tensor(numpy_helper.from_array(ONES, "unknown"), unused, "protobuf")
    assert name in cli("test", tmp_path, status=status).stdout


def test_notes_and_copies_beside_the_files_do_no_harm(cli, tmp_path):
    data_set = write_case(tmp_path, ONES, ONES) / "test_data_set_0"
    (data_set / "inputs.txt").write_text("How these were made")
    np.save(data_set / "output_0.npy", ONES)
    cli("test", tmp_path)


def test_every_data_set_is_run(cli, tmp_path):
    write_case(tmp_path, ONES, ONES)
    write_data_set(tmp_path, 1, [ONES, ONES], [ONES])
    assert "test_data_set_1" in cli("test", tmp_path, status=1).stdout


def test_a_wrong_result_outranks_an_unsupported_model(cli, tmp_path):
    write_case(tmp_path / "good", ONES, ONES)
    write_data_set(unknown_operators(tmp_path / "novel" / "model.onnx").parent, 0, [ONES[:2]], [ONES[:2]])
    done = cli("test", tmp_path, status=2)
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["PASS", "UNSUPPORTED", "1"]
    assert "Frobnicate" in done.stderr

    write_case(tmp_path / "wrong", ONES, -ONES)
    assert "1 passed, 1 failed, 1 unsupported" in cli("test", tmp_path, status=1).stdout


def test_nothing_to_check_is_no_pass(cli, tmp_path):
    assert "model.onnx" in cli("test", tmp_path, status=2).stderr
    assert "absent" in cli("test", tmp_path / "absent", status=2).stderr
    difference(tmp_path / "model.onnx", [3])
    assert "test_data_set_0" in cli("test", tmp_path, status=2).stderr
    write_data_set(tmp_path, 0, [ONES, ONES], [])
    assert "output_0.pb" in cli("test", tmp_path, status=2).stderr
