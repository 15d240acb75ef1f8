/* Offers and binds a layer, and decides how its work is shared. */
#include "plugin_cpu/kernels/recurrent/recurrent.h"

#include "plugin_cpu/kernels/gemm/weights.h"

enum {
    /* A single row is multiplied this many columns at a time. */
    UNIT_GRAIN = 4 * PANEL,
    MOST_SEQUENCES = PROJECTED_ROWS / 2,
    /* Past this many, a task for each would make the plan too large. */
    MOST_PHASE_TASKS = 4096,
};

/* In barriers: a share of a phase must be worth the one after it, and fetching the others' states. */
enum { LEAST_SHARE = 4 };

static restride_status measure_layer(const restride_node *node, struct layer *layer)
{
    TRY(cell_from_attrs(node->op_id, node->attrs, &layer->cell));
    const struct cell_axes axes = cell_axes_of(&layer->cell);
    const int64_t *x = node->inputs[CELL_X]->shape.dims;
    layer->steps = x[axes.x_step];
    layer->batch = x[axes.x_batch];
    layer->w.depth = x[2];
    layer->r.depth = layer->hidden = node->inputs[CELL_R]->shape.dims[2];
    layer->padded_hidden = round_up(layer->hidden, PANEL);
    layer->phases = layer->cell.kind == CELL_GRU && !layer->cell.resets_late ? 2 : 1;
    return RESTRIDE_OK;
}

/* Of one direction. */
static double weight_bytes(const struct layer *layer, const struct gate_weights *weights)
{
    return (double)(layer->cell.gates * layer->padded_hidden) * (double)weights->depth * sizeof(float);
}

static double recurrent_gemm_cost(const restride_device *device, const struct layer *layer,
                                  const struct gate_weights *weights, int64_t rows)
{
    return overlapped_cost(gemm_cost(device, rows, layer->cell.gates * layer->hidden, weights->depth),
                           traffic_cost(device, weight_bytes(layer, weights)));
}

/* Of one direction, with its share of the inputs' GEMM. */
static double step_cost(const restride_device *device, const struct layer *layer, int64_t rows)
{
    const double operations_per_gate = 24;
    const int64_t steps = clamp_i64(PROJECTED_ROWS / rows, 1, layer->steps);
    const double gate_vectors =
        (double)(rows * layer->cell.gates) * (double)layer->padded_hidden / isa_lanes(device->isa);
    return recurrent_gemm_cost(device, layer, &layer->w, steps * rows) / (double)steps +
           recurrent_gemm_cost(device, layer, &layer->r, rows) +
           cost_of(device, VECTOR_OPERATIONS, operations_per_gate * gate_vectors);
}

static double packing_cost(const restride_device *device, const struct layer *layer, const restride_node *node)
{
    const double bytes = (node->inputs[CELL_W]->is_constant ? 0 : weight_bytes(layer, &layer->w)) +
                         (node->inputs[CELL_R]->is_constant ? 0 : weight_bytes(layer, &layer->r));
    return traffic_cost(device, 3 * bytes * layer->cell.directions);
}

/* Directions and sequences need no barrier, so they are shared out first. But every group of sequences reads all the
 * weights, so a group has enough rows for a tile. */
static void share_work(const restride_device *device, struct layer *layer)
{
    const int64_t threads = ceil_div(device->threads, layer->cell.directions);
    int64_t groups = min_i64(threads, max_i64(1, layer->batch / (TILE_ROWS - 2)));
    groups *= ceil_div(layer->batch, groups * MOST_SEQUENCES);
    layer->sequences = parts_of_size(layer->batch, ceil_div(layer->batch, groups));

    const double phase_cost = step_cost(device, layer, largest_part(&layer->sequences)) / (double)layer->phases;
    const int64_t idle = device->threads / (layer->cell.directions * layer->sequences.count);
    int64_t shares = (int64_t)fmax(1, fmin((double)idle, phase_cost / cost_of(device, BARRIERS, LEAST_SHARE)));
    if (layer->steps * layer->phases > MOST_PHASE_TASKS)
        shares = 1;
    layer->units = parts_cut(layer->hidden, largest_part(&layer->sequences) == 1 ? UNIT_GRAIN : PANEL, &shares);
    layer->steps_at_once =
        ceil_div(layer->steps, ceil_div(layer->steps, PROJECTED_ROWS / largest_part(&layer->sequences)));
}

