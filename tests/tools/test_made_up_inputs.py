"""Every command makes up the same shapes for open dims, and says so."""

import numpy as np
import pytest
from sample_models import from_text, identity

pytestmark = pytest.mark.usefixtures("working_folder")
COMMANDS = [
    "run",
    "bench --seconds 0.001",
    "dump",
    "explain",
    "info --thorough",
    "compare --seconds 0.001",
    "convert -o out.onnx --verify",
]


def detector():
    """As in a YOLO, a level is enlarged and joined to the one before it, so the sides must halve evenly."""
    text = """m (float[batch,3,height,width] x) => (float[batch,6,?,?] y) {
        small = MaxPool<kernel_shape = [1,1], strides = [32,32]>(x)
        large = Resize(small, , scales)
        y = Concat<axis = 1>(x, large)}"""
    return from_text("detector.onnx", text, scales=np.array([1, 1, 32, 32], np.float32))


def decoder():
    """As ONNX Runtime GenAI's builder writes one: 3 heads, whose size only the outputs give."""
    past, present = "float[batch,3,past_sequence_length,kv_cache_dim]", "float[batch,3,?,16]"
    text = f"""m (int64[batch,sequence_length] input_ids, int64[batch,total_sequence_length] attention_mask,
                  {past} "past_key_values.0.key", {past} "past_key_values.0.value")
        => (float[batch,sequence_length,48] y, {present} "present.0.key", {present} "present.0.value") {{
        tokens = Gather(table, input_ids)
        count = ReduceSum<keepdims = 0>(attention_mask, one)  last = Sub(count, one)  lengths = Cast<to = 6>(last)
        shape = Shape(attention_mask)  length = Gather(shape, second)  total = Cast<to = 6>(length)
        y, "present.0.key", "present.0.value" = com.microsoft.GroupQueryAttention<num_heads = 3, kv_num_heads = 3>(
            tokens, tokens, tokens, "past_key_values.0.key", "past_key_values.0.value", lengths, total)}}"""
    table = np.random.default_rng(0).standard_normal((2, 48), np.float32)
    return from_text("decoder.onnx", text, table=table, one=np.array([1]), second=np.array(1))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("make", "assumed"),
    [
        (detector, ['"x" is [1,3,224,224]']),
        (decoder, ['"input_ids" is [1,32]', '"attention_mask" is [1,32]', '"past_key_values.0.key" is [1,3,0,16]']),
    ],
)
def test_a_detector_gets_a_photo_and_a_decoder_a_prompt(cli, command, make, assumed):
    done = cli(*command.split(), make())
    said = done.stdout + done.stderr
    assert [words for words in assumed if words not in said] == []
    assert "none of the sizes" not in said and (done.stderr == "" or not command.startswith("info"))


def test_the_other_inputs_follow_those_whose_shapes_are_given(cli):
    said = cli("run", decoder(), "--shape", "input_ids=2x1", "--shape", "past_key_values.0.key=2x3x100x16").stderr
    assert '"attention_mask" is [2,101]' in said and '"past_key_values.0.value" is [2,3,100,16]' in said


@pytest.mark.parametrize(
    ("dims", "shape"), [("n,h,w,3", "[1,224,224,3]"), ("n,c,h,w", "[1,3,224,224]"), ("n,12,a,b", "[1,12,32,32]")]
)
def test_open_dims_get_typical_sizes(cli, dims, shape):
    assert f"y: float32{shape}" in cli("run", identity("m.onnx", f"float[{dims}]")).stdout


@pytest.mark.parametrize(("size", "shape"), [(256, "[1,1,256,256]"), (640, "[1,1,640,640]"), (1, "[1,1,1,1]")])
def test_other_sizes_are_tried_until_the_model_takes_one(cli, size, shape):
    text = "m (float[n,1,h,w] x) => (float[?,?] y) {y = Reshape(x, sizes)}"
    model = from_text("m.onnx", text, sizes=np.array([size, size]))
    assert f'"x" is {shape}' in cli("dump", model).stderr


def test_a_model_that_takes_none_is_an_error_except_in_info(cli):
    model = from_text("m.onnx", "m (float[n,m] x) => (float[7] y) {y = Reshape(x, sizes)}", sizes=np.array([7]))
    said = cli("run", model, status=2).stderr
    assert "none of the sizes" in said and "--shape" in said and "the input [1,32]" in said
    done = cli("info", model)
    assert "from --shape or -i" in done.stdout and done.stderr == ""


def test_made_up_sizes_keep_within_the_bounds_of_convert(cli):
    model = identity("m.onnx", "float[a,b,c]")
    assert '"x" is [2,8,32]' in cli(model, "-o", "out.onnx", "--input", "x[2..,..8,?]", "--verify").stderr


def test_a_transformer_attends_to_all_its_tokens_in_order(cli):
    text = """m (int64[?,?] attention_mask, int64[?,?] position_ids, int32[?] beam_idx)
        => (int64[?,?] mask, int64[?,?] positions, int32[?] beams) {
        mask = Identity(attention_mask)  positions = Identity(position_ids)  beams = Identity(beam_idx)}"""
    cli("run", from_text("m.onnx", text), "-o", ".")
    assert [np.load(f"output_{index}.npy").tolist() for index in range(3)] == [[[1] * 32], [list(range(32))], [0]]
