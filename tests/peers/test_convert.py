"""Converted models, judged by OpenVINO, ONNX Runtime and ONNX's checker."""

import signal
import subprocess
import time
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper
from test_control_formats import has_control_flow
from test_onnx_suites import CASES, DISPUTED, DISPUTED_IN_SHIPPED, RANDOM, REFUSED, shipped_suites  # noqa: F401
from test_pretrained import hf_hub_download, sentences

from agreement import disagreement, rounded_outputs
from engines import OPENVINO_EXACT, import_openvino
from networks import NETWORKS
from operator_graphs import OPERATOR_GRAPHS
from workloads import random_inputs, read_graph

openvino = import_openvino()
CORE = openvino.Core()
NAMES = [*OPERATOR_GRAPHS, *(pytest.param(name, marks=pytest.mark.networks) for name in NETWORKS)]
OVERHANGING = "strides=[2,2], pads=[1,1,1,1], ceil_mode=1"
EXACT = ("--compress_to_fp16", "False")

INEXPRESSIBLE = (
    'CumProd "',
    "peepholes",
    *('Det "', 'DFT "', 'LinearAttention "', 'RoiAlign "', 'TfIdfVectorizer "'),
    'Resize "',
    'BitCast "',
    "rounds to f8e8m0",
)

# Cases that a peer gets wrong, or has no kernel for, although the converted file is right.
WRONG_IN_OPENVINO = (
    "test_dft*opset19",  # it is too coarse
    *("add_int64_full_width", "resize_nearest_int64", "test_cast*DOUBLE*"),  # it computes in 32 bits
    "test_operator_add*",  # likewise
    *("add_uint8_wraps", "test_reduce_max_empty_set"),  # it saturates
    *("test_unsqueeze_*", "test_reduce_log_sum_*sc_axes", "test_tile"),  # it needs these axes and repeats constant
    "argmin_first_nan",
    "float16_overflow_*",  # it computes float16 in float32
    "qlinearconv_u8_s8_pairs_overflow",  # without VNNI, its sums of two products saturate
    "input_default_is_overridden",  # IR has no inputs with defaults
    "test_dynamicquantizelinear",  # it rounds a quotient of 25.5 down
)
WRONG_IN_ONNX_RUNTIME = (
    "test_convinteger_with_padding",  # it lacks zero points for each channel
    *("test_dft*", "test_stft*"),  # it is too coarse
    "test_bitcast_bool_to_uint8",
    "test_strnorm*monday*",  # it needs the system to have a locale for English
    "argmin_first_nan",
    "qlinearconv_u8_s8_pairs_overflow",  # without VNNI, its sums of two products saturate
    "relu_clip_float64",
    "resize_nearest_int64",
    "test_m??_*int16",
    "test_top_k_uint64",
)


def compiled(model):
    return CORE.compile_model(model, "CPU", OPENVINO_EXACT)


def in_openvino(model, inputs):
    return list(compiled(model)(inputs).to_tuple())


def in_onnx_runtime(path, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options).run(None, inputs)


def in_peer(path, inputs):
    if path.suffix == ".xml":
        return in_openvino(path, inputs)
    # The checker demands a rank, which is not known where an input gives the axes.
    if all(output.type.tensor_type.HasField("shape") for output in read_graph(path).output):
        onnx.checker.check_model(path, full_check=True)
    return in_onnx_runtime(path, inputs)


def executed_nodes(compiled_model):
    kinds = [node.get_rt_info() for node in compiled_model.get_runtime_model().get_ops()]
    found = Counter((info["layerType"].astype(str), info["primitiveType"].astype(str)) for info in kinds)
    return Counter({kind: count for kind, count in found.items() if kind[0] != "Const"})


def save_model(path, text, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 22]> {text}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    onnx.save(model, path)
    return path


@pytest.fixture
def convert(cli, tmp_path):
    def run(source, name, *options):
        cli("convert", source, "--output_model", tmp_path / name, *options)
        return tmp_path / name

    return run


@pytest.fixture
def small(tmp_path):
    text = "m (float[batch,4] x, float[batch,4] z) => (float[batch,4] y) {t = MatMul(x, w)\n y = Add(t, z)}"
    return save_model(tmp_path / "small.onnx", text, w=np.random.default_rng(0).standard_normal((4, 4), np.float32))


