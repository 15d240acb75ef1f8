"""Each folder of tests/cases stands for a kind of fault. These are others of the same kinds, held against NumPy."""

import itertools
import math
from fractions import Fraction

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from test_onnx_opsets import floats, ints

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


class Sweep:
    """A model of many small cases, which is run with fixed dims and with open ones."""

    def __init__(self):
        self.nodes, self.constants, self.inputs, self.expected = [], [], {}, {}

    def input(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        return name

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(np.asarray(operand), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, op, *operands, gives=None, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [self.name_of(x) for x in operands], [name], **attributes))
        if gives is not None:
            self.expected[name] = (np.asarray(gives), f"{name} {attributes}")
        return name

    def save(self, path, opset, is_open):
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim if is_open else x.shape
            )
            for name, x in self.inputs.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.expected]
        graph = helper.make_graph(self.nodes, "sweep", inputs, outputs, self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), path)


@pytest.fixture
def sweep():
    return Sweep()


@pytest.fixture
def check(infer, sweep, tmp_path):
    def run(opset=19, tolerance=1e-5):
        for is_open in (False, True):
            sweep.save(tmp_path / "model.onnx", opset, is_open)
            results = infer(tmp_path / "model.onnx", sweep.inputs)
            for found, (expected, label) in zip(results, sweep.expected.values(), strict=True):
                if expected.dtype.kind == "f":
                    np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=label, strict=True)
                else:
                    np.testing.assert_array_equal(found, expected, err_msg=label, strict=True)

    return run


