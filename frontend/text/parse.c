#include "frontend/text/parse.h"

#include "base/map.h"
#include "frontend/input_shapes.h"
#include "frontend/text/literals.h"
#include "ir/body.h"
#include "ir/infer.h"
#include "ir/ops/rules.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "serialize/text_syntax.h"

#include <string.h>

struct parser {
    struct scanner scanner;
    const struct import_options *options;
    struct graph *graph;
    struct map values; /* of `graph`, which is the innermost body while one is read */
    size_t line;
    struct dim_table *stated_dims; /* of the types after nodes, which must add no symbols to the graph */
    LIST(int64_t) given_sizes;     /* by input symbol: the size that the user put in its place, or DIM_UNKNOWN */
    bool has_given_sizes;
};

static restride_status define(struct parser *parser, struct value *value)
{
    if (map_get(&parser->values, value->name))
        return INVALID_MODEL("%%%s is defined twice", value->name);
    return map_put(&parser->values, &parser->scanner.arena, value->name, value);
}

static restride_status parse_value_name(struct parser *parser, const char **name)
{
    TRY(scan_expect(&parser->scanner, "%"));
    return scan_name(&parser->scanner, name);
}

static restride_status parse_operand(struct parser *parser, struct value **value)
{
    if (scan_peek(&parser->scanner) != '%')
        return parse_inline_constant(&parser->scanner, parser->graph, value);
    const char *name;
    TRY(parse_value_name(parser, &name));
    *value = map_get(&parser->values, name);
    return *value ? RESTRIDE_OK : INVALID_MODEL("%%%s is not defined before this use", name);
}

static restride_status note_given_sizes(struct parser *parser, const restride_shape *stated,
                                        const restride_shape *shape)
{
    while (parser->given_sizes.count < dim_input_symbol_count(parser->graph->dims))
        TRY_PUSH(parser->given_sizes, &parser->scanner.arena, DIM_UNKNOWN);
    for (int axis = 0; axis < stated->rank; axis++) {
        const int symbol = dim_input_symbol_index(parser->graph->dims, stated->dims[axis]);
        if (symbol >= 0 && (size_t)symbol < parser->given_sizes.count && dim_is_integer(shape->dims[axis])) {
            parser->given_sizes.items[symbol] = shape->dims[axis];
            parser->has_given_sizes = true;
        }
    }
    return RESTRIDE_OK;
}

/* The items of a container may differ in size, so that no input symbol can stand for a dim of theirs. */
static restride_status add_container_input(struct parser *parser, const char *name, const struct tensor *stated)
{
    struct value *value;
    TRY(copy_as_input(&(struct input_copier){parser->graph, parser->graph}, name, stated, &value));
    return define(parser, value);
}

static restride_status parse_input(struct parser *parser)
{
    struct dim_table *dims = parser->graph->dims;
    const bool is_in_body = parser->graph->depth > 0;
    const char *name;
    struct tensor stated;
    TRY(parse_value_name(parser, &name));
    TRY(scan_expect(&parser->scanner, ":"));
    const char *type_start = parser->scanner.cursor;
    TRY(scan_value_type(&parser->scanner, parser->stated_dims, &stated));
    if (stated.container)
        return add_container_input(parser, name, &stated);
    parser->scanner.cursor = type_start;
    TRY(scan_value_type(&parser->scanner, dims, &stated));
    restride_shape shape = stated.shape;
    /* A shape without a name is refused at the end if more inputs follow. */
    if (!is_in_body)
        TRY(apply_input_shape(parser->options, name, parser->graph->inputs.count + 1, &shape));
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t *dim = &shape.dims[axis];
        if (*dim == DIM_UNKNOWN || !dim_follows_from_inputs(dims, *dim))
            *dim = dim_input_symbol(dims, NULL);
        if (*dim < 0 && dim_input_symbol_index(dims, *dim) < 0)
            return INVALID_MODEL("dim %d of input \"%s\" must be a size or a name", axis, name);
    }
    if (!is_in_body)
        TRY(note_given_sizes(parser, &stated.shape, &shape));
    struct value *value;
    TRY(graph_add_input(parser->graph, name, stated.type, &shape, &value));
    return define(parser, value);
}

static restride_status parse_const(struct parser *parser)
{
    const char *name;
    struct value *value;
    TRY(parse_value_name(parser, &name));
    TRY(parse_constant(&parser->scanner, parser->graph, name, &value));
    return define(parser, value);
}

