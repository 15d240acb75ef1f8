#include "plugin_cpu/kernels/lrn/lrn.h"

#include "plugin_cpu/simd/math.h"

/* The vectors that go through the long chain of roots side by side. */
#define GROUP 4

/* Consecutive elements, each with `taps` neighbours that lie `step` apart. */
struct run {
    const float *values, *first_neighbours;
    float *results;
    int64_t count, taps, step;
    float scale, bias, beta;
};

struct group {
    vec vectors[GROUP];
};

ALWAYS_INLINE vec sum_of_group(const struct group *group)
{
    return (group->vectors[0] + group->vectors[1]) + (group->vectors[2] + group->vectors[3]);
}

/* The power is taken in two halves. This one is slow to give its result. */
ALWAYS_INLINE vec begin_power(enum lrn_power power, vec base)
{
    if (power == LRN_ONE)
        return base;
    if (power == LRN_ANY_POWER)
        return vec_log(base);
    return vec_sqrt(base);
}

/* An estimated root with one correction is good to 1e-6, and keeps the divider from being the bottleneck. */
ALWAYS_INLINE vec finish_power(enum lrn_power power, vec x, vec begun, float beta)
{
    if (power == LRN_ONE || power == LRN_HALF)
        return x / begun;
    if (power == LRN_ANY_POWER)
        return x * vec_exp(begun * -beta);
    const vec estimate = vec_rsqrt_estimate(begun), squared = estimate * estimate;
    return x * estimate * (squared * vec_fma(begun * squared, vec_splat(-1.5F), vec_splat(2.5F)));
}

ALWAYS_INLINE void add_squares(struct group *sums, const float *from, int vectors, int64_t lanes)
{
    UNROLL
    for (int64_t i = 0; i < vectors; i++) {
        const vec neighbour = vec_load_up_to(from + i * LANES, lanes);
        sums->vectors[i] = vec_fma(neighbour, neighbour, sums->vectors[i]);
    }
}

/* Each sum is made afresh, since a running one would drift and would never forget an infinity. */
ALWAYS_INLINE struct group begin_group(enum lrn_power power, const struct run *run, int64_t at, int vectors,
                                       int64_t lanes, vec *total)
{
    struct group sums = {0};
    if (__builtin_constant_p(run->taps)) {
        UNROLL
        for (int64_t tap = 0; tap < run->taps; tap++)
            add_squares(&sums, run->first_neighbours + at + tap * run->step, vectors, lanes);
    } else {
        for (int64_t tap = 0; tap < run->taps; tap++)
            add_squares(&sums, run->first_neighbours + at + tap * run->step, vectors, lanes);
    }
    *total += vectors == 1 ? sums.vectors[0] : sum_of_group(&sums);
    UNROLL
    for (int i = 0; i < vectors; i++)
        sums.vectors[i] = begin_power(power, vec_fma(sums.vectors[i], vec_splat(run->scale), vec_splat(run->bias)));
    return sums;
}

ALWAYS_INLINE void finish_group(enum lrn_power power, const struct run *run, int64_t at, int vectors, int64_t lanes,
                                struct group begun)
{
    UNROLL
    for (int64_t i = 0; i < vectors; i++) {
        const vec x = vec_load_up_to(run->values + at + i * LANES, lanes);
        vec_store_up_to(run->results + at + i * LANES, finish_power(power, x, begun.vectors[i], run->beta), lanes);
    }
}

/* A group is begun before the one ahead of it is finished: the whole chain is too long for a core to look past.
 * Returns the total of the sums of squares. */
ALWAYS_INLINE vec normalize_as(enum lrn_power power, int64_t taps, struct run run)
{
    const int64_t group_lanes = (int64_t)GROUP * LANES;
    run.taps = taps;
    vec total = vec_zero();
    int64_t at = 0;
    if (run.count >= group_lanes) {
        struct group begun = begin_group(power, &run, 0, GROUP, LANES, &total);
        for (at = group_lanes; at + group_lanes <= run.count; at += group_lanes) {
            const struct group next = begin_group(power, &run, at, GROUP, LANES, &total);
            finish_group(power, &run, at - group_lanes, GROUP, LANES, begun);
            begun = next;
        }
        finish_group(power, &run, at - group_lanes, GROUP, LANES, begun);
    }
    for (; at < run.count; at += LANES)
        finish_group(power, &run, at, 1, run.count - at, begin_group(power, &run, at, 1, run.count - at, &total));
    return total;
}

