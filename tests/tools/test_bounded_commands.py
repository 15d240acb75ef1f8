"""Small files that ask for much time or memory. Every command runs under a limit on its address space."""

import re
import resource
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper

MIB = 1 << 20
ADDRESS_SPACE = 1024 * MIB
LOOP = """(float[1] x) => (float[n] y) <int64 trips = {{4000000000000000}}, bool yes = {{1}}, float[1] one = {{1}}> {{
    z = Loop(trips, yes, {start}) <body = step (int64 i, bool go, float[m] v) => (bool again, float[k] next) {{
        again = Identity(go)
        next = {step}
    }}>
    y = Add(z, x)
}}"""
GRAPHS = {
    "endless_loop": LOOP.format(start="x", step="Neg(v)"),
    "constant_endless_loop": LOOP.format(start="one", step="Neg(v)"),
    "doubling_loop": LOOP.format(start="x", step="Concat<axis = 0>(v, v)"),
    "huge_pad": '(float[1] x) => (float[n] y) <int64[2] pads = {0, 4000000000}> { y = Pad<mode = "edge">(x, pads) }',
    "huge_input": "(float[3000, 1000000] x) => (float[3000, 1000000] y) { y = Relu(x) }",
    "huge_input_in_stages": "(float[3000, 1000000] x) => (int64[2, n] y) { y = NonZero(x) }",
    "huge_weights": """(float[1, 11000] x) => (float[1, 11000] y) <int64[2] dims = {11000, 11000}, float one = {1}> {
        w = Expand(one, dims)
        y = MatMul(x, w)
    }""",
    "long_reference": """(double[1900, 1900] x) => (int64[2, n] y) {
        a = MatMul(x, x) b = MatMul(a, x) c = MatMul(b, x) d = MatMul(c, x) y = NonZero(d)
    }""",
}


def save(folder, name, graph):
    path = folder / f"{name}.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {name} {graph}'), path)
    return path


@pytest.fixture
def bounded(restride):
    """bounded("info", path) gives what the command printed, and its processor time."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    def run(*arguments, status=0):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([restride, *arguments, "--threads=1"], capture_output=True, text=True, preexec_fn=limit)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    if subprocess.run([restride, "--version"], capture_output=True, preexec_fn=limit).returncode:
        pytest.skip("a sanitizer needs more address space")
    return run


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("endless_loop", "Finding out takes too long"),
        ("constant_endless_loop", "Finding out takes too long"),
        ("long_reference", "Finding out takes too long"),
        ("doubling_loop", "Finding out takes (too long|more memory)"),
        ("huge_input_in_stages", "Finding out takes more memory"),
        ("huge_weights", "Compiling the model takes more memory"),
        ("huge_pad", "No node falls back"),
        ("huge_input", "No node falls back"),
    ],
)
def test_info_is_quick_and_says_what_it_left_out(bounded, tmp_path, name, ending):
    text, seconds = bounded("info", save(tmp_path, name, GRAPHS[name]))
    assert "Everything is supported" in text and re.search(ending, text) and seconds < 2


def test_info_leaves_a_sparse_constant_sparse(bounded, tmp_path):
    path = save(tmp_path, "sparse", "(float[1] x) => (float[500000000] y) { y = Add(x, w) }")
    model = onnx.load(path)
    values, indices = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64([7]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [500_000_000]))
    onnx.save(model, path)
    text, _ = bounded("info", path)
    assert "Everything is supported" in text and "Not examined" in text


def test_a_thorough_info_has_no_limits_of_its_own(bounded, tmp_path):
    path = save(tmp_path, "large", "(uint8[40000000] x) => (int64[1, n] y) { a = ArgMax(x) y = NonZero(a) }")
    assert "Not examined" in bounded("info", path)[0]
    assert "It was run once" in bounded("info", path, "--thorough")[0]


@pytest.mark.parametrize("command", ["dump", "explain"])
@pytest.mark.parametrize("name", ["huge_pad", "huge_input"])
def test_a_report_needs_neither_inputs_nor_an_arena(bounded, tmp_path, command, name):
    assert bounded(command, save(tmp_path, name, GRAPHS[name]))[1] < 1


@pytest.mark.parametrize("mode", ["edge", "reflect", "wrap"])
def test_a_border_too_long_for_a_table_is_right(infer, tmp_path, mode):
    graph = f"""(float[2, 7] x) => (float[2, n] y) <int64[4] pads = {{0, 40001, 0, 30000}}> {{
        y = Pad<mode = "{mode}">(x, pads)
    }}"""
    x = np.arange(14, dtype=np.float32).reshape(2, 7)
    np.testing.assert_array_equal(
        infer(save(tmp_path, "pad", graph), {"x": x})[0], np.pad(x, [(0, 0), (40001, 30000)], mode)
    )


@pytest.mark.parametrize("name", ["doubling_loop", "huge_pad", "huge_input"])
def test_a_run_ends_at_the_default_budget(bounded, tmp_path, name):
    text, _ = bounded("run", save(tmp_path, name, GRAPHS[name]), status=2)
    assert f"default memory budget: the process's limit (ulimit) of {ADDRESS_SPACE} bytes" in text