static restride_status parse_output(struct parser *parser)
{
    struct value *value;
    TRY(parse_operand(parser, &value));
    const char *name = value->name;
    if (scan_accept_word(&parser->scanner, "as"))
        TRY(scan_name(&parser->scanner, &name));
    return graph_add_output(parser->graph, name, value);
}

static restride_status parse_output_names(struct parser *parser, struct node_spec *spec)
{
    LIST(const char *) names = {0};
    do {
        const char *name = NULL;
        if (!scan_accept_word(&parser->scanner, "_"))
            TRY(parse_value_name(parser, &name));
        TRY_PUSH(names, &parser->scanner.arena, name);
        spec->name = spec->name ? spec->name : name;
    } while (scan_accept(&parser->scanner, ","));
    spec->output_names = names.items;
    spec->output_count = names.count;
    return scan_expect(&parser->scanner, "=");
}

static restride_status parse_operator(struct parser *parser, struct node_spec *spec)
{
    const char *domain = NULL;
    const char *name;
    TRY(scan_name(&parser->scanner, &name));
    if (scan_accept(&parser->scanner, "::")) {
        domain = name;
        TRY(scan_name(&parser->scanner, &name));
    }
    spec->op = domain ? OP_CUSTOM : op_named(name);
    if (spec->op != OP_COUNT && spec->op != OP_CUSTOM)
        return RESTRIDE_OK;
    spec->op = OP_CUSTOM;
    spec->custom = find_custom_op(parser->options, domain, name);
    if (!spec->custom)
        return UNSUPPORTED("there is no operator %s%s%s", domain ? domain : "", domain ? "::" : "", name);
    return RESTRIDE_OK;
}

static restride_status parse_operands(struct parser *parser, struct node_spec *spec)
{
    TRY(scan_expect(&parser->scanner, "("));
    if (scan_accept(&parser->scanner, ")"))
        return RESTRIDE_OK;
    LIST(struct value *) operands = {0};
    do {
        struct value *operand = NULL;
        if (!scan_accept_word(&parser->scanner, "_"))
            TRY(parse_operand(parser, &operand));
        TRY_PUSH(operands, &parser->scanner.arena, operand);
    } while (scan_accept(&parser->scanner, ","));
    spec->inputs = operands.items;
    spec->input_count = operands.count;
    return scan_expect(&parser->scanner, ")");
}

/* A symbol that the user's shape replaced gets no size from the inputs, so no Dims node may keep it. */
static restride_status apply_given_sizes(struct parser *parser, struct node *node)
{
    restride_attr attr = *attr_named(node->attrs, "values");
    int64_t *values;
    TRY_NEW(values, &parser->scanner.arena, attr.count);
    for (size_t i = 0; i < attr.count; i++) {
        values[i] = dim_evaluate(parser->graph->dims, attr.ints[i], parser->given_sizes.items);
        if (values[i] != DIM_UNKNOWN)
            continue;
        if (dim_input_symbol_index(parser->graph->dims, attr.ints[i]) < 0)
            return INVALID_ARGUMENT("Dims \"%s\" needs sizes for all of the inputs' dims, or for none", node->name);
        values[i] = attr.ints[i];
    }
    attr.ints = values;
    TRY(node_set_attr(parser->graph, node, &attr));
    return node_infer(parser->graph, node);
}

static restride_status check_stated_type(struct parser *parser, const struct value *value)
{
    if (scan_accept_word(&parser->scanner, "_"))
        return RESTRIDE_OK;
    struct tensor stated;
    TRY(scan_value_type(&parser->scanner, parser->stated_dims, &stated));
    if (!value)
        return INVALID_MODEL("a type is stated for an output that the node does not have");
    const struct tensor *tensor = &value->tensor;
    const bool shapes_are_the_users = parser->options && parser->options->shape_count;
    if (stated.container != tensor->container)
        return INVALID_MODEL("%%%s is stated to be %s, but is %s", value->name, container_phrase(stated.container),
                             container_phrase(tensor->container));
    if (stated.type != tensor->type || (!shapes_are_the_users && shapes_conflict(&stated.shape, &tensor->shape)))
        return INVALID_MODEL("%%%s is stated to be %s%s, but is %s%s", value->name, type_name(stated.type),
                             shape_text(&stated.shape).chars, type_name(tensor->type),
                             shape_text(&tensor->shape).chars);
    return RESTRIDE_OK;
}

static restride_status parse_stated_types(struct parser *parser, const struct node *node)
{
    size_t index = 0;
    do {
        TRY(check_stated_type(parser, index < node->output_count ? node->outputs[index] : NULL));
        index++;
    } while (scan_accept(&parser->scanner, ","));
    return RESTRIDE_OK;
}