enum { NO_AXIS = -1 };

/* Takes the next operand, if the value is there. */
static struct sequence_operand take_operand(const restride_desc *operands, int *next, const restride_value *value,
                                            int step_axis, int direction_axis, int batch_axis)
{
    if (!value)
        return (struct sequence_operand){NO_OPERAND};
    const int64_t *strides = operands[*next].strides;
    return (struct sequence_operand){(*next)++, step_axis == NO_AXIS ? 0 : strides[step_axis],
                                     direction_axis == NO_AXIS ? 0 : strides[direction_axis],
                                     batch_axis == NO_AXIS ? 0 : strides[batch_axis]};
}

static const restride_value *output_of(const restride_node *node, size_t index)
{
    return index < node->output_count ? node->outputs[index] : NULL;
}

static void find_operands(struct layer *layer, const restride_node *node, const restride_desc *operands)
{
    const struct cell_axes axes = cell_axes_of(&layer->cell);
    const int direction = axes.state_direction, batch = axes.state_batch;
    int next = 0;
    layer->x = take_operand(operands, &next, node->inputs[CELL_X], axes.x_step, NO_AXIS, axes.x_batch);
    layer->w.index = node->inputs[CELL_W]->is_constant ? NO_OPERAND : next++;
    layer->r.index = node->inputs[CELL_R]->is_constant ? NO_OPERAND : next++;
    layer->bias = take_operand(operands, &next, input_of(node, CELL_BIAS), NO_AXIS, 0, NO_AXIS);
    layer->lengths = take_operand(operands, &next, input_of(node, CELL_LENGTHS), NO_AXIS, NO_AXIS, NO_AXIS);
    layer->first_h = take_operand(operands, &next, input_of(node, CELL_FIRST_H), NO_AXIS, direction, batch);
    layer->first_c = take_operand(operands, &next, input_of(node, CELL_FIRST_C), NO_AXIS, direction, batch);
    layer->peepholes = take_operand(operands, &next, input_of(node, CELL_PEEPHOLES), NO_AXIS, 0, NO_AXIS);
    layer->y = take_operand(operands, &next, node->outputs[CELL_Y], axes.y_step, axes.y_direction, axes.y_batch);
    layer->last_h = take_operand(operands, &next, output_of(node, CELL_LAST_H), NO_AXIS, direction, batch);
    layer->last_c = take_operand(operands, &next, output_of(node, CELL_LAST_C), NO_AXIS, direction, batch);
    layer->scratch = next;
    if (layer->lengths.index != NO_OPERAND)
        layer->length_type = operands[layer->lengths.index].type;
}

static void choose_kernels(const restride_device *device, struct layer *layer)
{
    const struct cell *cell = &layer->cell;
    const struct gate_kernels *kernels = gate_kernels_for(device->isa);
    const bool is_plain = isinf(cell->clip) && !cell->couples_gates && layer->peepholes.index == NO_OPERAND;
    for (int direction = 0; direction < cell->directions; direction++)
        layer->passes[direction] =
            is_plain && cell_has_usual_activations(cell, direction) ? &kernels->usual : &kernels->general;
    layer->gemm = microkernel_for(device->isa, GEMM_FLOAT32);

    const int64_t all_columns = layer->cell.gates * layer->padded_hidden;
    const int64_t cached_columns = (int64_t)(device->machine.l2_bytes / sizeof(float)) / layer->hidden;
    const bool stays_in_cache = layer->cell.gates * largest_part(&layer->units) <= cached_columns / 2;
    layer->w.piece_columns = all_columns;
    layer->r.piece_columns = stays_in_cache || largest_part(&layer->sequences) > TILE_ROWS
                                 ? all_columns
                                 : round_up(cached_columns / 8 + 1, UNIT_GRAIN);
}

/* `*floats` is the size of the shared scratch so far. */
static restride_status bind_weights(restride_device *device, const restride_binder *binder, const struct layer *layer,
                                    const restride_value *value, struct gate_weights *weights, int64_t *floats)
{
    const int64_t gates = (int64_t)layer->cell.directions * layer->cell.gates;
    if (value->is_constant)
        return bind_packed_weights(
            device, binder, &(struct weight_matrix){value, gates, layer->hidden, weights->depth, 1}, &weights->panels);
    weights->scratch_offset = *floats;
    *floats += gates * packed_floats(weights->depth, layer->hidden);
    return RESTRIDE_OK;
}

