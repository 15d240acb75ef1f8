#include "plugin_cpu/kernels/gather/channels.h"

#include "plugin_cpu/simd/simd.h"

/* So many pixels stay in the L1 cache while every pick visits them. */
enum { PIXELS_AT_ONCE = 16 };

struct pixels {
    const float *from;
    float *to;
    int64_t count, from_stride, to_stride;
};

static void blend_windows(const struct pick *pick, struct pixels pixels)
{
    ivec window_of_lane, lane_in_window;
    memcpy(&window_of_lane, pick->window_of_lane, sizeof window_of_lane);
    memcpy(&lane_in_window, pick->lane_in_window, sizeof lane_in_window);
    for (int64_t i = 0; i < pixels.count; i++) {
        const float *from = pixels.from + i * pixels.from_stride;
        vec result = vec_zero();
        UNROLL
        for (int window = 0; window < MOST_WINDOWS; window++) {
            const vec source = vec_load(from + pick->window_offsets[window]);
            const vec permuted = vec_permute(source, lane_in_window);
            result = window ? vec_select(window_of_lane == window, permuted, result) : permuted;
        }
        vec_store(pixels.to + i * pixels.to_stride + pick->to_offset, result);
    }
}

ALWAYS_INLINE void copy_lanes(int lanes, const struct pick *pick, struct pixels pixels)
{
    int64_t offsets[LANES];
    memcpy(offsets, pick->from_offsets, sizeof offsets);
    const float *from = pixels.from;
    float *to = pixels.to + pick->to_offset;
    for (int64_t i = 0; i < pixels.count; i++, from += pixels.from_stride, to += pixels.to_stride) {
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            if (lane < lanes)
                to[lane] = from[offsets[lane]];
    }
}

static void run_pick(const struct pick *pick, struct pixels pixels)
{
    if (pick->lanes < LANES)
        copy_lanes(pick->lanes, pick, pixels);
    else if (pick->window_count && pick->window_lanes[0] == LANES && pick->window_lanes[1] == LANES)
        blend_windows(pick, pixels);
    else
        copy_lanes(LANES, pick, pixels);
}

static restride_status run_pixels(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct channel_picks *p = state;
    const struct part span = parts_take(&p->pixels, &item);
    const int64_t image = (int64_t)item, first = span.first, end = span.end;
    for (int64_t pixel = first; pixel < end; pixel += PIXELS_AT_ONCE) {
        const struct pixels pixels = {(const float *)operands[0] + image * p->from.batch_stride +
                                          pixel * p->from.pixel_stride,
                                      (float *)operands[1] + image * p->to.batch_stride + pixel * p->to.pixel_stride,
                                      min_i64(PIXELS_AT_ONCE, end - pixel), p->from.pixel_stride, p->to.pixel_stride};
        for (int64_t i = 0; i < p->pick_count; i++)
            run_pick(&p->picks[i], pixels);
    }
    return RESTRIDE_OK;
}

const struct pick_kernels PER_ISA(pick_kernels) = {run_pixels};
