/* Pad only moves bytes, so the C library's copies are its vector code. */
#include "plugin_cpu/kernels/pad/pad.h"

#include "ir/tensor/element.h"

#define PATTERN_BYTES 1024
#define SHORT_BORDER 4
#define LONGEST_TABULATED_BORDER (1 << 16)

enum padding { PADDING_CONSTANT, PADDING_EDGE, PADDING_REFLECT, PADDING_WRAP };

/* What the node asks for. A negative amount crops. */
struct pad_request {
    enum padding padding;
    int64_t before[RESTRIDE_MAX_RANK], after[RESTRIDE_MAX_RANK];
    const void *value; /* NULL for zero */
};

struct pad_axis {
    int64_t input, output, before;
    int64_t input_stride, output_stride; /* in bytes */
};

/* The axes are in memory order. The last is the row, whose units are runs of bytes that no padding interrupts. */
struct pad {
    enum padding padding;
    int axis_count;
    struct pad_axis axes[RESTRIDE_MAX_RANK];
    size_t unit_bytes;
    struct part inside; /* the units of a row that are copied in order */
    const int64_t
        *border_sources; /* for each other unit, its offset in the input row; NULL for a constant or a huge border */
    struct parts rows;
    char pattern[PATTERN_BYTES];
};

/* A blocked tensor's whole blocks and its last, partial one are padded by tasks of their own. */
struct pad_task {
    struct pad pad;
    int64_t input_offset, output_offset;
};

static bool read_padding(const restride_node *node, enum padding *padding)
{
    static const char *const names[] = {"constant", "edge", "reflect", "wrap"};
    const char *mode = attr_named(node->attrs, "mode")->text;
    for (size_t i = 0; mode && i < COUNT_OF(names); i++) {
        *padding = (enum padding)i;
        if (strcmp(mode, names[i]) == 0)
            return true;
    }
    return false;
}

static bool read_request(const restride_node *node, struct pad_request *request)
{
    const restride_value *pads = input_of(node, 1), *value = input_of(node, 2), *axes = input_of(node, 3);
    const restride_shape *shape = &node->inputs[0]->shape;
    *request = (struct pad_request){.value = value ? value->data : NULL};
    if (!read_padding(node, &request->padding) || !pads || !pads->data || (axes && !axes->data) ||
        (value && !(value->is_constant && value->data)))
        return false;
    const int64_t count = shape_count(&pads->shape) / 2;
    for (int64_t i = 0; i < count; i++) {
        const int64_t listed = axes ? element_get_int(axes->type, axes->data, i) : i;
        const int64_t axis = listed < 0 ? listed + shape->rank : listed;
        request->before[axis] = element_get_int(pads->type, pads->data, i);
        request->after[axis] = element_get_int(pads->type, pads->data, count + i);
        const int64_t least = min_i64(request->before[axis], request->after[axis]);
        if (least < (request->padding == PADDING_CONSTANT ? -shape->dims[axis] : 0))
            return false;
    }
    return true;
}

static bool is_padded(const struct pad_request *request, int axis)
{
    return request->before[axis] || request->after[axis];
}

/* The input index for an output index; negative where the constant goes. */
static inline int64_t source_index(enum padding padding, const struct pad_axis *axis, int64_t output)
{
    const int64_t index = output - axis->before;
    if (index >= 0 && index < axis->input)
        return index;
    if (padding == PADDING_CONSTANT)
        return -1;
    if (padding == PADDING_EDGE || axis->input == 1)
        return index < 0 ? 0 : axis->input - 1;
    const int64_t period = padding == PADDING_WRAP ? axis->input : 2 * (axis->input - 1);
    int64_t phase = index < 0 ? index + period : index;
    if (phase < 0 || phase >= period)
        phase = (phase % period + period) % period;
    return phase < axis->input ? phase : period - phase;
}

/* Single floats and blocks are not worth a call. */
static inline void copy_unit(char *to, const char *from, size_t bytes)
{
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 32)
        memcpy(to, from, 32);
    else
        memcpy(to, from, bytes);
}

static void fill_bytes(const struct pad *pad, char *to, size_t bytes)
{
    for (; bytes > PATTERN_BYTES; bytes -= PATTERN_BYTES, to += PATTERN_BYTES)
        memcpy(to, pad->pattern, PATTERN_BYTES);
    copy_unit(to, pad->pattern, bytes);
}

static void fill_units(const struct pad *pad, char *row, struct part units)
{
    const int64_t stride = pad->axes[pad->axis_count - 1].output_stride;
    if (units.first < units.end && stride == (int64_t)pad->unit_bytes) {
        fill_bytes(pad, row + units.first * stride, (size_t)((units.end - units.first) * stride));
        return;
    }
    for (int64_t i = units.first; i < units.end; i++)
        fill_bytes(pad, row + i * stride, pad->unit_bytes);
}

static void pad_huge_border(const struct pad *pad, const char *from, char *to, struct part units)
{
    const struct pad_axis *axis = &pad->axes[pad->axis_count - 1];
    for (int64_t i = units.first; i < units.end; i++)
        copy_unit(to + i * axis->output_stride, from + source_index(pad->padding, axis, i) * axis->input_stride,
                  pad->unit_bytes);
}

