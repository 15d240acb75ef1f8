#include "compile_options.h"

#include "restride/precision.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LAYOUTS "auto, planar, channels-last, blocked8 or blocked16"
#define HINTS "latency, throughput or none"

static const char *parse_layout(const char *text, void *field)
{
    for (restride_layout layout = RESTRIDE_LAYOUT_AUTO; restride_layout_name(layout); layout++) {
        if (strcmp(text, restride_layout_name(layout)) == 0) {
            *(restride_layout *)field = layout;
            return NULL;
        }
    }
    return LAYOUTS;
}

/* The count, if the text is none of the names. */
static size_t position_of(const char *text, const char *const *names, size_t count)
{
    size_t position = 0;
    while (position < count && strcmp(text, names[position]) != 0)
        position++;
    return position;
}

static const char *parse_split(const char *text, void *field)
{
    static const char *const names[] = {
        [RESTRIDE_SPLIT_AUTO] = "auto", [RESTRIDE_SPLIT_VIEW] = "view", [RESTRIDE_SPLIT_COPY] = "copy"};
    const size_t mode = position_of(text, names, COUNT_OF(names));
    *(restride_split_mode *)field = (restride_split_mode)mode;
    return mode < COUNT_OF(names) ? NULL : "auto, view or copy";
}

static const char *parse_hint(const char *text, void *field)
{
    static const char *const names[] = {
        [RESTRIDE_HINT_NONE] = "none", [RESTRIDE_HINT_LATENCY] = "latency", [RESTRIDE_HINT_THROUGHPUT] = "throughput"};
    const size_t hint = position_of(text, names, COUNT_OF(names));
    *(restride_hint *)field = (restride_hint)hint;
    return hint < COUNT_OF(names) ? NULL : HINTS;
}

/* "4096", "512M" or "1.5G". */
const char *parse_bytes(const char *text, void *field)
{
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit)
        bytes *= (double)(1ULL << 10 * (unit - units + 1));
    if (!isdigit((unsigned char)*text) || end[unit != NULL] || bytes < 1 || bytes >= (double)SIZE_MAX)
        return "a number of bytes, which may end in K, M, G or T, as in 512M";
    *(size_t *)field = (size_t)bytes;
    return NULL;
}

/* "1x3x?x?". Nothing at all is a scalar. */
static bool parse_dims(const char *text, restride_shape *shape)
{
    while (*text) {
        if (shape->rank == RESTRIDE_MAX_RANK || (shape->rank > 0 && *text++ != 'x'))
            return false;
        if (*text == '?') {
            shape->dims[shape->rank++] = -1;
            text++;
            continue;
        }
        char *end;
        errno = 0;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
        if (!isdigit((unsigned char)*text) || errno)
            return false;
        text = end;
    }
    return true;
}

/* Names may hold "=" and the values after them do not, so the last one divides the two. */
static char *name_before(const char *text, const char *equals)
{
    return format_string("%.*s", (int)(equals - text), text);
}

static const char *parse_shape(const char *text, void *field)
{
    const char *equals = strrchr(text, '=');
    restride_input_shape shape = {0};
    if (!*text || !parse_dims(equals ? equals + 1 : text, &shape.shape))
        return "an input's name and at most 12 dims, as in NAME=1x3x224x224";
    shape.name = equals ? name_before(text, equals) : NULL;
    struct shape_list *list = field;
    list->items = resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = shape;
    return NULL;
}

static restride_node_override *override_for(struct override_list *list, char *node)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].node, node) == 0) {
            free(node);
            return &list->items[i];
        }
    }
    list->items = resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count] = (restride_node_override){.node = node};
    return &list->items[list->count++];
}

static const char *parse_node_layout(const char *text, void *field)
{
    const char *equals = strrchr(text, '=');
    if (!equals || parse_layout(equals + 1, &override_for(field, name_before(text, equals))->layout))
        return "NODE=LAYOUT, where LAYOUT is " LAYOUTS;
    return NULL;
}

static const char *parse_node_kernel(const char *text, void *field)
{
    const char *equals = strrchr(text, '=');
    if (!equals || !equals[1])
        return "NODE=KERNEL";
    override_for(field, name_before(text, equals))->kernel = equals + 1;
    return NULL;
}

static const char *parse_precision(const char *text, void *field)
{
    for (restride_precision precision = RESTRIDE_PRECISION_F32; restride_precision_name(precision); precision++) {
        if (strcmp(text, restride_precision_name(precision)) == 0) {
            *(restride_precision *)field = precision;
            return NULL;
        }
    }
    return "f32 or bf16";
}

