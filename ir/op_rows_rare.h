/* clang-format off */
#define RARE_OP_ROWS(X) \
    /* ops/select.c, ops/select_boxes.c, ops/random.c */ \
    X(NON_ZERO, non_zero) X(UNIQUE, unique) X(NON_MAX_SUPPRESSION, non_max_suppression) X(RANDOM, random) \
    /* ops/fourier.c, ops/determinant.c, ops/regions.c, ops/deform_conv.c */ \
    X(DFT, dft) X(DET, det) X(ROI_ALIGN, roi_align) X(MAX_ROI_POOL, max_roi_pool) X(DEFORM_CONV, deform_conv) \
    /* ops/linear_attention.c, ops/log_cum_sum_exp.c, ops/ngrams.c */ \
    X(LINEAR_ATTENTION, linear_attention) X(LOG_CUM_SUM_EXP, log_cum_sum_exp) X(TF_IDF, tf_idf)
/* clang-format on */
