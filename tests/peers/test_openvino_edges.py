"""IR whose meaning hangs on a detail: means, rounding and ties. The real OpenVINO says what is right."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset8
from openvino import opset15 as op
from test_convert import EXACT, convert, in_onnx_runtime  # noqa: F401
from test_openvino_read import layer, reals, run_in_openvino, save


@pytest.fixture
def check(infer, convert, tmp_path):  # noqa: F811
    """check(path, inputs) holds Restride against OpenVINO, and also what Restride converts the file to."""

    def run(path, inputs, exports=True):
        expected = run_in_openvino(path, inputs)
        results = [infer(path, inputs), run_in_openvino(convert(path, "again.xml", *EXACT), inputs)]
        if exports:
            results.append(in_onnx_runtime(convert(path, "back.onnx"), inputs))
        for outputs in results:
            for got, wanted in zip(outputs, expected, strict=True):
                np.testing.assert_allclose(got, wanted, 1e-5, 1e-5, strict=True)
        return expected[0]

    return run


def with_pre_process(folder, shapes, element, images=b"", version="IR_V10", dtype=np.float32):
    inputs = [op.parameter(shape, dtype, name=f"x{index}") for index, shape in enumerate(shapes)]
    path = folder / "model.xml"
    ov.serialize(ov.Model([op.negative(x) for x in inputs], inputs), path, path.with_suffix(".bin"), version)
    path.write_text(path.read_text().replace("</net>", f"{element}</net>"))
    path.with_suffix(".bin").write_bytes(images)
    return path


@pytest.mark.parametrize("version", ["IR_V10", "IR_V11"])
@pytest.mark.parametrize("shape", [[4, 2], [2, 3, 2], [3, 2, 2, 3], [1, 2, 2, 1, 3]])
@pytest.mark.parametrize("as_images", [False, True])
def test_means_are_subtracted(check, tmp_path, version, shape, as_images):
    size = 4 if len(shape) == 2 else 24
    means = [f'offset="{i * size}" size="{size}"' if as_images else f'value="{i}.5"' for i in range(2)]
    channels = f'<channel id="1"><mean {means[0]}/></channel><channel id="0"><mean {means[1]}/></channel>'
    element = f'<pre-process reference-layer-name=" x1 ">{channels}</pre-process>'
    path = with_pre_process(tmp_path, [shape, shape], element, reals(12).tobytes(), version)
    check(path, {"x0": reals(*shape), "x1": reals(*shape)})


def test_unnamed_means_are_for_the_first_image(check, tmp_path):
    shapes = [[1, 1], [1, 1, 1, 2], [1, 1, 1, 2]]
    element = '<pre-process><channel><mean offset="0" size="4"/></channel></pre-process>'
    path = with_pre_process(tmp_path, shapes, element, np.float16([7, 9]).tobytes(), dtype=np.float16)
    check(path, {f"x{index}": np.ones(shape, np.float32) for index, shape in enumerate(shapes)})


@pytest.mark.parametrize(
    ("name", "channels", "cause"),
    [
        ("y", "", 'no Parameter called "y"'),
        ("x0", '<channel><mean value="1"/></channel>', "has 2 channels"),
        ("x0", '<channel id="1"><mean value="1"/></channel>' * 2, "given twice"),
        ("x0", '<channel><mean offset="0" size="20"/></channel>' * 2, "has 16 bytes"),
        ("x0", '<channel><mean offset="4" size="16"/></channel>' * 2, "past the end"),
    ],
)
def test_faulty_means_are_refused(cli, tmp_path, name, channels, cause):
    element = f'<pre-process reference-layer-name="{name}">{channels}</pre-process>'
    assert cause in cli("run", with_pre_process(tmp_path, [[1, 2, 2, 2]], element, bytes(16)), status=2).stderr


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("transform", ["half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize(
    ("mode", "rounding"), [("nearest", "floor"), ("nearest", "ceil"), ("nearest", "simple"), ("linear_onnx", "floor")]
)
def test_a_third_of_nine_is_three(check, tmp_path, mode, rounding, transform, dynamic):
    attributes = {"mode": mode, "nearest_mode": rounding, "coordinate_transformation_mode": transform}
    attributes["shape_calculation_mode"] = "scales"
    shape = (1, 1, 9, 10)
    path = save(tmp_path, shape, lambda x: layer("Interpolate", x, [0.333333] * 2, [2, 3], **attributes), dynamic)
    # ONNX has no scale that gives both three rows and coordinates just past the whole numbers.
    assert check(path, {"x": reals(*shape)}, exports=mode != "nearest" or rounding == "floor").shape == (1, 1, 3, 3)


def test_pillows_bicubic_ignores_the_coefficient(check, tmp_path):
    attributes = {"mode": "bicubic_pillow", "shape_calculation_mode": "sizes", "cube_coeff": -0.75}
    path = save(tmp_path, (1, 2, 4, 7), lambda x: layer("Interpolate", x, [5, 3], [2, 3], **attributes))
    check(path, {"x": reals(1, 2, 4, 7)}, exports=False)


def test_a_computed_scale_has_the_same_slack(check, tmp_path):
    x, scales = op.parameter([1, 1, 9, 6], np.float32, name="x"), op.parameter([2], np.float32, name="s")
    y = layer("Interpolate", x, scales, [2, 3], mode="linear_onnx", shape_calculation_mode="scales")
    ov.save_model(ov.Model([y], [x, scales]), tmp_path / "model.xml")
    inputs = {"x": reals(1, 1, 9, 6), "s": np.float32([0.333333, 1.666666])}
    assert check(tmp_path / "model.xml", inputs).shape == (1, 1, 3, 10)


@pytest.mark.parametrize("low", [0, -1, -127, -128, -255])
@pytest.mark.parametrize("form", ["alone", "to_bytes", "after_relu"])
def test_fake_quantize_rounds_ties_to_an_even_level(check, tmp_path, low, form):
    def make(x):
        bounds = [low / 2, (low + 255) / 2]
        if form == "to_bytes":
            return op.convert(layer("FakeQuantize", x, *bounds, -128.0, 127.0, levels=256), "i8")
        return layer("FakeQuantize", op.relu(x) if form == "after_relu" else x, *bounds, *bounds, levels=256)

    check(save(tmp_path, (1, 1201), make), {"x": np.arange(-600, 601, dtype=np.float32)[None] / 4})


def test_an_integer_matmul_rounds_ties_likewise(infer, plan, tmp_path):
    random = np.random.default_rng(0)
    x, weights = random.integers(0, 4, (5, 32)).astype(np.float32), random.integers(-3, 4, (32, 24), np.int8)

    def make(x):
        levels = layer("FakeQuantize", x, 0.0, 255.0, 0.0, 255.0, levels=256)
        sums = op.matmul(levels, layer("Multiply", op.convert(op.constant(weights), "f32"), 0.5), False, False)
        return layer("FakeQuantize", sums, -127.0, 128.0, -127.0, 128.0, levels=256)

    path = save(tmp_path, x.shape, make)
    assert "QuantizedMatMul" in str(plan(path))
    np.testing.assert_array_equal(infer(path, {"x": x})[0], np.rint(x @ weights / 2 + 127) - 127)


@pytest.mark.parametrize("output", ["i64", "i32", "f32"])
@pytest.mark.parametrize("bounds", [(0.5, 4.5, 1.5), (4.5, 0.5, -1.5), (0, 2, 0.5), (0, 4.5, 1), (-2.5, 2.5, 1)])
def test_range_counts_before_it_converts(check, tmp_path, output, bounds):
    path = save(tmp_path, (), lambda x: layer("Range", x, *map(float, bounds[1:]), output_type=output))
    assert len(check(path, {"x": np.array(bounds[0], np.float32)})) == len(np.arange(*bounds))


def test_converting_keeps_the_ranges_and_all_names_of_inputs_and_outputs(convert, tmp_path):  # noqa: F811
    x = op.parameter(ov.PartialShape("[2..8,?,..5,3..,4]"), np.float32, name="x")
    y = op.relu(x)
    x.output(0).get_tensor().set_names({"x", "17", "a,b"})
    y.output(0).get_tensor().set_names({"y", "logits"})
    source = ov.Model([y], [x])
    ov.save_model(source, tmp_path / "model.xml")
    model = ov.Core().read_model(convert(tmp_path / "model.xml", "out.xml"))
    assert (model.input().names, model.output().names) == (source.input().names, source.output().names)
    assert model.input().partial_shape == x.partial_shape
    model = ov.Core().read_model(convert(tmp_path / "model.xml", "out.xml", "--input", "17[?,1..2,?,?,4]"))
    assert (model.input().names, str(model.input().partial_shape)) == (source.input().names, "[?,1..2,?,?,4]")


def test_a_range_may_end_past_its_type(infer, tmp_path):
    path = save(tmp_path, (), lambda x: layer("Range", 250, op.convert(x, "i32"), 2, output_type="u8"))
    assert infer(path, {"x": np.array(256, np.float32)})[0].tolist() == [250, 252, 254]


@pytest.mark.parametrize("shape", [(2, 3, 3), (2, 2, 3), (2, 1, 3), (1, 3, 2, 2), (1, 4, 2, 3)])
def test_prelu_places_its_slopes_as_if_the_dims_were_known(infer, tmp_path, shape):
    inputs = {"x": -np.ones(shape, np.float32)}
    expected = run_in_openvino(save(tmp_path, shape, lambda x: layer("PRelu", x, [1.0, 2.0, 3.0])), inputs)
    path = save(tmp_path, shape, lambda x: layer("PRelu", x, [1.0, 2.0, 3.0]), dynamic=True)
    np.testing.assert_array_equal(infer(path, inputs), expected)


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_maximum_of_a_window_in_the_padding_is_finite(check, tmp_path, dynamic):
    path = save(tmp_path, (1, 1, 3), lambda x: opset8.max_pool(x, [2], [1], [1], [1], [2], "ceil"), dynamic)
    assert np.isfinite(check(path, {"x": np.float32([[[1, 2, 3]]])}, exports=False)).all()
