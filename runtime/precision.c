#include "runtime/precision.h"

#include "base/keyword_file.h"
#include "base/map.h"
#include "runtime/log.h"

#include <inttypes.h>
#include <string.h>

#define FORMAT "restride-tuning"

enum { FORMAT_VERSION = 1, LARGEST_FILE = 64 << 20, DIGEST_DIGITS = 32 };

const char *restride_precision_name(restride_precision precision)
{
    return precision == RESTRIDE_PRECISION_F32 ? "f32" : precision == RESTRIDE_PRECISION_BF16 ? "bf16" : NULL;
}

/* Tuning files. In a node's name, \xNN stands for any byte that the file could not hold. */

void write_tuning(const struct precision_choice *choice, struct digest model, struct text *text)
{
    text_format(text, FORMAT " %d\nmodel %016" PRIx64 "%016" PRIx64 "\nprecision %s\n", FORMAT_VERSION, model.high,
                model.low, restride_precision_name(choice->usual));
    for (size_t i = 0; i < choice->node_count; i++) {
        text_format(text, "%s ", restride_precision_name(choice->nodes[i].precision));
        for (const unsigned char *c = (const unsigned char *)choice->nodes[i].node; *c; c++)
            text_format(text, *c > ' ' && *c <= '~' && *c != '#' && *c != '\\' ? "%c" : "\\x%02x", *c);
        text_append(text, "\n");
    }
}

struct reading {
    struct arena *arena;
    struct precision_settings *settings;
    LIST(restride_node_precision) nodes;
    bool has_model;
};

static bool read_precision(const char *name, restride_precision *precision)
{
    for (*precision = RESTRIDE_PRECISION_F32; restride_precision_name(*precision); ++*precision)
        if (strcmp(name, restride_precision_name(*precision)) == 0)
            return true;
    return false;
}

/* False unless there are so many digits, which are at most 16. */
static bool read_hex(const char *text, size_t digits, uint64_t *number)
{
    static const char alphabet[] = "0123456789abcdef";
    *number = 0;
    for (size_t i = 0; i < digits; i++) {
        const char *digit = text[i] ? strchr(alphabet, text[i] | ' ') : NULL;
        if (!digit)
            return false;
        *number = *number << 4 | (uint64_t)(digit - alphabet);
    }
    return true;
}

static restride_status read_node(struct reading *reading, restride_precision precision, const char *escaped)
{
    char *name;
    TRY_NEW(name, reading->arena, strlen(escaped) + 1);
    for (char *to = name; *escaped; to++) {
        uint64_t byte = (unsigned char)*escaped;
        const bool is_escape = byte == '\\';
        if (is_escape && (escaped[1] != 'x' || !read_hex(escaped + 2, 2, &byte) || !byte))
            return INVALID_ARGUMENT("a backslash in a node's name must start a byte, as in \\x5c");
        *to = (char)byte;
        escaped += is_escape ? strlen("\\x00") : 1;
    }
    TRY_PUSH(reading->nodes, reading->arena, (restride_node_precision){name, precision});
    return RESTRIDE_OK;
}

static restride_status read_entry(void *context, const char *key, char *value)
{
    struct reading *reading = context;
    struct precision_settings *settings = reading->settings;
    restride_precision precision;
    if (read_precision(key, &precision))
        return read_node(reading, precision, value);
    if (strcmp(key, "precision") == 0)
        return read_precision(value, &settings->choice.usual)
                   ? RESTRIDE_OK
                   : INVALID_ARGUMENT("the precision is \"%.40s\", but f32 or bf16 is expected", value);
    if (strcmp(key, "model") != 0)
        return INVALID_ARGUMENT("there is no key \"%.40s\"; there are model, precision, f32 and bf16", key);
    reading->has_model = strlen(value) == DIGEST_DIGITS && read_hex(value, 16, &settings->tuned_model.high) &&
                         read_hex(value + 16, 16, &settings->tuned_model.low);
    return reading->has_model ? RESTRIDE_OK : INVALID_ARGUMENT("the model is not %d hexadecimal digits", DIGEST_DIGITS);
}