def full_width(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_keep_all_their_bits_and_wrap(sweep, check, dtype):
    a, b = full_width(dtype, 3, 37), full_width(dtype, 37)
    x, y = sweep.input(a), sweep.input(b)
    for op, expected in {"Add": a + b, "Sub": a - b, "Mul": a * b, "Max": np.maximum(a, b), "Mod": a % (b | 1)}.items():
        sweep.add(op, x, b | 1 if op == "Mod" else y, gives=expected)
    sweep.add("Equal", x, a ^ 1, gives=np.zeros(a.shape, bool))
    sweep.add("Less", x, a | 1, gives=a < (a | 1))
    sweep.add("ReduceMax", x, ints(1), gives=a.max(1, keepdims=True))
    sweep.add("ReduceSum", x, ints(1), gives=a.sum(1, dtype, keepdims=True))
    sweep.add("CumSum", x, np.int64(1), gives=a.cumsum(1, dtype))
    sweep.add("Clip", x, np.sort(b)[5], np.sort(b)[30], gives=a.clip(*np.sort(b)[[5, 30]]))
    sweep.add("Pad", x, ints(0, 1, 0, 0), b[0], gives=np.concatenate([np.full((3, 1), b[0]), a], 1))
    sweep.add("Resize", x, "", np.float32([1, 2]), gives=a.repeat(2, 1))
    check()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_extremes_take_the_right_one_of_ties_and_nans(sweep, check, dtype):
    a = floats(37, 41).round().astype(dtype)
    a[3, [0, 20]] = a[[9, 36], 40] = np.nan
    x = sweep.input(a)
    for axis, (op, find) in itertools.product((0, 1), {"ArgMax": np.argmax, "ArgMin": np.argmin}.items()):
        sweep.add(op, x, axis=axis, keepdims=0, gives=find(a, axis))
        last = a.shape[axis] - 1 - find(np.flip(a, axis), axis)
        sweep.add(op, x, axis=axis, keepdims=0, select_last_index=1, gives=last)
        sweep.add(op, sweep.add("Relu", x), axis=axis, keepdims=0, gives=find(np.maximum(a, 0), axis))
    check()


def test_float64_keeps_its_digits_through_rewrites(sweep, check):
    a = floats(4, 9).astype(np.float64) / 3
    x, third = sweep.input(a), np.float64(1 / 3)
    sweep.add("Clip", sweep.add("Relu", x), -third, third, gives=a.clip(0, third))
    sweep.add("Relu", sweep.add("Clip", x, -third, third), gives=a.clip(0, third))
    sweep.add("Add", sweep.add("Mul", x, third), third, gives=a * third + third)
    sweep.add("Mul", x, np.float64(1 + 1e-10), gives=a * (1 + 1e-10))
    sweep.add("Clip", sweep.add("MatMul", x, a.T), -third, third, gives=(a @ a.T).clip(-third, third))
    check(tolerance=1e-14)


def test_casts_that_lose_something_are_never_skipped(sweep, check):
    sources = (np.abs(floats(40)) * 20, full_width(np.int32, 40) >> 17, full_width(np.int64, 40))
    for a, middle in itertools.product(sources, (np.float16, np.float32, np.int8, np.uint8, np.int32, np.bool_)):
        if a.dtype != np.int64 or middle != np.float16:
            narrowed = sweep.add("Cast", sweep.input(a), to=helper.np_dtype_to_tensor_dtype(np.dtype(middle)))
            sweep.add(
                "Cast", narrowed, to=helper.np_dtype_to_tensor_dtype(a.dtype), gives=a.astype(middle).astype(a.dtype)
            )
    check(tolerance=0)


@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_nothing_reduces_to_the_neutral_element_and_passes_through_the_rest(sweep, check, shape):
    a = np.zeros(shape, np.float32)
    x, axis = sweep.input(a), shape.index(0)
    neutral = {"Sum": 0, "Prod": 1, "Max": -np.inf, "Min": np.inf, "L1": 0, "L2": 0, "SumSquare": 0, "LogSum": -np.inf}
    for (op, value), over in itertools.product({**neutral, "LogSumExp": -np.inf}.items(), range(3)):
        sweep.add(f"Reduce{op}", x, ints(over), gives=a.sum(over, keepdims=True) + np.float32(value))
    weights, bias = floats(shape[2], 5), floats(5)
    product = sweep.add("Add", sweep.add("MatMul", x, weights), bias)
    sweep.add("Relu", product, gives=np.maximum(a @ weights + bias, 0))
    sweep.add("MatMul", sweep.add("Transpose", x, perm=[0, 2, 1]), x, gives=a.swapaxes(1, 2) @ a)
    other = floats(*(size or 2 for size in shape))
    sweep.add("Concat", x, sweep.input(other), x, axis=axis, gives=other)
    sweep.add("Pad", x, np.eye(6, dtype=np.int64)[axis] * 2, np.float32(7), gives=np.full_like(other, 7))
    sweep.add("Softmax", x, axis=1, gives=a)
    sweep.add("CumSum", x, np.int64(axis), gives=a)
    sweep.add("Tile", x, ints(2, 2, 2), gives=np.tile(a, (2, 2, 2)))
    check()


def window_starts(size, kernel, stride, before, after, ceil_mode):
    count = (math.ceil if ceil_mode else math.floor)((size + before + after - kernel) / stride) + 1
    return [start for start in range(-before, count * stride - before, stride) if start < size]


def pooled(a, kernel, stride, before, after, ceil_mode, reduce):
    """Along the last two axes. `reduce` also gets the number of places, padding included."""
    for _ in range(2):
        size = a.shape[-1]
        starts = window_starts(size, kernel, stride, before, after, ceil_mode)
        windows = [reduce(a[..., max(s, 0) : s + kernel], min(kernel, size + after - s)) for s in starts]
        a = np.stack(windows, -1).swapaxes(-1, -2)
    return a


@pytest.mark.parametrize("channels", [1, 19])
def test_pools_place_and_count_their_windows_also_after_a_pad(sweep, check, channels):
    a = floats(1, channels, 6, 7) - 1
    x = sweep.input(a)
    padded = sweep.add("Pad", x, ints(0, 0, 1, 1, 0, 0, 1, 1)), np.pad(a, [(0, 0), (0, 0), (1, 1), (1, 1)])
    pools = [
        ("MaxPool", {}, lambda window, _: window.max(-1)),
        ("AveragePool", {}, lambda window, _: window.mean(-1)),
        ("AveragePool", {"count_include_pad": 1}, lambda window, places: window.sum(-1) / places),
    ]
    for window in itertools.product((2, 3), (1, 2, 3), (0, 1), (0, 1), (0, 1)):
        kernel, stride, before, after, ceil_mode = window
        given = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [before, before, after, after]}
        for (op, more, reduce), (name, array) in itertools.product(pools, ((x, a), padded)):
            sweep.add(op, name, ceil_mode=ceil_mode, **given, **more, gives=pooled(array, *window, reduce))
    check()


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_counts_dilation_and_puts_the_odd_one_on_its_side(sweep, check, mode):
    def first_pad(total):
        return total // 2 if mode == "SAME_UPPER" else total - total // 2

    a = floats(1, 3, 10)
    x = sweep.input(a)
    for kernel, stride, dilation in itertools.product((3, 4), (1, 2, 3), (1, 2, 3)):
        weights, reach = floats(3, 3, kernel), (kernel - 1) * dilation + 1
        given = {"auto_pad": mode, "strides": [stride], "dilations": [dilation]}
        count = math.ceil(10 / stride)
        wide = np.pad(a, [(0, 0), (0, 0), (first_pad((count - 1) * stride + reach - 10), reach)])
        taps = np.stack([wide[..., i * stride : i * stride + reach : dilation] for i in range(count)], 2)
        sweep.add("Conv", x, weights, **given, gives=np.einsum("ncik,ock->noi", taps, weights))
        spread = np.zeros((1, 3, 9 * stride + reach), np.float32)
        for i in range(10):
            spread[..., i * stride : i * stride + reach : dilation] += np.einsum("nc,cok->nok", a[..., i], weights)
        sweep.add(
            "ConvTranspose", x, weights, **given, gives=spread[..., first_pad(reach - stride) :][..., : 10 * stride]
        )
    check()


