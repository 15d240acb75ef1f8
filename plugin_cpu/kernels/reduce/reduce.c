/* A reduction is two nests: one over the axes that stay, and one over those that go. A tile of the first gathers its
 * totals in scratch, from where a pointwise program takes them to the result. Where there are too few such tiles to
 * share, the second nest is cut into slices, whose totals a second task joins. */
#include "plugin_cpu/kernels/reduce/reduce.h"

#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/pointwise/planes.h"
#include "plugin_cpu/kernels/pointwise/pointwise.h"
#include "plugin_cpu/kernels/reduce/fold.h"

enum {
    MOST_TOTALS = 4096,
    NARROWEST_TILE = 256,
    /* Summing in pieces of this length keeps the rounding error from growing with the count. */
    LONGEST_RUN_ACROSS = 256,
    LONGEST_RUN_ALONG = 8192,
    LEAST_SLICE = 32,
    ENOUGH_ITEMS = 48,
};

static const struct reduction {
    restride_op_id op;
    enum fold_kind kind;
} reductions[] = {{RESTRIDE_OP_REDUCE_MEAN, FOLD_SUM},   {RESTRIDE_OP_REDUCE_SUM, FOLD_SUM},
                  {RESTRIDE_OP_REDUCE_MAX, FOLD_MAX},    {RESTRIDE_OP_REDUCE_MIN, FOLD_MIN},
                  {RESTRIDE_OP_REDUCE_L2, FOLD_SQUARES}, {RESTRIDE_OP_REDUCE_PROD, FOLD_PRODUCT}};

struct reduce {
    struct pointwise_program program;
    const struct pointwise_kernels *pointwise;
    fold_function *across, *along, *join;
    int lanes;
    struct nest_set kept; /* of the input, the side operands and the output */
    struct nest folded;
    struct nest_operand folded_input;
    int64_t slices;
    int64_t tile_floats; /* the room for one tile's totals */
};

struct tile {
    const struct nest *nest;
    int64_t sizes[TILE_RANK], offsets[MAX_CANDIDATE_OPERANDS];
    int64_t totals_stride;
};

static bool folds_across(const struct nest *kept)
{
    return kept->operands[0].strides[0] == 1 && kept->counts[0] > 1;
}

static int64_t totals_stride(const struct reduce *reduce, const struct nest *kept, int64_t width)
{
    return folds_across(kept) ? round_up(width, reduce->lanes) : width;
}

static void find_tile(const struct reduce *reduce, size_t index, struct tile *tile)
{
    tile->nest = nest_set_find(&reduce->kept, &index);
    nest_find_tile(tile->nest, (int64_t)index, tile->sizes, tile->offsets);
    tile->totals_stride = totals_stride(reduce, tile->nest, tile->sizes[0]);
}

static void fold_slice(const struct reduce *reduce, const struct tile *tile, const float *input, int64_t slice,
                       float *totals)
{
    const int64_t *kept = tile->nest->operands[0].strides, *folded = reduce->folded_input.strides;
    fold_function *const run_fold = folds_across(tile->nest) ? reduce->across : reduce->along;
    struct fold fold = {.rows = tile->sizes[1],
                        .width = tile->sizes[0],
                        .row_stride = kept[1],
                        .stride = kept[0],
                        .run_stride = folded[0],
                        .totals_stride = tile->totals_stride};
    const int64_t pieces = reduce->folded.tile_count;
    for (int64_t plane = 0; plane < tile->sizes[2]; plane++) {
        fold.totals = totals + plane * fold.rows * fold.totals_stride;
        fold.is_first = true;
        for (int64_t piece = pieces * slice / reduce->slices; piece < pieces * (slice + 1) / reduce->slices; piece++) {
            int64_t sizes[TILE_RANK], offset;
            nest_find_tile(&reduce->folded, piece, sizes, &offset);
            const float *from = input + tile->offsets[0] + plane * kept[2] + offset;
            fold.run = sizes[0];
            for (int64_t i = 0; i < sizes[1] * sizes[2]; i++, fold.is_first = false) {
                fold.from = from + i % sizes[1] * folded[1] + i / sizes[1] * folded[2];
                run_fold(&fold);
            }
        }
    }
}

