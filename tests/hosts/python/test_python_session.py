import gc
import html
import json
import pickle
import re
import sys
import tracemalloc
import types
import weakref

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from small_models import AFFINE, COUNTER, SPLIT, affine, model

import restride
from pages import example
from restride import InferenceSession, backend
from restride._bridge import TYPES

X = np.arange(12, dtype=np.float32).reshape(4, 3)
WIDE = np.arange(12, dtype=np.float32).reshape(3, 4)

CONTAINERS = model("""
    containers (seq(float[n]) items, optional(float[2]) extra, float[?, 2] last)
        => (seq(float[]) longer, optional(float[2]) same, bool has) {
        longer = SequenceInsert(items, last)
        same = Identity(extra)
        has = OptionalHasElement(extra)
    }""")


@pytest.fixture
def path(tmp_path):
    onnx.save(AFFINE, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def check_affine(session):
    assert_array_equal(session.run(None, {"x": X})[0], affine(X))


def test_a_model_is_a_path_or_bytes_or_a_proto(path):
    data = path.read_bytes()
    for source in path, str(path), data, bytearray(data), memoryview(data), AFFINE:
        check_affine(InferenceSession(source))


def test_external_data_of_bytes_is_found_in_the_configured_folder(tmp_path):
    copy = onnx.load_from_string(AFFINE.SerializeToString())
    weight = copy.graph.initializer[0]
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight), weight.name))
    onnx.save(copy, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    options = restride.SessionOptions()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(tmp_path))
    check_affine(InferenceSession((tmp_path / "model.onnx").read_bytes(), options))
    check_affine(pickle.loads(pickle.dumps(InferenceSession(tmp_path / "model.onnx"))))


@pytest.mark.parametrize("proto", [AFFINE, COUNTER, CONTAINERS], ids=lambda proto: proto.graph.name)
def test_a_session_describes_its_model_as_onnxruntime_does(proto):
    proto = onnx.load_from_string(proto.SerializeToString())
    proto.producer_name, proto.domain, proto.doc_string, proto.model_version = "maker", "a.b", "größer", 7
    onnx.helper.set_model_props(proto, {"character": "a\n字"})
    ours, theirs = InferenceSession(proto), onnxruntime.InferenceSession(proto.SerializeToString())
    for mine, other in zip(
        ours.get_inputs() + ours.get_outputs(), theirs.get_inputs() + theirs.get_outputs(), strict=True
    ):
        assert (mine.name, mine.type) == (other.name, other.type)
        assert mine.shape == other.shape or not mine.type.startswith("tensor")
    for field in "graph_name", "producer_name", "domain", "description", "version", "custom_metadata_map":
        assert getattr(ours.get_modelmeta(), field) == getattr(theirs.get_modelmeta(), field)


def test_every_field_of_onnxruntimes_options_can_be_set():
    for ours, theirs in (
        (restride.SessionOptions, onnxruntime.SessionOptions),
        (restride.RunOptions, onnxruntime.RunOptions),
    ):
        for name, member in vars(theirs).items():
            if isinstance(member, property):
                assert hasattr(ours(), name)
                setattr(ours(), name, getattr(theirs(), name))
    with pytest.raises(AttributeError):
        restride.SessionOptions().thread = 1


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "value",
    [X.T.copy().T, X[::-2], np.broadcast_to(X[1], (5, 3)), X.astype(">f4"), unaligned(X), X[:0], X.tolist(),
     X.astype(int).tolist(), list(X), memoryview(X), np.ma.masked_array(X), pickle.loads(pickle.dumps(X))],
)  # fmt: skip
def test_inputs_need_not_be_dense_arrays(value):
    (y,) = InferenceSession(AFFINE).run(["y"], types.MappingProxyType({"x": value}))
    assert_array_equal(y, affine(np.asarray(value)).astype(np.float32), strict=True)


