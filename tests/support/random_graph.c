/* Puts pieces together. The shapes of each run are known throughout, from the shape rules on each piece alone. */
#include "tests/support/random_pieces.h"

#include "frontend/text/parse.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "tests/support/compare.h"
#include "tests/support/suite.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RANDOM_RANK = 5 };

#define BIT(index) ((uint64_t)1 << (index))

int random_below(struct generator *generator, int limit)
{
    return limit > 0 ? (int)(nrand48(generator->random) % limit) : 0;
}

int random_channels(struct generator *generator)
{
    if (generator->is_wide)
        return RANDOM_ITEM(generator, 16, 16, 17, 24, 32, 32, 40);
    if (generator->most_elements > 10000 && random_below(generator, 2))
        return RANDOM_ITEM(generator, 32, 40, 48, 64, 65, 96);
    if (generator->is_network && random_below(generator, 6))
        return RANDOM_ITEM(generator, 8, 9, 16, 16, 17, 20, 24, 33);
    return RANDOM_ITEM(generator, 1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 17, 19, 24, 32);
}

/* The mean of nothing is a NaN too. */
bool may_hold_nans(const struct generator *generator)
{
    const struct random_model *model = generator->model;
    bool has_empty_value = false;
    for (int i = 0; i < model->count; i++)
        for (int run = 0; run < model->run_count; run++)
            has_empty_value |= !shape_count(&model->values[i].shapes[run]);
    return model->takes_special_values || model->overflows_halves || has_empty_value;
}

bool has_same_shapes(const struct random_model *model, int a, int b)
{
    bool is_same = true;
    for (int run = 0; run < model->run_count; run++)
        is_same &= shape_equal(&model->values[a].shapes[run], &model->values[b].shapes[run]);
    return is_same;
}

static void append_input(const struct random_model *model, int index, struct text *text)
{
    const restride_shape *shapes = model->values[index].shapes;
    text_format(text, "input %%v%d : %s[", index, type_name(model->values[index].type));
    for (int axis = 0; axis < shapes->rank; axis++) {
        bool is_open = false;
        for (int run = 1; run < model->run_count; run++)
            is_open |= shapes[run].dims[axis] != shapes->dims[axis];
        text_append(text, axis ? "," : "");
        if (!is_open)
            text_format(text, "%d", (int)shapes->dims[axis]);
        else if (model->dim_naming == DIMS_UNNAMED)
            text_append(text, "?");
        else if (model->dim_naming != DIMS_NAMED_BY_SIZE)
            text_format(text, "n%d" SHARED_NAME_MARK "%02d%d", model->dim_naming == DIMS_NAMED_BY_AXIS ? axis : 0,
                        index, axis);
        else
            for (int run = 0; run < model->run_count; run++)
                text_format(text, "%c%d", run ? '_' : 'n', (int)shapes[run].dims[axis]);
    }
    text_append(text, "]\n");
}

uint64_t append_statements(const struct random_model *model, uint64_t needed, struct text *text)
{
    uint64_t inputs = 0;
    for (int i = model->count - 1; i >= 0; i--)
        if (needed & BIT(i) && model->values[i].piece)
            needed |= model->values[i].operands | BIT(model->values[i].first_sibling);
    for (int i = 0; i < model->count; i++) {
        const struct random_value *value = &model->values[i];
        if (needed & BIT(i) && !value->piece) {
            append_input(model, i, text);
            inputs |= BIT(i);
        } else if (needed & BIT(i) && value->first_sibling == i) {
            text_format(text, "%s\n", value->piece);
        }
    }
    return inputs;
}

struct text random_model_text(const struct random_model *model, restride_shape *inputs, size_t *input_count)
{
    struct text text = {0};
    uint64_t outputs = 0;
    for (int i = 0; i < model->count; i++)
        outputs |= model->values[i].is_output ? BIT(i) : 0;
    const uint64_t read = append_statements(model, outputs, &text);
    for (int i = 0; i < model->count; i++)
        if (outputs & BIT(i))
            text_format(&text, "output %%v%d\n", i);
    for (int run = 0; inputs && run < model->run_count; run++)
        for (int i = 0; i < model->count; i++)
            if (read & BIT(i))
                *inputs++ = model->values[i].shapes[run];
    if (input_count)
        *input_count = (size_t)__builtin_popcountll(read);
    return text;
}

