"""The rarer layers, written by the real OpenVINO and compared with it."""

import itertools

import numpy as np
import pytest
from openvino import opset15 as op
from test_onnx_rare import REGIONS, assert_close
from test_openvino_read import case, layer, reals, run_in_openvino, save

BOXES = np.random.default_rng(0).integers(1, 9, (2, 40, 4)).astype(np.float32)


def suppression(*operands, **attributes):
    return (2, 3, 40), lambda x: layer("NonMaxSuppression", BOXES, x, *operands, **attributes)


def cases():
    yield "non_zero", ((3, 4, 5), lambda x: layer("NonZero", op.relu(x), output_type="i32"))
    yield "unique", ((9, 7), lambda x: layer("Unique", op.floor(x), sorted=False, index_element_type="i32"))
    yield "unique_rows", ((30, 2), lambda x: layer("Unique", op.floor(x), 0, sorted=True, count_element_type="i32"))
    for encoding, descending in itertools.product(["corner", "center"], [True, False]):
        order = {"box_encoding": encoding, "sort_result_descending": descending}
        yield f"suppress_{encoding}_{descending}", suppression(30, 0.25, -0.5, **order, output_type="i32")
    yield "suppress_without_least_score", suppression(30, 0.5)
    for mode, alignment in itertools.product(["avg", "max"], ["asymmetric", "half_pixel", "half_pixel_for_nn"]):
        grid = {"pooled_h": 3, "pooled_w": 2, "sampling_ratio": 0, "spatial_scale": 0.25}
        yield (
            f"align_{mode}_{alignment}",
            case("ROIAlign", REGIONS, [1, 0, 1, 0], mode=mode, aligned_mode=alignment, **grid),
        )
    for mode, padding in itertools.product(["bilinear", "bicubic", "nearest"], ["zeros", "border", "reflection"]):
        modes = {"mode": mode, "padding_mode": padding, "align_corners": padding == "border"}
        yield f"sample_{mode}_{padding}", case("GridSample", reals(2, 3, 6, 2), **modes)
    for pads, mixes_padding in itertools.product(["explicit", "same_upper"], [True, False]):
        window = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [1, 0], "pads_end": [0, 2], "auto_pad": pads}
        groups = {"group": 2, "deformable_group": 2, "bilinear_interpolation_pad": mixes_padding}
        operands = reals(2, 24, 5, 7), reals(6, 2, 2, 3), reals(2, 12, 5, 7)
        yield f"deform_{pads}_{mixes_padding}", case("DeformableConvolution", *operands, **window, **groups)
    for kind in ["DFT", "IDFT", "RDFT", "IRDFT"]:
        yield kind, case(kind, [1, 2], shape=(3, 6, 5, 2))
        yield f"{kind}_resized", case(kind, [-1, 0], [2, 3 if "R" in kind else -1], shape=(3, 6, 5, 2))


CASES = dict(cases())


@pytest.mark.parametrize("name", CASES)
def test_layer_means_what_it_does_in_openvino(cli, infer, tmp_path, name):
    shape, make = CASES[name]
    inputs = {"x": reals(*shape)}
    expected = run_in_openvino(save(tmp_path, shape, make), inputs)
    assert_close(infer(tmp_path / "model.xml", inputs), expected)
    cli("convert", tmp_path / "model.xml", "--output_model", tmp_path / "again.xml", "--compress_to_fp16", "False")
    assert_close(run_in_openvino(tmp_path / "again.xml", inputs), expected)
    assert_close(infer(save(tmp_path, shape, make, dynamic=True), inputs), expected)


def test_random_integers_cover_their_range(infer, tmp_path):
    path = save(tmp_path, (999,), lambda x: op.random_uniform(op.shape_of(x), np.int32(-2), np.int32(3), "i32", 1, 2))
    (draws,) = infer(path, {"x": reals(999)})
    assert (draws.dtype, set(draws.tolist())) == (np.int32, {-2, -1, 0, 1, 2})
