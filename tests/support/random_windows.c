/* The random pieces that slide a window over the spatial axes. */
#include "tests/support/random_pieces.h"

#include "base/sizes.h"
#include "ir/tensor/shape.h"

#include <math.h>

struct random_window {
    int rank, taps;
    int kernel[3], strides[3], dilations[3], pads[6];
    bool is_dilated;
};

static bool choose_window(struct generator *generator, struct random_window *window)
{
    *window = (struct random_window){.rank = main_operand(generator)->shapes->rank - 2, .taps = 1};
    /* The fast paths are for the windows that networks have. */
    const bool is_usual = random_below(generator, 3);
    const int size = window->rank == 1 ? RANDOM_ITEM(generator, 1, 3, 3, 5, 7, 11, 16, 31)
                                       : RANDOM_ITEM(generator, 1, 1, 1, 2, 3, 3, 3, 3, 5, 7);
    const int stride = RANDOM_ITEM(generator, 1, 1, 1, 2);
    for (int i = 0; i < window->rank; i++) {
        const int kernel = window->kernel[i] = is_usual ? size : RANDOM_ITEM(generator, 1, 1, 2, 3, 3, 4, 5, 9, size);
        window->strides[i] = is_usual ? stride : RANDOM_ITEM(generator, 1, 1, 1, 2, 2, 3, 4);
        window->dilations[i] = is_usual ? 1 : RANDOM_ITEM(generator, 1, 1, 1, 2, 3);
        window->pads[i] = is_usual ? kernel / 2 : random_below(generator, kernel);
        window->pads[window->rank + i] = is_usual ? (kernel - 1) / 2 : random_below(generator, kernel);
        window->taps *= kernel;
        window->is_dilated |= window->dilations[i] > 1;
    }
    return window->rank >= 1;
}

static void append_list(struct text *text, const char *before, const int *items, int count, const char *after)
{
    text_append(text, before);
    for (int i = 0; i < count; i++)
        text_format(text, "%s%d", i ? "," : "", items[i]);
    text_append(text, after);
}

static void append_attributes(struct generator *generator, const struct random_window *window, bool has_pads)
{
    struct text *text = &generator->pattern;
    append_list(text, "strides=[", window->strides, window->rank, "]");
    if (window->is_dilated)
        append_list(text, ", dilations=[", window->dilations, window->rank, "]");
    if (has_pads && !window->is_dilated && random_below(generator, 6) == 0)
        text_append(text, ", auto_pad=<SAME_UPPER|SAME_LOWER|VALID>");
    else if (has_pads)
        append_list(text, ", pads=[", window->pads, 2 * window->rank, "]");
    text_append(text, "}");
}

/* At times it puts the padding into a Pad before the window. Returns whether the window is still to pad. */
static bool append_operand(struct generator *generator, const struct random_window *window, const char **operand)
{
    const bool has_own_pad = random_below(generator, 8) == 0;
    if (has_own_pad) {
        append_list(&generator->pattern, "@i = Pad($x, [0,0,", window->pads, window->rank, "");
        append_list(&generator->pattern, ",0,0,", window->pads + window->rank, window->rank, "]); ");
    }
    *operand = has_own_pad ? "@i" : "$x";
    return !has_own_pad;
}

