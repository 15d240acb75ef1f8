/* clang-format off */
#define RARE_OP_ROWS(X) \
    /* ops/select.c, ops/select_boxes.c */ \
    X(NON_ZERO, non_zero) X(UNIQUE, unique) X(NON_MAX_SUPPRESSION, non_max_suppression)
/* clang-format on */
