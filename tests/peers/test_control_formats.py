"""If, Loop, TensorIterator and sequences between the formats, judged by OpenVINO, ONNX Runtime and ONNX's checker."""

import subprocess
import warnings

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper
from test_onnx_suites import shipped_suites  # noqa: F401

from engines import OPENVINO_EXACT, import_openvino

openvino = import_openvino()
ops = openvino.opset13
CORE = openvino.Core()
EXACT = ("--compress_to_fp16", "False")
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def in_peer(path, inputs):
    if path.suffix == ".xml":
        return list(CORE.compile_model(path, "CPU", OPENVINO_EXACT)(inputs).to_tuple())
    types = [output.type for output in onnx.load(path).graph.output]
    # The checker demands the rank of each output.
    if all(kind.tensor_type.HasField("shape") for kind in types if kind.HasField("tensor_type")):
        onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def save_model(path, text, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    onnx.save(model, path)
    return path


@pytest.fixture
def convert(cli, tmp_path):
    return lambda source, name, *options: cli("convert", source, "-o", tmp_path / name, *options) and tmp_path / name


def assert_same(got, wanted, tolerance=1e-5):
    assert isinstance(got, list) == isinstance(wanted, list)
    if isinstance(wanted, list):
        for item, wanted_item in zip(got, wanted, strict=True):
            assert_same(item, wanted_item, tolerance)
    elif wanted is None:
        assert got is None
    else:
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


@pytest.fixture
def everywhere(convert, infer):
    """Holds the model, its conversions and theirs against the expected outputs, in Restride and in the peers."""

    def check(source, cases):
        as_ir, as_onnx = convert(source, "a.xml", *EXACT), convert(source, "a.onnx")
        written = [as_ir, as_onnx, convert(as_ir, "b.onnx"), convert(as_onnx, "b.xml", *EXACT)]
        for inputs, expected in cases:
            for path in (source, as_ir, as_onnx):
                assert_same(infer(path, inputs), expected)
            for path in written:
                assert_same(in_peer(path, inputs), expected)

    return check


BRANCHES = """m (float[n,3] x, bool c) => (float[n,3] y, float[n,3] z, float[3] k) {
    y, z, k = If(c) <
        then_branch = a () => (float[n,3] t, float[n,3] u, float[3] v) {
            t = MatMul(x, w) u = Identity(t) v = Identity(b)},
        else_branch = b () => (float[n,3] t, float[n,3] u, float[3] v) {
            t = Identity(x) u = MatMul(x, w) v = Neg(b)}>}"""
NESTED = """m (float[2,3] x, int64 n) => (float[2,3] y, float[?,2,3] steps) {
    y, steps = Loop(n, , x) <body = outer (int64 i, bool go, float[2,3] h) => (bool on, float[2,3] t, float[2,3] s) {
        on = Identity(go)
        one = Constant <value_int = 1> ()
        late = Greater(i, one)
        t = If(late) <
            then_branch = a () => (float[2,3] r) {
                r = Loop(i, , h) <body = inner (int64 j, bool g, float[2,3] v) => (bool o, float[2,3] q) {
                    o = Identity(g) p = MatMul(v, w) q = Tanh(p)}>},
            else_branch = b () => (float[2,3] r) {f = Cast <to = 1> (i) e = Add(h, f) r = Mul(e, x)}>
        s = Add(t, b)}>}"""
WHILE = """m (float[n,3] x, bool c) => (float[n,3] y) {
    y = Loop(, c, x) <body = l (int64 i, bool go, float[n,3] h) => (bool on, float[n,3] t) {
        t = Add(h, h) size = ReduceL1 <keepdims = 0> (t)
        most = Constant <value_float = 100.0> () on = Less(size, most)}>}"""
GROWING = """m (float[1,3] x, int64 n) => (float[?,3] y) {
    y = Loop(n, , x) <body = l (int64 i, bool go, float[?,3] h) => (bool on, float[?,3] t) {
        on = Identity(go) p = MatMul(h, w) t = Concat <axis = 0> (p, x)}>}"""
SCAN = """m (float[3] s, float[3,n] x) => (float[3] y, float[3,n] z) {
    y, z = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1], scan_input_directions = [1],
        body = l (float[3] h, float[3] v) => (float[3] t, float[3] u) {t = Add(h, v) u = Mul(t, b)}>}"""
YES, NO = np.array(True), np.array(False)
ONNX_MODELS = {
    "branches": (BRANCHES, [{"x": floats(2, 3), "c": YES}, {"x": floats(4, 3), "c": NO}]),
    "nested": (NESTED, [{"x": floats(2, 3), "n": np.array(count)} for count in (1, 5)]),
    "while": (WHILE, [{"x": floats(2, 3), "c": YES}, {"x": floats(2, 3), "c": NO}]),
    "growing": (GROWING, [{"x": floats(1, 3), "n": np.array(count)} for count in (3, 0, -2)]),
    "scan": (SCAN, [{"s": floats(3), "x": floats(3, 4)}]),
}


def saved(folder, name):
    return save_model(folder / "model.onnx", ONNX_MODELS[name][0], w=floats(3, 3), b=floats(3))


@pytest.mark.parametrize("name", ONNX_MODELS)
def test_onnx_control_flow_converts_every_way(everywhere, tmp_path, name):
    source = saved(tmp_path, name)
    everywhere(source, [(inputs, in_peer(source, inputs)) for inputs in ONNX_MODELS[name][1]])


@pytest.mark.parametrize("name", ONNX_MODELS)
def test_what_ovc_makes_of_control_flow_is_read(everywhere, tmp_path, name):
    source = saved(tmp_path, name)
    openvino.save_model(openvino.convert_model(source), tmp_path / "ovc.xml", compress_to_fp16=False)
    inputs = ONNX_MODELS[name][1][0]
    everywhere(tmp_path / "ovc.xml", [(inputs, in_peer(source, inputs))])


@pytest.mark.parametrize("ending", [".xml", ".onnx"])
def test_weights_of_bodies_are_compressed_and_stored_once(convert, tmp_path, ending):
    source = save_model(tmp_path / "model.onnx", BRANCHES.replace("3", "64"), w=floats(64, 64), b=floats(64))
    result = convert(source, f"half{ending}", "--compress_to_fp16", "True")
    assert 2 * 64 * 64 < result.with_suffix(".bin" if ending == ".xml" else ending).stat().st_size < 3 * 64 * 64
    for condition in (YES, NO):
        inputs = {"x": floats(2, 64), "c": condition}
        assert_same(in_peer(result, inputs), in_peer(source, inputs), 2e-2)


def test_what_decides_a_shape_in_a_later_iteration_is_not_compressed(convert, tmp_path):
    text = """m (float[1,1,1,10] x, float[4] first, int64 n) => (float[4] last, float[?] sums) {
        last, sums = Loop(n, , first) <body = l (int64 i, bool go, float[4] s) => (bool on, float[4] t, float sum) {
            on = Identity(go) r = Resize(x, , s) sum = ReduceSum <keepdims = 0> (r) t = Mul(s, factors)}>}"""
    source = save_model(tmp_path / "model.onnx", text, factors=np.float32([1, 1, 1, 1.1000001]))
    result = onnx.load(convert(source, "half.onnx", "--compress_to_fp16", "True"))
    assert onnx.TensorProto.FLOAT16 not in {tensor.data_type for tensor in result.graph.initializer}


def parameter(shape, name=None, dtype=np.float32):
    node = ops.parameter(shape, dtype, name=name)
    if name:
        node.output(0).set_names({name})
    return node


def save_ir(folder, outputs, parameters):
    openvino.save_model(openvino.Model(outputs, parameters), folder / "model.xml", compress_to_fp16=False)
    return folder / "model.xml"


def tensor_iterator(folder, length, start, stride, size, end, activation=ops.tanh):
    x, first, scale = parameter([2, length, 3], "x"), parameter([2, size, 3], "first"), parameter([3], "scale")
    part, state, factor = parameter([2, size, 3]), parameter([2, size, 3]), parameter([3])
    after = activation(ops.add(ops.multiply(state, factor), part))
    results = [ops.result(after), ops.result(ops.negative(after))]
    layer = ops.tensor_iterator()
    layer.set_body(openvino.Model(results, [part, state, factor]))
    layer.set_sliced_input(part, x.output(0), start, stride, size, end, 1)
    layer.set_merged_input(state, first.output(0), results[0].output(0))
    layer.set_invariant_input(factor, scale.output(0))
    backwards = stride < 0
    outputs = [
        layer.get_concatenated_slices(
            results[0].output(0), -backwards, -size if backwards else size, size, backwards - 1, 1
        ),
        layer.get_iter_value(results[1].output(0), -1),
        layer.get_iter_value(results[0].output(0), -1),
    ]
    return save_ir(folder, outputs, [x, first, scale])


@pytest.mark.parametrize(
    ("length", "start", "stride", "size", "end", "positions"),
    [
        (6, 0, 1, 1, -1, [0, 1, 2, 3, 4, 5]),
        (-1, -1, -1, 1, 0, [5, 4, 3, 2, 1, 0]),
        (6, 0, 2, 2, -1, [0, 2, 4]),
        (6, -1, -3, 3, 0, [3, 0]),
        (6, 1, 1, 1, -2, [1, 2, 3, 4]),
        (6, 4, -2, 2, 1, [3, 1]),
    ],
)
def test_tensor_iterator_takes_its_slices(everywhere, tmp_path, length, start, stride, size, end, positions):
    inputs = {"x": floats(2, 6, 3), "first": floats(2, size, 3), "scale": floats(3)}
    states = [inputs["first"]]
    for position in positions:
        states.append(np.tanh(states[-1] * inputs["scale"] + inputs["x"][:, position : position + size]))
    expected = [np.concatenate(states[1:] if stride > 0 else states[:0:-1], 1), -states[-1], states[-1]]
    source = tensor_iterator(tmp_path, length, start, stride, size, end)
    if len(positions) * size == 6:  # OpenVINO's CPU plugin goes through whole axes only
        assert_same(in_peer(source, inputs), expected)
    everywhere(source, [(inputs, expected)])


@pytest.mark.parametrize(("shape", "dtype"), [([], np.int64), ([1], np.int32)])
def test_openvino_loop_counts_and_stops(everywhere, tmp_path, shape, dtype):
    x, count = parameter([1, 3], "x"), parameter(shape, "count", dtype)
    counter, state = parameter(shape, dtype=dtype), parameter([1, 3])
    after = ops.add(state, ops.convert(counter, np.float32))
    results = [ops.result(after), ops.result(ops.less(counter, ops.constant(3, dtype)))]
    layer = ops.loop(count, ops.constant(True))
    layer.set_function(openvino.Model(results, [counter, state]))
    layer.set_special_body_ports([0, 1])
    layer.set_merged_input(state, x.output(0), results[0].output(0))
    last = layer.get_iter_value(results[0].output(0), -1)
    source = save_ir(tmp_path, [last, layer.get_concatenated_slices(results[0].output(0), 0, 1, 1, -1, 0)], [x, count])
    first = floats(1, 3)
    states = first + np.float32([[0], [1], [3], [6]])
    cases = [(2, states[:2]), (9, states), (-1, states)]
    everywhere(
        source, [({"x": first, "count": np.full(shape, most, dtype)}, [want[-1:], want]) for most, want in cases]
    )


def test_openvino_if_has_a_port_map_for_each_branch(everywhere, tmp_path):
    c, x, y = parameter([1], "c", bool), parameter([-1], "x"), parameter([-1], "y")
    then_x, else_x, else_y = parameter([-1]), parameter([-1]), parameter([-1])
    then_result, else_result = ops.result(ops.relu(then_x)), ops.result(ops.concat([else_y, else_x], 0))
    layer = ops.if_op(c)
    layer.set_then_body(openvino.Model([then_result], [then_x]))
    layer.set_else_body(openvino.Model([else_result], [else_y, else_x]))
    layer.set_input(x.output(0), then_x, else_x)
    layer.set_input(y.output(0), None, else_y)
    source = save_ir(tmp_path, [layer.set_output(then_result, else_result)], [c, x, y])
    a, b = floats(3), floats(2)
    cases = [(True, np.maximum(a, 0)), (False, np.concatenate([b, a]))]
    everywhere(source, [({"c": np.array([flag]), "x": a, "y": b}, [wanted]) for flag, wanted in cases])


def test_scalar_beside_a_vector_leaves_an_if_as_a_vector(everywhere, tmp_path):
    c, x, inner = parameter([], "c", bool), parameter([-1], "x"), parameter([-1])
    then_result, else_result = ops.result(ops.constant(np.float32(7))), ops.result(ops.negative(inner))
    layer = ops.if_op(c)
    layer.set_then_body(openvino.Model([then_result], []))
    layer.set_else_body(openvino.Model([else_result], [inner]))
    layer.set_input(x.output(0), None, inner)
    source = save_ir(tmp_path, [ops.concat([layer.set_output(then_result, else_result), x], 0)], [c, x])
    cases = [{"c": flag, "x": floats(3)} for flag in (YES, NO)]
    everywhere(source, [(inputs, in_peer(source, inputs)) for inputs in cases])


def test_unsupported_layers_are_listed_from_inside_a_body(cli, tmp_path):
    source = tensor_iterator(tmp_path, 6, 0, 1, 1, -1)
    source.write_text(source.read_text().replace('type="Tanh"', 'type="Odd"').replace('type="Negative"', 'type="Rare"'))
    unsupported = cli("info", source, status=2).stdout.split("Unsupported:")[1]
    *listed, next_step = unsupported.strip().splitlines()
    assert [line.split()[2] for line in listed] == ["Odd", "Rare"]
    assert "ovc --output" in next_step


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('<input external_port_id="2"', '<input external_port_id="7"', "has no input 7"),
        ('<input external_port_id="2"', '<input external_port_id="-1"', "gives it no input"),
        ('internal_layer_id="', 'internal_layer_id="9', "has no Parameter with the id"),
        ('<output external_port_id="4"', '<output external_port_id="5"', "gives output 5 twice"),
        ('<output external_port_id="4"', '<other external_port_id="4"', "gives 2 outputs, but it has 3"),
        ('stride="1"', 'stride="0"', "stride must not be 0"),
        ('part_size="1"', 'part_size="9223372036854775807"', "part_size is out of range"),
        ('axis="1"', 'axis="5"', "TensorIterator"),
        ("body>", "other>", "has no <body>"),
    ],
)
def test_faulty_port_map_is_refused(cli, tmp_path, old, new, message):
    source = tensor_iterator(tmp_path, 6, 0, 1, 1, -1)
    source.write_text(source.read_text().replace(old, new))
    assert message in cli("run", source, status=2).stderr