def check_both_directions(convert, folder, source, inputs, rounded):
    expected = in_onnx_runtime(source, inputs)
    ours, theirs = compiled(convert(source, "ours.xml", *EXACT)), openvino.convert_model(source)
    assert disagreement(ours(inputs).to_tuple(), expected, rounded) is None
    assert disagreement(in_peer(convert(source, "direct.onnx"), inputs), expected, rounded) is None
    openvino.save_model(theirs, folder / "ovc.xml", compress_to_fp16=False)
    rival = compiled(folder / "ovc.xml")
    rival(inputs)
    assert not executed_nodes(ours) - executed_nodes(rival)

    openvino.save_model(theirs, folder / "ovc16.xml", compress_to_fp16=True)
    for path in [folder / "ours.xml", folder / "ovc.xml", convert(source, "ours16.xml"), folder / "ovc16.xml"]:
        wanted = in_openvino(path, inputs) if "16" in path.name else expected
        assert disagreement(in_peer(convert(path, "back.onnx"), inputs), wanted, rounded) is None, path.name
    for file in folder.iterdir():
        file.unlink()


@pytest.mark.parametrize("name", NAMES)
def test_workload_converts_both_ways(convert, tmp_path, workload, name):
    graph = read_graph(workload(name))
    check_both_directions(convert, tmp_path, workload(name), random_inputs(graph), rounded_outputs(graph))


@pytest.mark.networks
def test_published_minilm_converts_both_ways(convert, tmp_path):
    source = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    check_both_directions(convert, tmp_path, source, sentences(3, 37), set())


def tensors_in(folder, stem):
    count = len(list(folder.glob(f"{stem}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{stem}_{index}.pb")).copy() for index in range(count)]


def failure_of(restride, case, target):
    """None if the case converts and gives its expected outputs, or is refused by name."""
    done = subprocess.run([restride, case / "model.onnx", "-o", target, *EXACT], capture_output=True, text=True)
    if done.returncode:
        is_inexpressible = "cannot express" in done.stderr and any(part in done.stderr for part in INEXPRESSIBLE)
        return None if is_inexpressible or "IR has no element type" in done.stderr else done.stderr
    return mismatch_in(case, target, in_peer)