def test_a_dense_input_is_not_copied():
    session = InferenceSession(model("total (float[n] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }"))
    x = np.ones(1 << 20, np.float32)
    x.flags.writeable = False
    tracemalloc.start()
    (y,) = session.run(None, {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert y == x.size
    assert peak < x.nbytes / 10


@pytest.mark.parametrize("strided", [False, True])
def test_results_outlive_later_runs_and_the_session_and_can_be_fed_back(strided):
    session = InferenceSession(model("double (float[n] x) => (float[n] y) { y = Add(x, x) }"), strided_outputs=strided)
    results = [np.ones(5, np.float32)]
    for _ in range(6):
        results += session.run(None, {"x": results[-1]})
    longer = session.run(None, {"x": np.ones(5000, np.float32)})[0]
    del session
    gc.collect()
    assert [result.tolist() for result in results] == [[2.0**power] * 5 for power in range(7)]
    assert longer.sum() == 10000


def test_outputs_come_in_the_order_asked_for():
    session = InferenceSession(SPLIT)
    right, left, again = session.run(("right", "left", "right"), {"x": WIDE})
    assert_array_equal(np.hstack([left, right]), -WIDE)
    assert_array_equal(again, right)
    assert_array_equal(session.run(["left"], {"x": WIDE + 1})[0], -WIDE[:, :2] - 1)
    assert_array_equal(right, -WIDE[:, 2:])
    assert len(session.run([], {"x": WIDE})) == 2


def test_a_strided_output_is_a_view_that_keeps_its_input_alive():
    halves = model("g (float[3, 4] x) => (float[3, 2] a, float[3, 2] b) { a, b = Split<axis = 1, num_outputs = 2>(x) }")
    x = WIDE.copy()
    (right,) = InferenceSession(halves, strided_outputs=True, split="view").run(["b"], {"x": x})
    assert np.shares_memory(right, x)
    assert (right.strides, right.flags.writeable) == ((16, 4), False)
    alive = weakref.ref(x)
    del x
    assert alive() is not None
    assert_array_equal(right, WIDE[:, 2:])
    del right
    assert alive() is None


@pytest.mark.parametrize("number", TYPES, ids=lambda number: TYPES[number][0])
def test_every_element_type_goes_in_and_out(number):
    name = TYPES[number][1]
    values = np.array([1, 2, 0.5, 4, 1] if "float" in name else [1, 0, -2 if name[0] == "i" else 3, 1, 1])
    typed = (
        values.astype(str).astype(object)
        if number == onnx.TensorProto.STRING
        else values.astype(getattr(ml_dtypes, name, name))
    )
    casts = model(
        f"g (float[5] x, float[5] y) => (float[5] a, float[5] b) {{ a = Cast<to = 1>(x) b = Cast<to = {number}>(y) }}",
        onnx.defs.onnx_opset_version(),
    )
    casts.graph.input[0].type.tensor_type.elem_type = casts.graph.output[1].type.tensor_type.elem_type = number
    session = InferenceSession(casts)
    assert session.get_inputs()[0].type == f"tensor({onnx.TensorProto.DataType.Name(number).lower()})"
    as_float, as_typed = session.run(None, {"x": typed, "y": values.astype(np.float32)})
    assert_array_equal(as_float, typed.astype(np.float32))
    assert as_typed.dtype == typed.dtype
    assert list(as_typed) == list(typed) if number == onnx.TensorProto.STRING else as_typed.tobytes() == typed.tobytes()


def test_sequences_are_lists_and_empty_optionals_are_none():
    session = InferenceSession(CONTAINERS)
    last = np.ones((1, 2), np.float32)
    longer, same, has = session.run(None, {"items": [X[0], X[:, 1]], "extra": [7, 8], "last": last})
    assert [item.tolist() for item in longer] == [[0, 1, 2], [1, 4, 7, 10], [[1, 1]]]
    assert (same.tolist(), has) == ([7, 8], True)
    for feed in {}, {"extra": None}:
        longer, same, has = session.run(None, {"items": [], "last": last, **feed})
        assert (len(longer), same, has) == (1, None, False)
    with pytest.raises(restride.InvalidArgument, match="expects a list of arrays"):
        session.run(None, {"items": X, "last": last})


def test_outputs_whose_size_depends_on_data_are_not_overwritten():
    session = InferenceSession(model("find (float[n] x) => (int64[1, m] y) { y = NonZero(x) }"))
    results = [session.run(None, {"x": x})[0] for x in ([0, 1, 1], [1, 0, 0], [0, 0, 0])]
    assert [result.tolist() for result in results] == [[[1, 2]], [[0]], [[]]]


@pytest.mark.parametrize("strided", [False, True])
@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {"z": X}, 'there is no input "z"; the model expects "x"'),
        (None, {"x": X, 3: X}, 'there is no input "3"; the model expects "x"'),
        (None, {}, 'nothing is given for input "x"'),
        (None, [X], "a dict of arrays by name is expected"),
        (["z"], {"x": X}, 'there is no output "z"; the model has "y"'),
        ("y", {"x": X}, "must be a list of names"),
        (None, {"x": X.astype(np.float64)}, 'input "x": its type is float64, but the model expects float32'),
        (None, {"x": None}, "its type is NoneType, but the model expects float32"),
        (None, {"x": [["a", "b", "c"]]}, "expects an array of float32"),
        (None, {"x": [[1, 2, 3], [4]]}, "expects an array of float32"),
        (None, {"x": X[0]}, "its shape is [3], but the model expects [?,3]"),
        (None, {"x": WIDE}, "its shape is [3,4], but the model expects [?,3]"),
        (None, {"x": np.zeros((1,) * 13, np.float32)}, "its rank is 13"),
    ],
)
def test_bad_input_says_what_was_expected_and_leaves_the_session_usable(names, feed, message, strided):
    session = InferenceSession(AFFINE, strided_outputs=strided)
    for _ in range(2):
        with pytest.raises(restride.InvalidArgument, match=re.escape(message)):
            session.run(names, feed)
        check_affine(session)