/* Apart from the others, so that its pointers stay in registers. */
static __attribute__((noinline)) float normalize_by_default_power(const struct run *run)
{
    return vec_sum_lanes(run->taps == 5 ? normalize_as(LRN_THREE_QUARTERS, 5, *run)
                                        : normalize_as(LRN_THREE_QUARTERS, run->taps, *run));
}

/* With a margin for rounding, so that which elements are redone does not depend on how the work was cut. */
static bool may_hold_huge_sum(const struct lrn *lrn, float total)
{
    return !(total < lrn->huge_sum / 2);
}

static void redo_huge_sums(const struct lrn *lrn, const struct run *run)
{
    for (int64_t at = 0; at < run->count; at++) {
        double sum = 0;
        for (int64_t tap = 0; tap < run->taps; tap++) {
            const double neighbour = run->first_neighbours[at + tap * run->step];
            sum += neighbour * neighbour;
        }
        if (sum >= lrn->huge_sum)
            run->results[at] = (float)(run->values[at] / pow(lrn->bias + lrn->scale * sum, (double)lrn->beta));
    }
}

static void normalize(const struct lrn *lrn, struct run *run)
{
    run->scale = lrn->scale;
    run->bias = lrn->bias;
    run->beta = lrn->beta;
    float total;
    if (lrn->power == LRN_THREE_QUARTERS)
        total = normalize_by_default_power(run);
    else if (lrn->power == LRN_HALF)
        total = vec_sum_lanes(normalize_as(LRN_HALF, run->taps, *run));
    else if (lrn->power == LRN_ONE)
        total = vec_sum_lanes(normalize_as(LRN_ONE, run->taps, *run));
    else
        total = vec_sum_lanes(normalize_as(LRN_ANY_POWER, run->taps, *run));
    if (may_hold_huge_sum(lrn, total))
        redo_huge_sums(lrn, run);
}

/* GROUP planar channels under the usual window of five. They share their loads, squares and partial sums. */
struct channel_group {
    const float *planes[GROUP + 4];
    float *results[GROUP];
    float scale, bias;
};

ALWAYS_INLINE struct group begin_channel_group(const struct channel_group *group, int64_t at, vec *total)
{
    vec squares[GROUP + 4];
    UNROLL
    for (int i = 0; i < GROUP + 4; i++)
        squares[i] = vec_load(group->planes[i] + at) * vec_load(group->planes[i] + at);
    struct group begun;
    UNROLL
    for (int i = 0; i < GROUP; i++) {
        const int pair = i | 1;
        const vec shared = (squares[pair] + squares[pair + 1]) + (squares[pair + 2] + squares[pair + 3]);
        const vec sum = shared + squares[i % 2 ? i + 4 : i];
        /* The first and the last window hold all the squares between them. */
        if (i == 0 || i == GROUP - 1)
            *total += sum;
        begun.vectors[i] =
            begin_power(LRN_THREE_QUARTERS, vec_fma(sum, vec_splat(group->scale), vec_splat(group->bias)));
    }
    return begun;
}

ALWAYS_INLINE void finish_channel_group(const struct channel_group *group, int64_t at, struct group begun)
{
    UNROLL
    for (int i = 0; i < GROUP; i++)
        vec_store(group->results[i] + at,
                  finish_power(LRN_THREE_QUARTERS, vec_load(group->planes[i + 2] + at), begun.vectors[i], 0));
}

/* The last vector overlaps the one before it. Returns no less than any sum of squares. */
static __attribute__((noinline)) float normalize_channel_group(const struct lrn *lrn, const float *input, float *output,
                                                               int64_t channel, int64_t pixels, float *zeros)
{
    struct channel_group group = {.scale = lrn->scale, .bias = lrn->bias};
    if (channel < 2 || channel + GROUP + 2 > lrn->channels.total)
        memset(zeros, 0, (size_t)pixels * sizeof(float));
    UNROLL
    for (int i = 0; i < GROUP + 4; i++) {
        const int64_t neighbour = channel - 2 + i;
        const bool exists = neighbour >= 0 && neighbour < lrn->channels.total;
        group.planes[i] = exists ? input + neighbour * lrn->input.block_stride : zeros;
    }
    UNROLL
    for (int i = 0; i < GROUP; i++)
        group.results[i] = output + (channel + i) * lrn->output.block_stride;
    const int64_t last = pixels - LANES;
    vec total = vec_zero();
    struct group begun = begin_channel_group(&group, 0, &total);
    for (int64_t at = 0; at < last; at += LANES) {
        const struct group next = begin_channel_group(&group, min_i64(at + LANES, last), &total);
        finish_channel_group(&group, at, begun);
        begun = next;
    }
    finish_channel_group(&group, last, begun);
    return vec_sum_lanes(total);
}