static void write_results(const struct reduce *reduce, const struct tile *tile, void *const *operands,
                          const float *totals)
{
    for (int64_t plane = 0; plane < tile->sizes[2]; plane++) {
        struct pointwise_source sources[MAX_CANDIDATE_OPERANDS];
        const struct pointwise_target target = find_plane(tile->nest, operands, tile->offsets, plane, sources);
        sources[0] =
            (struct pointwise_source){totals + plane * tile->sizes[1] * tile->totals_stride, tile->totals_stride, 1};
        reduce->pointwise->run_rows(&reduce->program, sources, &target, tile->sizes[1], tile->sizes[0]);
    }
}

static restride_status run_whole(const void *state, void *const *operands, size_t item, void *scratch)
{
    struct tile tile;
    find_tile(state, item, &tile);
    fold_slice(state, &tile, operands[0], 0, scratch);
    write_results(state, &tile, operands, scratch);
    return RESTRIDE_OK;
}

static float *totals_of_slice(const struct reduce *reduce, void *const *operands, size_t tile, int64_t slice)
{
    float *shared = operands[reduce->kept.nests->operand_count];
    return shared + ((int64_t)tile * reduce->slices + slice) * reduce->tile_floats;
}

static restride_status run_slice(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct reduce *reduce = state;
    const size_t index = item % reduce->kept.tile_count;
    const int64_t slice = (int64_t)(item / reduce->kept.tile_count);
    struct tile tile;
    find_tile(reduce, index, &tile);
    fold_slice(reduce, &tile, operands[0], slice, totals_of_slice(reduce, operands, index, slice));
    return RESTRIDE_OK;
}

static restride_status join_slices(const void *state, void *const *operands, size_t item, void *scratch)
{
    const struct reduce *reduce = state;
    struct tile tile;
    find_tile(reduce, item, &tile);
    reduce->join(&(struct fold){.from = totals_of_slice(reduce, operands, item, 0),
                                .totals = scratch,
                                .rows = 1,
                                .width = tile.totals_stride * tile.sizes[1] * tile.sizes[2],
                                .run = reduce->slices,
                                .stride = 1,
                                .run_stride = reduce->tile_floats,
                                .is_first = true});
    write_results(reduce, &tile, operands, scratch);
    return RESTRIDE_OK;
}

bool folded_axes(const restride_node *node, unsigned *mask)
{
    const restride_value *axes = input_of(node, 1);
    const int rank = node->inputs[0]->shape.rank;
    const int64_t count = axes ? shape_count(&axes->shape) : 0;
    *mask = count || attr_int(node->attrs, "noop_with_empty_axes") ? 0 : (1U << rank) - 1;
    if (count && !axes->data)
        return false;
    for (int64_t i = 0; i < count; i++) {
        const int64_t axis = element_get_int(axes->type, axes->data, i);
        *mask |= 1U << (axis < 0 ? axis + rank : axis);
    }
    return true;
}

static double folding_cost(const restride_device *device, enum isa isa, double inputs, double outputs, bool is_along)
{
    return traffic_cost(device, (inputs + outputs) * sizeof(float)) +
           cost_of(device, VECTOR_OPERATIONS,
                   1.5 * (inputs + 2 * outputs) / isa_lanes(isa) + (is_along ? 24 * outputs : 0));
}

static void build_program(struct pointwise_program *program, const struct candidate *candidate, int64_t folded)
{
    pointwise_build(program, candidate, 1, candidate->node_count);
    const bool is_mean = node_is(candidate->nodes[0], RESTRIDE_OP_REDUCE_MEAN);
    if (!is_mean && !node_is(candidate->nodes[0], RESTRIDE_OP_REDUCE_L2))
        return;
    memmove(program->steps + 1, program->steps, (size_t)program->step_count++ * sizeof *program->steps);
    program->steps[0] =
        (struct pointwise_step){is_mean ? POINTWISE_DIV : POINTWISE_SQRT, OPERAND_IS_ALPHA, (float)folded};
}