def test_sequences_that_remain_are_refused_by_name_in_ir(cli, tmp_path):
    text = "m (float[n] x, int64 i) => (float[1] y) {[cut] s = SplitToSequence(x) [pick] y = SequenceAt(s, i)}"
    done = cli("convert", save_model(tmp_path / "model.onnx", text), "-o", tmp_path / "out.xml", status=2)
    assert 'no sequences or optionals: SplitToSequence "cut", SequenceAt "pick"' in done.stderr
    assert not (tmp_path / "out.xml").exists()


def test_optional_is_written_where_one_branch_gives_a_plain_value(convert, tmp_path):
    source = tmp_path / "model.rir"
    source.write_text("""input %c : bool[]; input %x : float32[2]
        %y = If(%c, %x) then { input %x : float32[2]; output %x } else {
            input %x : float32[2]; %none = Optional() {dtype=1}; output %none }
        output %y""")
    result, x = convert(source, "out.onnx"), floats(2)
    assert_same(in_peer(result, {"c": YES, "x": x}), [x])
    assert_same(in_peer(result, {"c": NO, "x": x}), [None])


def test_position_of_any_integer_type_is_written(convert, tmp_path):
    source = tmp_path / "model.rir"
    source.write_text("input %s : sequence<float32[?]>; input %i : int8[1]; %t = SequenceErase(%s, %i); output %t")
    items = [floats(2), floats(3), floats(1)]
    assert_same(in_peer(convert(source, "out.onnx"), {"s": items, "i": np.int8([-2])}), [items[::2]])


