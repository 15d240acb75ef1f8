"""The operators that ONNX Runtime's transformer optimiser leaves, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from test_onnx_opsets import assert_outputs, floats


class Weights:
    def __init__(self, *shape):
        self.array = floats(*shape) / 2


class Bytes(Weights):
    def __init__(self, *shape):
        self.array = np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


class Scales(Weights):
    def __init__(self, *shape):
        self.array = (np.abs(floats(*shape)) + 0.5) / 128


def int32(values):
    return np.array(values, np.int32)


def case(op, *operands, outputs=("y",), domain="com.microsoft", **attributes):
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    return helper.make_node(op, names, outputs, domain=domain, **attributes), dict(zip(names, operands, strict=True))


def save_model(path, node, operands, is_open=False):
    """Gives the inputs."""
    inputs = {name: operand for name, operand in operands.items() if isinstance(operand, np.ndarray)}
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim if is_open else x.shape
        )
        for name, x in inputs.items()
    ]
    weights = [numpy_helper.from_array(x.array, name) for name, x in operands.items() if isinstance(x, Weights)]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "graph", declared, outputs, weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return inputs


def without_unused_rows(node, inputs, outputs):
    """What a cache has past a sample's last key is not specified."""
    for cache in outputs[1:] if node.op_type == "GroupQueryAttention" else ():
        for sample, last in enumerate(inputs["x5"]):
            cache[sample, :, last + 1 :] = 0
    return outputs


X, SKIP = floats(2, 5, 8), floats(2, 5, 8)[::-1] + 1
ROW, OTHER_ROW = Weights(8), floats(9)[1:]
KEYS, VALUES = floats(2, 7, 8), floats(2, 7, 12)
PAST_KEYS, PAST_VALUES = floats(2, 2, 3, 4), floats(3, 2, 3, 4)[1:]
PADDING = int32([[1, 1, 1, 1, 1], [0, 1, 1, 0, 0]])
TOKENS = int32([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])
PROJECTION = (X, Weights(8, 24), Weights(24))
WITH_SUM = ("y", "", "", "sum")
WITH_CACHE = ("y", "keys", "values")
WORDS, POSITIONS = Weights(10, 8), Weights(12, 8)
IMAGE, FILTERS = floats(2, 4, 6, 6), Weights(8, 4, 3, 3)
TURNS, HALF_TURNS = (Weights(16, 8), floats(17, 8)[1:]), (Weights(16, 8), Weights(16, 8))
PLACES = np.array([[3, 1, 4], [1, 5, 9]])


def grouped(length, past, counts, *more, is_packed=False, size=16, unused=0, **attributes):
    """Four heads in two groups. `counts` has each sample's number of keys, and `unused` fills the rest of the cache."""
    batch = len(counts)
    fresh = floats(batch, length, 8 * size)
    operands = (fresh, None, None) if is_packed else np.split(fresh, [4 * size, 6 * size], axis=2)
    caches = [None, None] if past is None else floats(2, batch, 2, past, size)
    for sample, count in enumerate(counts if past else ()):
        caches[:, sample, :, max(count - length, 0) :] = unused
    operands = (*operands, *caches, int32(counts) - 1, int32(max(counts)), *more)
    return case("GroupQueryAttention", *operands, outputs=WITH_CACHE, num_heads=4, kv_num_heads=2, **attributes)


def reading_a_shared_cache(length, *more, **attributes):
    """As in Gemma's later layers, the keys and values are empty, and the past has those of an earlier layer."""
    operands = floats(1, length, 64), floats(1, 0, 32), floats(1, 0, 32), *floats(2, 1, 2, 7, 16), int32([6]), int32(7)
    return case("GroupQueryAttention", *operands, *more, outputs=WITH_CACHE, num_heads=4, kv_num_heads=2, **attributes)