static bool is_taken(const struct piece *piece, const struct random_value *value)
{
    switch (piece->takes) {
    case TAKES_FLOAT:
        return value->type == RESTRIDE_FLOAT32;
    case TAKES_EXACT_FLOAT:
        return value->type == RESTRIDE_FLOAT32 && value->is_exact;
    case TAKES_INTEGER:
        return value->type == RESTRIDE_INT32 || value->type == RESTRIDE_INT64;
    case TAKES_BOOL:
        return value->type == RESTRIDE_BOOL;
    default:
        return true;
    }
}

/* `role` is the letter after the $. */
static bool shapes_suit(const restride_shape *x, const restride_shape *other, char role, int axis)
{
    bool suits = role == 'y' || x->rank == other->rank;
    for (int i = x->rank - 1, j = other->rank - 1; i >= 0 && j >= 0; i--, j--)
        suits &= x->dims[i] == other->dims[j] || (role == 'j' && i == axis) ||
                 (role == 'y' && (x->dims[i] == 1 || other->dims[j] == 1));
    return suits;
}

/* The main operand itself always suits. */
static int pick_partner(struct generator *generator, const struct piece *piece, char role)
{
    const struct random_model *model = generator->model;
    const struct random_value *x = main_operand(generator);
    for (int index = random_below(generator, model->count);; index = (index + 1) % model->count) {
        const struct random_value *other = &model->values[index];
        bool suits = other->type == x->type && is_taken(piece, other);
        for (int run = 0; run < model->run_count; run++)
            suits &= shapes_suit(&x->shapes[run], &other->shapes[run], role, generator->axis);
        if (suits)
            return index;
    }
}

struct expansion {
    const struct piece *piece;
    struct text text;
    uint64_t operands;
    int channels;
    bool has_second_result;
};

static void expand_variable(struct generator *generator, char letter, struct expansion *expansion)
{
    const restride_shape *shape = main_operand(generator)->shapes;
    if (strchr("xyzj", letter)) {
        const int operand = letter == 'x' ? generator->x : pick_partner(generator, expansion->piece, letter);
        expansion->operands |= BIT(operand);
        text_format(&expansion->text, "%%v%d", operand);
    } else if (letter == 't') {
        text_append(&expansion->text, type_name(main_operand(generator)->type));
    } else {
        static const char letters[] = "rclanks";
        const int64_t numbers[] = {shape->rank,
                                   shape->rank > 1 ? shape->dims[1] : 1,
                                   shape->rank ? shape->dims[shape->rank - 1] : 1,
                                   generator->axis,
                                   shape->rank ? shape->dims[generator->axis] : 1,
                                   expansion->channels,
                                   random_below(generator, 1000)};
        text_format(&expansion->text, "%d", (int)numbers[strchr(letters, letter) - letters]);
    }
}

/* The | or > that ends an alternative. */
static const char *alternative_end(const char *at)
{
    for (int depth = 0; depth || (*at != '|' && *at != '>'); at++)
        depth += (*at == '<') - (*at == '>');
    return at;
}

static void expand(struct generator *generator, const char *at, struct expansion *expansion)
{
    for (; *at && *at != '|' && *at != '>'; at++) {
        if (*at == '<') {
            const char *chosen = NULL;
            for (int seen = 1; *at != '>'; at = alternative_end(at + 1))
                chosen = random_below(generator, seen++) ? chosen : at + 1;
            expand(generator, chosen, expansion);
        } else if (*at == '@' || *at == '^') {
            expansion->has_second_result |= *at == '^';
            text_format(&expansion->text, "%%v%d", generator->model->count + (*at == '^'));
        } else if (*at == '$') {
            expand_variable(generator, *++at, expansion);
        } else {
            text_append_bytes(&expansion->text, at, 1);
        }
    }
}

static bool infer_run(struct generator *generator, const struct expansion *expansion, int run)
{
    const struct random_model *model = generator->model;
    struct text text = {0};
    for (int i = 0; i < model->count; i++)
        if (expansion->operands & BIT(i))
            text_format(&text, "input %%v%d : %s%s\n", i, type_name(model->values[i].type),
                        shape_text(&model->values[i].shapes[run]).chars);
    text_append(&text, expansion->text.chars);
    for (int i = 0; i < generator->result_count; i++)
        text_format(&text, "\noutput %%v%d", model->count + i);
    struct graph *graph = NULL;
    const bool fits = graph_parse(text.chars, NULL, &graph) == RESTRIDE_OK;
    for (int i = 0; fits && i < generator->result_count; i++) {
        generator->results[i].type = graph->outputs.items[i].value->tensor.type;
        generator->results[i].shapes[run] = graph->outputs.items[i].value->tensor.shape;
    }
    graph_free(graph);
    text_free(&text);
    return fits;
}

