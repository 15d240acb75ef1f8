"""A decoder of two layers as each kind of exporter spells it, and an encoder that takes a padded batch."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

WORDS, LAYERS, HEADS, GROUPS, SIZE = 50, 2, 4, 2, 16
WIDTH = HEADS * SIZE
CACHES = [f"{layer}_{kind}" for layer in range(LAYERS) for kind in "kv"]


def with_weights(text, **shapes):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]> {text}')
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        array = random.standard_normal(shape, np.float32) / (1 if name == "table" else 6)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


FUSED = """
    lengths = ReduceSum<keepdims = 0>(attention_mask, second)
    lasts = Sub(lengths, one)
    counts = Cast<to = 6>(lasts)
    mask_shape = Shape(attention_mask)
    length = Gather(mask_shape, one)
    total = Cast<to = 6>(length)
"""
FUSED_LAYER = """
    a#, present_#_k, present_#_v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2, do_rotary = 1>(
        q#, k#, v#, past_#_k, past_#_v, counts, total, cosines, sines)
"""
SPELLED = """
    past_shape = Shape(past_0_k)
    ids_shape = Shape(input_ids)
    old = Gather(past_shape, two)
    fresh = Gather(ids_shape, one)
    total = Add(old, fresh)
    keys = Range(zero, total, one)
    queries = Range(old, total, one)
    column = Unsqueeze(queries, second)
    is_earlier = LessOrEqual(keys, column)
    row = Unsqueeze(attention_mask, middle)
    is_token = Cast<to = 9>(row)
    is_seen = And(is_earlier, is_token)
    mask = Where(is_seen, nothing, lowest)
"""
SPELLED_CACHE = """
    split#? = Reshape(?#, heads)
    fresh#? = Transpose<perm = [0, 2, 1, 3]>(split#?)
    present_#_? = Concat<axis = 2>(past_#_?, fresh#?)
    unit#? = Unsqueeze(present_#_?, third)
    wide#? = Expand(unit#?, twice)
    length#? = Shape<start = 2>(present_#_?)
    batch#? = Shape<end = 1>(present_#_?)
    shape#? = Concat<axis = 0>(batch#?, four, length#?)
    all#? = Reshape(wide#?, shape#?)
"""
SPELLED_LAYER = """
    split# = Reshape(q#, heads)
    queries# = Transpose<perm = [0, 2, 1, 3]>(split#)
    keys# = Transpose<perm = [0, 1, 3, 2]>(all#k)
    scores# = MatMul(queries#, keys#)
    scaled# = Mul(scores#, quarter)
    masked# = Add(scaled#, mask)
    weights# = Softmax(masked#)
    mixed# = MatMul(weights#, all#v)
    rows# = Transpose<perm = [0, 2, 1, 3]>(mixed#)
    a# = Reshape(rows#, flat)
"""
CONSTANTS = """<
    int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] second = {1}, int64[1] third = {2},
    int64[2] middle = {1, 2}, int64[1] four = {4}, int64[4] heads = {0, 0, -1, 16}, int64[3] flat = {0, 0, 64},
    int64[5] twice = {1, 1, 2, 1, 1}, float nothing = {0}, float lowest = {-3.4e38}, float quarter = {0.25}
>"""
PROJECTIONS = "q# = MatMul(x#, wq#) k# = MatMul(x#, wk#) v# = MatMul(x#, wv#)"


def layers(attention):
    return "".join(
        f"{PROJECTIONS} {attention} o# = MatMul(a#, wo#) t# = Tanh(o#) x{i + 1} = Add(x#, t#) ".replace("#", str(i))
        for i in range(LAYERS)
    )


def projections(key_width):
    widths = {"q": WIDTH, "k": key_width, "v": key_width, "o": WIDTH}
    return {f"w{part}{layer}": (WIDTH, width) for part, width in widths.items() for layer in range(LAYERS)}


def decoder(is_fused):
    pasts = ", ".join(f"float[batch, 2, old, 16] past_{name}" for name in CACHES)
    presents = ", ".join(f"float[batch, 2, total, 16] present_{name}" for name in CACHES)
    spelled = SPELLED_CACHE.replace("?", "k") + SPELLED_CACHE.replace("?", "v") + SPELLED_LAYER
    text = f"""
        decoder (int64[batch, fresh] input_ids, int64[batch, total] attention_mask, {pasts})
            => (float[batch, fresh, {WORDS}] logits, {presents}) {CONSTANTS} {{
            x0 = Gather(table, input_ids)
            {FUSED + layers(FUSED_LAYER) if is_fused else SPELLED + layers(spelled)}
            logits = MatMul(x{LAYERS}, head)
        }}"""
    turns = {"cosines": (400, SIZE // 2), "sines": (400, SIZE // 2)} if is_fused else {}
    return with_weights(text, table=(WORDS, WIDTH), head=(WIDTH, WORDS), **projections(GROUPS * SIZE), **turns)


ENDINGS = {
    "tokens": "y = Identity(x2)",
    "first": "y = Gather<axis = 1>(x2, zero)",
    "mean": "c = Unsqueeze(attention_mask, third) w = Cast<to = 1>(c) p = Mul(x2, w) y = ReduceSum(p, second)",
    "sum of all": "y = ReduceSum(x2, second)",
}


def encoder(ending):
    heads = "split#? = Reshape(?#, heads) all#? = Transpose<perm = [0, 2, 1, 3]>(split#?) "
    text = f"""
        encoder (int64[batch, length] input_ids, int64[batch, length] attention_mask) => (y) {CONSTANTS} {{
            x0 = Gather(table, input_ids)
            row = Unsqueeze(attention_mask, middle)
            is_token = Cast<to = 9>(row)
            mask = Where(is_token, nothing, lowest)
            {layers(heads.replace("?", "k") + heads.replace("?", "v") + SPELLED_LAYER)}
            {ENDINGS[ending]}
        }}"""
    return with_weights(text, table=(WORDS, WIDTH), **projections(WIDTH))
