/* Stockham's passes for lengths with small factors, and Bluestein's convolution for the others. */
#include "ir/ops/fft.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum { LARGEST_RADIX = 23 };

static inline struct complex_number plus(struct complex_number a, struct complex_number b)
{
    return (struct complex_number){a.re + b.re, a.im + b.im};
}

static inline struct complex_number minus(struct complex_number a, struct complex_number b)
{
    return (struct complex_number){a.re - b.re, a.im - b.im};
}

static inline struct complex_number times(struct complex_number a, struct complex_number b)
{
    return (struct complex_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static inline struct complex_number conjugate(struct complex_number a)
{
    return (struct complex_number){a.re, -a.im};
}

/* Clockwise, and exact at the quarter turns. */
static struct complex_number root_of_unity(int64_t step, int64_t steps)
{
    const double angle = M_PI_2 * (double)(4 * step % steps) / (double)steps;
    struct complex_number root = {cos(angle), -sin(angle)};
    for (int64_t quarters = 4 * step / steps; quarters > 0; quarters--)
        root = (struct complex_number){root.im, -root.re};
    return root;
}

/* 0 if it has no small factor. */
static int radix_of(int64_t length)
{
    if (length % 4 == 0)
        return 4;
    for (int radix = 2; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

static bool has_only_small_factors(int64_t length)
{
    while (radix_of(length))
        length /= radix_of(length);
    return length == 1;
}

/* The transform of `radix` numbers that lie `gap` apart, where roots[gap] is the first root of that order. An odd radix
 * takes the inputs in mirrored pairs, which need only real factors. */
static inline __attribute__((always_inline)) void butterfly(const struct complex_number *x, int64_t gap, int radix,
                                                            const struct complex_number *roots,
                                                            struct complex_number *y)
{
    if (radix == 2) {
        y[0] = plus(x[0], x[gap]);
        y[1] = minus(x[0], x[gap]);
        return;
    }
    if (radix == 4) {
        const struct complex_number odd = minus(x[gap], x[3 * gap]);
        const struct complex_number turned = {odd.im, -odd.re};
        y[0] = plus(plus(x[0], x[2 * gap]), plus(x[gap], x[3 * gap]));
        y[2] = minus(plus(x[0], x[2 * gap]), plus(x[gap], x[3 * gap]));
        y[1] = plus(minus(x[0], x[2 * gap]), turned);
        y[3] = minus(minus(x[0], x[2 * gap]), turned);
        return;
    }
    y[0] = x[0];
#pragma GCC unroll 2
    for (int k = 1; 2 * k < radix; k++) {
        struct complex_number even = x[0];
        struct complex_number odd = {0};
#pragma GCC unroll 2
        for (int j = 1; 2 * j < radix; j++) {
            const struct complex_number root = roots[j * k % radix * gap];
            const struct complex_number sum = plus(x[j * gap], x[(radix - j) * gap]);
            const struct complex_number difference = minus(x[j * gap], x[(radix - j) * gap]);
            even = plus(even, (struct complex_number){sum.re * root.re, sum.im * root.re});
            odd = plus(odd, (struct complex_number){-difference.im * root.im, difference.re * root.im});
        }
        y[0] = plus(y[0], plus(x[k * gap], x[(radix - k) * gap]));
        y[k] = plus(even, odd);
        y[radix - k] = minus(even, odd);
    }
}

/* Splits each of `stride` interleaved transforms into `radix` shorter ones. */
static inline __attribute__((always_inline)) void split(const struct fft *fft, int64_t stride, int radix)
{
    const int64_t gap = fft->padded / radix;
    for (int64_t first = 0; first < gap; first += stride)
        for (int64_t lane = 0; lane < stride; lane++) {
            struct complex_number y[LARGEST_RADIX];
            butterfly(fft->signal + first + lane, gap, radix, fft->roots, y);
            struct complex_number *target = fft->spare + first * radix + lane;
            target[0] = y[0];
#pragma GCC unroll 4
            for (int k = 1; k < radix; k++)
                target[k * stride] = times(y[k], fft->roots[first * k]);
        }
}

static void transform_padded(struct fft *fft)
{
    for (int64_t stride = 1; stride < fft->padded;) {
        const int radix = radix_of(fft->padded / stride);
        if (radix == 4)
            split(fft, stride, 4);
        else if (radix == 2)
            split(fft, stride, 2);
        else if (radix == 5)
            split(fft, stride, 5);
        else
            split(fft, stride, radix);
        struct complex_number *result = fft->spare;
        fft->spare = fft->signal;
        fft->signal = result;
        stride *= radix;
    }
}

static restride_status prepare_convolution(struct fft *fft)
{
    TRY_ALLOC(fft->chirp = memory_zeroed((size_t)fft->length, sizeof *fft->chirp));
    TRY_ALLOC(fft->filter = memory_zeroed((size_t)fft->padded, sizeof *fft->filter));
    for (int64_t i = 0, square = 0; i < fft->length; square = (square + 2 * i + 1) % (2 * fft->length), i++) {
        fft->chirp[i] = root_of_unity(square, 2 * fft->length);
        fft->signal[i] = fft->signal[(fft->padded - i) % fft->padded] =
            (struct complex_number){fft->chirp[i].re / fft->padded, -fft->chirp[i].im / fft->padded};
    }
    transform_padded(fft);
    memcpy(fft->filter, fft->signal, (size_t)fft->padded * sizeof *fft->filter);
    return RESTRIDE_OK;
}

restride_status fft_create(int64_t length, struct fft *fft)
{
    *fft = (struct fft){.length = length, .padded = has_only_small_factors(length) ? length : 1};
    while (fft->padded != length && fft->padded < 2 * length - 1)
        fft->padded *= 2;
    TRY_ALLOC(fft->signal = memory_zeroed((size_t)fft->padded, sizeof *fft->signal));
    TRY_ALLOC(fft->spare = memory_zeroed((size_t)fft->padded, sizeof *fft->spare));
    TRY_ALLOC(fft->roots = memory_zeroed((size_t)fft->padded, sizeof *fft->roots));
    for (int64_t i = 0; i < fft->padded; i++)
        fft->roots[i] = root_of_unity(i, fft->padded);
    return fft->padded == length ? RESTRIDE_OK : prepare_convolution(fft);
}

void fft_run(struct fft *fft)
{
    if (!fft->chirp) {
        transform_padded(fft);
        return;
    }
    for (int64_t i = 0; i < fft->padded; i++)
        fft->signal[i] = i < fft->length ? times(fft->signal[i], fft->chirp[i]) : (struct complex_number){0};
    transform_padded(fft);
    for (int64_t i = 0; i < fft->padded; i++)
        fft->signal[i] = conjugate(times(fft->signal[i], fft->filter[i]));
    transform_padded(fft);
    for (int64_t i = 0; i < fft->length; i++)
        fft->signal[i] = times(conjugate(fft->signal[i]), fft->chirp[i]);
}

void fft_free(struct fft *fft)
{
    memory_free(fft->signal);
    memory_free(fft->spare);
    memory_free(fft->roots);
    memory_free(fft->chirp);
    memory_free(fft->filter);
}