static bool infer_results(struct generator *generator, const struct expansion *expansion)
{
    const bool needs_rules = !generator->result_count;
    if (needs_rules)
        generator->result_count = 1 + expansion->has_second_result;
    for (int run = 0; run < generator->model->run_count; run++) {
        if (needs_rules && !infer_run(generator, expansion, run))
            return false;
        for (int i = 0; i < generator->result_count; i++) {
            const restride_shape *shape = &generator->results[i].shapes[run];
            if (!shape_is_static(shape) || shape->rank > MOST_RANDOM_RANK ||
                shape_count(shape) > generator->most_elements)
                return false;
            /* Emptiness spreads, and would leave little to compute. */
            if (run == 0 && !shape_count(shape) && (generator->is_plain || random_below(generator, 3)))
                return false;
        }
    }
    return true;
}

static void keep_results(struct generator *generator, const struct expansion *expansion)
{
    struct random_model *model = generator->model;
    bool is_exact = expansion->piece->effect == EXACT;
    for (int i = 0; i < model->count; i++) {
        if (expansion->operands & BIT(i)) {
            is_exact &= model->values[i].is_exact;
            model->values[i].is_output = random_below(generator, 10) == 0;
        }
    }
    const char *piece = arena_string(generator->arena, expansion->text.chars);
    REQUIRE(piece);
    for (int i = 0; i < generator->result_count; i++) {
        struct random_value *result = &model->values[model->count + i];
        *result = generator->results[i];
        result->is_exact = is_exact || !type_is_float(result->type);
        result->is_output = i == 0 || random_below(generator, 4);
        result->piece = piece;
        result->first_sibling = model->count;
        result->operands = expansion->operands;
    }
    model->count += generator->result_count;
}

static bool try_piece(struct generator *generator)
{
    const struct random_model *model = generator->model;
    const struct piece *piece = random_piece(generator);
    const int reach = model->count > 1 && random_below(generator, 3) ? RANDOM_ITEM(generator, 1, 1, 2) : model->count;
    generator->x = model->count - 1 - random_below(generator, reach);
    if (piece->takes > TAKES_FLOAT)
        while (generator->x && !is_taken(piece, main_operand(generator)))
            generator->x--;
    if (!is_taken(piece, main_operand(generator)) || (piece->effect == ENDS_STAGE && generator->is_plain))
        return false;
    const int rank = main_operand(generator)->shapes->rank;
    generator->axis = rank > 1 && random_below(generator, 2) ? 1 : random_below(generator, rank);
    generator->result_count = 0;
    struct expansion expansion = {.piece = piece, .channels = random_channels(generator)};
    bool fits = piece->pattern || piece->write(generator);
    if (fits) {
        expand(generator, piece->pattern ? piece->pattern : generator->pattern.chars, &expansion);
        fits = infer_results(generator, &expansion);
    }
    if (fits)
        keep_results(generator, &expansion);
    text_free(&expansion.text);
    text_free(&generator->pattern);
    return fits;
}

void add_pieces(struct generator *generator, int count)
{
    for (int tries = 50 * count; count && tries && generator->model->count + 2 <= MOST_RANDOM_VALUES; tries--)
        count -= try_piece(generator);
}

static restride_shape first_shape(struct generator *generator)
{
    restride_shape shape = {generator->is_plain ? 4 : RANDOM_ITEM(generator, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5)};
    if (generator->is_network)
        shape.rank = RANDOM_ITEM(generator, 3, 4, 4);
    do {
        for (int axis = 0; axis < shape.rank; axis++) {
            if (axis == 0 && shape.rank > 2)
                shape.dims[axis] = RANDOM_ITEM(generator, 1, 1, 1, 2, 2, 3);
            else if (axis == 1 || random_below(generator, 8) == 0)
                shape.dims[axis] = random_channels(generator);
            else if (generator->is_wide)
                shape.dims[axis] =
                    shape.rank == 3 ? 40 + random_below(generator, 120) : 7 + random_below(generator, 14);
            else
                shape.dims[axis] = 1 + random_below(generator, RANDOM_ITEM(generator, 4, 9, 9, 20, 40, 300));
        }
    } while (2 * shape_count(&shape) > generator->most_elements);
    if (!generator->is_plain && random_below(generator, 50) == 0)
        shape.dims[random_below(generator, shape.rank)] = 0;
    return shape;
}

