"""Stateful IR, against OpenVINO."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import restride
from engines import OPENVINO_EXACT, import_openvino

ov = import_openvino()
ops = ov.opset13


def variable(name, shape):
    info = ov.op.util.VariableInfo()
    info.data_shape, info.data_type, info.variable_id = ov.PartialShape(shape), ov.Type.f32, name
    return ov.op.util.Variable(info)


def saved(path, result, sinks, parameters):
    result.output(0).set_names({"y"})
    for parameter, name in zip(parameters, ("x", "beam_idx"), strict=False):
        parameter.output(0).set_names({name})
    ov.save_model(ov.Model([ops.result(result)], sinks, parameters), path, compress_to_fp16=False)
    return path


@pytest.fixture
def summer(tmp_path):
    """It sums its inputs, from 10 on."""
    x, total = ops.parameter([2], np.float32), variable("total", [2])
    y = ops.add(ops.read_value(ops.constant(np.full(2, 10, np.float32)), total), x)
    return saved(tmp_path / "summer.xml", y, [ops.assign(y, total)], [x])


@pytest.fixture
def decoder(tmp_path):
    """Its caches are spelled as optimum-intel does."""
    x, order = ops.parameter([-1, 2, -1, 8], np.float32), ops.parameter([-1], np.int32)
    batch = ops.gather(ops.shape_of(x), [0], 0)
    empty = ops.broadcast(np.float32(0), ops.concat([batch, ops.constant(np.array([2, 0, 8]))], 0))
    caches = {name: variable(name, [-1, 2, -1, 8]) for name in ("keys", "values")}
    presents = [
        ops.concat([ops.gather(ops.read_value(empty, cache), order, 0), fresh], 2)
        for cache, fresh in zip(caches.values(), (x, ops.sin(x)), strict=True)
    ]
    sinks = [ops.assign(present, cache) for present, cache in zip(presents, caches.values(), strict=True)]
    return saved(tmp_path / "decoder.xml", ops.scaled_dot_product_attention(x, *presents), sinks, [x, order])


def beams():
    random = np.random.default_rng(0)
    for count, order in (4, [0, 1]), (1, [0, 1]), (1, [1, 1]), (2, [1, 0]), (1, [1, 0, 1]), (1, [0, 1, 2]), (1, [2]):
        x = random.standard_normal((len(order), 2, count, 8), np.float32)
        yield {"x": x, "beam_idx": np.array(order, np.int32)}


def in_openvino(path):
    request = ov.Core().compile_model(path, "CPU", OPENVINO_EXACT).create_infer_request()
    return [request.infer(feed)[0] for feed in beams()]


ONES = {"x": np.ones(2, np.float32)}


def test_a_state_is_kept_read_set_and_reset(summer):
    session = restride.InferenceSession(summer)
    assert session.get_states() == [restride.NodeArg("total", "tensor(float)", [2])]
    assert [value.name for value in session.get_inputs() + session.get_outputs()] == ["x", "y"]
    assert session.get_state("total") is None
    assert [session.run(None, ONES)[0][0] for _ in range(2)] == [11, 12]
    session.profile(ONES, 2)
    assert session.get_state("total").tolist() == [12, 12]
    session.set_state("total", np.array([1, 2], np.float32))
    assert session.run(None, ONES)[0].tolist() == [2, 3]
    assert pickle.loads(pickle.dumps(session)).run(None, ONES)[0][0] == 11
    session.reset_state()
    assert session.run(None, ONES)[0][0] == 11


def test_a_refused_state_or_run_changes_nothing(summer):
    session = restride.InferenceSession(summer)
    session.run(None, ONES)
    with pytest.raises(restride.InvalidArgument, match="total"):
        session.set_state("total", np.ones(3, np.float32))
    with pytest.raises(restride.InvalidArgument, match='no state "sum"; there are "total"'):
        session.get_state("sum")
    with pytest.raises(restride.InvalidArgument):
        session.run(None, {"x": np.ones(3, np.float32)})
    assert session.run(None, ONES)[0][0] == 12


def test_runs_from_many_threads_take_turns(summer):
    session = restride.InferenceSession(summer)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: session.run(None, ONES)[0][0], range(400))) == list(range(11, 411))


def test_beams_continue_as_in_openvino(decoder):
    session, expected = restride.InferenceSession(decoder), in_openvino(decoder)
    for _ in range(2):
        for feed, theirs in zip(beams(), expected, strict=True):
            np.testing.assert_allclose(session.run(None, feed)[0], theirs, atol=1e-5)
        assert session.get_state("keys").shape == (1, 2, 11, 8)
        session.reset_state()


def test_a_cache_that_is_read_and_set_goes_on_elsewhere(decoder):
    first, second = restride.InferenceSession(decoder), restride.InferenceSession(decoder)
    prompt, token, *_ = beams()
    first.run(None, prompt)
    for state in first.get_states():
        second.set_state(state.name, first.get_state(state.name))
    np.testing.assert_array_equal(second.run(None, token), first.run(None, token))


def test_it_converts_to_ir_as_state(decoder, tmp_path, cli):
    cli("convert", decoder, "--output_model", tmp_path / "converted.xml", "--verify")
    session = restride.InferenceSession(tmp_path / "converted.xml")
    for feed, before, after in zip(beams(), in_openvino(decoder), in_openvino(tmp_path / "converted.xml"), strict=True):
        np.testing.assert_allclose(after, before, atol=1e-5)
        np.testing.assert_allclose(session.run(None, feed)[0], before, atol=1e-5)


def test_it_converts_to_onnx_as_inputs_and_outputs(decoder, tmp_path, cli):
    cli("convert", decoder, "--output_model", tmp_path / "converted.onnx", "--verify")
    session = onnxruntime.InferenceSession(tmp_path / "converted.onnx")
    names = [value.name for value in session.get_inputs()[2:]]
    assert sorted(names) == ["keys", "values"]
    caches = [np.zeros((2, 2, 0, 8), np.float32)] * 2
    for feed, expected in zip(beams(), in_openvino(decoder), strict=True):
        y, *caches = session.run(None, feed | dict(zip(names, caches, strict=True)))
        np.testing.assert_allclose(y, expected, atol=1e-5)
