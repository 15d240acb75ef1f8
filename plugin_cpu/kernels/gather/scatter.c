/* ScatterElements and ScatterND: a copy of the data, unless the result takes its place, and then the updates. All
 * updates of one element belong to one item, which applies them in their order. */
#include "plugin_cpu/kernels/gather/gather.h"

#include "plugin_cpu/kernels/dense_candidate.h"
#include "plugin_cpu/kernels/gather/places.h"
#include "plugin_cpu/kernels/reduce/typed.h"

enum { DATA, INDICES, UPDATES, RESULT };
enum { NARROWEST_COLUMNS = 64, LEAST_SHARED_SLICE_BYTES = 128, COPY_GRAIN = 4096 };

struct scatter {
    struct places places;
    const struct typed_functions *reduction; /* NULL if updates replace */
    struct parts bytes;

    /* Single indices are [planes, size, columns] around their axis, and only those of one column can meet. Any tuples
     * can meet, so each item reads them all, and owns some of the targets. */
    struct parts planes, columns, targets;
    int64_t size;
};

static restride_status copy_data(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct part part = parts_take(&((const struct scatter *)state)->bytes, &item);
    if (operands[RESULT] != operands[DATA])
        memcpy((char *)operands[RESULT] + part.first, (const char *)operands[DATA] + part.first,
               (size_t)(part.end - part.first));
    return RESTRIDE_OK;
}

static void apply(const struct scatter *scatter, char *result, const int64_t *found, const char *updates, int64_t count)
{
    const struct places *places = &scatter->places;
    if (!scatter->reduction)
        write_places(places, result, found, updates, count);
    else if (places->slice_elements == 1)
        scatter->reduction->combine_at(result, found, updates, count);
    else
        for (int64_t i = 0; i < count; i++) {
            char *slice = result + found[i] * places->slice_bytes;
            scatter->reduction->combine(slice, slice, updates + i * places->slice_bytes, places->slice_elements);
        }
}

static restride_status update_positions(const struct scatter *scatter, void *const *operands, struct part positions,
                                        struct part targets)
{
    const int64_t bytes = scatter->places.slice_bytes;
    int64_t found[PLACES_AT_ONCE];
    for (int64_t first = positions.first; first < positions.end; first += PLACES_AT_ONCE) {
        const int64_t count = min_i64(PLACES_AT_ONCE, positions.end - first);
        const char *updates = (const char *)operands[UPDATES] + first * bytes;
        TRY(find_places(&scatter->places, operands[INDICES], first, count, found));
        if (scatter->targets.count == 1)
            apply(scatter, operands[RESULT], found, updates, count);
        for (int64_t i = 0; scatter->targets.count > 1 && i < count; i++)
            if (found[i] >= targets.first && found[i] < targets.end)
                apply(scatter, operands[RESULT], found + i, updates + i * bytes, 1);
    }
    return RESTRIDE_OK;
}

static restride_status run_updates(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct scatter *scatter = state;
    const struct part columns = parts_take(&scatter->columns, &item), planes = parts_take(&scatter->planes, &item);
    const struct part targets = parts_take(&scatter->targets, &item);
    const int64_t width = scatter->columns.total, first_row = planes.first * scatter->size,
                  end_row = planes.end * scatter->size;
    if (scatter->columns.count == 1)
        return update_positions(scatter, operands, (struct part){first_row * width, end_row * width}, targets);
    for (int64_t row = first_row; row < end_row; row++)
        TRY(update_positions(scatter, operands, (struct part){row * width + columns.first, row * width + columns.end},
                             targets));
    return RESTRIDE_OK;
}

static void share_updates(const restride_device *device, struct scatter *scatter, const restride_shape *indices,
                          double cost)
{
    const struct places *places = &scatter->places;
    int64_t wanted = items_wanted(device, cost);
    scatter->planes = scatter->columns = scatter->targets = parts_of_size(1, 1);
    scatter->size = places->count;
    if (!places->has_tuples) {
        scatter->size = indices->dims[places->first_axis];
        scatter->planes = parts_cut(shape_product(indices, 0, places->first_axis), 1, &wanted);
    }
    /* These two cuts add work, so they go no further than there are threads. */
    wanted = min_i64(wanted, ceil_div(device->threads, scatter->planes.count));
    if (!places->has_tuples)
        scatter->columns =
            parts_cut(shape_product(indices, places->end_axis, indices->rank), NARROWEST_COLUMNS, &wanted);
    else if (places->slice_bytes >= LEAST_SHARED_SLICE_BYTES)
        scatter->targets = parts_cut(shape_product(&places->data, 0, places->end_axis), 1, &wanted);
}

/* -1 for none. */
static int operation_of(const restride_node *node)
{
    return (int)attr_int(node->attrs, "reduction") - 1;
}

static restride_status bind_scatter(restride_device *device, const struct candidate *candidate,
                                    const restride_desc *operands, const restride_binder *binder)
{
    const restride_node *node = candidate->nodes[0];
    const int operation = operation_of(node);
    struct scatter *scatter;
    TRY_BIND_NEW(scatter, binder, 1);
    scatter->places = places_of(node, node_is(node, RESTRIDE_OP_SCATTER_ND));
    if (operation >= 0)
        scatter->reduction = &typed_kernels_for(device->isa)
                                  ->of[typed_kind_of(operands[DATA].type, (enum typed_operation)operation)][operation];
    const int64_t bytes = (int64_t)desc_bytes(&operands[DATA]);
    const double copying = traffic_cost(device, 2 * (double)bytes), updating = places_cost(device, &scatter->places);
    scatter->bytes = parts_of(bytes, COPY_GRAIN, items_wanted(device, copying));
    share_updates(device, scatter, &operands[INDICES].shape, updating);
    const int64_t items = scatter->planes.count * scatter->columns.count * scatter->targets.count;
    TRY(binder->add_task(binder->host, &(restride_task){copy_data, scatter, (size_t)scatter->bytes.count, 0, copying}));
    return binder->add_task(binder->host, &(restride_task){run_updates, scatter, (size_t)items, 0, updating});
}

static const struct kernel scatter_kernel = {"scatter", bind_scatter};

restride_status offer_scatter(restride_device *device, const restride_node *node, const struct offers *offers)
{
    const bool has_tuples = node_is(node, RESTRIDE_OP_SCATTER_ND);
    if ((!has_tuples && !node_is(node, RESTRIDE_OP_SCATTER_ELEMENTS)) || !places_can_be_found(node))
        return RESTRIDE_OK;
    const restride_value *data = node->inputs[DATA];
    if (operation_of(node) >= 0 &&
        typed_kind_of(data->type, (enum typed_operation)operation_of(node)) == TYPED_KIND_COUNT)
        return RESTRIDE_OK;
    const struct places places = places_of(node, has_tuples);
    const double bytes = (double)shape_product(&data->shape, 0, has_tuples ? places.end_axis : data->shape.rank) *
                         (double)places.slice_bytes;
    struct candidate candidate =
        dense_candidate(&scatter_kernel, node, RESULT, traffic_cost(device, 2 * bytes) + places_cost(device, &places));
    candidate.overwritable_inputs = 1U << DATA;
    return offers->add(offers->host, &candidate);
}
