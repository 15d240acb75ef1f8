/* Einsum, as one MatMul for each operand after the first. */
#include "frontend/einsum.h"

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
            append_label(term->labels, *cursor);
        } else if (*cursor != ' ') {
            return INVALID_MODEL("the equation cannot hold '%c'", *cursor);
        }
    }
    return RESTRIDE_OK;
}

/* How often the terms [first, end) have the label. */
static size_t occurrences(const struct term *terms, size_t first, size_t end, char label)
{
    size_t count = 0;
    for (size_t i = first; i < end; i++)
        for (const char *other = terms[i].labels; *other; other++)
            count += *other == label;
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
    for (const char *label = terms[count].labels; *label; label++) {
        if (!occurrences(terms, 0, count, *label))
            return INVALID_MODEL("the result has the label %c, which no input has", *label);
        if (strchr(label + 1, *label))
            return INVALID_MODEL("the result has the label %c twice", *label);
    }
    return RESTRIDE_OK;
}

/* The result's term follows those of the inputs. */
static restride_status read_equation(const char *cursor, struct value *const *inputs, size_t count, struct term *terms)
{
    const char *arrow = strstr(cursor, "->");
    for (size_t i = 0; i < count; i++) {
        const char *end = cursor + strcspn(cursor, ",-");
        const int rank = inputs[i]->tensor.shape.rank;
        if (rank < 0)
            return UNSUPPORTED("input %zu has an unknown rank, which is not supported; give the model's shapes", i);
        TRY(read_term(cursor, end, rank - count_letters(cursor, end), &terms[i]));
        const bool is_last = i + 1 == count;
        if ((int)strlen(terms[i].labels) != rank || (is_last ? *end && end != arrow : *end != ','))
            return INVALID_MODEL("the equation does not fit input %zu", i);
        terms[i].value = inputs[i];
        cursor = end + 1;
    }
    return read_result(arrow, terms, count);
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

/* With the two axes last and merged, the diagonal is every (side + 1)th element. */
static void take_diagonal(struct builder *builder, struct term *term, int first, int second)
{
    struct term kept = {0};
    int64_t order[RESTRIDE_MAX_RANK];
    int outer = 0;
    for (int axis = 0; term->labels[axis]; axis++)
        if (axis != first && axis != second) {
            order[outer++] = axis;
            append_label(kept.labels, term->labels[axis]);
        }
    order[outer] = first;
    order[outer + 1] = second;
    append_label(kept.labels, term->labels[first]);
    struct value *x = build_transpose(builder, term->value, order, (size_t)outer + 2);
    struct value *side = build_size(builder, x, -1);
    struct value *area = BUILD(builder, OP_MUL, side, side);
    x = build_reshape(builder, x, BUILD_JOINED(builder, 0, build_dims(builder, x, 0, outer), area));
    struct value *step = BUILD(builder, OP_ADD, side, build_int(builder, 1));
    kept.value = BUILD_ALONG(builder, OP_GATHER, outer, x, BUILD(builder, OP_MUL, build_iota(builder, side), step));
    *term = kept;
}

static void take_diagonals(struct builder *builder, struct term *term)
{
    for (int axis = 0; term->labels[axis];) {
        const char *twin = strchr(term->labels + axis + 1, term->labels[axis]);
        if (twin)
            take_diagonal(builder, term, axis, (int)(twin - term->labels));
        else
            axis++;
    }
}

/* Sums over the labels of `term` that neither `partner` nor any of the terms [first, end) has. */
static void sum_lone_labels(struct builder *builder, struct term *term, const char *partner, const struct term *terms,
                            size_t first, size_t end)
{
    struct term kept = {0};
    int64_t axes[RESTRIDE_MAX_RANK];
    size_t count = 0;
    for (const char *label = term->labels; *label; label++) {
        if (strchr(partner, *label) || occurrences(terms, first, end, *label))
            append_label(kept.labels, *label);
        else
            axes[count++] = label - term->labels;
    }
    if (!count)
        return;
    kept.value = build_op(builder, &(struct node_spec){.op = OP_REDUCE_SUM,
                                                       SPEC_INPUTS(term->value, build_ints(builder, axes, count)),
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

/* An axis of one element broadcasts, so that each operand can be summed along it by itself. */
static struct term paired_labels(const struct term *a, const struct term *b)
{
    struct term paired = {0};
    for (const char *label = a->labels; *label; label++)
        if (strchr(b->labels, *label) && a->value->tensor.shape.dims[axis_of(a, *label)] != 1 &&
            b->value->tensor.shape.dims[axis_of(b, *label)] != 1)
            append_label(paired.labels, *label);
    return paired;
}

/* Replaces term `next` with its product with the one before. */
static void contract(struct builder *builder, struct term *terms, size_t next, size_t end)
{
    struct term *a = &terms[next - 1];
    struct term *b = &terms[next];
    const struct term paired = paired_labels(a, b);
    sum_lone_labels(builder, a, paired.labels, terms, next + 1, end);
    sum_lone_labels(builder, b, paired.labels, terms, next + 1, end);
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

restride_status build_einsum(struct builder *builder, const char *equation, struct value *const *inputs, size_t count,
                             struct value **result)
{
    enum { MOST_OPERANDS = 32 };
    struct term terms[MOST_OPERANDS + 1] = {0};
    if (count > MOST_OPERANDS)
        return UNSUPPORTED("over %d inputs are not supported", MOST_OPERANDS);
    TRY(read_equation(equation, inputs, count, terms));
    for (size_t i = 0; i < count; i++)
        take_diagonals(builder, &terms[i]);
    TRY(builder->status);
    for (size_t next = 1; next < count; next++) {
        contract(builder, terms, next, count + 1);
        TRY(builder->status);
    }
    sum_lone_labels(builder, &terms[count - 1], "", terms, count, count + 1);
    *result = in_order(builder, &terms[count - 1], terms[count].labels);
    return builder->status;
}