def test_info_shows_containers(cli, tmp_path):
    text = "m (optional(seq(float[2,3])) s) => (seq(float[2,3]) t) {t = OptionalGetElement(s)}"
    shown = cli("info", save_model(tmp_path / "model.onnx", text)).stdout
    assert "s  optional<sequence<float32[2,3]>>" in shown
    assert "t  sequence<float32[2,3]>" in shown


@pytest.mark.parametrize("name", ONNX_MODELS)
def test_dumped_stages_parse_back(cli, tmp_path, name):
    dumped = tmp_path / "stages.rir"
    dumped.write_text(cli("dump", saved(tmp_path, name), "--after", "split-into-stages").stdout)
    done = cli("info", dumped, status=2)
    assert f"{dumped.read_text().count(' = Stage('):5} x Stage" in done.stdout
    assert "only for reading" in done.stderr


def torch_modules():
    import torch

    class Recurrent(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.cell = torch.nn.Linear(6, 6)

        def forward(self, x):
            state, states = torch.zeros_like(x[0]), []
            for step in range(x.size(0)):
                state = torch.tanh(self.cell(state) + x[step])
                if bool(state.sum() > 0):
                    state = state * 0.5
                states.append(state)
            return torch.stack(states, 1)

    class Joined(torch.nn.Module):
        def forward(self, x):
            parts = []
            for step in range(x.size(0)):
                parts.append(x[step] * step)
            return torch.cat(parts, 1)

    class Pieces(torch.nn.Module):
        def forward(self, x):
            a, b, c = x.chunk(3, 2)
            first, second = x.unbind(1)
            rest = x.split(4, 2)
            return torch.cat([a * b + c, rest[1], (first - second).reshape(-1, 2, 3)], 2)

    return {"recurrent": Recurrent, "joined": Joined, "pieces": Pieces}


@pytest.mark.networks
@pytest.mark.parametrize(
    ("name", "dynamo"), [("recurrent", False), ("joined", False), ("pieces", False), ("pieces", True)]
)
def test_torch_export_converts_every_way(everywhere, tmp_path, name, dynamo):
    import torch

    torch.manual_seed(0)
    module, source = torch_modules()[name]().eval(), tmp_path / "model.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        script = getattr(torch.jit, "script", None) or torch.jit._script.script  # later releases do not export it
        exported = module if dynamo else script(module)
        axes = {"x": {0: "n"}}
        torch.onnx.export(exported, (torch.ones(4, 2, 6),), source, input_names=["x"], dynamic_axes=axes, dynamo=dynamo)
    samples = [floats(count, 2, 6) for count in (5, 2)]
    everywhere(source, [({"x": x}, [module(torch.from_numpy(x)).detach().numpy()]) for x in samples])


def read_values(folder, stem, declared):
    kinds = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }
    readers = [kinds[value.type.WhichOneof("value")] for value in declared]
    return [read(kind.FromString((folder / f"{stem}_{i}.pb").read_bytes())) for i, (kind, read) in enumerate(readers)]


