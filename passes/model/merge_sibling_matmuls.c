/* MatMuls of one input by constant matrices, such as attention's Q, K and V, become one wider MatMul and a Split. Those
 * that cannot are put next to each other, so that they run side by side. */
#include "base/map.h"
#include "base/memory.h"
#include "ir/semantics/activation.h"
#include "ir/tensor/element.h"
#include "passes/model/passes.h"
#include "passes/model/rows.h"

#include <string.h>

/* Merging loads the weights, and a MatMul this large has nothing more to gain. */
enum { MOST_MERGED_BYTES = 16 << 20 };

/* What siblings have in common. It has no padding, so its bytes are a key. */
struct kinship {
    int64_t input_id, depth, transpose_b, activation;
    float alpha, beta;
};

struct family {
    struct kinship kinship;
    LIST(struct node *) members; /* in the graph's order */
    size_t bytes;
    int64_t width;
};

static int64_t width_of(const struct node *matmul)
{
    return shape_of(matmul->inputs[1])->dims[attr_int(matmul->attrs, "transpose_b") ? 0 : 1];
}

/* Weights that others use too would exist twice, and an output of the graph would have to be copied out. */
static bool may_merge(const struct node *node)
{
    if (node->op != OP_MATMUL || has_residual(node) || !is_float32(node->outputs[0]) || node->outputs[0]->output_count)
        return false;
    const struct value *weights = node->inputs[1];
    const struct value *bias = node_input(node, 2);
    return !is_constant(node->inputs[0]) && is_constant(weights) && is_private(weights) &&
           shape_of(weights)->rank == 2 && weights->constant->bytes &&
           (!bias || (is_constant(bias) && bias->constant->bytes == (size_t)width_of(node) * sizeof(float)));
}

static struct kinship kinship_of(const struct node *matmul)
{
    const struct activation activation = activation_from_attrs(matmul->attrs);
    const bool transpose_b = attr_int(matmul->attrs, "transpose_b");
    return (struct kinship){(int64_t)matmul->inputs[0]->id,
                            shape_of(matmul->inputs[1])->dims[transpose_b],
                            transpose_b,
                            activation.kind,
                            activation.alpha,
                            activation.beta};
}

/* Reads a constant as `rows` rows, into those of a wider matrix: of floats, or of the type that it is stored in. */
static restride_status read_rows(const struct value *value, restride_type type, int64_t rows, void *to,
                                 int64_t row_stride)
{
    const bool is_narrow = type != RESTRIDE_FLOAT32;
    const size_t bytes = value->constant->bytes / (is_narrow ? 2 : 1);
    const size_t row_bytes = bytes / (size_t)rows;
    char *whole = memory_aligned(bytes);
    TRY_ALLOC(whole);
    const restride_status status =
        is_narrow ? constant_read_narrow(value->constant, whole) : constant_read(value->constant, 0, bytes, whole);
    for (int64_t row = 0; status == RESTRIDE_OK && row < rows; row++)
        memcpy((char *)to + elements_bytes(type, row * row_stride), whole + (size_t)row * row_bytes, row_bytes);
    memory_free(whole);
    return WITH_CONTEXT(status, "constant \"%s\"", value->name);
}

static restride_type stored_type_of(const struct family *family)
{
    const restride_type type = family->members.items[0]->inputs[1]->constant->narrow_type;
    for (size_t i = 1; i < family->members.count; i++)
        if (family->members.items[i]->inputs[1]->constant->narrow_type != type)
            return RESTRIDE_FLOAT32;
    return type ? type : RESTRIDE_FLOAT32;
}

static restride_status join_weights(struct graph *graph, const struct family *family, struct value **joined)
{
    const int64_t depth = family->kinship.depth;
    const bool transposed = family->kinship.transpose_b;
    const restride_shape shape = {2, {transposed ? family->width : depth, transposed ? depth : family->width}};
    const restride_type type = stored_type_of(family);
    TRY(graph_add_constant(graph, family->members.items[0]->inputs[1]->name, type, &shape, NULL, joined));
    char *to = (*joined)->tensor.data;
    for (size_t i = 0; i < family->members.count; i++) {
        const struct node *member = family->members.items[i];
        TRY(read_rows(member->inputs[1], type, transposed ? 1 : depth, to, family->width));
        to += elements_bytes(type, width_of(member) * (transposed ? depth : 1));
    }
    if (type == RESTRIDE_FLOAT32)
        return RESTRIDE_OK;
    struct value *narrow = *joined;
    TRY(graph_add_widened_constant(graph, narrow->name, &shape, narrow->constant, type, joined));
    value_discard(narrow);
    return RESTRIDE_OK;
}