static restride_status read_tuning(const char *path, struct reading *reading)
{
    static const struct keyword_format format = {FORMAT,          FORMAT_VERSION,  LARGEST_FILE,
                                                 "a tuning file", "restride tune", read_entry};
    struct byte_source *source;
    TRY(source_open(path, &source));
    const restride_status status = keyword_file_read(source, &format, reading);
    source_release(source);
    TRY_IN(status, "%s", path);
    return reading->has_model ? RESTRIDE_OK : INVALID_ARGUMENT("%s: the line that names its model is missing", path);
}

restride_status precision_settings_load(const restride_options *options, struct arena *arena,
                                        struct precision_settings *settings)
{
    if (!restride_precision_name(options->precision) || (options->node_precision_count && !options->node_precisions))
        return INVALID_ARGUMENT("the options have an unknown precision, or a count of nodes but no list");
    *settings = (struct precision_settings){{options->precision}};
    struct reading reading = {arena, settings};
    if (options->tuning) {
        TRY_ALLOC(settings->tuning = arena_string(arena, options->tuning));
        TRY(read_tuning(options->tuning, &reading));
    }
    /* Other outputs or shapes may leave out a node that was tuned. */
    settings->choice.first_required = reading.nodes.count;
    for (size_t i = 0; i < options->node_precision_count; i++) {
        const restride_node_precision *node = &options->node_precisions[i];
        if (!node->node || !restride_precision_name(node->precision))
            return INVALID_ARGUMENT("a node's precision needs the node's name and a known precision");
        TRY_PUSH(reading.nodes, arena, *node);
    }
    settings->choice.nodes = reading.nodes.items;
    settings->choice.node_count = reading.nodes.count;
    return RESTRIDE_OK;
}

restride_status check_tuned_model(const struct precision_settings *settings, struct digest model)
{
    if (!settings->tuning || digests_are_equal(settings->tuned_model, model))
        return RESTRIDE_OK;
    return INVALID_ARGUMENT("%s was made for another model, or for other weights; run restride tune on this one",
                            settings->tuning);
}

/* The outcome */

static restride_status list_lowered_in(restride_model *model, const struct graph *graph, struct map *listed)
{
    struct arena *arena = &model->graph->arena;
    FOR_EACH_NODE (node, graph) {
        const struct origin origin = node_principal_origin(node);
        if (node->precision == RESTRIDE_PRECISION_BF16 && !map_get(listed, origin.name)) {
            TRY(map_put(listed, arena, origin.name, node));
            TRY_PUSH(model->lowered_nodes, arena, (restride_lowered_node){origin.name, node_op_name(node)});
        }
        for (size_t b = 0; b < MOST_BODIES && node->bodies[b]; b++)
            TRY(list_lowered_in(model, node->bodies[b], listed));
    }
    return RESTRIDE_OK;
}

restride_status list_lowered_nodes(restride_model *model)
{
    const struct precision_choice *choice = &model->settings.precision.choice;
    if (choice->usual == RESTRIDE_PRECISION_F32 && !choice->node_count)
        return RESTRIDE_OK;
    TRY(list_lowered_in(model, model->graph, &(struct map){0}));
    if (model->lowered_nodes.count && !model->target.traits.multiplies_bfloat16)
        TRY_ALLOC(model->precision_note = arena_format(
                      &model->graph->arena,
                      "%s has no instructions for bfloat16, so bf16 only rounds the weights, which halves their memory",
                      model->target.traits.isa));
    else if (!model->lowered_nodes.count && choice->usual == RESTRIDE_PRECISION_BF16)
        model->precision_note =
            "bf16 changes nothing, since it is left with no float32 MatMul or Conv of constant weights";
    if (model->precision_note)
        log_message(model, RESTRIDE_LOG_WARNING, "%s", model->precision_note);
    return RESTRIDE_OK;
}

const restride_lowered_node *restride_model_lowered_node(const restride_model *model, size_t index)
{
    return index < model->lowered_nodes.count ? &model->lowered_nodes.items[index] : NULL;
}

const char *restride_model_precision_note(const restride_model *model)
{
    return model->precision_note;
}
