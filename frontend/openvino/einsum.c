/* Einsum, as one MatMul for each operand after the first. */
#include "frontend/openvino/importer.h"

#include <string.h>

/* The axes that "..." stands for get the labels 1, 2 and so on, counted from its end. */
struct term {
    char labels[2 * RESTRIDE_MAX_RANK + 1];
    struct value *value;
};

static bool is_letter(char label)
{
    return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
}

static void append_label(char *labels, char label)
{
    const size_t length = strlen(labels);
    labels[length] = label;
    labels[length + 1] = '\0';
}

static int count_letters(const char *start, const char *end)
{
    int count = 0;
    for (; start < end; start++)
        count += is_letter(*start);
    return count;
}

static restride_status read_term(const char *cursor, const char *end, int ellipsis_rank, struct term *term)
{
    if (ellipsis_rank < 0 || count_letters(cursor, end) + ellipsis_rank > RESTRIDE_MAX_RANK)
        return INVALID_MODEL("a term of the equation has too many labels");
    for (; cursor < end; cursor++) {
        if (end - cursor >= 3 && strncmp(cursor, "...", 3) == 0) {
            while (ellipsis_rank)
                append_label(term->labels, (char)ellipsis_rank--);
            cursor += 2;
        } else if (is_letter(*cursor)) {
            if (strchr(term->labels, *cursor))
                return UNSUPPORTED("a label that is repeated in one term is not supported");
            append_label(term->labels, *cursor);
        } else if (*cursor != ' ') {
            return INVALID_MODEL("the equation cannot hold '%c'", *cursor);
        }
    }
    return RESTRIDE_OK;
}

/* How many of the terms [first, end) have the label. */
static size_t occurrences(const struct term *terms, size_t first, size_t end, char label)
{
    size_t count = 0;
    for (size_t i = first; i < end; i++)
        count += strchr(terms[i].labels, label) != NULL;
    return count;
}

static restride_status read_result(const char *arrow, struct term *terms, size_t count)
{
    int ellipsis_rank = 0;
    while (ellipsis_rank < RESTRIDE_MAX_RANK && occurrences(terms, 0, count, (char)(ellipsis_rank + 1)))
        ellipsis_rank++;
    char implied[sizeof "..." + 'z' - 'A' + 1] = "...";
    for (int label = 'A'; label <= 'z'; label++)
        if (occurrences(terms, 0, count, (char)label) == 1)
            append_label(implied, (char)label);
    const char *text = arrow ? arrow + 2 : implied;
    TRY(read_term(text, text + strlen(text), ellipsis_rank, &terms[count]));
    for (const char *label = terms[count].labels; *label; label++)
        if (!occurrences(terms, 0, count, *label))
            return INVALID_MODEL("the result has the label %c, which no input has", *label);
    return RESTRIDE_OK;
}

/* The result's term follows those of the inputs. */
static restride_status read_equation(const struct ov_node *node, struct term *terms)
{
    const char *cursor;
    TRY(read_text_attribute(node->layer->data, "equation", &cursor));
    const char *arrow = strstr(cursor, "->");
    for (size_t i = 0; i < node->input_count; i++) {
        const char *end = cursor + strcspn(cursor, ",-");
        int rank;
        TRY(ov_rank(node, i, &rank));
        TRY(read_term(cursor, end, rank - count_letters(cursor, end), &terms[i]));
        const bool is_last = i + 1 == node->input_count;
        if ((int)strlen(terms[i].labels) != rank || (is_last ? *end && end != arrow : *end != ','))
            return INVALID_MODEL("the equation does not fit input %zu", i);
        terms[i].value = node->inputs[i];
        cursor = end + 1;
    }
    return read_result(arrow, terms, node->input_count);
}

static int axis_of(const struct term *term, char label)
{
    return (int)(strchr(term->labels, label) - term->labels);
}

static struct value *in_order(struct builder *builder, const struct term *term, const char *labels)
{
    int64_t order[RESTRIDE_MAX_RANK];
    for (size_t i = 0; labels[i]; i++)
        order[i] = axis_of(term, labels[i]);
    return strcmp(labels, term->labels) == 0 ? term->value
                                             : build_transpose(builder, term->value, order, strlen(labels));
}