static const char *parse_node_precision(const char *text, void *field)
{
    const char *equals = strrchr(text, '=');
    restride_node_precision node;
    if (!equals || parse_precision(equals + 1, &node.precision))
        return "NODE=f32 or NODE=bf16";
    node.node = name_before(text, equals);
    struct precision_list *list = field;
    list->items = resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = node;
    return NULL;
}

#define FIELD(name) offsetof(struct compile_settings, name)

const struct option compile_options[] = {
    {"--threads", NULL, "N", parse_count, FIELD(plain.threads), "default: one for each core that may be used"},
    {"--hint", NULL, "HINT", parse_hint, FIELD(plain.hint), "deals the threads out among streams for " HINTS},
    {"--shape", NULL, "NAME=1x3x224x224", parse_shape, FIELD(shapes),
     "sets an input's dims (? keeps the model's); repeatable"},
    {"--isa", NULL, "ISA", parse_string, FIELD(plain.isa),
     "auto, amx, avx512[-vnni|-bf16], avx-vnni, avx2, neon[-dot|-i8mm|-bf16] or portable"},
    {"--machine", NULL, "FILE", parse_string, FIELD(plain.machine),
     "from calibrate; or auto, zen, intel-server, intel-laptop or arm"},
    {"--precision", NULL, "f32|bf16", parse_precision, FIELD(plain.precision),
     "of the factors in products; default: f32"},
    {"--tuning", NULL, "FILE", parse_string, FIELD(plain.tuning), "the precisions that tune found for this model"},
    {"--layout", NULL, "LAYOUT", parse_layout, FIELD(plain.layout), LAYOUTS},
    {"--split", NULL, "MODE", parse_split, FIELD(plain.split), "auto, view or copy"},
    {"--strided-outputs", NULL, NULL, parse_switch, FIELD(plain.strided_outputs), "lets outputs be strided views"},
    {"--skip-padding", NULL, NULL, parse_switch, FIELD(plain.skip_padding),
     "leaves out masked positions, which become zeros"},
    {"--last-logits", NULL, NULL, parse_switch, FIELD(plain.last_logits),
     "computes the output logits for the last position only"},
    {"--memory-budget", NULL, "SIZE", parse_bytes, FIELD(plain.memory_budget),
     "refuses to hold more, as in 512M or 2G"},
    {"--weights-folder", NULL, "DIR", parse_string, FIELD(plain.weights_folder),
     "another folder that may hold the model's weights"},
    {"--cache-dir", NULL, "DIR", parse_string, FIELD(plain.cache_dir),
     "keeps packed weights for later loads; default: $RESTRIDE_CACHE_DIR"},
    {"--cache-limit", NULL, "SIZE", parse_bytes, FIELD(plain.cache_limit), "of that folder; default: 16G"},
    {"--extension", NULL, "LIB", parse_strings, FIELD(extensions), "a shared library of custom operators; repeatable"},
    {"--plugin", NULL, "PATH", parse_strings, FIELD(plugins),
     "kernels that compete with the built-in ones; repeatable"},
    {"--node-layout", NULL, "NODE=LAYOUT", parse_node_layout, FIELD(overrides), "forces one node's layout; repeatable"},
    {"--node-kernel", NULL, "NODE=KERNEL", parse_node_kernel, FIELD(overrides), "forces one node's kernel; repeatable"},
    {"--node-precision", NULL, "NODE=f32", parse_node_precision, FIELD(precisions),
     "sets one node's precision; repeatable"},
    {0},
};

restride_options library_options(const struct compile_settings *settings)
{
    restride_options options = settings->plain;
    options.struct_size = sizeof options;
    options.shapes = settings->shapes.items;
    options.shape_count = settings->shapes.count;
    options.overrides = settings->overrides.items;
    options.override_count = settings->overrides.count;
    options.node_precisions = settings->precisions.items;
    options.node_precision_count = settings->precisions.count;
    options.extensions = settings->extensions.items;
    options.extension_count = settings->extensions.count;
    options.plugins = settings->plugins.items;
    options.plugin_count = settings->plugins.count;
    return options;
}

void compile_settings_free(struct compile_settings *settings)
{
    for (size_t i = 0; i < settings->shapes.count; i++)
        free((char *)settings->shapes.items[i].name);
    for (size_t i = 0; i < settings->overrides.count; i++)
        free((char *)settings->overrides.items[i].node);
    for (size_t i = 0; i < settings->precisions.count; i++)
        free((char *)settings->precisions.items[i].node);
    free(settings->precisions.items);
    free(settings->shapes.items);
    free(settings->overrides.items);
    free(settings->extensions.items);
    free(settings->plugins.items);
}