/* Sizes near each other are likely to share a decision, and the others to need a new one. */
static int64_t other_size(struct generator *generator, int64_t size)
{
    if (random_below(generator, 10) == 0)
        return 0;
    const int64_t near = size + RANDOM_ITEM(generator, -3, -2, -1, -1, 1, 1, 2);
    return near > 0 && random_below(generator, 3) ? near : 1 + random_below(generator, (int)size + 2);
}

static void add_inputs(struct generator *generator)
{
    struct random_model *model = generator->model;
    struct random_value input = {RESTRIDE_FLOAT32, {first_shape(generator)}, .is_exact = true, .is_output = true};
    for (int run = 1; run < model->run_count; run++)
        input.shapes[run] = input.shapes[0];
    for (int axis = 0; axis < input.shapes->rank; axis++)
        if (random_below(generator, axis == 1 ? 6 : 2) == 0)
            for (int run = 1; run < model->run_count; run++)
                input.shapes[run].dims[axis] = other_size(generator, input.shapes->dims[axis]);
    model->values[model->count++] = input;
    while (!generator->is_plain && model->count < 3 && random_below(generator, 3) == 0) {
        /* One to broadcast, to join, or to add. It broadcasts in some runs only, if its dim is open. */
        struct random_value *other = &model->values[model->count++];
        *other = input;
        const int axis = random_below(generator, input.shapes->rank);
        const bool broadcasts = random_below(generator, 4);
        for (int run = 0, runs = random_below(generator, model->run_count + 1); run < runs; run++)
            other->shapes[run].dims[axis] = broadcasts ? 1 : other_size(generator, input.shapes[run].dims[axis]);
    }
}

static void generate(uint64_t seed, int pieces, struct generator generator)
{
    uint64_t mixed = seed * 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U;
    unsigned short random[] = {(uint16_t)(mixed >> 48), (uint16_t)(mixed >> 32), (uint16_t)(mixed >> 16)};
    generator.random = random;
    generator.most_elements = !generator.is_plain && random_below(&generator, 40) == 0 ? 40000 : 3000;
    generator.is_network = !generator.is_plain && random_below(&generator, 4) == 0;
    generator.is_wide = generator.is_network && random_below(&generator, 5) == 0;
    if (generator.is_wide)
        generator.most_elements = 16000;
    for (int i = 0, eighths = RANDOM_ITEM(&generator, 0, 4, 6, 7); i < 64 && !generator.is_plain; i++)
        generator.left_out |= random_below(&generator, 8) < eighths ? BIT(i) : 0;
    *generator.model = (struct random_model){.run_count = 1};
    generator.model->dim_naming =
        RANDOM_ITEM(&generator, DIMS_UNNAMED, DIMS_UNNAMED, DIMS_NAMED_BY_SIZE, DIMS_NAMED_BY_SIZE, DIMS_NAMED_BY_SIZE,
                    DIMS_NAMED_BY_SIZE, DIMS_NAMED_BY_AXIS, DIMS_NAMED_ALIKE);
    generator.model->takes_special_values = !generator.is_plain && random_below(&generator, 2);
    if (!generator.is_plain && random_below(&generator, 2))
        generator.model->run_count = MOST_RUNS;
    add_inputs(&generator);
    add_pieces(&generator, pieces ? pieces
                                  : 2 + random_below(&generator, generator.is_wide      ? 2
                                                                 : generator.is_network ? 5
                                                                                        : 11));
}

void random_model(uint64_t seed, struct arena *arena, struct random_model *model)
{
    generate(seed, 0, (struct generator){model, arena});
}

struct text random_graph(uint64_t seed, int pieces)
{
    struct arena arena = {0};
    struct random_model model;
    generate(seed, pieces, (struct generator){&model, &arena, .is_plain = true});
    const struct text text = random_model_text(&model, NULL, NULL);
    arena_free(&arena);
    return text;
}
