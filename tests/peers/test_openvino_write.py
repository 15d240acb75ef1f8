"""The IR that Restride writes, in the real OpenVINO, where a layer of the same name would give another result."""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from isolated_openvino import openvino  # noqa: F401
from test_convert import (
    CASES,
    EXACT,
    compiled,
    convert,  # noqa: F401
    failure_of,
    in_onnx_runtime,
    in_openvino,
    mismatch_in,
    save_model,
)

# OpenVINO's own reader of ONNX gets these wrong, which is no excuse.
RIGHT_ONLY_AS_IR = ("convinteger_sums_past_2_to_24", "quantize_ties_odd_zero_point")


@pytest.fixture
def written(convert, tmp_path):  # noqa: F811
    """written(text, w=array) gives the IR of a model in ONNX's syntax."""
    return lambda text, **constants: convert(save_model(tmp_path / "m.onnx", text, **constants), "m.xml", *EXACT)


def layer_types(path):
    return {layer.get("type") for layer in ElementTree.parse(path).iter("layer")}


@pytest.mark.parametrize(("op", "function"), [("Greater", np.greater), ("GreaterOrEqual", np.greater_equal)])
def test_a_nan_is_not_greater_on_any_cpu(written, op, function):
    path = written(f"m (float[5,1] a, float[5] b) => (bool[5,5] y) {{y = {op}(a, b)}}")
    values = np.float32([np.nan, -np.inf, 1, 2, np.inf])
    np.testing.assert_array_equal(in_openvino(path, [values[:, None], values])[0], function(values[:, None], values))
    # Only AVX-512 shows the fault of these layers.
    assert not layer_types(path) & {"Greater", "GreaterEqual"}


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_a_cases_ir_is_right_wherever_openvino_gets_the_onnx_file_right(restride, tmp_path, case):
    failure = failure_of(restride, case, tmp_path / "case.xml")
    assert failure is None or (case.name not in RIGHT_ONLY_AS_IR and mismatch_in(case, case / "model.onnx"))


@pytest.mark.parametrize("dims", ["3", "n"])
@pytest.mark.parametrize(
    "body",
    [
        "p2 = Identity(q) q2 = Identity(p) r2 = Identity(r)",
        "p2 = Identity(q) q2 = Identity(r) r2 = Identity(p)",
        "p2 = Identity(r) q2 = Identity(p) r2 = Identity(q)",
        "p2 = Add(p, r) q2 = Identity(p) r2 = Identity(p)",
        "p2 = Add(q, r) q2 = Identity(p2) r2 = Identity(p)",
        "p2 = Add(p, r) q2 = Mul(p, one) r2 = Concat<axis=0>(q)",
        "p2 = Add(p, r) u = Unsqueeze(p, zero) q2 = Squeeze(u, zero) r2 = Slice(q, zero, far)",
        "p2 = Add(p, r) both = Concat<axis=0>(q, p) r2, q2 = Split<num_outputs=2>(both)",
        "p2 = Add(p, r) q2 = Identity(a) r2 = Identity(q)",
        """odd = Mod(i, two) swaps = Cast<to=9>(odd) r2 = Add(r, p) p2, q2 = If(swaps) <
           then_branch = t () => (float[?] t1, float[?] t2) {t1 = Identity(q) t2 = Identity(p)},
           else_branch = e () => (float[?] e1, float[?] e2) {e1 = Identity(r) e2 = Identity(r)}>""",
        """r2 = Add(r, p) p2, q2 = Loop(two, yes, r, p) <body = inner (int64 j, bool g, float[?] s, float[?] t)
           => (bool g2, float[?] s2, float[?] t2) {g2 = Identity(g) s2 = Add(t, q) t2 = Identity(s)}>""",
    ],
)
def test_a_loop_hands_carried_values_on(written, tmp_path, dims, body):
    vectors = ", ".join(f"float[{dims}] {{}}{end}" for end in ["", "", ""])
    path = written(
        f"""m ({vectors.format(*"abc")}, int64 count) => ({vectors.format(*"xyz")}, float[?,{dims}] all) {{
            x, y, z, all = Loop(count, yes, a, b, c) <body = b (int64 i, bool go, {vectors.format(*"pqr")})
            => (bool on, {vectors.format("p2", "q2", "r2")}, float[{dims}] item) {{
            on = Identity(go) item = Identity(q) {body}}}>}}""",
        yes=np.array(True),
        one=np.array(1, np.float32),
        two=np.array(2),
        zero=np.int64([0]),
        far=np.int64([2**40]),
    )
    model = compiled(path)
    for count in [1, 2, 5]:
        inputs = dict(zip("abc", np.float32([[1, 2, 3], [10, 20, 30], [100, 200, 300]]), strict=True))
        inputs["count"] = np.array(count)
        for got, wanted in zip(model(inputs).to_tuple(), in_onnx_runtime(tmp_path / "m.onnx", inputs), strict=True):
            np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(("count", "condition"), [(0, True), (-1, True), (3, False), (3, True)])
