/* A plan under construction: its buffers, tensors and steps. */
#ifndef PASSES_PLAN_BUILDER_H
#define PASSES_PLAN_BUILDER_H

#include "passes/plan/decide.h"
#include "passes/plan/views.h"

struct built_tensor {
    struct plan_tensor tensor;
    size_t ready_region; /* the first region that may read it */
};

struct value_tensors {
    struct built_tensor *own; /* as its producer leaves it */
    struct built_tensor *reordered[LAYOUT_COUNT], *rounded;
};

/* That a step's output may take over the memory of an input, if nothing else needs it. */
struct overwrite {
    size_t step;
    size_t input_buffer, output_buffer;
};

struct builder {
    const struct planning *planning;
    const struct decision *decision;
    struct plan *plan;
    struct arena arena; /* for what the plan does not keep */
    struct value_tensors *values;
    LIST(struct overwrite) overwrites;
    bool region_is_open; /* to more steps */
    size_t region;
};

/* Buffer 0 is empty, and stands in for scratch that a step doesn't have. */
restride_status builder_start(struct builder *builder);

static inline struct value_tensors *tensors_of(const struct builder *builder, const restride_value *value)
{
    return &builder->values[state_of_shown_value(value)->index];
}

restride_status builder_add_buffer(struct builder *builder, const struct plan_buffer *buffer, size_t *index);

/* A tensor in a new buffer of the arena, and one inside another tensor. */
restride_status builder_add_tensor(struct builder *builder, const restride_value *value,
                                   const struct placement *placement, struct built_tensor **tensor);
restride_status builder_add_view(struct builder *builder, const restride_value *value, const struct built_tensor *base,
                                 const struct view *view, struct built_tensor **tensor);

/* The value as its producer leaves it. For a value that is yet to be written, this sets aside the place that was
 * decided. */
restride_status builder_own_tensor(struct builder *builder, const restride_value *value, struct built_tensor **tensor);

/* Starts a step with room for that many operands, and finishes it once it has its operands, addresses and tasks. */
restride_status builder_begin_step(struct builder *builder, enum step_kind kind, size_t most_inputs,
                                   size_t most_outputs, struct plan_step **step);
restride_status builder_set_nodes(struct builder *builder, struct plan_step *step, const restride_node *const *nodes,
                                  size_t count);
restride_status builder_add_address(struct builder *builder, const struct built_tensor *tensor,
                                    int64_t elements_further);
void builder_end_step(struct builder *builder, struct plan_step *step);

#endif
