"""Model-local functions."""

import numpy as np
import onnx
import onnx.parser
import pytest
from test_onnx_opsets import assert_outputs, floats

X = floats(2, 3, 4)


def save_model(folder, body, *functions, outputs="y", opset=18):
    results = ", ".join(f"float[n,3,4] {name}" for name in outputs.split())
    text = f'<ir_version: 10, opset_import: ["": 18, "my": 1]> m (float[n,3,4] x) => ({results}) {{{body}}}'
    text += "".join(f'\n<domain: "my", opset_import: ["": {opset}, "my": 1]> {function}' for function in functions)
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    return folder / "model.onnx"


def leaky(x, slope):
    return np.where(x < 0, x * np.float32(slope), x)


def test_attributes_come_from_the_caller_then_the_default_then_the_operator(infer, tmp_path):
    path = save_model(
        tmp_path,
        "a = my.Outer<s=0.25>(x)\n b = my.Outer(x)\n c = my.Bare(x)",
        "Outer <s> (p) => (q) {t = Neg(p)\n q = my.Inner<slope: float = @s>(t)}",
        "Inner <slope: float = 0.5> (p) => (q) {t = LeakyRelu<alpha: float = @slope>(p)\n q = Neg(t)}",
        "Bare <slope> (p) => (q) {q = LeakyRelu<alpha: float = @slope>(p)}",
        outputs="a b c",
    )
    assert_outputs(infer(path, {"x": X}), [-leaky(-X, 0.25), -leaky(-X, 0.5), leaky(X, 0.01)])


def test_operands_may_be_omitted_or_passed_through(infer, tmp_path):
    function = "F (p, low) => (q, p, unused) {q = Clip(p, low)\n unused = Neg(p)}"
    path = save_model(tmp_path, "n = Neg(x)\n a, b = my.F(n)", function, outputs="a b")
    assert_outputs(infer(path, {"x": X}), [-X, -X])


def test_calls_of_one_name_keep_their_values_apart(infer, tmp_path):
    path = save_model(tmp_path, "[f] t = my.F(x)\n [f] y = my.F(t)", "F (p) => (q) {t = Add(p, p)\n q = Add(t, p)}")
    assert_outputs(infer(path, {"x": X}), [9 * X])


def test_a_function_has_its_own_opset(infer, tmp_path):
    path = save_model(tmp_path, "y = my.F(x)", "F (p) => (q) {q = Softmax(p)}", opset=11)
    assert_outputs(infer(path, {"x": X}), [np.exp(X) / np.exp(X).sum((1, 2), keepdims=True)])


def chain(length, calls):
    body = "t = my.F{0}(p)\n q = my.F{0}(t)" if calls == 2 else "q = my.F{0}(p)"
    links = [f"F{index} (p) => (q) {{{body.format(index + 1)}}}" for index in range(length)]
    return [*links, f"F{length} (p) => (q) {{q = Neg(p)}}"]


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        (["F0 (p) => (q) {q = my.G(p)}", "G (p) => (q) {q = my.F0(p)}"], ["calls itself"]),
        (chain(100, 1), ["nested past the limit"]),
        (chain(40, 2), ["expand past the limit"]),
        (["F0 (p) => (q) {[odd] q = my.Unknown(p)}"], ["my.Unknown", "block/odd"]),
        (["F0 (p) => (q) {[lost] q = Add(p, x)}"], ["block/lost", "not defined"]),
    ],
)
def test_faults_are_reported_in_the_models_names(cli, tmp_path, functions, words):
    message = cli("dump", save_model(tmp_path, "[block] y = my.F0(x)", *functions), status=2).stderr
    assert all(word in message for word in words), message
