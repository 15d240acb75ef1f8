/* Checks on small graphs in the text form, whose result is called %y. Each ends the test if it fails. */
#ifndef TESTS_IR_EXPECT_H
#define TESTS_IR_EXPECT_H

#include "base/memory.h"
#include "frontend/text/parse.h"
#include "ir/evaluate.h"
#include "ir/ops/tensor.h"
#include "ir/verify.h"
#include "tests/support/suite.h"

#include <stdio.h>
#include <string.h>

enum { SOURCE_BYTES = 4096 };

static inline struct graph *parsed(const char *statements)
{
    char source[2 * SOURCE_BYTES];
    (void)snprintf(source, sizeof source, "%s\noutput %%y\n", statements);
    struct graph *graph;
    REQUIRE_THAT(graph_parse(source, NULL, &graph) == RESTRIDE_OK, "%s\n%s", status_message(), statements);
    REQUIRE_OK(graph_verify(graph));
    return graph;
}

static inline const struct tensor *result_of(const struct graph *graph)
{
    return &graph->outputs.items[graph->outputs.count - 1].value->tensor;
}

static inline bool elements_agree(const struct tensor *actual, const struct tensor *expected, int64_t index)
{
    if (compare_elements(actual, index, expected, index) == ORDER_EQUAL)
        return true;
    const double a = real_at(actual, index);
    const double b = real_at(expected, index);
    return type_is_float(actual->type) && ((isnan(a) && isnan(b)) || (isfinite(b) && fabs(a - b) <= 2e-6 * fabs(b)));
}

/* `expected` is written as a constant is: "int64[2] = [1, 2]". */
static inline void expect_result(const char *statements, const char *expected)
{
    char source[SOURCE_BYTES];
    (void)snprintf(source, sizeof source, "%s\nconst %%expected : %s\noutput %%expected", statements, expected);
    struct graph *graph = parsed(source);
    struct arena arena = {0};
    struct tensor outputs[2];
    REQUIRE_THAT(graph_evaluate(graph, NULL, &arena, outputs) == RESTRIDE_OK, "%s\n%s", status_message(), statements);
    const struct tensor *y = &outputs[1];
    REQUIRE_THAT(y->type == outputs->type && shape_equal(&y->shape, &outputs->shape), "%s\ngave %s%s", statements,
                 type_name(y->type), shape_text(&y->shape).chars);
    for (int64_t i = 0; i < tensor_count(y); i++)
        REQUIRE_THAT(elements_agree(y, outputs, i), "%s\ngave %.9g at %d, not %.9g", statements, real_at(y, i), (int)i,
                     real_at(outputs, i));
    arena_free(&arena);
    graph_free(graph);
}

/* The failure may come while loading or while running. */
static inline void expect_error(const char *statements, const char *part_of_message)
{
    char source[SOURCE_BYTES];
    (void)snprintf(source, sizeof source, "%s\noutput %%y\n", statements);
    struct graph *graph;
    restride_status status = graph_parse(source, NULL, &graph);
    if (status == RESTRIDE_OK) {
        struct arena arena = {0};
        struct tensor output;
        status = graph->inputs.count ? RESTRIDE_OK : graph_evaluate(graph, NULL, &arena, &output);
        arena_free(&arena);
        graph_free(graph);
    }
    REQUIRE_ERROR(status, part_of_message);
}

static inline void expect_dims(const struct dim_table *table, const int64_t *dims, int64_t count, const char *expected)
{
    struct text text = {0};
    text_append(&text, count < 0 ? "[*" : "[");
    for (int64_t i = 0; i < count; i++) {
        text_append(&text, i ? "," : "");
        dim_print(table, dims[i], &text);
    }
    text_append(&text, "]");
    char *actual;
    REQUIRE_OK(text_finish(&text, &actual));
    REQUIRE_THAT(strcmp(actual, expected) == 0, "got %s, not %s", actual, expected);
    memory_free(actual);
}

/* What loading infers, as in "[batch,12]". */
static inline void expect_shape(const char *statements, const char *expected)
{
    struct graph *graph = parsed(statements);
    expect_dims(graph->dims, result_of(graph)->shape.dims, result_of(graph)->shape.rank, expected);
    graph_free(graph);
}

#endif
