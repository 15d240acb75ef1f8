/* clang-format off */
#define TYPES_OP_ROWS(X) \
    /* ops/unary.c, ops/bits.c */ \
    X(TAN, tan) X(ASIN, asin) X(ACOS, acos) X(ATAN, atan) X(SINH, sinh) X(COSH, cosh) X(ASINH, asinh) \
    X(ACOSH, acosh) X(ATANH, atanh) X(EXPM1, expm1) X(LOG1P, log1p) \
    X(BITWISE_AND, bitwise_and) X(BITWISE_OR, bitwise_or) X(BITWISE_XOR, bitwise_xor) X(BITWISE_NOT, bitwise_not) \
    X(BIT_SHIFT, bit_shift) X(BIT_CAST, bit_cast)
/* clang-format on */