@pytest.mark.parametrize("trips", [2.5, 2**63, 2**80, float("nan"), float("inf")])
def test_numbers_that_the_type_cannot_hold_are_refused(trips):
    with pytest.raises(restride.InvalidArgument, match="expects an array of int64"):
        InferenceSession(COUNTER).run(None, {"trips": trips})


@pytest.mark.parametrize(("name", "numbers"), [("uint64", [2**63 + 1, -0.0, 1]), ("int64", [2**53 + 1, 2.0, -1])])
def test_large_integers_among_other_numbers_keep_their_digits(name, numbers):
    session = InferenceSession(model(f"g ({name}[3] x) => ({name}[3] y) {{ y = Identity(x) }}"))
    assert session.run(None, {"x": numbers})[0].tolist() == numbers


def test_runs_leak_neither_references_nor_objects():
    sessions = InferenceSession(AFFINE), InferenceSession(AFFINE, strided_outputs=True)
    x, wrong = X.copy(), WIDE.copy()

    def exercise():
        for session in sessions * 300:
            session.run(["y", "y"], {"x": x})
            session.run(None, {"x": x[::2]})
            for feed in {"x": wrong}, {"x": x, "z": x}:
                with pytest.raises(restride.InvalidArgument):
                    session.run(None, feed)
        gc.collect()
        return sys.getallocatedblocks()

    references = sys.getrefcount(x), sys.getrefcount(wrong)
    warm = exercise()
    assert exercise() - warm < 200
    assert (sys.getrefcount(x), sys.getrefcount(wrong)) == references


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("missing.onnx", {}, restride.NoSuchFile, "missing.onnx"),
        (b"\xff\xff not a model", {}, restride.InvalidGraph, "the model in memory"),
        (b"", {}, restride.InvalidGraph, "empty"),
        (7, {}, TypeError, "a path, bytes or a ModelProto"),
        (model("g (uint8[9] x) => (uint8[] y) { y = ImageDecoder(x) }"), {}, restride.Unsupported, "ImageDecoder"),
        (AFFINE, {"layout": "nchw"}, restride.InvalidArgument, '"planar"'),
        (AFFINE, {"isa": "mmx"}, restride.Fail, "mmx"),
        (AFFINE, {"machine": __file__}, restride.InvalidArgument, "machine profile"),
        (AFFINE, {"thread": 1}, restride.InvalidArgument, '"threads"'),
        (AFFINE, {"shapes": {"z": [1]}}, restride.InvalidArgument, '"z"'),
        (AFFINE, {"shapes": {"x": [1] * 13}}, restride.InvalidArgument, "at most 12"),
        (AFFINE, {"node_kernels": {"nobody": "fast"}}, restride.InvalidArgument, "nobody"),
        (AFFINE, {"plugin": "/missing/plugin.so"}, restride.Fail, "plugin.so"),
        (AFFINE, {"extensions": ["/missing/ops.so"]}, restride.Fail, "ops.so"),
    ],
    ids=lambda value: "proto" if isinstance(value, onnx.ModelProto) else None,
)
def test_a_bad_model_or_option_raises_its_own_exception(source, options, error, message):
    with pytest.raises(error, match=message):
        InferenceSession(source, **options)


