/* Depthwise convolution of bytes. The rows under a window are first interleaved, so that each lane holds one channel of
 * several rows, and one dot product takes a tap of them all. A layer is such a set of rows. */
#include "plugin_cpu/kernels/conv/depthwise.h"

#include "plugin_cpu/kernels/gemm/requantize.h"
#include "plugin_cpu/simd/dot.h"

/* Without a dot product of bytes, a lane holds two int16. */
enum { ROWS_IN_LANE = HAS_DOT ? 4 : 2, MOST_PIXELS = 8 };

/* Some outputs of a row, in up to BYTE_LANES channels. */
struct segment {
    const struct window_axis *width;
    ivec *layers; /* as [layer][column][STRIP_VECTORS] */
    int64_t layer_count, columns;
    int64_t channel, channels;
    struct quant_params input;
};

struct layer_source {
    const uint8_t *rows[ROWS_IN_LANE];
    int64_t strides[ROWS_IN_LANE];
    int64_t count, channels;
    bvec flip;
};

ALWAYS_INLINE void interleave_columns(const int rows, const bool is_whole, const struct layer_source source, ivec *to)
{
    for (int64_t x = 0; x < source.count; x++, to += STRIP_VECTORS) {
        bvec bytes[4] = {0};
        UNROLL
        for (int r = 0; r < rows; r++)
            bytes[r * 4 / ROWS_IN_LANE] =
                bvec_load_up_to(source.rows[r] + x * source.strides[r], is_whole ? BYTE_LANES : source.channels) ^
                source.flip;
        bvec_interleave(bytes, to);
    }
}

static void interleave_layer(int64_t rows, const struct layer_source *source, ivec *to)
{
    const bool is_whole = source->channels == BYTE_LANES;
    if (rows < ROWS_IN_LANE)
        is_whole ? interleave_columns(ROWS_IN_LANE - 1, true, *source, to)
                 : interleave_columns(ROWS_IN_LANE - 1, false, *source, to);
    else
        is_whole ? interleave_columns(ROWS_IN_LANE, true, *source, to)
                 : interleave_columns(ROWS_IN_LANE, false, *source, to);
}

/* The padding is the zero point. So is a row that fills up the last layer, whose weights are 0. */
static void interleave_rows(const struct byte_depthwise *job, const struct segment *segment, const uint8_t *const *rows,
                            int64_t first_column)
{
    const int64_t before = clamp_i64(-first_column, 0, segment->columns), first = first_column + before;
    const bvec zeros = bvec_splat((uint8_t)(segment->input.zero ^ segment->input.flip));
    const ivec padding = (ivec)((uvec)ivec_splat(segment->input.zero) * (HAS_DOT ? 0x01010101 : 0x00010001));
    struct layer_source source = {.count = clamp_i64(segment->width->input - first, 0, segment->columns - before),
                                  .channels = segment->channels,
                                  .flip = bvec_splat(segment->input.flip)};
    ivec *to = segment->layers;
    for (int64_t row = 0; row < job->window_rows; row += ROWS_IN_LANE, to += segment->columns * STRIP_VECTORS) {
        for (int r = 0; r < ROWS_IN_LANE; r++) {
            const uint8_t *from = row + r < job->window_rows && source.count ? rows[row + r] : NULL;
            source.rows[r] = from ? from + first * job->input_stride + segment->channel : (const uint8_t *)&zeros;
            source.strides[r] = from ? job->input_stride : 0;
        }
        for (int64_t i = 0; i < before * STRIP_VECTORS; i++)
            to[i] = padding;
        interleave_layer(job->window_rows - row, &source, to + before * STRIP_VECTORS);
        for (int64_t i = (before + source.count) * STRIP_VECTORS; i < segment->columns * STRIP_VECTORS; i++)
            to[i] = padding;
    }
}

/* One vector of channels. Its weights are [layer][tap], and then their sums. */
struct column {
    const int32_t *weights;
    int64_t weight_pitch;
    ivec start;
};

ALWAYS_INLINE void sum_pixels(const int pixels, const int64_t stride, const struct segment *segment,
                              const struct column *column, const ivec *inputs, ivec *to, int64_t pitch)
{
    const int64_t taps = segment->width->kernel, step = segment->width->dilation * STRIP_VECTORS;
    const int32_t *from = column->weights;
    ivec sums[MOST_PIXELS];
    UNROLL
    for (int p = 0; p < pixels; p++)
        sums[p] = column->start;
    for (int64_t layer = 0; layer < segment->layer_count; layer++, inputs += segment->columns * STRIP_VECTORS)
        for (int64_t tap = 0; tap < taps; tap++, from += column->weight_pitch) {
            const ivec weights = ivec_load(from), *x = inputs + tap * step;
            UNROLL
            for (int p = 0; p < pixels; p++)
#if HAS_DOT
                sums[p] = ivec_dot(sums[p], x[p * stride * STRIP_VECTORS], weights);
#else
                sums[p] = ivec_dot_pairs(sums[p], weights, x[p * stride * STRIP_VECTORS]);
#endif
        }
    UNROLL
    for (int p = 0; p < pixels; p++)
        to[p * pitch] = sums[p];
}

