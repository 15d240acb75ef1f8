#include "plugin_cpu/kernels/gemm/row.h"

#include "plugin_cpu/kernels/gemm/tile.h"
#include "plugin_cpu/simd/lane_dots.h"

enum { DEPTH_AT_A_TIME = 8, PRODUCTS_AT_A_TIME = 4, CHOSEN_AT_A_TIME = 8 };

/* One result in each lane. The lanes past `count` repeat the last. */
ALWAYS_INLINE vec dot_lanes(const struct dots *dots, int64_t first, const int64_t count)
{
    const int64_t length = dots->length;
    const int64_t stride = dots->stride;
    vec sums[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        sums[i] = vec_zero();
    for (const struct dot_term *term = dots->terms; term < dots->terms + dots->term_count; term++)
        add_lane_dots(sums, term->one, term->many + first * stride, stride, count, length);
    return total_lane_dots(sums) + dots->bias;
}

static void run_dots(const struct dots *given)
{
    const struct dots dots = *given;
    for (int64_t first = 0; first < dots.count; first += LANES) {
        const int64_t count = min_i64(LANES, dots.count - first);
        const vec results = count == LANES ? dot_lanes(&dots, first, LANES) : dot_lanes(&dots, first, count);
        if (dots.to_stride == 1)
            vec_store_up_to(dots.to + first, results, count);
        else
            for (int i = 0; i < count; i++)
                dots.to[(first + i) * dots.to_stride] = results[i];
    }
}

ALWAYS_INLINE void product_lanes(const struct dots *dots, const int count, int64_t first, int64_t k, int64_t lanes,
                                 const float *biases)
{
    vec sums[PRODUCTS_AT_A_TIME];
    UNROLL
    for (int i = 0; i < count; i++)
        sums[i] = biases ? vec_load_up_to(biases + k, lanes) : vec_zero();
    for (const struct dot_term *term = dots->terms; term < dots->terms + dots->term_count; term++) {
        const vec one = vec_load_up_to(term->one + k, lanes);
        UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = vec_fma(vec_load_up_to(term->many + (first + i) * dots->stride + k, lanes), one, sums[i]);
    }
    UNROLL
    for (int i = 0; i < count; i++)
        vec_store_up_to(dots->to + (first + i) * dots->to_stride + k, sums[i], lanes);
}

static void run_products(const struct dots *given, const float *biases)
{
    const struct dots dots = *given;
    for (int64_t first = 0; first < dots.count; first += PRODUCTS_AT_A_TIME) {
        const int64_t end = min_i64(dots.count, first + PRODUCTS_AT_A_TIME);
        int64_t k = 0;
        for (; end - first == PRODUCTS_AT_A_TIME && k + LANES <= dots.length; k += LANES)
            product_lanes(&dots, PRODUCTS_AT_A_TIME, first, k, LANES, biases);
        for (; k < dots.length; k += LANES)
            for (int64_t i = first; i < end; i++)
                product_lanes(&dots, 1, i, k, dots.length - k, biases);
    }
}

ALWAYS_INLINE void add_scaled_lanes(const int depth, const vec *factors, const float *from, int64_t stride, float *to,
                                    int64_t lanes)
{
    vec sum = vec_load_up_to(to, lanes);
    UNROLL
    for (int k = 0; k < depth; k++)
        sum = vec_fma(vec_load_up_to(from + k * stride, lanes), factors[k], sum);
    vec_store_up_to(to, sum, lanes);
}

/* The matrix is read along its rows, a few at once, which is the order that memory serves fastest. */
ALWAYS_INLINE void add_scaled_rows(const int depth, const float *row, const float *from, int64_t stride,
                                   int64_t columns, float *to)
{
    vec factors[DEPTH_AT_A_TIME];
    UNROLL
    for (int k = 0; k < depth; k++)
        factors[k] = vec_splat(row[k]);
    int64_t column = 0;
    for (; column + LANES <= columns; column += LANES)
        add_scaled_lanes(depth, factors, from + column, stride, to + column, LANES);
    if (column < columns)
        add_scaled_lanes(depth, factors, from + column, stride, to + column, columns - column);
}

static void multiply(const float *row, const struct pack_source *matrix, float *to)
{
    const int64_t stride = matrix->depth_stride;
    if (stride == 1) {
        run_dots(&(struct dots){&(struct dot_term){matrix->data, row}, 1, matrix->depth, matrix->columns,
                                matrix->column_stride, 0, to, 1});
        return;
    }
    memset(to, 0, (size_t)matrix->columns * sizeof *to);
    int64_t k = 0;
    for (; k + DEPTH_AT_A_TIME <= matrix->depth; k += DEPTH_AT_A_TIME)
        add_scaled_rows(DEPTH_AT_A_TIME, row + k, (const float *)matrix->data + k * stride, stride, matrix->columns,
                        to);
    for (; k < matrix->depth; k++)
        add_scaled_rows(1, row + k, (const float *)matrix->data + k * stride, stride, matrix->columns, to);
}

ALWAYS_INLINE void add_chosen(const enum gemm_type type, const int count, const struct chosen_rows *rows, int64_t first,
                              float *to)
{
    const char *from[CHOSEN_AT_A_TIME];
    vec factors[CHOSEN_AT_A_TIME];
    UNROLL
    for (int i = 0; i < count; i++) {
        const int64_t index = rows->indices[first + i];
        from[i] = address_of(rows->matrix, index * rows->stride, WEIGHT_BYTES(type));
        factors[i] = vec_splat(rows->factors[index]);
    }
    for (int64_t column = 0, columns = rows->columns; column < columns; column += PANEL) {
        UNROLL
        for (int lane = 0; lane < PANEL; lane += LANES) {
            vec sum = vec_load(to + column + lane);
            UNROLL
            for (int i = 0; i < count; i++)
                sum = vec_fma(load_weights(type, from[i] + column * WEIGHT_BYTES(type), lane), factors[i], sum);
            vec_store(to + column + lane, sum);
        }
    }
}

ALWAYS_INLINE void sum_chosen_as(const enum gemm_type type, const struct chosen_rows *rows, float *to)
{
    int64_t first = 0;
    for (; first + CHOSEN_AT_A_TIME <= rows->count; first += CHOSEN_AT_A_TIME)
        add_chosen(type, CHOSEN_AT_A_TIME, rows, first, to);
    for (; first < rows->count; first++)
        add_chosen(type, 1, rows, first, to);
}

static void sum_chosen(const struct chosen_rows *rows, float *to)
{
    memset(to, 0, (size_t)round_up(rows->columns, PANEL) * sizeof *to);
    if (rows->type == GEMM_FLOAT32)
        sum_chosen_as(GEMM_FLOAT32, rows, to);
    else if (rows->type == GEMM_FLOAT16)
        sum_chosen_as(GEMM_FLOAT16, rows, to);
    else
        sum_chosen_as(GEMM_BFLOAT16, rows, to);
}

static void finish(const float *sums, const float *bias, const float *residual, float *to, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES) {
        vec sum = vec_load_up_to(sums + i, count - i);
        if (bias)
            sum += vec_load_up_to(bias + i, count - i);
        if (residual)
            sum += vec_load_up_to(residual + i, count - i);
        vec_store_up_to(to + i, sum, count - i);
    }
}

const struct row_kernels PER_ISA(row_kernels) = {run_dots, run_products, multiply, sum_chosen, finish};
