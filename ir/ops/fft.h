/* The forward Fourier transform of any length, in n log n. */
#ifndef IR_OPS_FFT_H
#define IR_OPS_FFT_H

#include "base/status.h"

struct complex_number {
    double re, im;
};

struct fft {
    int64_t length;
    struct complex_number *signal; /* `length` numbers, which fft_run replaces with their transform */

    int64_t padded; /* more than `length` where that has a large prime factor */
    struct complex_number *spare, *roots, *chirp, *filter;
};

/* For a length from 1 up. Free it also after a failure. */
restride_status fft_create(int64_t length, struct fft *fft);
void fft_run(struct fft *fft);
void fft_free(struct fft *fft);

#endif