def experts(bits, block, *, has_zeros=False, **attributes):
    """Four experts of width 64, with a gate among their 128 columns."""
    blocks = (64 // block,) if block else ()
    first = Bytes(4, 128, 8 * bits), Scales(4, 128, *blocks), Weights(4, 128)
    last = Bytes(4, 64, 8 * bits), Scales(4, 64, *blocks), Weights(4, 64)
    zeros = [Bytes(4, columns, -(-blocks[0] * bits // 8)) for columns in (128, 64)] if has_zeros else []
    attributes = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 2, "block_size": block} | attributes
    operands = floats(2, 3, 64), floats(6, 4), *first, *last, None, None, None, *zeros
    return case("QMoE", *operands, expert_weight_bits=bits, **attributes)


def linear(query_heads, key_heads, state_heads, rule, decay_width=4):
    keys = floats(2, 5, 4 * key_heads) / 3
    decay, beta = -np.abs(floats(2, 5, decay_width * state_heads)), np.abs(floats(2, 5, state_heads)) / 3
    operands = floats(3, 5, 4 * query_heads)[1:], keys, floats(2, 5, 6 * state_heads), floats(2, state_heads, 4, 6)
    operands += (decay if "gated" in rule else None, beta if "delta" in rule else None)
    heads = {"q_num_heads": query_heads, "kv_num_heads": state_heads}
    return case("LinearAttention", *operands, outputs=("y", "state"), update_rule=rule, **heads)


ROUTED = X, floats(10, 4)
DENSE_EXPERTS = Weights(4, 6, 8), Weights(4, 6), Weights(4, 8, 6), Weights(4, 8)
GATED_EXPERTS = Weights(4, 12, 8), Weights(4, 12), *DENSE_EXPERTS[2:]
CAUSAL = Weights(8, 1, 3), ROW

CASES = [
    *(case("MoE", *ROUTED, *DENSE_EXPERTS, activation_type=name, k=2) for name in ("relu", "gelu", "silu", "identity")),
    case("MoE", X[0], floats(5, 4), *DENSE_EXPERTS, k=3, normalize_routing_weights=1),
    case("MoE", *ROUTED, *GATED_EXPERTS, activation_type="swiglu", swiglu_fusion=1, k=2),
    case(
        "MoE",
        *(*ROUTED, *GATED_EXPERTS),
        activation_type="swiglu",
        swiglu_fusion=1,
        activation_alpha=1.702,
        activation_beta=1.0,
        swiglu_limit=0.7,
    ),
    experts(4, 0, normalize_routing_weights=1),
    experts(4, 32, normalize_routing_weights=1, has_zeros=True),
    experts(8, 0, normalize_routing_weights=1),
    linear(2, 2, 2, "linear"),
    linear(4, 2, 2, "gated"),
    linear(2, 2, 4, "gated_delta", decay_width=1),
    linear(2, 1, 2, "delta"),
    case("CausalConvWithState", floats(2, 8, 5), *CAUSAL, floats(2, 8, 2), outputs=("y", "state"), activation="silu"),
    case("CausalConvWithState", floats(2, 8, 1), *CAUSAL, outputs=("y", "state"), dilation=2),
    case("CausalConvWithState", X, *CAUSAL, floats(2, 2, 8), outputs=("y", "state"), channels_last=1),
    grouped(1, 6, [7], smooth_softmax=1),
    grouped(3, 6, [9], None, None, None, None, floats(4)),
    grouped(3, 0, [3, 3], causal=0),
    reading_a_shared_cache(1),
    reading_a_shared_cache(3),
    reading_a_shared_cache(3, *TURNS, do_rotary=1),
    case("FusedConv", IMAGE, FILTERS, ROW, activation="Relu", pads=[1, 1, 1, 1]),
    case("FusedConv", IMAGE, FILTERS, ROW, floats(2, 8, 4, 4), activation="Clip", activation_params=[-1.0, 2.0]),
    case("FusedConv", IMAGE, FILTERS, activation="HardSigmoid", activation_params=[0.3, 0.4], strides=[2, 2]),
    case("FusedGemm", X[0], Weights(8, 8), ROW, activation="LeakyRelu", activation_alpha=0.2, transB=1),
    case("FusedGemm", X[0], Weights(8, 8), activation="Tanh", alpha=0.5),
    case("RotaryEmbedding", floats(2, 3, 32), PLACES, *TURNS),
    case("RotaryEmbedding", floats(2, 2, 3, 16), np.array([5]), *TURNS, interleaved=1),
    case("RotaryEmbedding", floats(2, 3, 64), PLACES, *TURNS, num_heads=2, rotary_embedding_dim=16),
    grouped(5, None, [5, 5]),
    grouped(5, 0, [5, 5], *TURNS, do_rotary=1, is_packed=True),
    grouped(1, 6, [7, 7], scale=0.2, softcap=1.5),
    grouped(1, 6, [7, 3], *TURNS, do_rotary=1, rotary_interleaved=1),
    grouped(1, 12, [7, 3], *HALF_TURNS, do_rotary=1, size=32),
    grouped(3, 6, [9], local_window_size=4),
    grouped(3, 6, [9], *TURNS, PLACES[:1], floats(1, 4, 3, 9), do_rotary=1),
    grouped(3, 0, [3, 3], *TURNS, PLACES, do_rotary=1),
    grouped(3, None, [3, 3], *TURNS, np.array([[3, 99, -40, 2], [77, 0, 0, 0]]), do_rotary=1),
    grouped(3, 8, [3, 2], *TURNS, PLACES, do_rotary=1, unused=np.nan),
    grouped(1, 0, [1, 1], *TURNS, PLACES[:, :1], do_rotary=1),
    grouped(1, 6, [7, 1], *TURNS, PLACES[:, :1], do_rotary=1),
    grouped(2, 6, [8], *TURNS, PLACES[:1], do_rotary=1),
    grouped(1, 12, [7, 3], unused=np.nan),
    grouped(1, 6, [7, 3], unused=np.inf),
    grouped(3, 12, [9], unused=3e38, softcap=1.5),
    case("Gelu", X),
    case("BiasGelu", X, ROW),
    case("FastGelu", X),
    case("FastGelu", X, ROW),
    case("QuickGelu", X),
    case("QuickGelu", X, alpha=0.5),
    case("FusedMatMul", X, KEYS, transB=1, alpha=0.25),
    case("FusedMatMul", X, Weights(5, 3), transA=1),
    case("FusedMatMul", floats(4, 2, 3, 5), floats(6, 2, 3, 4), transA=1, transB=1, transBatchA=1, transBatchB=1),
    case("SkipLayerNormalization", X, SKIP, ROW),
    case("SkipLayerNormalization", X, SKIP[0], ROW, OTHER_ROW, ROW, outputs=WITH_SUM, epsilon=0.1),
    case("SkipSimplifiedLayerNormalization", X, SKIP, ROW, OTHER_ROW, outputs=WITH_SUM, epsilon=0.1),
    case("SimplifiedLayerNormalization", X, ROW, domain="", epsilon=0.1),
    case(
        "EmbedLayerNormalization",
        *(TOKENS, TOKENS % 2, WORDS, POSITIONS, Weights(2, 8), ROW, ROW, PADDING),
        outputs=("y", "counts", "sum"),
    ),
    case(
        "EmbedLayerNormalization",
        *(TOKENS, None, WORDS, POSITIONS, None, ROW, ROW, None, TOKENS[:1]),
        outputs=("y", "counts"),
    ),
    case("Attention", *PROJECTION, num_heads=2),
    case("Attention", *PROJECTION, int32([5, 2]), num_heads=2, scale=0.3),
    case("Attention", *PROJECTION, int32([5, 4, 2, 1]), num_heads=2),
    case("Attention", *PROJECTION, PADDING, num_heads=2, mask_filter_value=-2.0),
    case("Attention", *PROJECTION, PADDING, num_heads=2, unidirectional=1),
    case("Attention", *PROJECTION, int32(floats(2, 5, 5) > -1), None, floats(1, 2, 5, 5), num_heads=2),
    case("Attention", *PROJECTION, num_heads=2, qkv_hidden_sizes=[6, 6, 12]),
    case("Attention", *PROJECTION, None, floats(2, 2, 2, 3, 4), outputs=("y", "cache"), num_heads=2, unidirectional=1),
    case("MultiHeadAttention", X, KEYS, VALUES, Weights(28), int32([7, 3]), num_heads=2),
    case("MultiHeadAttention", X, SKIP, -X, None, PADDING, floats(2, 1, 5, 5), num_heads=4, scale=0.2),
    case("MultiHeadAttention", X, PAST_KEYS, PAST_VALUES, Weights(24), num_heads=2),
    case("MultiHeadAttention", X[:, :1], PAST_KEYS, PAST_VALUES, num_heads=2, unidirectional=1),
    case(
        "MultiHeadAttention",
        *(X, SKIP, -X, Weights(24), None, None, PAST_KEYS, PAST_VALUES),
        outputs=WITH_CACHE,
        num_heads=2,
        unidirectional=1,
    ),
]


@pytest.mark.parametrize(("node", "operands"), CASES, ids=[node.op_type for node, _ in CASES])
def test_matches_onnx_runtime_with_fixed_and_open_dims(infer, tmp_path, node, operands):
    path = tmp_path / "model.onnx"
    inputs = save_model(path, node, operands)
    expected = without_unused_rows(node, inputs, onnxruntime.InferenceSession(path).run(None, inputs))
    assert_outputs(without_unused_rows(node, inputs, infer(path, inputs)), expected)
    save_model(path, node, operands, is_open=True)
    assert_outputs(without_unused_rows(node, inputs, infer(path, inputs)), expected)


def test_queries_and_keys_are_normalised_for_each_head(infer, tmp_path):
    """ONNX Runtime takes these weights only on a GPU, so it is given the normalised operands."""
    scales = floats(2, 16)
    node, operands = grouped(3, 6, [9], *TURNS, *[None] * 5, *scales, do_rotary=1, qk_norm_epsilon=0.5)
    plain, normalised = grouped(3, 6, [9], *TURNS, do_rotary=1)
    for name, scale in zip(("x0", "x1"), scales, strict=True):
        heads = normalised[name].reshape(1, 3, -1, 16)
        normalised[name] = (heads / np.sqrt(np.mean(heads**2, -1, keepdims=True) + 0.5) * scale).reshape(1, 3, -1)
    inputs = save_model(tmp_path / "plain.onnx", plain, normalised)
    expected = onnxruntime.InferenceSession(tmp_path / "plain.onnx").run(None, inputs)
    assert_outputs(infer(tmp_path / "model.onnx", save_model(tmp_path / "model.onnx", node, operands)), expected)


def test_quantised_experts_give_what_their_floats_give(infer, tmp_path):
    """ONNX Runtime quantises the inputs of these, and normalises the routing weights whatever the attribute says."""
    node, operands = experts(8, 32, has_zeros=True)
    x, router, *layers = operands.values()

    def dense(weights, scales, zeros):
        return (weights.array.astype(np.float32) - zeros.array.repeat(32, 2)) * scales.array.repeat(32, 2)

    first, last = dense(*layers[:2], layers[-2]), dense(*layers[3:5], layers[-1])
    plain = case("MoE", x, router, first, layers[2], last, layers[5], activation_type="swiglu", swiglu_fusion=1, k=2)
    inputs = save_model(tmp_path / "plain.onnx", *plain)
    (expected,) = onnxruntime.InferenceSession(tmp_path / "plain.onnx").run(None, inputs)
    (actual,) = infer(tmp_path / "model.onnx", save_model(tmp_path / "model.onnx", node, operands))
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    "model",
    [
        experts(4, 32, has_zeros=True),
        case("MoE", *ROUTED, *DENSE_EXPERTS, k=2),
        grouped(1, 12, [7, 3], *HALF_TURNS, do_rotary=1, size=32),
        grouped(3, 6, [9], None, None, None, None, floats(4), local_window_size=4),
    ],
)
@pytest.mark.parametrize("suffix", [".xml", ".onnx"])
def test_converted_models_give_the_same(cli, infer, tmp_path, model, suffix):
    path, converted = tmp_path / "model.onnx", tmp_path / f"converted{suffix}"
    inputs = save_model(path, *model)
    cli("convert", path, "--output_model", converted, "--compress_to_fp16=False")
    assert_outputs(infer(converted, inputs), infer(path, inputs))


@pytest.mark.parametrize(
    ("model", "kernels"),
    [
        (case("Attention", *PROJECTION, PADDING, num_heads=2, unidirectional=1), {"matmul", "attention"}),
        (case("MultiHeadAttention", X, KEYS, VALUES, Weights(28), int32([7, 3]), num_heads=2), {"attention"}),
        (grouped(1, 6, [7, 3], *TURNS, do_rotary=1), {"attention"}),
        (case("SkipLayerNormalization", X, SKIP, ROW, ROW), {"layer_norm"}),
        (experts(4, 32), {"expert_matmul"}),
    ],
)
def test_expansions_get_the_fused_kernels(plan, tmp_path, model, kernels):
    save_model(tmp_path / "model.onnx", *model)
    assert kernels <= {step["kernel"] for step in plan(tmp_path / "model.onnx")["steps"]}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (case("Attention", *PROJECTION, num_heads=2, do_rotary=1), "do_rotary"),
        (case("Attention", *PROJECTION, num_heads=2, past_present_share_buffer=1), "past_present_share_buffer"),
        (case("Attention", *PROJECTION, int32([1] * 8), num_heads=2), "mask vector"),
        (grouped(1, 6, [7], sliding_window_cache=1), "sliding_window_cache"),
        (case("MoE", *ROUTED, *DENSE_EXPERTS, use_sparse_mixer=1), "use_sparse_mixer"),
        (case("FusedGemm", X[0], Weights(8, 8), activation="ScaledTanh"), "ScaledTanh"),
        (case("MultiHeadAttention", floats(2, 5, 2, 3, 4), num_heads=2), "packed"),
        (case("SkipLayerNormalization", X, SKIP, ROW, outputs=("y", "mean")), "mean"),
    ],
)
def test_other_forms_are_refused_by_name(cli, tmp_path, model, cause):
    save_model(tmp_path / "model.onnx", *model)
    assert cause in cli("dump", tmp_path / "model.onnx", status=2).stderr


def test_attention_is_refused_where_an_unknown_rank_hides_its_axes(cli, tmp_path):
    path = tmp_path / "model.onnx"
    save_model(path, *case("Attention", X, Weights(8, 24), floats(24), num_heads=2))
    model = onnx.load(path)
    model.graph.input[-1].type.tensor_type.ClearField("shape")
    onnx.save(model, path)
    assert "unknown rank" in cli("dump", path, status=2).stderr