static restride_status parse_origins(struct parser *parser, struct node *node)
{
    node->origins.count = 0;
    do {
        const char *name;
        TRY(scan_name(&parser->scanner, &name));
        TRY_ALLOC(name = arena_string(&parser->graph->arena, name));
        TRY_PUSH(node->origins, &parser->graph->arena, (struct origin){name, node_op_name(node)});
    } while (scan_accept(&parser->scanner, ","));
    return RESTRIDE_OK;
}

static restride_status parse_statements(struct parser *parser);

static restride_status parse_body(struct parser *parser, const char *keyword, struct graph **body)
{
    if (!scan_accept_word(&parser->scanner, keyword))
        return SCAN_EXPECTED(&parser->scanner, keyword);
    TRY(scan_expect(&parser->scanner, "{"));
    struct graph *outer = parser->graph;
    const struct map outer_values = parser->values;
    TRY(graph_add_body(outer, keyword, body));
    parser->graph = *body;
    parser->values = (struct map){0};
    TRY(parse_statements(parser));
    parser->graph = outer;
    parser->values = outer_values;
    return scan_expect(&parser->scanner, "}");
}

static restride_status parse_node(struct parser *parser)
{
    struct node_spec spec = {0};
    TRY(parse_output_names(parser, &spec));
    TRY(parse_operator(parser, &spec));
    TRY(parse_operands(parser, &spec));
    TRY(parse_attrs(&parser->scanner, parser->graph, &spec));
    for (size_t i = 0; body_keyword(spec.op, i); i++)
        TRY(parse_body(parser, body_keyword(spec.op, i), &spec.bodies[i]));
    spec.origin.name = spec.name;
    struct node *node;
    TRY(graph_add_node(parser->graph, &spec, &node));
    if (node->op == OP_DIMS && parser->has_given_sizes && !parser->graph->depth)
        TRY(apply_given_sizes(parser, node));
    for (size_t i = 0; i < node->output_count; i++)
        if (spec.output_names[i])
            TRY(define(parser, node->outputs[i]));
    if (scan_accept(&parser->scanner, ":"))
        TRY(parse_stated_types(parser, node));
    return scan_accept_word(&parser->scanner, "from") ? parse_origins(parser, node) : RESTRIDE_OK;
}

static bool statement_ends(struct scanner *scanner)
{
    return strchr(";}\n", scan_peek(scanner)) != NULL;
}

static restride_status parse_statement(struct parser *parser)
{
    struct scanner *scanner = &parser->scanner;
    if (scan_accept_word(scanner, "input"))
        TRY(parse_input(parser));
    else if (scan_accept_word(scanner, "const"))
        TRY(parse_const(parser));
    else if (scan_accept_word(scanner, "output"))
        TRY(parse_output(parser));
    else if (scan_peek(scanner) == '%' || scan_peek(scanner) == '_')
        TRY(parse_node(parser));
    else if (!statement_ends(scanner))
        return SCAN_EXPECTED(scanner, "input, const, output or a node");
    return statement_ends(scanner) ? RESTRIDE_OK : SCAN_EXPECTED(scanner, "the end of the statement");
}

static restride_status parse_statements(struct parser *parser)
{
    for (;;) {
        TRY(parse_statement(parser));
        const char end = scan_peek(&parser->scanner);
        if (end == '}' && !parser->graph->depth)
            return INVALID_MODEL("this \"}\" closes no body");
        if (!end || end == '}')
            return dim_table_status(parser->graph->dims);
        parser->line += *parser->scanner.cursor++ == '\n';
    }
}

static restride_status parse_graph(struct parser *parser)
{
    TRY_ALLOC(parser->stated_dims);
    const restride_status status = parse_statements(parser);
    TRY_IN(status, "line %zu", parser->line);
    if (!parser->graph->outputs.count)
        return INVALID_MODEL("the graph has no outputs");
    return check_input_shapes_used(parser->options, parser->graph);
}

restride_status graph_parse(const char *source, const struct import_options *options, struct graph **graph)
{
    TRY(create_imported_graph(options, "graph", graph));
    struct parser parser = {.scanner = {.cursor = source},
                            .options = options,
                            .graph = *graph,
                            .line = 1,
                            .stated_dims = dim_table_create()};
    const restride_status status = parse_graph(&parser);
    dim_table_free(parser.stated_dims);
    arena_free(&parser.scanner.arena);
    if (status != RESTRIDE_OK) {
        graph_free(*graph);
        *graph = NULL;
    }
    return status;
}