static restride_status join_biases(struct graph *graph, const struct family *family, struct value **joined)
{
    *joined = NULL;
    int64_t offset = 0;
    for (size_t i = 0; i < family->members.count; i++) {
        const struct value *bias = node_input(family->members.items[i], 2);
        if (bias && !*joined) {
            TRY(graph_add_constant(graph, bias->name, RESTRIDE_FLOAT32, &(restride_shape){1, {family->width}}, NULL,
                                   joined));
            memset((*joined)->tensor.data, 0, (*joined)->constant->bytes);
        }
        if (bias)
            TRY(read_rows(bias, RESTRIDE_FLOAT32, 1, (float *)(*joined)->tensor.data + offset, 0));
        offset += width_of(family->members.items[i]);
    }
    return RESTRIDE_OK;
}

static restride_status add_split(struct rewriter *rewriter, const struct family *family, struct value *product,
                                 struct node **split)
{
    const size_t count = family->members.count;
    int64_t *widths;
    const char **names;
    TRY_NEW(widths, &rewriter->scratch, count);
    TRY_NEW(names, &rewriter->scratch, count);
    for (size_t i = 0; i < count; i++) {
        widths[i] = width_of(family->members.items[i]);
        names[i] = family->members.items[i]->outputs[0]->name;
    }
    struct value *lengths;
    TRY(graph_add_ints(rewriter->graph, widths, count, &lengths));
    const struct node_spec spec = {.op = OP_SPLIT,
                                   SPEC_INPUTS(product, lengths),
                                   SPEC_ATTRS(INT_ATTR("axis", -1)),
                                   .output_count = count,
                                   .output_names = names,
                                   .like = product->producer,
                                   .before = family->members.items[0]};
    return graph_add_node(rewriter->graph, &spec, split);
}

static restride_status merge_family(struct rewriter *rewriter, const struct family *family)
{
    struct node *first = family->members.items[0];
    struct value *weights;
    struct value *bias;
    struct value *product;
    TRY(join_weights(rewriter->graph, family, &weights));
    TRY(join_biases(rewriter->graph, family, &bias));
    const struct node_spec spec = {.op = OP_MATMUL,
                                   SPEC_INPUTS(first->inputs[0], weights, bias),
                                   .attrs = first->attrs.items,
                                   .attr_count = first->attrs.count};
    TRY(insert_op(rewriter, first, spec, &product));
    for (size_t i = 1; i < family->members.count; i++)
        TRY(node_add_origins(rewriter->graph, product->producer, family->members.items[i]));
    struct node *split;
    TRY(add_split(rewriter, family, product, &split));
    for (size_t i = 0; i < family->members.count; i++)
        TRY(replace_value(rewriter, family->members.items[i]->outputs[0], split->outputs[i]));
    return RESTRIDE_OK;
}

static bool reads_only_constants_beside_its_input(const struct node *node)
{
    for (size_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && !is_constant(node->inputs[i]))
            return false;
    return true;
}

static restride_status gather_siblings(struct rewriter *rewriter)
{
    struct node **last_reader; /* by value id */
    TRY_NEW(last_reader, &rewriter->scratch, rewriter->graph->values.count);
    for (struct node *node = rewriter->graph->first, *next; node; node = next) {
        next = node->next;
        if (!is_dense_layer(node) || !reads_only_constants_beside_its_input(node))
            continue;
        struct node **sibling = &last_reader[node->inputs[0]->id];
        if (*sibling && (*sibling)->next != node)
            graph_move_node(rewriter->graph, node, (*sibling)->next);
        *sibling = node;
    }
    return RESTRIDE_OK;
}

restride_status merge_sibling_matmuls(struct rewriter *rewriter)
{
    struct map by_kinship = {0};
    LIST(struct family *) families = {0};
    FOR_EACH_NODE (node, rewriter->graph) {
        if (!may_merge(node))
            continue;
        const struct kinship kinship = kinship_of(node);
        struct family *family = map_get_bytes(&by_kinship, &kinship, sizeof kinship);
        if (!family) {
            TRY_NEW(family, &rewriter->scratch, 1);
            family->kinship = kinship;
            TRY(map_put_bytes(&by_kinship, &rewriter->scratch, &family->kinship, sizeof kinship, family));
            TRY_PUSH(families, &rewriter->scratch, family);
        }
        TRY_PUSH(family->members, &rewriter->scratch, node);
        family->bytes += node->inputs[1]->constant->bytes;
        family->width += width_of(node);
    }
    for (size_t i = 0; i < families.count; i++)
        if (families.items[i]->members.count > 1 && families.items[i]->bytes <= MOST_MERGED_BYTES)
            TRY(merge_family(rewriter, families.items[i]));
    return gather_siblings(rewriter);
}
