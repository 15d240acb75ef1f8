#include "plugin_cpu/kernels/conv/staging.h"

#include "plugin_cpu/simd/activation.h"
#include "plugin_cpu/simd/bytes.h"
#include "plugin_cpu/simd/transpose.h"

static void stage_planar_row(const struct staged_row *row)
{
    for (int64_t channel = 0; channel < row->channels; channel++) {
        float *to = (float *)row->to + channel * row->to_map->block_stride;
        memset(to, 0, (size_t)row->zeros_before * sizeof *to);
        if (row->pixels)
            memcpy(to + row->zeros_before, (const float *)row->from + channel * row->from_map->block_stride,
                   (size_t)row->pixels * sizeof *to);
        memset(to + row->zeros_before + row->pixels, 0, (size_t)row->zeros_after * sizeof *to);
    }
}

ALWAYS_INLINE vec transformed(const struct channel_affine *affine, vec x, int64_t channel, int64_t count,
                              const bool scales, const bool shifts)
{
    if (scales && shifts)
        x = vec_fma(x, vec_load_up_to(affine->scale + channel, count), vec_load_up_to(affine->shift + channel, count));
    else if (scales)
        x *= vec_load_up_to(affine->scale + channel, count);
    else if (shifts)
        x += vec_load_up_to(affine->shift + channel, count);
    return vec_clip(x, affine->low, affine->high);
}

/* The scratch image has room for whole vectors. */
ALWAYS_INLINE void copy_pixels(const struct staged_row *row, float *to, const bool transforms, const bool scales,
                               const bool shifts)
{
    const struct channel_map map = *row->from_map;
    const struct channel_affine affine = transforms ? *row->affine : (struct channel_affine){0};
    const int64_t channels = row->channels;
    const int64_t pitch = row->to_map->pixel_stride;
    const bool is_contiguous = map_is_contiguous(&map);
    const float *from = row->from;
    for (int64_t pixel = row->pixels; pixel > 0; pixel--, from += map.pixel_stride, to += pitch) {
        int64_t channel = 0;
        for (; is_contiguous && channel + LANES <= channels; channel += LANES) {
            const vec x = vec_load(from + channel);
            vec_store(to + channel, transforms ? transformed(&affine, x, channel, LANES, scales, shifts) : x);
        }
        for (; channel < channels; channel += LANES) {
            const vec x = vec_load_up_to(from + channel_offset(&map, channel), channels - channel);
            vec_store(to + channel,
                      transforms ? transformed(&affine, x, channel, channels - channel, scales, shifts) : x);
        }
    }
}

static void stage_row(const struct staged_row *row)
{
    if (map_is_planar(row->from_map)) {
        stage_planar_row(row);
        return;
    }
    const int64_t pitch = row->to_map->pixel_stride;
    float *to = (float *)row->to + row->zeros_before * pitch;
    memset(row->to, 0, (size_t)(row->zeros_before * pitch) * sizeof *to);
    if (!row->affine)
        copy_pixels(row, to, false, false, false);
    else if (row->affine->scale && row->affine->shift)
        copy_pixels(row, to, true, true, true);
    else if (row->affine->scale)
        copy_pixels(row, to, true, true, false);
    else
        copy_pixels(row, to, true, false, row->affine->shift != NULL);
    memset(to + row->pixels * pitch, 0, (size_t)(row->zeros_after * pitch) * sizeof *to);
}

static void interleave_planes(const struct staged_row *row, uint8_t flip, uint8_t *to)
{
    const int64_t pitch = row->to_map->pixel_stride;
    for (int64_t pixel = 0; pixel < row->pixels; pixel += BYTE_LANES) {
        const int64_t count = min_i64(BYTE_LANES, row->pixels - pixel);
        bvec planes[MOST_BYTE_PLANES] = {0};
        for (int64_t c = 0; c < row->channels; c++)
            planes[c] =
                bvec_load_up_to((const uint8_t *)row->from + c * row->from_map->block_stride + pixel, count) ^ flip;
        ivec pixels[4];
        bvec_interleave(planes, pixels);
        for (int64_t v = 0; pitch == sizeof(int32_t) && v * LANES < count; v++)
            bvec_store_up_to(to + (pixel + v * LANES) * pitch, (bvec)pixels[v], (count - v * LANES) * pitch);
        for (int64_t i = 0; pitch != sizeof(int32_t) && i < count; i++)
            memcpy(to + (pixel + i) * pitch, (const uint8_t *)pixels + i * 4, sizeof(int32_t));
    }
}