/* The last strip of pixels may read and write past the segment's end, for which there is room. */
ALWAYS_INLINE void sum_strips(const int pixels, const int64_t stride, const struct segment *segment,
                              const struct column *columns, int vectors, int64_t outputs, ivec *sums)
{
    const int64_t pitch = SUMS_PITCH(vectors);
    for (int64_t x = 0; x < outputs; x += pixels)
        for (int v = 0; v < vectors; v++)
            sum_pixels(pixels, stride, segment, &columns[v], segment->layers + x * stride * STRIP_VECTORS + v,
                       sums + x * pitch + v, pitch);
}

static void sum_segment(const struct segment *segment, const struct column *columns, int vectors, int64_t outputs,
                        ivec *sums)
{
    const int64_t stride = segment->width->stride;
    const bool is_shorter = round_up(outputs, MOST_PIXELS - 1) < round_up(outputs, MOST_PIXELS);
    if (stride == 1)
        is_shorter ? sum_strips(MOST_PIXELS - 1, 1, segment, columns, vectors, outputs, sums)
                   : sum_strips(MOST_PIXELS, 1, segment, columns, vectors, outputs, sums);
    else if (stride == 2)
        is_shorter ? sum_strips(MOST_PIXELS - 1, 2, segment, columns, vectors, outputs, sums)
                   : sum_strips(MOST_PIXELS, 2, segment, columns, vectors, outputs, sums);
    else
        sum_strips(1, stride, segment, columns, vectors, outputs, sums);
}

static struct column column_at(const struct byte_depthwise *job, const struct segment *segment, int64_t channel)
{
    const int32_t *weights = job->weights + channel;
    const ivec sums = ivec_load(weights + segment->layer_count * job->width->kernel * job->weight_pitch);
    return (struct column){weights, job->weight_pitch,
                           (ivec)((uvec)sums * (uint32_t)(DOT_OFFSET - segment->input.zero))};
}

/* The same sums with weights of 1 give what the weights' zero points took too much. */
static void subtract_weight_zeros(const struct byte_depthwise *job, const struct segment *segment,
                                  const struct strip_epilogue *strip, int64_t outputs, ivec *sums)
{
    const struct column ones = column_at(job, segment, job->weight_pitch - PANEL);
    ivec totals[(BYTE_SEGMENT + MOST_PIXELS) * STRIP_VECTORS];
    sum_segment(segment, (const struct column[]){ones, ones, ones, ones}, strip->vectors, outputs, totals);
    for (int64_t x = 0; x < outputs; x++)
        for (int64_t v = 0, i = x * SUMS_PITCH(strip->vectors); v < strip->vectors; v++, i++)
            sums[i] = (ivec)((uvec)sums[i] - (uvec)strip->weight_zeros[v] * (uvec)totals[i]);
}

static void run_channels(const struct byte_depthwise *job, struct segment *segment)
{
    const struct window_axis *width = job->width;
    const struct epilogue *epilogue = job->epilogue;
    const int64_t column = job->first_channel + segment->channel, bytes = output_bytes(epilogue->requantization);
    struct strip_epilogue strip;
    strip.columns = segment->channels;
    strip.to_stride = job->output_stride;
    strip.residual_stride = job->residual_stride;
    strip.has_residual = job->residual;
    PER_ISA(prepare_strip)
    (&strip, epilogue->requantization, job->operands, &epilogue->activation,
     operand_or_null(job->operands, epilogue->bias, column), column);
    struct column columns[STRIP_VECTORS];
    for (int v = 0; v < strip.vectors; v++)
        columns[v] = column_at(job, segment, column + v * LANES);
    const int64_t most = width->output % 7 ? BYTE_SEGMENT : BYTE_SEGMENT / 8 * 7;
    ivec sums[(BYTE_SEGMENT + MOST_PIXELS) * STRIP_VECTORS];
    for (int64_t y = 0; y < job->rows; y++)
        for (int64_t x = 0; x < width->output; x += most) {
            const int64_t outputs = min_i64(most, width->output - x), pixel = y * width->output + x;
            segment->columns = window_span(width, outputs);
            interleave_rows(job, segment, job->inputs + y * job->window_rows, window_input(width, x, 0));
            sum_segment(segment, columns, strip.vectors, outputs, sums);
            if (strip.has_weight_zeros)
                subtract_weight_zeros(job, segment, &strip, outputs, sums);
            strip.finish(&strip, sums, outputs,
                         address_of(job->output, pixel * strip.to_stride + segment->channel, bytes),
                         job->residual ? job->residual + pixel * strip.residual_stride + segment->channel : NULL);
        }
}

static void run(const struct byte_depthwise *job, void *scratch)
{
    struct segment segment = {job->width, scratch, ceil_div(job->window_rows, ROWS_IN_LANE),
                              .input = quant_params_from(&job->epilogue->requantization->input, job->operands)};
    for (; segment.channel < job->channels; segment.channel += BYTE_LANES) {
        segment.channels = min_i64(BYTE_LANES, job->channels - segment.channel);
        run_channels(job, &segment);
    }
}

const struct byte_depthwise_kernels PER_EXTENSION(byte_depthwise_kernels) = {ROWS_IN_LANE, run};
