/* The borders and divisors of a pool's window. */
#include "plugin_cpu/kernels/pool/pool.h"

void pool_axes_of(const restride_node *node, struct window_axis axes[3])
{
    const restride_shape *input = &node->inputs[0]->shape;
    const restride_attr *kernel = attr_named(node->attrs, "kernel_shape");
    const int missing = 5 - input->rank;
    for (int i = 0; i < 3; i++) {
        axes[i] = (struct window_axis){.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
        if (i >= missing)
            axes[i] = window_axis_of(node->attrs, input, &node->outputs[0]->shape, i - missing,
                                     attr_item_or(kernel, (size_t)(i - missing), 1));
        /* Steps that are never taken may be huge, and must not enter an offset. */
        if (axes[i].output == 1)
            axes[i].stride = 1;
        if (axes[i].kernel == 1)
            axes[i].dilation = 1;
    }
}

static bool meets_input(const struct window_axis *axis, int64_t output)
{
    const struct tap_range taps = window_taps_inside(axis, output);
    return taps.first < taps.end;
}

static bool axis_is_supported(const struct window_axis *axis)
{
    /* The buffers hold the padding too. */
    const int64_t most_padding = axis->input + 256;
    return axis->pad_begin >= 0 && axis->pad_begin <= most_padding &&
           window_span(axis, axis->output) <= axis->input + 2 * most_padding && axis->dilation <= axis->input &&
           meets_input(axis, 0) && meets_input(axis, axis->output - 1);
}

bool pool_window_is_supported(const restride_node *node)
{
    if (!node_is(node, RESTRIDE_OP_MAX_POOL) && !node_is(node, RESTRIDE_OP_AVERAGE_POOL))
        return false;
    const restride_value *input = node->inputs[0];
    const bool has_indices = node->output_count > 1 && node->outputs[1];
    if (has_indices || !node->outputs[0] || input->shape.rank < 3 || input->shape.rank > 5)
        return false;
    struct window_axis axes[3];
    pool_axes_of(node, axes);
    return axis_is_supported(&axes[0]) && axis_is_supported(&axes[1]) && axis_is_supported(&axes[2]);
}

restride_status pool_axis_bind(struct window_axis window, bool counts_padding, const restride_binder *binder,
                               struct pool_axis *axis)
{
    struct pool_span *spans;
    float *scales;
    TRY_BIND_NEW(spans, binder, window.output);
    TRY_BIND_NEW(scales, binder, window.output);
    const int64_t room = window.input + window.pad_begin - window_span(&window, 1);
    const int64_t first = min_i64(window.output, ceil_div(window.pad_begin, window.stride));
    const int64_t end = room < 0 ? first : clamp_i64(room / window.stride + 1, first, window.output);
    const float whole_scale = 1.0F / (float)window.kernel;
    for (int64_t i = 0; i < window.output; i++) {
        spans[i] = (struct pool_span){i * window.stride - window.pad_begin, window.kernel};
        scales[i] = whole_scale;
        if (i >= first && i < end)
            continue;
        const struct tap_range taps = window_taps_inside(&window, i);
        spans[i].first += taps.first * window.dilation;
        spans[i].count = taps.end - taps.first;
        scales[i] = 1.0F / (float)(counts_padding ? window_padded_tap_count(&window, i) : spans[i].count);
    }
    *axis = (struct pool_axis){window, first, end, spans, scales};
    return RESTRIDE_OK;
}

restride_status pool_window_bind(const restride_node *node, const restride_binder *binder, struct pool_window *window)
{
    if (!pool_window_is_supported(node))
        return UNSUPPORTED("the pool's window lies mostly outside its input");
    struct window_axis axes[3];
    pool_axes_of(node, axes);
    const bool counts_padding = attr_int_or(node->attrs, "count_include_pad", 0) != 0;
    window->is_max = node_is(node, RESTRIDE_OP_MAX_POOL);
    TRY(pool_axis_bind(axes[0], counts_padding, binder, &window->depth));
    TRY(pool_axis_bind(axes[1], counts_padding, binder, &window->height));
    return pool_axis_bind(axes[2], counts_padding, binder, &window->width);
}