def has_control_flow(graph):
    words = ("If", "Loop", "Scan", "Sequence", "Optional")
    has_containers = not all(value.type.HasField("tensor_type") for value in graph.input)
    return has_containers or any(word in node.op_type for node in graph.node for word in words)


def failure_of(restride, case, target):
    graph = onnx.load(case / "model.onnx").graph
    done = subprocess.run([restride, case / "model.onnx", "-o", target, *EXACT], capture_output=True, text=True)
    if done.returncode:
        return None if target.suffix == ".xml" and "no sequences or optionals" in done.stderr else done.stderr
    data = case / "test_data_set_0"
    constants = {constant.name for constant in graph.initializer}
    declared = [value for value in graph.input if value.name not in constants]
    inputs = dict(zip([value.name for value in declared], read_values(data, "input", declared), strict=True))
    try:
        if target.suffix == ".xml":
            inputs = {name: array.copy() for name, array in inputs.items()}
        assert_same(in_peer(target, inputs), read_values(data, "output", graph.output), 1e-3)
    except Exception as error:
        return " ".join(str(error).split())[-300:] or repr(error)
    return None


@pytest.mark.parametrize("ending", [".xml", ".onnx"])
def test_onnx_cases_with_control_flow_convert(restride, shipped_suites, tmp_path, ending):  # noqa: F811
    models = [path for suite in ("node", "simple") for path in sorted((shipped_suites / suite).glob("*/model.onnx"))]
    cases = [path.parent for path in models if has_control_flow(onnx.load(path).graph)]
    assert len(cases) > 40
    cases = [case for case in cases if "bfloat16" not in case.name]  # the peers' Python interfaces cannot pass it
    failures = {case.name: failure_of(restride, case, tmp_path / f"case{ending}") for case in cases}
    assert not any(failures.values()), "\n".join(f"{name}: {failure}" for name, failure in failures.items() if failure)