def test_nearest_resizing_breaks_exact_ties_as_told(sweep, check):
    half = Fraction(1, 2)
    sources = {
        "half_pixel": lambda i, old, new: (i + half) * old / new - half,
        "asymmetric": lambda i, old, new: Fraction(i * old, new),
        "align_corners": lambda i, old, new: Fraction(i * (old - 1), new - 1),
    }
    roundings = {
        "floor": math.floor,
        "ceil": math.ceil,
        "round_prefer_floor": lambda place: math.ceil(place - half),
        "round_prefer_ceil": lambda place: math.floor(place + half),
    }
    for old, new in [(20, 6), (6, 20), (14, 21), (4, 7), (26, 22), (10, 3)]:
        a = floats(1, 2, 2, old)
        x = sweep.input(a)
        for (mode, source), (rounding, to_index) in itertools.product(sources.items(), roundings.items()):
            chosen = np.clip([to_index(source(i, old, new)) for i in range(new)], 0, old - 1)
            given = {"coordinate_transformation_mode": mode, "nearest_mode": rounding}
            sweep.add("Resize", x, "", "", ints(1, 2, 2, new), **given, gives=a[..., chosen])
    check()


def test_the_old_softmax_family_flattens_from_every_axis(sweep, check):
    a = floats(2, 3, 4, 5)
    x = sweep.input(a)
    for axis in range(-4, 4):
        rows = np.exp(a.reshape(math.prod(a.shape[:axis]), -1))
        rows /= rows.sum(1, keepdims=True)
        sweep.add("Softmax", x, axis=axis, gives=rows.reshape(a.shape))
        sweep.add("LogSoftmax", x, axis=axis, gives=np.log(rows).reshape(a.shape))
        sweep.add("Hardmax", x, axis=axis, gives=np.float32(rows == rows.max(1, keepdims=True)).reshape(a.shape))
    check(opset=11)


def test_products_follow_every_transposition_and_batched_constant(sweep, check):
    a = floats(3, 3, 3)
    x = sweep.input(a)
    for order, weights in itertools.product(itertools.permutations(range(3)), (floats(3), a[0], a, floats(2, 1, 3, 3))):
        turned = sweep.add("Transpose", x, perm=order)
        sweep.add("MatMul", turned, weights, gives=a.transpose(order) @ weights)
        sweep.add("MatMul", weights, turned, gives=weights @ a.transpose(order))
    check()


def test_only_a_true_layer_norm_is_taken_for_one(sweep, check):
    a = floats(4, 4, 4)
    x = sweep.input(a)
    for mean_axis, variance_axis, keeps, scale in itertools.product((1, 2), (1, 2), (0, 1), (floats(4), floats(4, 1))):
        centred = sweep.add("Sub", x, sweep.add("ReduceMean", x, ints(mean_axis), keepdims=keeps))
        variance = sweep.add("ReduceMean", sweep.add("Pow", centred, np.float32(2)), ints(variance_axis))
        normal = sweep.add("Div", centred, sweep.add("Sqrt", sweep.add("Add", variance, np.float32(0.01))))
        expected = a - a.mean(mean_axis, keepdims=bool(keeps))
        expected /= np.sqrt((expected**2).mean(variance_axis, keepdims=True) + 0.01)
        sweep.add("Mul", normal, scale, gives=expected * scale)
    check()