static struct run planar_run(const struct lrn *lrn, const float *input, float *output, int64_t channel, int64_t pixels)
{
    const int64_t first = max_i64(0, channel - lrn->before);
    return (struct run){.values = input + channel * lrn->input.block_stride,
                        .first_neighbours = input + first * lrn->input.block_stride,
                        .results = output + channel * lrn->output.block_stride,
                        .count = pixels,
                        .taps = min_i64(lrn->channels.total, channel + lrn->after + 1) - first,
                        .step = lrn->input.block_stride};
}

static void normalize_planar(const struct lrn *lrn, const float *input, float *output, struct part channels,
                             int64_t pixels, float *scratch)
{
    int64_t channel = channels.first;
    if (lrn->power == LRN_THREE_QUARTERS && lrn->before == 2 && lrn->after == 2 && pixels >= LANES)
        for (; channel + GROUP <= channels.end; channel += GROUP) {
            const float total = normalize_channel_group(lrn, input, output, channel, pixels, scratch);
            for (int i = 0; i < GROUP && may_hold_huge_sum(lrn, total); i++) {
                const struct run run = planar_run(lrn, input, output, channel + i, pixels);
                redo_huge_sums(lrn, &run);
            }
        }
    for (; channel < channels.end; channel++) {
        struct run run = planar_run(lrn, input, output, channel, pixels);
        normalize(lrn, &run);
    }
}

static restride_status run_planar(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct lrn *lrn = state;
    const struct part pixels = parts_take(&lrn->pixels, &item);
    const struct part channels = parts_take(&lrn->channels, &item);
    const struct part images = parts_take(&lrn->images, &item);
    for (int64_t image = images.first; image < images.end; image++)
        for (int64_t pixel = pixels.first; pixel < pixels.end; pixel += LRN_PLANAR_TILE)
            normalize_planar(lrn, (const float *)operands[0] + image * lrn->input.batch_stride + pixel,
                             (float *)operands[1] + image * lrn->output.batch_stride + pixel, channels,
                             min_i64(LRN_PLANAR_TILE, pixels.end - pixel), scratch);
    return RESTRIDE_OK;
}

static void normalize_pixels(const struct lrn *lrn, const float *input, float *output, int64_t pixels, float *scratch)
{
    const int64_t channels = lrn->channels.total, pitch = lrn->buffer_pitch;
    const int64_t input_pixel = lrn->input.pixel_stride, output_pixel = lrn->output.pixel_stride;
    float *const values = scratch + lrn_buffer_margin(lrn);
    float *const results = values + lrn->buffer_pixels * pitch + lrn_buffer_margin(lrn);
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        const float *from = input + channel_offset(&lrn->input, channel);
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            vec_store(values + pixel * pitch + channel, vec_load_up_to(from + pixel * input_pixel, channels - channel));
    }
    normalize(lrn,
              &(struct run){values, values - lrn->before, results, pixels * pitch, lrn->before + lrn->after + 1, 1});
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        float *to = output + channel_offset(&lrn->output, channel);
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            vec_store_up_to(to + pixel * output_pixel, vec_load(results + pixel * pitch + channel), channels - channel);
    }
}

static restride_status run_channels(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct lrn *lrn = state;
    const struct part pixels = parts_take(&lrn->pixels, &item);
    const struct part images = parts_take(&lrn->images, &item);
    memset(scratch, 0, (size_t)(lrn->buffer_pixels * lrn->buffer_pitch + 2 * lrn_buffer_margin(lrn)) * sizeof(float));
    for (int64_t image = images.first; image < images.end; image++) {
        const float *input = (const float *)operands[0] + image * lrn->input.batch_stride;
        float *output = (float *)operands[1] + image * lrn->output.batch_stride;
        for (int64_t pixel = pixels.first; pixel < pixels.end; pixel += lrn->buffer_pixels)
            normalize_pixels(lrn, input + pixel * lrn->input.pixel_stride, output + pixel * lrn->output.pixel_stride,
                             min_i64(lrn->buffer_pixels, pixels.end - pixel), scratch);
    }
    return RESTRIDE_OK;
}

const struct lrn_kernels PER_ISA(lrn_kernels) = {run_planar, run_channels};
