#include "plugin_cpu/kernels/recurrent/gates.h"

#include "plugin_cpu/simd/activation.h"

static __attribute__((noinline)) vec apply(const struct gate_activation *activation, float clip, vec x)
{
    const float alpha = activation->alpha;
    x = vec_clip(x, -clip, clip);
    switch (activation->function) {
    case GATE_SIGMOID:
        return vec_sigmoid(x);
    case GATE_TANH:
        return vec_tanh(x);
    case GATE_RELU:
        return vec_max(vec_zero(), x);
    case GATE_AFFINE:
        return vec_scaled_sum(alpha, x, vec_splat(activation->beta));
    case GATE_LEAKY_RELU:
        return vec_select(x < 0, x * alpha, x);
    case GATE_THRESHOLDED_RELU:
        return vec_select(x <= alpha, vec_zero(), x);
    case GATE_SCALED_TANH:
        return vec_tanh(x * activation->beta) * alpha;
    case GATE_HARD_SIGMOID:
        return vec_hard_sigmoid(x, alpha, activation->beta);
    case GATE_ELU:
        return vec_select(x < 0, vec_expm1_bounded(vec_min(vec_zero(), x)) * alpha, x);
    case GATE_SOFTSIGN:
        return x / (vec_abs(x) + 1);
    default:
        return vec_max(vec_zero(), x) + vec_log(vec_exp_bounded(-vec_abs(x)) + 1);
    }
}

/* The place of a vector among the units, and how many of its lanes count. */
struct units {
    int64_t first, count;
};

ALWAYS_INLINE vec load(const float *from, struct units at)
{
    return vec_load_up_to(from + at.first, at.count);
}

ALWAYS_INLINE void store(float *to, struct units at, vec v)
{
    vec_store_up_to(to + at.first, v, at.count);
}

ALWAYS_INLINE vec sum_of(const struct gates *gates, int gate, struct units at)
{
    return load(gates->sums + gate * gates->gate_stride, at);
}

ALWAYS_INLINE vec open_gate(const bool is_usual, const struct gates *gates, vec x)
{
    return is_usual ? vec_gated(vec_splat(1), x, 1) : apply(&gates->activations[0], gates->cell->clip, x);
}

ALWAYS_INLINE vec squash(const bool is_usual, const struct gates *gates, int which, vec x)
{
    return is_usual ? vec_tanh(x) : apply(&gates->activations[which], gates->cell->clip, x);
}

ALWAYS_INLINE vec lstm_gate(const bool is_usual, const struct gates *gates, int gate, vec c, struct units at)
{
    vec sum = sum_of(gates, gate, at);
    if (!is_usual && gates->peepholes)
        sum = vec_fma(load(gates->peepholes + gate * gates->peephole_stride, at), c, sum);
    return open_gate(is_usual, gates, sum);
}

ALWAYS_INLINE void store_h(const struct gates *gates, struct units at, vec h)
{
    store(gates->h, at, h);
    store(gates->y, at, h);
}

ALWAYS_INLINE void lstm_memory(const bool is_usual, const struct gates *gates, struct units at)
{
    const vec c = load(gates->old_c, at);
    const vec input = lstm_gate(is_usual, gates, LSTM_INPUT, c, at);
    const vec forget =
        !is_usual && gates->cell->couples_gates ? 1 - input : lstm_gate(is_usual, gates, LSTM_FORGET, c, at);
    store(gates->c, at, vec_fma(forget, c, input * squash(is_usual, gates, 1, sum_of(gates, LSTM_CANDIDATE, at))));
}

ALWAYS_INLINE void lstm_output(const bool is_usual, const struct gates *gates, struct units at)
{
    const vec c = load(gates->c, at);
    const vec squashed = is_usual ? vec_tanh(c) : apply(&gates->activations[2], INFINITY, c);
    store_h(gates, at, lstm_gate(is_usual, gates, LSTM_OUTPUT, c, at) * squashed);
}

ALWAYS_INLINE void gru_memory(const bool is_usual, const struct gates *gates, struct units at)
{
    store(gates->sums + GRU_MEMORY * gates->gate_stride, at,
          open_gate(is_usual, gates, sum_of(gates, GRU_RESET, at)) * load(gates->old_h, at));
}

ALWAYS_INLINE void gru_late_reset(const bool is_usual, const struct gates *gates, struct units at)
{
    const vec reset = open_gate(is_usual, gates, sum_of(gates, GRU_RESET, at));
    store(gates->sums + GRU_CANDIDATE * gates->gate_stride, at,
          vec_fma(reset, sum_of(gates, GRU_MEMORY, at), sum_of(gates, GRU_CANDIDATE, at)));
}

ALWAYS_INLINE void gru_output(const bool is_usual, const struct gates *gates, struct units at)
{
    const vec candidate = squash(is_usual, gates, 1, sum_of(gates, GRU_CANDIDATE, at));
    const vec update = open_gate(is_usual, gates, sum_of(gates, GRU_UPDATE, at));
    store_h(gates, at, vec_fma(update, load(gates->old_h, at), (1 - update) * candidate));
}

ALWAYS_INLINE void rnn_output(const bool is_usual, const struct gates *gates, struct units at)
{
    store_h(gates, at, squash(is_usual, gates, 0, sum_of(gates, 0, at)));
}

/* One activation of another's result makes too long a chain for the core to overlap the next vectors with, so each
 * level has a loop of its own. */
/* clang-format off */
#define FOR_ALL_UNITS(part, is_usual) \
    do { \
        const struct gates own = *gates; \
        int64_t unit = 0; \
        for (; (is_usual) && unit + LANES <= own.units; unit += LANES) \
            part(is_usual, &own, (struct units){unit, LANES}); \
        for (; unit < own.units; unit += LANES) \
            part(is_usual, &own, (struct units){unit, own.units - unit}); \
    } while (0)

#define DEFINE_PASS(name, is_usual) \
    static void name##_rnn(const struct gates *gates) \
    { \
        FOR_ALL_UNITS(rnn_output, is_usual); \
    } \
    static void name##_gru(const struct gates *gates) \
    { \
        if (gates->cell->resets_late) \
            FOR_ALL_UNITS(gru_late_reset, is_usual); \
        FOR_ALL_UNITS(gru_output, is_usual); \
    } \
    static void name##_lstm(const struct gates *gates) \
    { \
        FOR_ALL_UNITS(lstm_memory, is_usual); \
        FOR_ALL_UNITS(lstm_output, is_usual); \
    } \
    static void name##_reset(const struct gates *gates) \
    { \
        FOR_ALL_UNITS(gru_memory, is_usual); \
    }

DEFINE_PASS(usual, true)
DEFINE_PASS(general, false)
/* clang-format on */

const struct gate_kernels PER_ISA(gate_kernels) = {
    {{usual_rnn, usual_gru, usual_lstm}, usual_reset},
    {{general_rnn, general_gru, general_lstm}, general_reset},
};
