"""Each way of keeping a cache, and the work that a transformer may leave out, against onnxruntime."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from small_decoders import CACHES, GROUPS, SIZE, WORDS, decoder, encoder

import restride

SPELLINGS = pytest.mark.parametrize("is_fused", [True, False])


def sessions(model, **options):
    return restride.InferenceSession(model, **options), onnxruntime.InferenceSession(model.SerializeToString())


def empty_past(batch=1):
    return [np.zeros((batch, GROUPS, 0, SIZE), np.float32) for _ in CACHES]


def text_feed(old, count, seed, batch=1):
    ids = np.random.default_rng(seed).integers(0, WORDS, (batch, count))
    return {"input_ids": ids, "attention_mask": np.ones((batch, old + count), np.int64)}


def past_feed(past):
    return {f"past_{name}": array for name, array in zip(CACHES, past, strict=True)}


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=3e-5, rtol=1e-4, strict=True)


def step(ours, theirs, past, count, seed):
    """Gives our presents."""
    feed = text_feed(past[0].shape[2], count, seed, len(past[0]))
    expected = theirs.run(None, feed | past_feed([array.copy() for array in past]))
    actual = ours.run(None, feed | past_feed(past))
    assert_close(actual, expected)
    return actual[1:]


@SPELLINGS
@pytest.mark.parametrize("strided_outputs", [False, True])
@pytest.mark.parametrize("batch", [1, 3])
def test_a_loop_gives_onnxruntimes_results_as_it_outgrows_its_room(is_fused, strided_outputs, batch):
    ours, theirs = sessions(decoder(is_fused), strided_outputs=strided_outputs)
    past, addresses = step(ours, theirs, empty_past(batch), 250, 0), set()
    for seed in range(10):
        past = step(ours, theirs, past, 1, seed)
        addresses.add(past[0].ctypes.data)
        assert strided_outputs or (past[0].flags.c_contiguous and past[0].flags.writeable)
    assert not strided_outputs or len(addresses) == 2


@SPELLINGS
def test_branches_of_one_past_leave_each_other_alone(is_fused):
    ours, theirs = sessions(decoder(is_fused), strided_outputs=True)
    trunk = step(ours, theirs, empty_past(), 5, 0)

    def grow(seed):
        past, seen = trunk, []
        for turn in range(6):
            past = step(ours, theirs, past, 1 + turn % 2, 10 * seed + turn)
            seen.append((past, [array.copy() for array in past]))
        return seen

    with ThreadPoolExecutor(3) as pool:
        branches = list(pool.map(grow, range(6)))
    cut = step(ours, theirs, [array[:, :, :3] for array in branches[0][-1][0]], 4, 99)
    assert cut[0].shape[2] == 7
    for views, copies in (pair for branch in branches for pair in branch):
        np.testing.assert_array_equal(views, copies)


def test_a_buffer_is_bound_as_both_past_and_present():
    ours, theirs = sessions(decoder(True))
    buffers = [np.full((1, GROUPS, 9, SIZE), np.nan, np.float32) for _ in CACHES]
    binding, past = ours.io_binding(), empty_past()
    binding.bind_output("logits")
    for name, buffer in zip(CACHES, buffers, strict=True):
        value = restride.OrtValue.ortvalue_from_numpy(buffer)
        binding.bind_ortvalue_input(f"past_{name}", value)
        binding.bind_ortvalue_output(f"present_{name}", value)

    def run(feed):
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        ours.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0]

    for count in 5, 1, 3:
        feed = text_feed(past[0].shape[2], count, count)
        logits, *past = theirs.run(None, feed | past_feed(past))
        assert_close([run(feed), *(buffer[:, :, : past[0].shape[2]] for buffer in buffers)], [logits, *past])
    with pytest.raises(restride.InvalidArgument, match="do not fit a cache of 9"):
        run(text_feed(9, 1, 0))
    assert_close(buffers, past)


@SPELLINGS
def test_explain_proposes_to_keep_a_long_cache_in_place(is_fused):
    feed = text_feed(390, 1, 0) | past_feed([np.zeros((1, GROUPS, 390, SIZE), np.float32) for _ in CACHES])
    assert "Keep the KV cache in place" in restride.explain(decoder(is_fused), feed)
    assert "KV cache" not in restride.explain(decoder(is_fused), feed, strided_outputs=True)
    assert "Not tried" not in restride.explain(decoder(is_fused), feed, profiled_runs=2)


@SPELLINGS
def test_last_logits_are_the_last_of_all(is_fused):
    ours, theirs = sessions(decoder(is_fused), last_logits=True)
    past = empty_past()
    for count in 7, 3, 1:
        feed = text_feed(past[0].shape[2], count, count) | past_feed(past)
        logits, *past = theirs.run(None, feed)
        assert_close(ours.run(None, feed), [logits[:, -1:], *past])


MASK = np.array([[1, 1, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1, 1], [0, 0, 0, 1, 1, 0, 1]])
PADDED = {"input_ids": np.arange(MASK.size).reshape(MASK.shape), "attention_mask": MASK}


def skips_rows(session):
    return "MatMul+Where" in session.report("text", PADDED)


@pytest.mark.parametrize(
    ("ending", "skips"), [("first", True), ("mean", True), ("sum of all", False), ("tokens", False)]
)
def test_padding_is_skipped_unasked_only_where_no_output_shows_it(ending, skips):
    ours, theirs = sessions(encoder(ending))
    for mask in MASK, MASK * [[1], [0], [1]]:
        feed = PADDED | {"attention_mask": mask}
        assert_close(ours.run(None, feed), theirs.run(None, feed))
    assert skips_rows(ours) == skips


def test_skip_padding_is_suggested_and_gives_zeros():
    plain, theirs = sessions(encoder("tokens"))
    assert "skip" in plain.explain(PADDED)
    ours = restride.InferenceSession(encoder("tokens"), skip_padding=True)
    assert skips_rows(ours)
    assert_close(ours.run(None, PADDED), [theirs.run(None, PADDED)[0] * MASK[:, :, None].astype(np.float32)])


@pytest.mark.parametrize("skip_padding", [False, True])
def test_layers_of_bytes_skip_padding_too(tmp_path, skip_padding):
    onnx.save(encoder("mean"), tmp_path / "floats.onnx")
    quantize_dynamic(
        tmp_path / "floats.onnx", tmp_path / "bytes.onnx", op_types_to_quantize=["MatMul"], reduce_range=True
    )
    ours, theirs = sessions(onnx.load(tmp_path / "bytes.onnx"), skip_padding=skip_padding)
    assert "+Where" in ours.report("text", PADDED)
    np.testing.assert_allclose(ours.run(None, PADDED), theirs.run(None, PADDED), atol=0.3 if skip_padding else 0.05)


@pytest.mark.parametrize("accuracy_level", [0, 4])
def test_layers_of_four_bits_skip_padding_too(accuracy_level):
    quantizer = MatMulNBitsQuantizer(encoder("tokens"), block_size=32, accuracy_level=accuracy_level)
    quantizer.process()
    ours, plain = (restride.InferenceSession(quantizer.model.model, skip_padding=skips) for skips in (True, False))
    assert skips_rows(ours)
    assert_close(ours.run(None, PADDED), [plain.run(None, PADDED)[0] * MASK[:, :, None].astype(np.float32)])