static inline void pad_border(const struct pad *pad, const char *from, char *to, struct part units,
                              int64_t first_source)
{
    const int64_t stride = pad->axes[pad->axis_count - 1].output_stride;
    const size_t unit = pad->unit_bytes;
    const int64_t *sources = pad->border_sources;
    if (sources)
        for (int64_t i = units.first; i < units.end; i++)
            copy_unit(to + i * stride, from + sources[first_source++], unit);
    else if (pad->padding != PADDING_CONSTANT)
        pad_huge_border(pad, from, to, units);
    else if (unit == sizeof(float) && units.end - units.first <= SHORT_BORDER)
        for (int64_t i = units.first; i < units.end; i++)
            memcpy(to + i * stride, pad->pattern, sizeof(float));
    else
        fill_units(pad, to, units);
}

static inline void pad_row(const struct pad *pad, const char *from, char *to)
{
    const struct pad_axis *axis = &pad->axes[pad->axis_count - 1];
    const int64_t first = pad->inside.first, end = pad->inside.end, unit = (int64_t)pad->unit_bytes;
    pad_border(pad, from, to, (struct part){0, first}, 0);
    if (first < end && axis->input_stride == unit && axis->output_stride == unit)
        memcpy(to + first * unit, from + (first - axis->before) * unit, (size_t)((end - first) * unit));
    else
        for (int64_t i = first; i < end; i++)
            copy_unit(to + i * axis->output_stride, from + (i - axis->before) * axis->input_stride, pad->unit_bytes);
    pad_border(pad, from, to, (struct part){end, axis->output}, first);
}

/* Pads up to `most` rows that differ only along the axis next to the row's, and returns how many there were. */
static int64_t pad_rows(const struct pad *pad, const char *from, char *to, int64_t first_row, int64_t most)
{
    const struct pad_axis single = {.input = 1, .output = 1};
    const struct pad_axis height = pad->axis_count > 1 ? pad->axes[pad->axis_count - 2] : single;
    const int64_t first = first_row % height.output, end = min_i64(height.output, first + most);
    int64_t rest = first_row / height.output;
    bool is_constant = false;
    for (int i = pad->axis_count - 3; i >= 0; i--) {
        const struct pad_axis *axis = &pad->axes[i];
        const int64_t index = rest % axis->output, source = source_index(pad->padding, axis, index);
        is_constant |= source < 0;
        from += max_i64(0, source) * axis->input_stride;
        to += index * axis->output_stride;
        rest /= axis->output;
    }
    for (int64_t y = first; y < end; y++) {
        const int64_t source = source_index(pad->padding, &height, y);
        if (is_constant || source < 0)
            fill_units(pad, to + y * height.output_stride, (struct part){0, pad->axes[pad->axis_count - 1].output});
        else
            pad_row(pad, from + source * height.input_stride, to + y * height.output_stride);
    }
    return end - first;
}

static restride_status run_pad(const void *state, void *const *operands, size_t item, void *scratch)
{
    (void)scratch;
    const struct pad_task *task = state;
    const struct part rows = parts_take(&task->pad.rows, &item);
    for (int64_t row = rows.first; row < rows.end;)
        row += pad_rows(&task->pad, (const char *)operands[0] + task->input_offset,
                        (char *)operands[1] + task->output_offset, row, rows.end - row);
    return RESTRIDE_OK;
}

static restride_status bind_borders(struct pad *pad, const restride_binder *binder)
{
    const struct pad_axis *axis = &pad->axes[pad->axis_count - 1];
    pad->inside.first = clamp_i64(axis->before, 0, axis->output);
    pad->inside.end = clamp_i64(axis->before + axis->input, pad->inside.first, axis->output);
    const int64_t inside = pad->inside.end - pad->inside.first;
    if (pad->padding == PADDING_CONSTANT || inside == axis->output || axis->output - inside > LONGEST_TABULATED_BORDER)
        return RESTRIDE_OK;
    int64_t *sources;
    TRY_BIND_NEW(sources, binder, axis->output - inside);
    for (int64_t i = 0; i < axis->output - inside; i++)
        sources[i] = source_index(pad->padding, axis, i < pad->inside.first ? i : i + inside) * axis->input_stride;
    pad->border_sources = sources;
    return RESTRIDE_OK;
}

/* Lays out the axes for `blocks` blocks of `lanes` channels each; data that is not blocked has 1 lane. */
static void arrange_axes(struct pad *pad, const struct pad_request *request, const restride_desc *operands,
                         restride_layout layout, int64_t blocks, int64_t lanes)
{
    const restride_desc *input = &operands[0], *output = &operands[1];
    const int64_t element = (int64_t)type_bytes(input->type);
    const int rank = input->shape.rank;
    for (int position = 0; position < rank; position++) {
        int axis = position;
        if (layout == RESTRIDE_LAYOUT_CHANNELS_LAST && position > 0)
            axis = position == rank - 1 ? 1 : position + 1;
        const bool is_blocked = axis == 1 && input->block;
        pad->axes[position] = (struct pad_axis){is_blocked ? blocks : input->shape.dims[axis],
                                                is_blocked ? blocks : output->shape.dims[axis], request->before[axis],
                                                input->strides[axis] * element, output->strides[axis] * element};
    }
    int64_t unit = lanes * element;
    for (pad->axis_count = rank; pad->axis_count > 1; pad->axis_count--) {
        const struct pad_axis *last = &pad->axes[pad->axis_count - 1];
        if (last->before || last->input != last->output || last->input_stride != unit || last->output_stride != unit)
            break;
        unit *= last->input;
    }
    pad->unit_bytes = (size_t)unit;
}