def test_a_loop_without_iterations_gives_its_first_values(written, count, condition):
    path = written("""m (int64 n, bool c, int32[2] a) => (int32[2] y) {y = Loop(n, c, a) <body =
        b (int64 i, bool go, int32[2] p) => (bool on, int32[2] p2) {on = Identity(go) p2 = Add(p, p)}>}""")
    a = np.int32([5, 2**24 + 1])
    (y,) = in_openvino(path, [np.array(count), np.array(condition), a])
    np.testing.assert_array_equal(y, a << max(count * condition, 0))


def test_a_loop_carries_on_what_it_reads_from_outside(written):
    path = written("""m (int64 n, bool c, float[k] a, float[k] b) => (float[k] y, float[?,k] all) {
        y, all = Loop(n, c, a) <body = b (int64 i, bool go, float[k] p) => (bool on, float[k] p2, float[k] item)
        {on = Identity(go) p2 = Identity(b) item = Add(p, b)}>}""")
    y, items = in_openvino(path, [np.array(2), np.array(True), np.float32([1]), np.float32([10])])
    assert (y.tolist(), items.tolist()) == ([10], [[11], [20]])


def test_a_scan_hands_states_on(written):
    path = written("""m (float[2] a, float[2] b, float[4,2] x) => (float[2] y, float[2] z, float[4,2] delayed) {
        y, z, delayed = Scan(a, b, x) <num_scan_inputs=1, body = b (float[2] p, float[2] q, float[2] item)
        => (float[2] p2, float[2] q2, float[2] out) {p2 = Identity(item) q2 = Identity(p) out = Identity(q)}>}""")
    rows = np.arange(12, dtype=np.float32).reshape(6, 2)
    y, z, delayed = in_openvino(path, [rows[1], rows[0], rows[2:]])
    np.testing.assert_array_equal([*delayed, z, y], rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("op", "function"), [("ReduceMax", np.max), ("ReduceMin", np.min)])
def test_the_extreme_of_infinities_is_infinite(written, op, function, dtype):
    kind = "float" if dtype == np.float32 else "float16"
    text = f"m ({kind}[5,n] x) => ({kind}[5] y) {{extreme = {op}<keepdims=0>(x, axes) y = Mul(extreme, quarter)}}"
    model = compiled(written(text, axes=np.int64([1]), quarter=np.array(0.25, dtype)))
    for length in [1, 3, 40]:
        x = np.array([[-np.inf], [np.inf], [np.finfo(dtype).min], [np.finfo(dtype).max], [-np.inf]], dtype)
        x = x.repeat(length, 1)
        x[-1, -1] = 3
        np.testing.assert_array_equal(model(x)[0], function(x, 1) / 4)


def high_bytes(dtype, *shape):
    return np.random.default_rng(len(shape)).integers(np.iinfo(dtype).max - 40, np.iinfo(dtype).max, shape, dtype)