def mismatch_in(case, model, engine=in_openvino):
    """None if the engine gets the case's expected outputs from the model."""
    graph = read_graph(case / "model.onnx")
    constants = {constant.name for constant in graph.initializer}
    inputs, expected = tensors_in(case / "test_data_set_0", "input"), tensors_in(case / "test_data_set_0", "output")
    names = [value.name for value in graph.input if value.name not in constants or len(inputs) == len(graph.input)]
    if any(array.dtype.type.__module__ == "ml_dtypes" for array in (*inputs, *expected)):
        return None  # the peers' Python interfaces cannot pass them
    try:
        for got, wanted in zip(engine(model, dict(zip(names, inputs, strict=True))), expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            if got.dtype == object:
                assert got.tolist() == wanted.tolist()
                continue
            rtol = 2e-3 if got.dtype.kind == "f" else 0
            np.testing.assert_allclose(got, wanted, rtol=rtol, atol=2e-3 if got.dtype == np.float16 else 1e-5)
    except Exception as error:
        return " ".join(str(error).split())[-200:]
    return None


@pytest.mark.parametrize("step", [8, pytest.param(1, marks=pytest.mark.networks)], ids=["sample", "all"])
@pytest.mark.parametrize(("ending", "excused"), [(".xml", WRONG_IN_OPENVINO), (".onnx", WRONG_IN_ONNX_RUNTIME)])
def test_onnx_cases_convert(restride, shipped_suites, tmp_path, ending, excused, step):  # noqa: F811
    refused = {shipped_suites / name for name in REFUSED.read_text(encoding="utf-8").split()}
    cases = [path.parent for path in sorted(shipped_suites.glob("*/*/model.onnx")) if path.parent not in refused]
    cases = [
        case for case in cases if not has_control_flow(read_graph(case / "model.onnx"))
    ]  # they have their own test
    excused += RANDOM + DISPUTED
    cases = [case for case in [*cases, *sorted(CASES.iterdir())] if case.exists() and "_expanded" not in case.name]
    cases = [case for case in cases if not any(fnmatch(case.name, each) for each in (*excused, *DISPUTED_IN_SHIPPED))]
    failures = {case.name: failure_of(restride, case, tmp_path / f"case{ending}") for case in cases[::step]}
    wrong = [f"{name}: {failure}" for name, failure in failures.items() if failure]
    assert len(cases) > 500
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("ending", [".xml", ".onnx"])
@pytest.mark.parametrize(
    ("shape", "body"),
    [
        ("[1,2,8,6]", f"AveragePool(%x) {{kernel_shape=[3,3], {OVERHANGING}, count_include_pad=1}}"),
        ("[1,2,h,w]", f"AveragePool(%x) {{kernel_shape=[3,2], {OVERHANGING}, count_include_pad=1}}"),
        ("[1,2,h,w]", f"MaxPool(%x) {{kernel_shape=[2,2], {OVERHANGING}}}"),
        ("[1,2,h,w]", "Conv(%x, %w, %b, %x) {pads=[1,1,1,1], activation=Swish, activation_alpha=1.5}"),
        ("[1,2,h,w]", "ConvTranspose(%x, %w, %b) {strides=[2,2], auto_pad=SAME_UPPER}"),
        ("[2,h,3]", "MatMul(%x, %m, %b) {transpose_b=1, activation=Clip, activation_alpha=-0.5, activation_beta=0.5}"),
        ("[1,3,2,3]", "PRelu(%x, [0.5,2.0,-1.0])"),
        ("[1,5,h]", "LRN(%x) {size=3, alpha=0.5}"),
        ("[h,w]", "Mod(%x, -0.3)"),
        ("[h,w]", "Pad(%x, [-1,9,2,-2]) {mode=reflect}"),
        ("[h,w]", "Pad(%x, [-1,9,2,-2]) {mode=wrap}"),
        ("[1,2,h,w]", "Flatten(%x) {axis=-1}"),
        ("[1,2,h]", "Resize(%x, _, [1.0,1.0,2.5]) {mode=linear}"),
        ("[h,w]", "Dims() {values=[2*h*w+1,min(h,w),3]}"),
        ("[h,w]", "Split(%x) {axis=1}"),
    ],
)
def test_hard_forms_keep_their_meaning(convert, infer, tmp_path, shape, body, ending):
    if ending == ".onnx" and ("LRN" in body or "reflect" in body):
        pytest.skip("ONNX Runtime's LRN takes only images, and its Pad reflects only once")
    source = tmp_path / "model.rir"
    constants = {"w": "[2,2,3,3]", "b": "[2]", "m": "[2,3]"}
    lines = [f"const %{name} : float32{dims} = random(1)" for name, dims in constants.items()]
    results = "%first, %y" if body.startswith("Split") else "%y"
    source.write_text("\n".join([f"input %x : float32{shape}", *lines, f"{results} = {body}", "output %y"]))
    dims = [int({"h": 8, "w": 5}.get(dim, dim)) for dim in shape[1:-1].split(",")]
    inputs = {"x": np.random.default_rng(0).standard_normal(dims, np.float32)}
    expected, result = infer(source, inputs), convert(source, f"out{ending}", *EXACT)
    assert disagreement(in_peer(result, inputs), expected, set()) is None
    assert disagreement(infer(result, inputs), expected, set()) is None


@pytest.mark.parametrize("dims", [[0, 5, 3], [2, 0, 3], [2, 5, 0], [0, 5]])
def test_lrn_in_ir_takes_empty_tensors(convert, infer, tmp_path, dims):
    source = tmp_path / "model.rir"
    source.write_text(f"input %x : float32[{','.join('?' * len(dims))}]; %y = LRN(%x) {{size=3}}; output %y")
    (result,) = infer(convert(source, "out.xml"), {"x": np.zeros(dims, np.float32)})
    assert list(result.shape) == dims


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int64, np.bool_])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather_of_ir_keeps_its_zeros_for_indices_out_of_range(convert, tmp_path, dtype, axis):
    x = openvino.opset8.parameter([-1, 3, 3], dtype, name="x")
    indices = openvino.opset8.parameter([2, 3], np.int32, name="i")
    openvino.save_model(openvino.Model([openvino.opset8.gather(x, indices, axis)], [x, indices]), tmp_path / "m.xml")
    inputs = {"x": np.arange(1, 28).reshape(3, 3, 3).astype(dtype), "i": np.int32([[2, 3, -3], [-4, 99, -1]])}
    with_zeros = np.insert(inputs["x"], 3, 0, axis)
    expected = np.take(with_zeros, [[2, 3, 0], [3, 3, 2]], axis)
    np.testing.assert_array_equal(in_peer(convert(tmp_path / "m.xml", "out.onnx"), inputs)[0], expected, strict=True)