static void copy_bytes(const struct staged_row *row, uint8_t flip, uint8_t *to)
{
    const int64_t pitch = row->to_map->pixel_stride, stride = row->from_map->pixel_stride;
    const bool is_one_run = pitch == row->channels && stride == pitch;
    const int64_t runs = is_one_run ? 1 : row->pixels, length = is_one_run ? row->pixels * pitch : row->channels;
    const uint8_t *from = row->from;
    for (int64_t run = 0; run < runs; run++)
        for (int64_t i = 0; i < length; i += BYTE_LANES)
            bvec_store_up_to(to + run * pitch + i, bvec_load_up_to(from + run * stride + i, length - i) ^ flip,
                             length - i);
}

static void fill_bytes(uint8_t *to, uint8_t byte, int64_t count)
{
    for (int64_t i = 0; i < count; i += BYTE_LANES)
        bvec_store_up_to(to + i, bvec_splat(byte), count - i);
}

static void stage_bytes(const struct staged_row *row, struct quant_params params, const struct byte_program *program)
{
    const int64_t pitch = row->to_map->pixel_stride;
    uint8_t *to = (uint8_t *)row->to + row->zeros_before * pitch;
    fill_bytes(row->to, (uint8_t)params.zero, row->zeros_before * pitch);
    if (program)
        byte_program_run(program,
                         (struct byte_rows){row->from, NULL, to, row->from_map->pixel_stride, 0, pitch,
                                            row->affine->scale, row->affine->shift, row->pixels, row->channels});
    else if (map_is_planar(row->from_map))
        interleave_planes(row, params.flip, to);
    else
        copy_bytes(row, params.flip, to);
    fill_bytes(to + row->pixels * pitch, (uint8_t)params.zero, row->zeros_after * pitch);
}

/* Reads up to a vector's height past the last pixel, which the scratch has room for. */
static void unstage_planar(const struct staged_block *block)
{
    const int64_t plane = block->to_map->block_stride;
    float *to = block->to + block->first_channel * plane;
    for (int64_t channel = 0; channel < block->channels; channel += LANES)
        for (int64_t pixel = 0; pixel < block->pixels; pixel += LANES) {
            vec rows[LANES];
            vec_load_transposed(rows, block->from + pixel * block->pitch + channel, block->pitch);
            const int64_t count = block->pixels - pixel;
            for (int64_t c = channel; c < min_i64(channel + LANES, block->channels); c++) {
                vec row = rows[c - channel];
                if (block->residual)
                    row += vec_load_up_to(block->residual +
                                              (block->first_channel + c) * block->residual_map->block_stride + pixel,
                                          count);
                vec_store_up_to(to + c * plane + pixel, row, count);
            }
        }
    if (block->activation->kind != ACTIVATION_NONE)
        PER_ISA(pointwise_kernels).activate_rows(block->activation, to, plane, block->channels, block->pixels);
}

/* For groups that start inside a block of channels. */
static void unstage_blocked(const struct staged_block *block)
{
    const int64_t size = (int64_t)1 << block->to_map->block_shift;
    for (int64_t done = 0, count; done < block->channels; done += count) {
        const int64_t channel = block->first_channel + done;
        count = min_i64(min_i64(LANES, size - channel % size), block->channels - done);
        float *to = block->to + channel_offset(block->to_map, channel);
        for (int64_t pixel = 0; pixel < block->pixels; pixel++) {
            vec x = vec_load_first(block->from + pixel * block->pitch + done, (int)count);
            if (block->residual)
                x += vec_load_first(block->residual + channel_offset(block->residual_map, channel) + pixel * size,
                                    (int)count);
            vec_store_first(to + pixel * size, x, (int)count);
        }
        if (block->activation->kind != ACTIVATION_NONE)
            PER_ISA(pointwise_kernels).activate_rows(block->activation, to, size, block->pixels, count);
    }
}

static void unstage_block(const struct staged_block *block)
{
    if (map_is_planar(block->to_map))
        unstage_planar(block);
    else
        unstage_blocked(block);
}

const struct staging_kernels PER_ISA(staging_kernels) = {stage_row, stage_bytes, unstage_block};