/* Sums over the labels of `term` that neither `partner` nor any of the terms [first, end) has. */
static void sum_lone_labels(struct builder *builder, struct term *term, const char *partner, const struct term *terms,
                            size_t first, size_t end)
{
    struct term kept = {0};
    struct short_list axes = {0};
    for (const char *label = term->labels; *label; label++) {
        if (strchr(partner, *label) || occurrences(terms, first, end, *label))
            append_label(kept.labels, *label);
        else
            axes.items[axes.count++] = label - term->labels;
    }
    if (!axes.count)
        return;
    kept.value =
        build_op(builder, &(struct node_spec){.op = OP_REDUCE_SUM,
                                              SPEC_INPUTS(term->value, build_ints(builder, axes.items, axes.count)),
                                              SPEC_ATTRS(INT_ATTR("keepdims", 0))});
    *term = kept;
}

static struct term joined_labels(const struct term *batch, const struct term *rows, const struct term *columns)
{
    const struct term *const parts[] = {batch, rows, columns};
    struct term all = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (const char *label = parts[i]->labels; *label; label++)
            append_label(all.labels, *label);
    return all;
}

/* Gives the matrices, and in `rows` and `columns` the dims that they merge. */
static struct value *as_matrices(struct builder *builder, const struct term *term, const struct term *batch,
                                 struct term *rows, struct term *columns)
{
    const int first_row = (int)strlen(batch->labels);
    const int first_column = first_row + (int)strlen(rows->labels);
    const int rank = (int)strlen(term->labels);
    struct value *x = in_order(builder, term, joined_labels(batch, rows, columns).labels);
    rows->value = build_dims(builder, x, first_row, first_column);
    columns->value = build_dims(builder, x, first_column, rank);
    struct value *outer = build_dims(builder, x, 0, first_row);
    struct value *height = build_volume(builder, x, first_row, first_column);
    struct value *width = build_volume(builder, x, first_column, rank);
    return build_reshape(builder, x, BUILD_JOINED(builder, 0, outer, height, width));
}

/* Replaces term `next` with its product with the one before. */
static void contract(struct builder *builder, struct term *terms, size_t next, size_t end)
{
    struct term *a = &terms[next - 1];
    struct term *b = &terms[next];
    sum_lone_labels(builder, a, b->labels, terms, next + 1, end);
    sum_lone_labels(builder, b, a->labels, terms, next + 1, end);
    struct term batch = {0};
    struct term rows = {0};
    struct term inner = {0};
    struct term columns = {0};
    for (const char *label = a->labels; *label; label++) {
        struct term *if_shared = occurrences(terms, next + 1, end, *label) ? &batch : &inner;
        append_label(strchr(b->labels, *label) ? if_shared->labels : rows.labels, *label);
    }
    for (const char *label = b->labels; *label; label++)
        if (!strchr(a->labels, *label))
            append_label(columns.labels, *label);
    struct value *left = as_matrices(builder, a, &batch, &rows, &inner);
    struct value *product = BUILD(builder, OP_MATMUL, left, as_matrices(builder, b, &batch, &inner, &columns));
    struct value *outer = build_dims(builder, product, 0, (int)strlen(batch.labels));
    *b = joined_labels(&batch, &rows, &columns);
    b->value = build_reshape(builder, product, BUILD_JOINED(builder, 0, outer, rows.value, columns.value));
}

restride_status ov_import_einsum(struct ov_node *node)
{
    enum { MOST_OPERANDS = 32 };
    struct term terms[MOST_OPERANDS + 1] = {0};
    const size_t count = node->input_count;
    if (count > MOST_OPERANDS)
        return UNSUPPORTED("over %d inputs are not supported", MOST_OPERANDS);
    TRY(read_equation(node, terms));
    for (size_t next = 1; next < count; next++) {
        contract(node->builder, terms, next, count + 1);
        TRY(node->builder->status);
    }
    sum_lone_labels(node->builder, &terms[count - 1], "", terms, count, count + 1);
    return ov_result(node, in_order(node->builder, &terms[count - 1], terms[count].labels));
}