def test_squeeze_with_axes_from_an_input_is_read_back(convert, infer, tmp_path):
    source = save_model(tmp_path / "m.onnx", "m (float[1,2,1] x, int64[1] a) => (float[?,?] y) {y = Squeeze(x, a)}")
    inputs = {"x": np.float32([[[3], [4]]]), "a": np.int64([-1])}
    assert infer(convert(source, "out.xml"), inputs)[0].tolist() == [[3, 4]]


def test_outputs_keep_their_names_and_order(convert, tmp_path):
    text = """m (float[2] x) => (float[2] "b,<é>", float[2] x, float[2] a, float[2] c, float[2] same)
              {a = Relu(x)\n "b,<é>" = Identity(a)\n same = Identity(x)}"""
    source = save_model(tmp_path / "m.onnx", text, c=np.float32([0.1, 0.2]))
    names, inputs = ["b,<é>", "x", "a", "c", "same"], {"x": np.float32([-1, 2])}
    assert [port.names for port in CORE.read_model(convert(source, "out.xml")).outputs] == [{name} for name in names]
    assert [output.name for output in read_graph(convert(source, "out.onnx")).output] == names
    for name in ["out.xml", "out.onnx"]:
        np.testing.assert_array_equal(in_peer(tmp_path / name, inputs), in_onnx_runtime(source, inputs))


def test_compression_follows_ovc(convert, tmp_path):
    lists = [[0.1], [0.5], [1e6, 1e6, 1e-9, 3], [5001, 1, 2, 3], [50001, 1, 2, 3], [1e-6] * 4]
    constants = {f"c{index}": np.float32(items) for index, items in enumerate(lists)}
    outputs = ", ".join(f"float[4] y{name}" for name in constants)
    body = "\n".join(f"y{name} = Add(x, {name})" for name in constants)
    source = save_model(tmp_path / "m.onnx", f"m (float[4] x) => ({outputs}) {{{body}}}", **constants)
    openvino.save_model(openvino.convert_model(source), tmp_path / "ovc.xml")
    zeros = {"x": np.zeros(4, np.float32)}
    expected = in_openvino(tmp_path / "ovc.xml", zeros)
    np.testing.assert_array_equal(in_peer(convert(source, "out.xml"), zeros), expected)
    np.testing.assert_array_equal(in_peer(convert(source, "out.onnx", "--compress_to_fp16"), zeros), expected)


def test_it_is_called_as_ovc_is(cli, small, tmp_path):
    said = cli(small, "--compress_to_fp16", "False", "--output_model", tmp_path).stdout
    assert said == f"[ SUCCESS ] XML file: {tmp_path}/small.xml\n[ SUCCESS ] BIN file: {tmp_path}/small.bin\n"
    assert "FP16" in cli("convert", "--compress_to_fp16", small, "--output_model", f"{tmp_path}/new/").stdout
    assert "FP16" not in cli("convert", small, "--compress_to_fp16=FALSE", "-o", tmp_path / "again").stdout
    assert (tmp_path / "new/small.xml").exists()
    for ending in [".xml", ".bin"]:
        assert (tmp_path / f"again{ending}").read_bytes() == (tmp_path / f"small{ending}").read_bytes()


def test_inputs_and_outputs_can_be_chosen(cli, convert, small):
    model = CORE.read_model(convert(small, "out.xml", "--input", "z[2..8, ?],x[3,4]", "--output", "t,y"))
    assert [(port.any_name, str(port.partial_shape)) for port in model.inputs] == [("z", "[2..8,?]"), ("x", "[3,4]")]
    assert [port.any_name for port in model.outputs] == ["t", "y"]
    graph = read_graph(convert(small, "out.onnx", "--input", "[?,4],[1,4]"))
    assert [value.type.tensor_type.shape.dim[0].dim_param for value in graph.input] == ["batch", ""]
    for option, value in [("--input", "q"), ("--input", "x[1,,4]"), ("--input", "x[8..1,4]"), ("--output", "q")]:
        assert f'"{value}"' in cli(small, "-o", small.with_name("bad.xml"), option, value, status=2).stderr