static void cut_work(const restride_device *device, struct reduce *reduce, int64_t elements, double cost)
{
    const struct nest *first = reduce->kept.nests;
    const int64_t folded = nest_elements(&reduce->folded), per_item = elements_per_item(device, elements, cost);
    const int64_t narrowest = folds_across(first) ? min_i64(first->counts[0], NARROWEST_TILE) : 1;
    nest_set_cut_tiles(&reduce->kept, clamp_i64(per_item / folded, narrowest, MOST_TOTALS));
    for (const struct nest *nest = first; nest < first + reduce->kept.count; nest++) {
        const int64_t floats = totals_stride(reduce, nest, nest->tile[0]) * nest->tile[1] * nest->tile[2];
        reduce->tile_floats = max_i64(reduce->tile_floats, round_up(floats, 16));
    }

    const int64_t tiles = (int64_t)reduce->kept.tile_count;
    int64_t slices = tiles < ENOUGH_ITEMS ? min_i64(elements / per_item / tiles, folded / LEAST_SLICE) : 1;
    if (slices < 3)
        slices = 1;
    const int64_t run = min_i64(folded / slices, folds_across(first) ? LONGEST_RUN_ACROSS : LONGEST_RUN_ALONG);
    nest_cut_tiles(&reduce->folded, run, run);
    reduce->slices = min_i64(slices, reduce->folded.tile_count);
}

static restride_status add_tasks(const restride_device *device, const struct reduce *reduce, double cost,
                                 const restride_binder *binder)
{
    const size_t tiles = reduce->kept.tile_count, tile_bytes = (size_t)reduce->tile_floats * sizeof(float);
    if (reduce->slices == 1)
        return binder->add_task(binder->host, &(restride_task){run_whole, reduce, tiles, tile_bytes, cost});
    const size_t items = tiles * (size_t)reduce->slices;
    binder->reserve_shared_scratch(binder->host, items * tile_bytes);
    TRY(binder->add_task(binder->host, &(restride_task){run_slice, reduce, items, 0, cost}));
    const double join_cost = cost_of(device, VECTOR_OPERATIONS, (double)items * (double)reduce->tile_floats / 2);
    return binder->add_task(binder->host, &(restride_task){join_slices, reduce, tiles, tile_bytes, join_cost});
}

/* Whether the result keeps the input's channels on axis 1, as a layout other than planar needs. */
static bool keeps_layout(const restride_node *node, unsigned axes)
{
    return node->outputs[0]->shape.rank >= 3 && (attr_int(node->attrs, "keepdims") || !(axes & 3));
}

static restride_status build_nests(struct reduce *reduce, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const int output = (int)candidate->input_count;
    unsigned axes;
    if (!folded_axes(node, &axes) || (operands[0].block && axes >> 1 & 1) ||
        (operands[output].block && !keeps_layout(node, axes)) ||
        !shape_equal(&node->outputs[0]->shape, &operands[output].shape))
        return UNSUPPORTED("the reduction no longer has the shape that its kernel was chosen for");

    restride_desc kept[MAX_CANDIDATE_OPERANDS];
    kept[0] = desc_collapsed(&operands[0], axes);
    for (int i = 1; i <= output; i++)
        kept[i] = desc_of_result(&operands[i], kept[0].shape.rank, axes, attr_int(node->attrs, "keepdims"));
    const restride_desc folded = desc_collapsed(&operands[0], ~axes);
    reduce->folded = (struct nest){.operand_count = 1, .operands = &reduce->folded_input};
    nest_build(&reduce->folded, &folded, 0, &(struct channel_piece){0});
    return nest_set_build(&reduce->kept, kept, output + 1, 0, binder);
}