def test_options_reach_the_engine():
    options = restride.SessionOptions(isa="portable", outputs=["product"])
    options.intra_op_num_threads = 2
    options.add_free_dimension_override_by_name("batch", 4)
    session = InferenceSession(AFFINE, options, streams=2)
    assert (session.device.isa, session.device.threads, session.device.streams) == ("portable", 2, 2)
    assert session.get_inputs()[0].shape == [4, 3]
    assert_array_equal(session.run(["product"], {"x": X})[0], affine(X) - 1)
    assert (options.streams, options.shapes) == (0, {})


def test_what_has_no_effect_is_warned_of():
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = InferenceSession(AFFINE, providers=[("CUDAExecutionProvider", {}), "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="not written"):
        InferenceSession(AFFINE, restride.SessionOptions(optimized_model_filepath="out.onnx"))


def test_the_log_is_silent_unless_asked_for(capfd):
    check_affine(InferenceSession(AFFINE))
    assert capfd.readouterr().err == ""
    check_affine(InferenceSession(AFFINE, restride.SessionOptions(log_severity_level=0)))
    assert "planned for [4,3]" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["copy.onnx", "copy.xml"])
def test_a_pickle_of_a_converted_model_needs_no_file(path, name):
    restride.convert(path, path.with_name(name), shapes={"x": [4, None]})
    session = InferenceSession(path.with_name(name), isa="portable")
    data = pickle.dumps(session)
    for file in path.parent.iterdir():
        file.unlink()
    copy = pickle.loads(pickle.dumps(pickle.loads(data)))
    check_affine(copy)
    assert (copy.device.isa, copy.get_inputs()[0].shape) == ("portable", [4, 3])
    with pytest.raises(pickle.PicklingError, match="changed or gone"):
        pickle.dumps(session)


def test_convert_keeps_its_input_and_writes_what_the_peer_runs(path):
    with pytest.raises(restride.InvalidArgument):
        restride.convert(path, path)
    restride.convert(path, path.with_name("half.onnx"), compress_to_fp16=True)
    assert onnx.TensorProto.FLOAT16 in {w.data_type for w in onnx.load(path.with_name("half.onnx")).graph.initializer}
    check_affine(onnxruntime.InferenceSession(path.with_name("half.onnx")))


def test_reports_are_those_of_the_command(tmp_path, cli):
    onnx.save(SPLIT, tmp_path / "split.onnx")
    assert (
        restride.explain(tmp_path / "split.onnx", split="copy")
        == cli("explain", tmp_path / "split.onnx", "--split=copy").stdout
    )
    session = InferenceSession(AFFINE)
    assert all(step["time_us"] > 0 for step in json.loads(session.report("json", profiled_runs=2))["steps"])
    assert all(step["time_us"] is None for step in json.loads(session.report("json"))["steps"])
    assert json.loads(session.report("trace", profiled_runs=1))["traceEvents"]
    drawing = restride.draw(SPLIT, {"x": WIDE})
    assert "negated" in drawing.html
    assert (
        html.unescape(re.fullmatch(r'<iframe .* srcdoc="([^"]*)"></iframe>', drawing._repr_html_())[1]) == drawing.html
    )


def test_the_backend_runs_models_and_nodes():
    assert_array_equal(backend.prepare(AFFINE).run(X)["y"], affine(X))
    assert_array_equal(backend.run_model(SPLIT, [WIDE])[1], -WIDE[:, 2:])
    clip = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert_array_equal(backend.run_node(clip, [X, np.float32(5)])[0], np.minimum(X, 5))
    assert (backend.is_compatible(AFFINE), backend.is_compatible(AFFINE, "CUDA")) == (True, False)


def test_the_path_of_the_provider_is_given_if_it_was_built(build):
    if (build / "librestride_ort.so").exists():
        assert (build / "librestride_ort.so").samefile(restride.get_ort_provider_path())
    else:
        with pytest.raises(restride.NoSuchFile, match="headers were not found"):
            restride.get_ort_provider_path()


def test_the_examples_in_the_docs_run(path, python):
    assert "(8, 2)" in python(example("docs/python.md", "python"))
    assert path.with_suffix(".xml").exists()


def test_a_list_of_numbers_is_read_wherever_it_lies_in_the_file():
    """The reader looks at 8 KiB at a time."""
    source = model("g (float[1, 2, 3] x) => (float[3, 1, 2] y) { y = Transpose<perm = [2, 0, 1]>(x) }")
    x = np.arange(6, dtype=np.float32).reshape(1, 2, 3)
    for length in range(8100, 8200):
        source.producer_name = "p" * length
        assert_array_equal(InferenceSession(source).run(None, {"x": x})[0], x.transpose(2, 0, 1))
