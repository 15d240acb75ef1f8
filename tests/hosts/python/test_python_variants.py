"""Valid runs that break what a model is usually compiled for. ONNX Runtime is the oracle."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import openvino
import pytest
from onnx.numpy_helper import from_array

import restride as engine
from engines import OPENVINO_EXACT


def parse(text, ir_version=9, **initializers):
    model = onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": 18]>' + text)
    model.graph.initializer.extend(from_array(array, name) for name, array in initializers.items())
    return model


def floats(*dims):
    return np.random.default_rng(dims).integers(-4, 5, dims).astype(np.float32)


def open_oracle(source):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Its optimiser and its reuse of buffers trust the names too.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_reuse = False
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else str(source)
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)


def assert_agrees(session, model, feeds):
    oracle = open_oracle(model)
    for feed in [*feeds, *feeds]:
        assert_same(session.run(None, feed), oracle.run(None, feed))


def pairs(*shapes):
    return [{"a": floats(*a), "b": floats(*b)} for a, b in shapes]


LENGTHS = pairs(((3,), (3,)), ((3,), (1,)), ((1,), (4,)), ((2,), (2,)))
BRANCHES = "then_branch = t () => (float[n] p) { p = %s }, else_branch = e () => (float[n] q) { q = %s }"

UNUSUAL = {
    "concat": (
        "g (float[1,n] a, float[1,n] b) => (float[1,n] y) { y = Concat<axis=1>(a, b) }",
        pairs(((1, 3), (1, 0)), ((1, 2), (1, 2)), ((1, 1), (1, 5))),
    ),
    "twice_in_one_input": (
        """g (float[n,n] a, float[n] b) => (float[n,n] y, int64[2] s) {
            t = Transpose(a) s = Shape(t) y = Reshape(a, s) }""",
        pairs(((2, 2), (2,)), ((2, 3), (2,)), ((2, 2), (5,))),
    ),
    "expand_that_looks_idle": ("g (float[n] a, float[n] b) => (float[n] y) { s = Shape(b) y = Expand(a, s) }", LENGTHS),
    "difference_that_looks_zero": (
        "g (float[n] a, float[n] b) => (int64[1] y) { p = Shape(a) q = Shape(b) y = Sub(p, q) }",
        LENGTHS,
    ),
    "residual_that_broadcasts": (
        """g (float[n,2] a, float[n,2] b) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> {
            m = MatMul(a, w) y = Add(m, b) }""",
        pairs(((3, 2), (3, 2)), ((1, 2), (3, 2)), ((3, 2), (1, 2))),
    ),
    "condition_that_looks_true": (
        "g (float[n] a, float[n] b) => (float[n] y) { i = Size(a) j = Size(b) c = Equal(i, j) y = If(c) <"
        + BRANCHES % ("Add(a, b)", "Concat<axis=0>(a, b)")
        + "> }",
        LENGTHS,
    ),
    "in_a_branch": (
        "g (float[n] a, float[n] b) => (float[n] y) <float zero = {0}> {"
        "s = ReduceSum<keepdims=0>(a) c = Less(s, zero) y = If(c) <"
        + BRANCHES % ("Add(a, b)", "Concat<axis=0>(a, b)")
        + "> }",
        LENGTHS,
    ),
    "carried_by_a_loop": (
        """g (float[n] a, float[n] b) => (float[n] y) <int64 two = {2}, bool yes = {1}> {
            y = Loop(two, yes, a) <body = l (int64 i, bool c, float[n] v) => (bool d, float[n] w) {
                d = Identity(c) w = Add(v, b) }> }""",
        LENGTHS,
    ),
    "expressions_as_names": (
        'g (float["n + 1"] a, float["n + 1"] b) => (float["n / 2"] y) { y = Mul(a, b) }',
        LENGTHS,
    ),
    "size_of_minus_one": (
        """g (float[r,6] a, float[n] b) => (float[?,?] y, int64[2] t) <int64[1] two = {2}, int64[1] six = {6}> {
            n = Shape(b) m = Sub(n, two) s = Concat<axis=0>(m, six) y = Reshape(a, s) t = Shape(y) }""",
        pairs(((4, 6), (6,)), ((4, 6), (1,)), ((4, 6), (2,))),
    ),
    "size_that_copies": (
        """g (float[4,6] a, float[n] b) => (float[?,?] y) <int64[1] rest = {-1}> {
            n = Shape(b) s = Concat<axis=0>(n, rest) y = Reshape(a, s) }""",
        pairs(((4, 6), (3,)), ((4, 6), (0,))),
    ),
    "reshape_that_is_only_measured": (
        """g (float[4,6] a, float[n] b) => (int64[1] y) <int64[1] rest = {-1}> {
            n = Shape(b) s = Concat<axis=0>(n, rest) r = Reshape(a, s) m = Shape<end=1>(r) y = Sub(m, n) }""",
        pairs(((4, 6), (3,)), ((4, 6), (0,))),
    ),
    "size_from_data": (
        """g (float[4,6] a, float[3] b) => (float[?,?] y) <int64[1] rest = {-1}> {
            f = NonZero(b) n = Shape<start=1>(f) s = Concat<axis=0>(n, rest) y = Reshape(a, s) }""",
        [{"a": floats(4, 6), "b": np.array(b, np.float32)} for b in ([1, 1, 0], [0, 0, 0], [1, 1, 1])],
    ),
    "size_in_a_loop": (
        """g (float[4,6] a, float[n] b) => (float[?,?,?] y) <int64 two = {2}, bool yes = {1}, int64[1] rest = {-1}> {
            y = Loop(two, yes) <body = l (int64 i, bool c) => (bool d, float[?,?] w) {
                d = Identity(c) n = Shape(b) s = Concat<axis=0>(n, rest) w = Reshape(a, s) }> }""",
        pairs(((4, 6), (3,)), ((4, 6), (0,))),
    ),
}


@pytest.mark.parametrize("strided_outputs", [False, True])
@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_shapes_run(name, strided_outputs):
    text, feeds = UNUSUAL[name]
    session = engine.InferenceSession(parse(text), strided_outputs=strided_outputs)
    assert_agrees(session, parse(text), feeds)
    for feed in feeds:
        assert session.profile(feed, runs=1)


@pytest.mark.parametrize("ending", [".onnx", ".xml"])
@pytest.mark.parametrize("name", UNUSUAL)
def test_converting_assumes_nothing(name, ending, tmp_path):
    text, feeds = UNUSUAL[name]
    source, converted = tmp_path / "source.onnx", tmp_path / f"converted{ending}"
    onnx.save(parse(text), source)
    engine.convert(source, converted)
    assert_agrees(engine.InferenceSession(converted), source, feeds)
    if ending == ".onnx":
        assert_agrees(open_oracle(converted), source, feeds)
        assert [each.shape for each in open_oracle(converted).get_inputs()] == [
            each.shape for each in open_oracle(source).get_inputs()
        ]
    # OpenVINO takes a size that data decides for a size, in the source too.
    elif name != "size_from_data":
        peer = openvino.compile_model(converted, "CPU", OPENVINO_EXACT)
        for feed in feeds:
            assert_same(peer(feed).to_tuple(), open_oracle(source).run(None, feed))


@pytest.mark.parametrize("ending", [".onnx", ".xml"])
def test_a_copied_empty_axis_leaves_the_minus_one_its_size(ending, tmp_path):
    """ONNX Runtime refuses these, so OpenVINO is the oracle."""
    text = """g (float[n,m,3,4] a) => (float[?,?,?] y, int64[3] t) <int64[1] rest = {-1}> {
        front = Shape<end=2>(a) s = Concat<axis=0>(front, rest) y = Reshape(a, s) t = Shape(y) }"""
    onnx.save(parse(text), tmp_path / "source.onnx")
    engine.convert(tmp_path / "source.onnx", tmp_path / f"converted{ending}")
    peer = openvino.compile_model(tmp_path / "source.onnx", "CPU", OPENVINO_EXACT)
    session = engine.InferenceSession(tmp_path / f"converted{ending}")
    for dims in ((2, 0), (0, 2), (0, 0), (2, 2)):
        feed = {"a": floats(*dims, 3, 4)}
        assert_same(session.run(None, feed), peer(feed).to_tuple())


def test_shapes_that_the_operators_refuse_stay_an_error():
    session = engine.InferenceSession(parse(UNUSUAL["expressions_as_names"][0]))
    with pytest.raises(engine.errors.Fail, match=r"Mul .*\[2\].*\[3\]"):
        session.run(None, {"a": floats(2), "b": floats(3)})


def attention(ir_version=9, listed=False):
    """Its weights are large enough to stay in their file, and the passes join them."""
    inputs = "".join(f", float[48,48] {name}" for name in "qkv") if listed else ""
    text = f"""g (float[n,48] a, float[n,48] b{inputs}) => (float[n,48] y) {{
        c = Concat<axis=0>(a, b) x = MatMul(c, q) z = MatMul(c, k) w = MatMul(c, v) s = Add(x, z) y = Mul(s, w) }}"""
    return parse(text, ir_version, q=floats(48, 48), k=floats(48, 48).T.copy(), v=floats(48, 48)[::-1].copy())


def test_threads_mix_the_variants_after_the_file_is_gone(tmp_path):
    model, path = attention(listed=True), tmp_path / "model.onnx"
    onnx.save(model, path)
    session = engine.InferenceSession(path)
    path.write_bytes(b"")
    feeds = pairs(((2, 48), (2, 48)), ((2, 48), (0, 48)), ((1, 48), (3, 48)))
    feeds += [{**feed, name: -floats(48, 48)} for feed, name in zip(feeds, "qkv", strict=True)]
    expected = [open_oracle(model).run(None, feed) for feed in feeds]
    with ThreadPoolExecutor(4) as pool:
        for index, outputs in enumerate(pool.map(lambda feed: session.run(None, feed), feeds * 20)):
            assert_same(outputs, expected[index % len(feeds)])


DEFAULTS = """g (float k, float[2,3] x, int64[n] s, float[2] unused) => (float[?,?] y) {
    m = Mul(x, k) y = Reshape(m, s) }"""


def with_defaults(ir_version=9):
    return parse(DEFAULTS, ir_version, k=np.array(2, np.float32), s=np.array([3, 2]), unused=floats(2))


def default_feeds():
    others = [{}, {"k": np.array(5, np.float32)}, {}, {"s": np.array([1, 2, 3])}, {"unused": floats(2)}]
    return [{"x": floats(2, 3), **other} for other in others]


@pytest.mark.parametrize("ir_version", [3, 9])
def test_initializers_are_listed_as_in_onnx_runtime(ir_version):
    session, oracle = engine.InferenceSession(with_defaults(ir_version)), open_oracle(with_defaults(ir_version))
    for listing in ("get_inputs", "get_overridable_initializers"):
        ours, theirs = (getattr(each, listing)() for each in (session, oracle))
        assert [(v.name, v.type, v.shape) for v in ours] == [(v.name, v.type, v.shape) for v in theirs]


def test_initializers_are_fed_and_return_to_their_defaults():
    session = engine.InferenceSession(with_defaults())
    assert_agrees(session, with_defaults(), default_feeds())
    with pytest.raises(engine.errors.InvalidArgument, match=r'"unused".*\[3\].*\[2\]'):
        session.run(None, {"x": floats(2, 3), "unused": floats(3)})
    with pytest.raises(engine.errors.InvalidArgument, match='nothing is given for input "x"'):
        session.run(None, {"k": 1.0})
    assert_agrees(session, with_defaults(), default_feeds())


def test_converted_onnx_keeps_its_defaults(tmp_path):
    onnx.save(with_defaults(), tmp_path / "source.onnx")
    engine.convert(tmp_path / "source.onnx", tmp_path / "converted.onnx")
    for open_session in (open_oracle, engine.InferenceSession):
        assert_agrees(open_session(tmp_path / "converted.onnx"), with_defaults(), default_feeds())


def test_the_command_feeds_initializers_by_name(infer, tmp_path):
    onnx.save(with_defaults(), tmp_path / "model.onnx")
    for feed in default_feeds():
        assert_same(infer(tmp_path / "model.onnx", feed), open_oracle(with_defaults()).run(None, feed))


def test_a_test_case_feeds_initializers_by_name(cli, tmp_path):
    """The default comes first among the inputs, and the second data set does without it."""
    onnx.save(with_defaults(), tmp_path / "model.onnx")
    x = floats(2, 3)
    for number, (feed, k) in enumerate([({"k": np.array(5, np.float32), "x": x}, 5), ({"x": x}, 2)]):
        folder = tmp_path / f"test_data_set_{number}"
        folder.mkdir()
        for index, (name, array) in enumerate(feed.items()):
            onnx.save_tensor(from_array(array, name), folder / f"input_{index}.pb")
        onnx.save_tensor(from_array(k * x.reshape(3, 2)), folder / "output_0.pb")
    assert "1 passed" in cli("test", tmp_path).stdout


def test_listed_weights_change_no_plan():
    feed = pairs(((2, 48), (2, 48)))[0]
    listed, plain = (engine.InferenceSession(attention(listed=each)).report("text", feed) for each in (True, False))
    assert listed == plain


def test_large_defaults_stay_in_their_file_until_one_is_fed(tmp_path, monkeypatch):
    text = "g (float[1,1100] x, float[1100,1000] w, float k) => (float[1,1000] y) { m = MatMul(x, w) y = Mul(m, k) }"
    model = parse(text, w=floats(1100, 1000), k=np.array(2, np.float32))
    onnx.save(model, tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    # The budget has room for the weights once only.
    small = engine.InferenceSession("model.onnx", memory_budget=7 << 20)
    early, late = engine.InferenceSession("model.onnx"), engine.InferenceSession("model.onnx")
    monkeypatch.chdir("/")
    assert not any("model.onnx" in os.path.realpath(f"/proc/self/fd/{each}") for each in os.listdir("/proc/self/fd"))
    plain = {"x": floats(1, 1100)}
    fed = {**plain, "k": np.array(3, np.float32)}
    assert_agrees(early, model, [plain, fed])
    (tmp_path / "model.onnx").write_bytes(b"other")
    assert_agrees(early, model, [plain, fed])
    with pytest.raises(engine.errors.Fail, match="has changed since the model was loaded"):
        late.run(None, fed)
    assert_agrees(late, model, [plain, {**plain, "w": -floats(1100, 1000)}])
    assert_agrees(small, model, [plain])
    assert_agrees(engine.InferenceSession(model), model, [fed])


@pytest.mark.parametrize("strided_outputs", [False, True])
def test_a_scalar_may_have_unit_axes(strided_outputs):
    text = """g (float[2,3] x, float k, float j) => (float[2,3] y, float z, float same, float other, float sum) {
        y = Mul(x, k) z = Add(k, j) same = Identity(k) other = Neg(j) sum = ReduceSum<keepdims=0>(y) }"""
    shapes = [((1,), ()), ((), ()), ((), (1, 1)), ((1, 1, 1), (1,))]
    feeds = [{"x": floats(2, 3), "k": floats(*k) + 9, "j": np.full(j, 2, np.float32)} for k, j in shapes]
    feeds = [{name: np.asarray(array) for name, array in feed.items()} for feed in feeds]
    session = engine.InferenceSession(parse(text), strided_outputs=strided_outputs)
    assert_agrees(session, parse(text), feeds)
    with pytest.raises(engine.errors.InvalidArgument, match=r'"k".*\[2\]'):
        session.run(None, {**feeds[0], "k": floats(2)})
