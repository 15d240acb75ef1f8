#include "plugin_cpu/kernels/gather/channels.h"

#include "plugin_cpu/simd/simd.h"

/* So many pixels stay in the L1 cache while every pick visits them. */
enum { PIXELS_AT_ONCE = 16 };

struct pixels {
    const float *from;
    float *to;
    int64_t count, from_stride, to_stride;
};

ALWAYS_INLINE void blend_windows(int windows, bool is_whole, const struct pick *pick, struct pixels pixels)
{
    ivec window_of_lane, lane_in_window;
    memcpy(&window_of_lane, pick->window_of_lane, sizeof window_of_lane);
    memcpy(&lane_in_window, pick->lane_in_window, sizeof lane_in_window);
    for (int64_t i = 0; i < pixels.count; i++) {
        const float *from = pixels.from + i * pixels.from_stride;
        vec result = vec_zero();
        UNROLL
        for (int window = 0; window < windows; window++) {
            const vec source =
                vec_load_up_to(from + pick->window_offsets[window], is_whole ? LANES : pick->window_lanes[window]);
            const vec permuted = vec_permute(source, lane_in_window);
            result = window ? vec_select(window_of_lane == window, permuted, result) : permuted;
        }
        vec_store_up_to(pixels.to + i * pixels.to_stride + pick->to_offset, result, is_whole ? LANES : pick->lanes);
    }
}

static void run_pick(const struct pick *pick, struct pixels pixels)
{
    const bool is_whole = pick->lanes == LANES && pick->window_lanes[0] == LANES && pick->window_lanes[1] == LANES;
    if (pick->window_count > 2 || (pick->window_count && !is_whole)) {
        blend_windows(MOST_WINDOWS, false, pick, pixels);
    } else if (pick->window_count) {
        blend_windows(2, true, pick, pixels);
    } else {
        for (int64_t i = 0; i < pixels.count; i++)
            for (int lane = 0; lane < pick->lanes; lane++)
                pixels.to[i * pixels.to_stride + pick->to_offset + lane] =
                    pixels.from[i * pixels.from_stride + pick->from_offsets[lane]];
    }
}

static restride_status run_pixels(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct channel_picks *p = state;
    const int64_t image = (int64_t)item / p->items_per_image;
    const int64_t first = (int64_t)item % p->items_per_image * p->pixels_per_item;
    const int64_t end = min_i64(first + p->pixels_per_item, p->pixels);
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