@pytest.mark.parametrize(("terms", "declared"), [(300, 300), (3001, 3001), (9001, 9001), (30001, 30001), (9001, "k")])
@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("a_zero", [0, 255])
def test_matmul_integer_is_exact(written, infer, terms, declared, is_constant, a_zero):
    a, b = high_bytes(np.uint8, 2, terms) - np.uint8(a_zero and 200), high_bytes(np.int8, terms, 3)
    zeros = {"az": np.array(a_zero, np.uint8), "bz": np.int8([-128, 0, -77])}
    inputs = {"a": a} if is_constant else {"a": a, "b": b}
    second = "" if is_constant else f", int8[{declared},3] b"
    text = f"m (uint8[2,{declared}] a{second}) => (int32[2,3] y) {{y = MatMulInteger(a, b, az, bz)}}"
    path = written(text, **zeros, **({"b": b} if is_constant else {}))
    expected = (a.astype(np.int64) - a_zero) @ (b.astype(np.int64) - zeros["bz"])
    np.testing.assert_array_equal(in_openvino(path, inputs)[0], expected)
    np.testing.assert_array_equal(infer(path, inputs)[0], expected)


@pytest.mark.parametrize(("channels", "group"), [(32, 1), (256, 2), (2000, 1)])
def test_conv_integer_is_exact(written, tmp_path, channels, group):
    x = high_bytes(np.uint8, 1, channels * group, 4, 4)
    text = f"""m (uint8[1,{channels * group},4,4] x) => (int32[1,4,4,4] y)
               {{y = ConvInteger<group={group}, pads=[1,1,1,1]>(x, w, xz)}}"""
    path = written(text, w=high_bytes(np.uint8, 4, channels, 3, 3), xz=np.array(3, np.uint8))
    np.testing.assert_array_equal(in_openvino(path, [x])[0], in_onnx_runtime(tmp_path / "m.onnx", {"x": x})[0])


def test_sums_that_cannot_be_exact_are_refused(cli, tmp_path):
    text = "m (uint8[1,5000000] a, uint8[5000000,1] b) => (int32[1,1] y) {y = MatMulInteger(a, b)}"
    assert "too many terms" in cli(save_model(tmp_path / "m.onnx", text), "-o", tmp_path, status=2).stderr


@pytest.mark.parametrize("zero", [np.uint8(0), np.uint8(1), np.uint8(255), np.int8(-128), np.int8(-3), np.int8(127)])
def test_quantising_rounds_ties_to_even(written, infer, zero):
    x = np.arange(-600, 600, dtype=np.float32) / 4
    text = f"""m (float[1200] x) => ({zero.dtype}[1200] y, float[1200] back)
               {{y = QuantizeLinear(x, s, z) again = QuantizeLinear(x, s, z) back = DequantizeLinear(again, s, z)}}"""
    path = written(text, s=np.array(0.5, np.float32), z=np.array(zero))
    expected = np.clip(np.rint(x * 2) + zero, np.iinfo(zero).min, np.iinfo(zero).max)
    for outputs in [in_openvino(path, [x]), infer(path, {"x": x})]:
        np.testing.assert_array_equal(outputs, [expected, (expected - zero) / 2])


@pytest.mark.parametrize("zero", [32, 33])
@pytest.mark.parametrize("pool", ["AveragePool<kernel_shape=[3,3]>", "GlobalAveragePool"])
def test_the_means_of_quantised_values_are_rounded_once(written, tmp_path, pool, zero):
    text = f"""m (float[1,16,3,3] x) => (float[1,16,1,1] y) {{q = QuantizeLinear(x, s) d = DequantizeLinear(q, s)
        means = {pool}(d) r = QuantizeLinear(means, t, z) y = DequantizeLinear(r, t, z)}}"""
    path = written(text, s=np.array(1, np.float32), t=np.array(0.125, np.float32), z=np.array(zero, np.uint8))
    x = np.random.default_rng(0).integers(0, 20, (1, 16, 3, 3)).astype(np.float32)
    np.testing.assert_array_equal(in_openvino(path, [x])[0], np.rint(x.mean((2, 3), keepdims=True) * 8) / 8)