static int64_t row_count(const struct pad *pad)
{
    int64_t rows = 1;
    for (int i = 0; i < pad->axis_count - 1; i++)
        rows *= pad->axes[i].output;
    return rows;
}

static double rows_cost(const restride_device *device, const struct pad *pad)
{
    const double rows = (double)row_count(pad);
    const double row_bytes = (double)pad->axes[pad->axis_count - 1].output * (double)pad->unit_bytes;
    return cost_of(device, SCALAR_OPERATIONS, rows * 50) + traffic_cost(device, 2 * rows * row_bytes);
}

static restride_status bind_blocks(restride_device *device, const struct candidate *candidate,
                                   const restride_desc *operands, const restride_binder *binder, struct part blocks,
                                   int64_t lanes)
{
    struct pad_request request;
    if (!read_request(candidate->nodes[0], &request) ||
        (candidate->layout != RESTRIDE_LAYOUT_PLANAR && is_padded(&request, 1)))
        return UNSUPPORTED("the Pad now has other amounts");
    struct pad_task *state;
    TRY_BIND_NEW(state, binder, 1);
    struct pad *pad = &state->pad;
    const size_t element = type_bytes(operands[0].type);
    state->input_offset = blocks.first * operands[0].strides[1] * (int64_t)element;
    state->output_offset = blocks.first * operands[1].strides[1] * (int64_t)element;
    pad->padding = request.padding;
    for (size_t at = 0; request.value && at < PATTERN_BYTES; at += element)
        memcpy(pad->pattern + at, request.value, element);
    arrange_axes(pad, &request, operands, candidate->layout, blocks.end - blocks.first, lanes);
    TRY(bind_borders(pad, binder));
    const double cost = rows_cost(device, pad);
    int64_t wanted = items_wanted(device, cost);
    pad->rows = parts_cut(row_count(pad), 1, &wanted);
    const restride_task task = {.run = run_pad, .state = state, .items = (size_t)pad->rows.count, .cost = cost};
    return binder->add_task(binder->host, &task);
}

static restride_status bind_pad(restride_device *device, const struct candidate *candidate,
                                const restride_desc *operands, const restride_binder *binder)
{
    const int64_t block = operands[0].block, channels = operands[0].shape.dims[1];
    if (!block)
        return bind_blocks(device, candidate, operands, binder, (struct part){0, 0}, 1);
    const int64_t whole = channels / block;
    if (whole)
        TRY(bind_blocks(device, candidate, operands, binder, (struct part){0, whole}, block));
    if (channels % block)
        TRY(bind_blocks(device, candidate, operands, binder, (struct part){whole, whole + 1}, channels % block));
    return RESTRIDE_OK;
}

static double pad_cost(const restride_device *device, const restride_node *node, const struct pad_request *request,
                       restride_layout layout)
{
    const restride_value *input = node->inputs[0];
    const restride_desc dense[] = {desc_dense(input->type, &input->shape, layout),
                                   desc_dense(input->type, &node->outputs[0]->shape, layout)};
    const int64_t lanes = max_i64(1, dense[0].block);
    struct pad pad;
    arrange_axes(&pad, request, dense, layout, ceil_div(input->shape.dims[1], lanes), lanes);
    return rows_cost(device, &pad);
}

restride_status offer_pad(restride_device *device, const restride_node *node, const struct offers *offers)
{
    static const struct kernel kernel = {"pad", bind_pad};
    struct pad_request request;
    if (!node_is(node, RESTRIDE_OP_PAD) || node->inputs[0]->shape.rank == 0 || !read_request(node, &request))
        return RESTRIDE_OK;
    const restride_value *input = node->inputs[0];
    const bool has_all_layouts = input->shape.rank >= 3 && input->type == RESTRIDE_FLOAT32 && !is_padded(&request, 1);
    const restride_layout last = has_all_layouts ? LAST_LAYOUT : RESTRIDE_LAYOUT_PLANAR;
    for (restride_layout layout = FIRST_LAYOUT; layout <= last; layout++) {
        struct candidate candidate = candidate_for(&kernel, node, layout);
        candidate.cost = pad_cost(device, node, &request, layout);
        candidate_reads(&candidate, input, layout, RESTRIDE_CHANNEL_GAPS);
        candidate_writes(&candidate, node->outputs[0], layout, RESTRIDE_CHANNEL_GAPS);
        TRY(offers->add(offers->host, &candidate));
    }
    return RESTRIDE_OK;
}