/* Rows get a further panel so that they do not fall on the same sets of the cache. */
static restride_status bind_memory(restride_device *device, const restride_binder *binder, const restride_node *node,
                                   struct layer *layer)
{
    const int64_t rows = layer->cell.directions * layer->batch;
    layer->sums_stride = (layer->cell.gates + (layer->cell.kind == CELL_GRU)) * layer->padded_hidden + PANEL;
    layer->state_stride = 3 * layer->padded_hidden + PANEL;
    layer->states_offset = rows * layer->steps_at_once * layer->sums_stride;
    int64_t floats = layer->states_offset + rows * layer->state_stride;
    TRY(bind_weights(device, binder, layer, node->inputs[CELL_W], &layer->w, &floats));
    TRY(bind_weights(device, binder, layer, node->inputs[CELL_R], &layer->r, &floats));
    binder->reserve_shared_scratch(binder->host, (size_t)floats * sizeof(float));
    TRY_BIND_NEW(layer->zeros, binder, layer->hidden);
    return RESTRIDE_OK;
}

static restride_status add_phase_tasks(const restride_device *device, const restride_binder *binder,
                                       const struct layer *layer)
{
    const int64_t phases = layer->steps * layer->phases, tasks = layer->units.count > 1 ? phases : 1;
    const int64_t groups = layer->cell.directions * layer->sequences.count;
    const double cost =
        step_cost(device, layer, largest_part(&layer->sequences)) * (double)groups * (double)layer->steps;
    struct phase_range *ranges;
    TRY_BIND_NEW(ranges, binder, tasks);
    for (int64_t i = 0; i < tasks; i++) {
        ranges[i] = (struct phase_range){layer, i, i + phases / tasks};
        TRY(binder->add_task(
            binder->host,
            &(restride_task){run_phases, &ranges[i], (size_t)(groups * layer->units.count), 0, cost / (double)tasks}));
    }
    return RESTRIDE_OK;
}

static restride_status bind_recurrent(restride_device *device, const struct candidate *candidate,
                                      const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    struct layer *layer;
    TRY_BIND_NEW(layer, binder, 1);
    TRY(measure_layer(node, layer));
    find_operands(layer, node, operands);
    share_work(device, layer);
    choose_kernels(device, layer);
    TRY(bind_memory(device, binder, node, layer));
    const size_t gates = (size_t)layer->cell.directions * (size_t)layer->cell.gates;
    if (!layer->w.panels || !layer->r.panels)
        TRY(binder->add_task(
            binder->host, &(restride_task){pack_computed_weights, layer, gates, 0, packing_cost(device, layer, node)}));
    return add_phase_tasks(device, binder, layer);
}

static const struct kernel recurrent_kernel = {"recurrent", bind_recurrent};

restride_status offer_recurrent(restride_device *device, const restride_node *node, const struct offers *offers)
{
    if ((!node_is(node, RESTRIDE_OP_LSTM) && !node_is(node, RESTRIDE_OP_GRU) && !node_is(node, RESTRIDE_OP_RNN)) ||
        node->inputs[CELL_X]->type != RESTRIDE_FLOAT32)
        return RESTRIDE_OK;
    struct layer layer = {0};
    TRY(measure_layer(node, &layer));
    struct candidate candidate = candidate_for(&recurrent_kernel, node, RESTRIDE_LAYOUT_AUTO);
    for (size_t i = 0; i < node->input_count; i++) {
        const bool is_weights = i == CELL_W || i == CELL_R;
        if (node->inputs[i] && !(is_weights && node->inputs[i]->is_constant))
            candidate_reads(&candidate, node->inputs[i], RESTRIDE_LAYOUT_PLANAR,
                            is_weights ? RESTRIDE_DENSE : RESTRIDE_INNER_CONTIGUOUS);
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            candidate_writes(&candidate, node->outputs[i], RESTRIDE_LAYOUT_PLANAR, RESTRIDE_INNER_CONTIGUOUS);
    const double steps = (double)layer.steps * layer.cell.directions;
    candidate.cost = steps * step_cost(device, &layer, layer.batch) + packing_cost(device, &layer, node);
    candidate.flops = 2 * steps * (double)layer.batch * (double)(layer.cell.gates * layer.hidden) *
                      (double)(layer.w.depth + layer.r.depth);
    return offers->add(offers->host, &candidate);
}