static bool write_convolution(struct generator *generator, bool is_transposed)
{
    struct random_window window;
    const restride_shape *shape = main_operand(generator)->shapes;
    if (!choose_window(generator, &window) || !shape->dims[1])
        return false;
    const int channels = (int)shape->dims[1];
    const int groups = RANDOM_ITEM(generator, 1, 1, 1, 1, 1, 2, 4, channels, channels, channels);
    int outputs = RANDOM_ITEM(generator, 1, 1, 1, 1, 2, 3);
    if (groups != channels || channels == 1)
        outputs = random_below(generator, 3) ? random_channels(generator) : channels / groups;
    const int64_t taps = (int64_t)outputs * window.taps;
    if (channels % groups || max_i64(shape_count(shape), 4 * channels) * taps > 40 * generator->most_elements)
        return false;

    struct text *text = &generator->pattern;
    const bool is_computed = random_below(generator, 10) == 0;
    text_format(text, "const @%c : float32[%d,%d,", is_computed ? 'k' : 'w',
                is_transposed ? channels : outputs * groups, is_transposed ? outputs : channels / groups);
    append_list(text, "", window.kernel, window.rank, "]");
    text_format(text, " = random($s, %.3f); ", 1.5 / sqrt((double)window.taps * channels / groups));
    if (is_computed)
        text_append(text, "@m = ReduceSum($x) {keepdims=0}; @t = Tanh(@m); @w = Mul(@k, @t); ");
    const bool has_bias = random_below(generator, 2);
    if (has_bias)
        text_format(text, "const @b : float32[%d] = random($s); ", outputs * groups);
    const char *operand = "$x";
    const bool has_pads = is_transposed || append_operand(generator, &window, &operand);
    const bool has_activation = random_below(generator, 4) == 0;
    text_format(text, "@%s = Conv%s(%s, @w%s) {group=%d, ", has_activation ? "c" : "", is_transposed ? "Transpose" : "",
                operand, has_bias ? ", @b" : "", groups);
    if (is_transposed && random_below(generator, 3) == 0) {
        int extra[3];
        for (int i = 0; i < window.rank; i++)
            extra[i] = random_below(generator, window.strides[i]);
        append_list(text, "output_padding=[", extra, window.rank, "], ");
    }
    append_attributes(generator, &window, has_pads);
    if (has_activation)
        text_append(text, "; <@ = <Relu|HardSwish|LeakyRelu>(@c)|@r = Add(@c, $z); @ = Relu(@r)>");
    return true;
}

bool write_conv(struct generator *generator)
{
    return write_convolution(generator, false);
}

bool write_conv_transpose(struct generator *generator)
{
    return write_convolution(generator, true);
}

bool write_pool(struct generator *generator)
{
    struct random_window window;
    if (!choose_window(generator, &window) ||
        shape_count(main_operand(generator)->shapes) * window.taps > 20 * generator->most_elements)
        return false;
    const char *operand;
    const bool has_pads = append_operand(generator, &window, &operand);
    text_format(&generator->pattern, "@ = <MaxPool(%s) {|AveragePool(%s) {count_include_pad=<0|1>, >", operand,
                operand);
    append_list(&generator->pattern, "ceil_mode=<0|0|1>, kernel_shape=[", window.kernel, window.rank, "], ");
    append_attributes(generator, &window, has_pads);
    return true;
}

bool write_resize(struct generator *generator)
{
    const int rank = main_operand(generator)->shapes->rank;
    const bool has_sizes = random_below(generator, 3) == 0;
    const int kept = rank > 2 && random_below(generator, 8) ? 2 : rank - 1 - random_below(generator, 2);
    struct text *text = &generator->pattern;
    text_append(text, has_sizes ? "@ = Resize($x, _, _, [" : "@ = Resize($x, _, [");
    for (int axis = 0; axis < rank; axis++) {
        text_append(text, axis ? "," : "");
        if (axis >= kept)
            text_append(text, has_sizes ? "<1|2|4|5|8|13>" : "<2.0|2.0|2.0|0.5|1.0|1.5|3.0|0.75>");
        else
            text_format(text, has_sizes ? "%d" : "1.0", (int)main_operand(generator)->shapes->dims[axis]);
    }
    text_append(text,
                "]) {mode=<nearest, nearest_mode=<floor|round_prefer_floor|round_prefer_ceil|ceil>|linear|linear|"
                "cubic>, coordinate_transformation_mode=<half_pixel|asymmetric|align_corners|pytorch_half_pixel>}");
    return rank > 0;
}