static restride_status bind_reduce(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder)
{
    struct reduce *reduce;
    TRY_BIND_NEW(reduce, binder, 1);
    TRY(build_nests(reduce, candidate, operands, binder));
    const int64_t elements = shape_count(&operands[0].shape), folded = nest_elements(&reduce->folded);
    build_program(&reduce->program, candidate, folded);

    const enum isa isa = isa_for_block(device->isa, operands[0].block);
    const enum fold_kind kind = (enum fold_kind)candidate->variant;
    const struct fold_kernels *kernels = fold_kernels_for(isa);
    reduce->across = kernels->across[kind];
    reduce->along = kernels->along[kind];
    reduce->join = kernels->across[kind == FOLD_SQUARES ? FOLD_SUM : kind];
    reduce->pointwise = pointwise_kernels_for(isa);
    reduce->lanes = isa_lanes(isa);

    const double outputs = (double)elements / (double)folded;
    const double cost = folding_cost(device, isa, (double)elements, outputs, !folds_across(reduce->kept.nests)) +
                        pointwise_program_cost(device, isa, &reduce->program, outputs);
    cut_work(device, reduce, elements, cost);
    return add_tasks(device, reduce, cost, binder);
}

static const struct kernel reduce_kernel = {"reduce", bind_reduce};

static restride_status offer_prefixes(restride_device *device, struct candidate candidate, unsigned axes,
                                      restride_layout layout, const struct offers *offers)
{
    const restride_node *node = candidate.nodes[0];
    const restride_value *input = node->inputs[0];
    const restride_layout output_layout = keeps_layout(node, axes) ? layout : RESTRIDE_LAYOUT_PLANAR;
    const enum isa isa = isa_for_block(device->isa, layout_block(layout));
    const int inner_axis = layout == RESTRIDE_LAYOUT_PLANAR ? input->shape.rank - 1 : 1;
    const double outputs = (double)shape_count(&node->outputs[0]->shape);
    candidate.flops = (double)shape_count(&input->shape);
    double cost = folding_cost(device, isa, candidate.flops, outputs, axes >> inner_axis & 1);
    /* The result is then written one element at a time. */
    if (output_layout != layout && outputs > (double)input->shape.dims[0] * (double)input->shape.dims[1])
        cost += cost_of(device, STRIDED_ACCESSES, outputs) + cost_of(device, SCALAR_OPERATIONS, outputs);

    candidate_reads(&candidate, input, layout, RESTRIDE_INNER_CONTIGUOUS);
    for (;;) {
        const restride_value *result = node->outputs[0];
        candidate.output_count = 0;
        candidate_writes(&candidate, result, output_layout, RESTRIDE_INNER_CONTIGUOUS);
        candidate.cost = cost + pointwise_cost(device, isa, &candidate, 1, candidate.node_count, outputs);
        TRY(offers->add(offers->host, &candidate));
        node = pointwise_next(&candidate);
        if (!node)
            return RESTRIDE_OK;
        candidate.nodes[candidate.node_count++] = node;
        const restride_value *side = pointwise_side(node, result);
        if (side) {
            candidate_reads_broadcast(&candidate, side, result, output_layout);
            cost += traffic_cost(device, (double)shape_count(&side->shape) * sizeof(float));
        }
    }
}

restride_status offer_reduce(restride_device *device, const restride_node *node, const struct offers *offers)
{
    const struct reduction *reduction = reductions;
    while (reduction < reductions + COUNT_OF(reductions) && !node_is(node, reduction->op))
        reduction++;
    unsigned axes;
    if (reduction == reductions + COUNT_OF(reductions) || node->inputs[0]->type != RESTRIDE_FLOAT32 ||
        node->inputs[0]->shape.rank == 0 || !folded_axes(node, &axes))
        return RESTRIDE_OK;

    const bool has_layout = node->inputs[0]->shape.rank >= 3;
    const restride_layout last = axes >> 1 & 1 ? RESTRIDE_LAYOUT_CHANNELS_LAST : LAST_LAYOUT;
    for (restride_layout layout = FIRST_LAYOUT; layout <= (has_layout ? last : FIRST_LAYOUT); layout++) {
        struct candidate candidate = candidate_for(&reduce_kernel, node, has_layout ? layout : RESTRIDE_LAYOUT_AUTO);
        candidate.variant = (int32_t)reduction->kind;
        TRY(offer_prefixes(device, candidate, axes, layout, offers));
    }
    return RESTRIDE_OK;
}