def test_any_name_of_an_ir_tensor_can_be_chosen(convert, small):
    source = convert(small, "source.xml")
    source.write_text(source.read_text().replace('names="t"', 'names="t,u"').replace('names="z"', 'names="z,zz"'))
    for inner, outer in [("t", "z"), ("u", "zz")]:
        graph = read_graph(convert(source, "out.onnx", "--output", inner, "--input", f"{outer}[2,4]", "--verify"))
        assert [value.name for value in (*graph.input, *graph.output)] == [outer, "x", inner]


def test_verify_reports_the_largest_difference(cli, small, tmp_path):
    options = ["--verify", "--input", "z[2..,4],x[2..,4]", "--output", "t"]
    assert "difference is 0." in cli(small, "-o", tmp_path / "out.onnx", *options).stdout
    said = cli(small, "-o", tmp_path / "out.xml", *options).stdout
    assert 1e-6 < float(said.split("difference is ")[1].split(",")[0]) < 1e-2


def test_the_models_own_files_are_not_overwritten_unasked(cli, small, tmp_path):
    onnx.save(onnx.load(small), small, save_as_external_data=True, location="small.bin", size_threshold=0)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for target in [tmp_path, small]:
        assert "overwrite" in cli(small, "-o", target, status=2).stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    cli(small, "-o", small, "--overwrite_input")
    assert onnx.load(small).producer_name == "Restride"


def sparse_model(folder, rows):
    """Gathers from a table of 1 MiB rows, which is a hole in its file but for the last element."""
    table = onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, 2**18], data_location=1)
    table.external_data.add(key="location", value="table")
    with (folder / "table").open("wb") as file:
        file.seek(rows * 2**20 - 4)
        file.write(np.float32(7).tobytes())
    model = onnx.load(save_model(folder / "m.onnx", "m (int64 i) => (float[262144] y) {y = Gather(table, i)}"))
    model.graph.initializer.append(table)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_earlier_files_and_no_others(restride, convert, small, tmp_path, number):
    out = convert(small, "out/m.xml").parent
    before = {file: file.read_bytes() for file in out.iterdir()}
    with subprocess.Popen([restride, sparse_model(tmp_path, 4096), "-o", out, *EXACT]) as process:
        while not list(out.glob("*.part")) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(number)
    assert process.returncode == -number
    assert {file: file.read_bytes() for file in out.iterdir()} == before


@pytest.mark.networks
def test_weights_past_2_gib_stream_into_external_data(restride, tmp_path):
    command = [restride, sparse_model(tmp_path, 2100), "-o", tmp_path / "out.onnx"]
    subprocess.run(["sh", "-c", 'ulimit -v 262144 && exec "$@"', "sh", *command], check=True)
    assert in_peer(tmp_path / "out.onnx", {"i": np.array(2099)})[0][-1] == 7
    (tmp_path / "out.onnx.data").unlink()


def test_both_formats_keep_what_the_model_says_of_itself(convert, tmp_path):
    model = onnx.parser.parse_model('<opset_import: ["": 18]> m (float[2] x) => (float[2] y) {y = Relu(x)}')
    model.doc_string, model.domain, model.model_version = "Reads text.", "org.example", 7
    entries = {"character": "a\nb\tç\u2028\x85&<", "info": "32", "1 a:<": "", "model_info/labels": "cat dog"}
    onnx.helper.set_model_props(model, entries)
    onnx.save(model, tmp_path / "in.onnx")
    for source in [tmp_path / "in.onnx", convert(tmp_path / "in.onnx", "out.xml")]:
        written = onnx.load(convert(source, "out.onnx"))
        for field in ("doc_string", "domain", "model_version", "metadata_props"):
            assert getattr(written, field) == getattr(model, field)
    theirs = CORE.read_model(tmp_path / "out.xml")
    assert theirs.get_rt_info(["framework", "character"]).astype(str) == entries["character"]
    assert theirs.get_rt_info(["model_info", "labels"]).astype(str) == "cat dog"
    openvino.save_model(openvino.convert_model(tmp_path / "in.onnx"), tmp_path / "ovc.xml")
    written = onnx.load(convert(tmp_path / "ovc.xml", "out.onnx"))
    assert {entry.key: entry.value for entry in written.metadata_props} == entries
