/* The attributes of a sliding window, and the sizes that it gives, for the convolutions and the pools. */
#ifndef IR_OPS_WINDOW_RULE_H
#define IR_OPS_WINDOW_RULE_H

#include "ir/ops/rules.h"
#include "ir/semantics/window.h"

enum { MAX_SPATIAL_RANK = RESTRIDE_MAX_RANK - 2 };

extern const char *const auto_pad_names[];

#define WINDOW_SCHEMAS                                                                                                 \
    CHOICE_SCHEMA("auto_pad", auto_pad_names), INTS_SCHEMA("dilations"), INTS_SCHEMA("pads"), INTS_SCHEMA("strides")

struct window_rule {
    int spatial_rank;
    enum auto_pad auto_pad;
    bool ceil_mode;
    const restride_attr *kernel_shape, *strides, *dilations, *pads;
};

/* Checks the attributes against input 0. */
restride_status window_rule_of(const struct op_call *call, struct window_rule *rule);

/* Accepts an empty list, or `count` items from `least` up. */
restride_status check_window_list(const restride_attr *list, int count, int64_t least);

/* The span of a dilated kernel, and the declared padding of both ends together. */
int64_t window_reach(struct dim_table *table, const struct window_rule *rule, int axis, int64_t kernel);
int64_t window_padding(const struct window_rule *rule, int axis);

/* Sets the spatial dims of output 0, given those of the kernel. */
restride_status set_window_dims(const struct op_call *call, const struct window_rule *rule, const int64_t *kernel);

#endif