def test_log_sum_exp_keeps_a_nan_wherever_it_stands(written):
    path = written("m (float[32,2] x) => (float[32,1] y) {y = ReduceLogSumExp(x, axes)}", axes=np.int64([1]))
    x = np.tile(np.float32([[2, np.nan], [np.nan, 2], [1, 2], [-np.inf, np.inf]]), (8, 1))
    expected = np.log(np.exp(x).sum(1, keepdims=True))
    np.testing.assert_allclose(in_openvino(path, [x])[0], expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(3,), (4, 3), (3, 2, 1, 3)])
def test_a_product_with_a_vector_may_be_scaled(written, shape):
    x, vector = np.arange(np.prod(shape), dtype=np.float32).reshape(shape), np.float32([1, -2, 4])
    dims, kept = (f"[{','.join(map(str, sizes))}]" if sizes else "" for sizes in (shape, shape[:-1]))
    text = f"m (float{dims} x) => (float{kept} y) {{product = MatMul(x, vector) y = Mul(product, half)}}"
    path = written(text, vector=vector, half=np.array(0.5, np.float32))
    np.testing.assert_array_equal(in_openvino(path, [x])[0], x @ vector / 2, strict=True)


@pytest.mark.parametrize("kind", ["INT4", "UINT4", "UINT8"])
@pytest.mark.parametrize(("depth", "axis", "block"), [(64, 0, 32), (70, 0, 32), (64, 0, 64), (64, 0, 128), (64, 1, 16)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_weights_in_blocks(written, openvino, kind, depth, axis, block, has_zeros):  # noqa: F811
    random = np.random.default_rng(0)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    weights, x = random.integers(0, 8, (depth, 48)), random.standard_normal((3, depth), np.float32)
    shape = [-(-size // block) if index == axis else size for index, size in enumerate(weights.shape)]
    scales, zeros = random.random(shape, np.float32), random.integers(0, 8, shape) * has_zeros
    text = f"""m (float[3,{depth}] x) => (float[3,48] y) {{
        w = DequantizeLinear<axis={axis}, block_size={block}>(q, s{", z" * has_zeros}) y = MatMul(x, w)}}"""
    path = written(text, q=weights.astype(dtype), s=scales, z=zeros.astype(dtype))
    blocks = np.arange(weights.shape[axis]) // block
    expected = x @ ((weights - zeros.take(blocks, axis)) * scales.take(blocks, axis))
    np.testing.assert_allclose(openvino.run(path, {"x": x})[0], expected, atol=1e-3)


@pytest.mark.parametrize("dims", ["9,10", "h,w"])
def test_resize_gains_no_row_from_openvinos_slack(written, infer, tmp_path, dims):
    text = f'm (float[1,1,{dims}] x) => (float[1,1,?,?] y) {{y = Resize<mode="linear">(x, , scales)}}'
    path = written(text, scales=np.float32([1, 1, 0.333333, 0.7]))
    inputs = {"x": np.arange(90, dtype=np.float32).reshape(1, 1, 9, 10)}
    (expected,) = in_onnx_runtime(tmp_path / "m.onnx", inputs)
    assert expected.shape == (1, 1, 2, 7)
    for (got,) in [in_openvino(path, inputs), infer(path, inputs)]:
        np.testing.assert_allclose(got, expected, 1e-4)


def test_antialiasing_with_a_coefficient_that_openvino_ignores_is_refused(cli, tmp_path):
    text = """m (float[1,1,8,8] x) => (float[1,1,3,3] y)
              {y = Resize<mode="cubic", antialias=1, exclude_outside=1>(x, , , sizes)}"""
    source = save_model(tmp_path / "m.onnx", text, sizes=np.int64([1, 1, 3, 3]))
    assert "cubic_coeff_a" in cli(source, "-o", tmp_path, status=2).stderr


def test_compression_clamps_no_weight(convert, tmp_path):  # noqa: F811
    weights = np.float32([1e6, 1, 2, 3])
    source = save_model(tmp_path / "m.onnx", "m (float[4] x) => (float[4] y) {y = Add(x, w)}", w=weights)
    np.testing.assert_array_equal(in_openvino(convert(source, "m.xml"), [np.zeros(4, np.float32)])[0], weights)
