/* The operators: X(enum name, definition). Each definition is in its family's file under ops/. */
#ifndef IR_OP_TABLE_H
#define IR_OP_TABLE_H

#include "ir/op_rows_quant.h"
#include "ir/op_rows_rare.h"
#include "ir/op_rows_recurrent.h"
#include "ir/op_rows_types.h"

/* clang-format off */
#define FOR_EACH_OP(X) \
    /* ops/unary.c, ops/activation.c */ \
    X(ABS, abs) X(NEG, neg) X(SIGN, sign) X(CEIL, ceil) X(FLOOR, floor) X(ROUND, round) X(RECIPROCAL, reciprocal) \
    X(SQRT, sqrt) X(EXP, exp) X(LOG, log) X(ERF, erf) X(SIN, sin) X(COS, cos) X(NOT, not) X(IS_NAN, is_nan) \
    X(CAST, cast) \
    X(RELU, relu) X(LEAKY_RELU, leaky_relu) X(ELU, elu) X(SIGMOID, sigmoid) X(TANH, tanh) X(SOFTPLUS, softplus) \
    X(HARD_SIGMOID, hard_sigmoid) X(HARD_SWISH, hard_swish) X(SWISH, swish) X(GELU, gelu) X(CLIP, clip) \
    /* ops/binary.c */ \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(DIV, div) X(MOD, mod) X(POW, pow) X(MIN, min) X(MAX, max) X(PRELU, prelu) \
    X(EQUAL, equal) X(LESS, less) X(LESS_OR_EQUAL, less_or_equal) X(GREATER, greater) \
    X(GREATER_OR_EQUAL, greater_or_equal) X(AND, and) X(OR, or) X(XOR, xor) X(WHERE, where) \
    /* ops/reduce.c, ops/top_k.c */ \
    X(REDUCE_SUM, reduce_sum) X(REDUCE_MEAN, reduce_mean) X(REDUCE_MAX, reduce_max) X(REDUCE_MIN, reduce_min) \
    X(REDUCE_PROD, reduce_prod) X(REDUCE_L2, reduce_l2) X(REDUCE_LOG_SUM_EXP, reduce_log_sum_exp) \
    X(ARG_MAX, arg_max) X(ARG_MIN, arg_min) X(CUM_SUM, cum_sum) X(TOP_K, top_k) \
    /* ops/conv.c, ops/matmul.c, ops/pool.c, ops/normalize.c, ops/resize.c */ \
    X(CONV, conv) X(CONV_TRANSPOSE, conv_transpose) X(MATMUL, matmul) X(MAX_POOL, max_pool) \
    X(AVERAGE_POOL, average_pool) X(BATCH_NORM, batch_norm) X(LAYER_NORM, layer_norm) X(LRN, lrn) \
    X(SOFTMAX, softmax) X(LOG_SOFTMAX, log_softmax) X(RESIZE, resize) \
    /* ops/reshape.c, ops/slice.c, ops/movement.c, ops/pad.c, ops/gather.c */ \
    X(IDENTITY, identity) X(RESHAPE, reshape) X(FLATTEN, flatten) X(SQUEEZE, squeeze) X(UNSQUEEZE, unsqueeze) \
    X(TRANSPOSE, transpose) X(SLICE, slice) X(SPLIT, split) X(CONCAT, concat) X(EXPAND, expand) X(TILE, tile) \
    X(PAD, pad) X(GATHER, gather) X(GATHER_ELEMENTS, gather_elements) X(GATHER_ND, gather_nd) \
    X(SCATTER_ELEMENTS, scatter_elements) X(SCATTER_ND, scatter_nd) \
    TYPES_OP_ROWS(X) QUANT_OP_ROWS(X) RECURRENT_OP_ROWS(X) RARE_OP_ROWS(X) \
    /* ops/control.c, ops/containers.c */ \
    X(IF, if) X(LOOP, loop) X(STAGE, stage) \
    X(SEQUENCE_EMPTY, sequence_empty) X(SEQUENCE_CONSTRUCT, sequence_construct) X(SEQUENCE_INSERT, sequence_insert) \
    X(SEQUENCE_ERASE, sequence_erase) X(SEQUENCE_AT, sequence_at) X(SEQUENCE_LENGTH, sequence_length) \
    X(SPLIT_TO_SEQUENCE, split_to_sequence) X(CONCAT_FROM_SEQUENCE, concat_from_sequence) X(OPTIONAL, optional) \
    X(OPTIONAL_HAS_ELEMENT, optional_has_element) X(OPTIONAL_GET_ELEMENT, optional_get_element) \
    /* ops/generate.c, ops/custom.c */ \
    X(SHAPE, shape) X(DIMS, dims) X(RANGE, range) X(CUSTOM, custom)
/* clang-format on */

#endif
