/* Writes ONNX messages by their field numbers, independently of the project's schema. */
#ifndef TESTS_FRONTEND_ONNX_BYTES_H
#define TESTS_FRONTEND_ONNX_BYTES_H

#include "frontend/frontend.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t count;
};

static struct arena bytes_arena;

static inline struct bytes join(const struct bytes *parts, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].count;
    uint8_t *data = arena_aligned(&bytes_arena, total, 1);
    REQUIRE(data);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].count)
        if (parts[i].count)
            memcpy(data + at, parts[i].data, parts[i].count);
    return (struct bytes){data, total};
}

#define JOIN(...) join((struct bytes[]){__VA_ARGS__}, sizeof((struct bytes[]){__VA_ARGS__}) / sizeof(struct bytes))

static inline struct bytes varint(uint64_t value)
{
    uint8_t data[10];
    size_t count = 0;
    do
        data[count++] = (uint8_t)((value & 127) | (value > 127 ? 128 : 0));
    while (value >>= 7);
    return join(&(struct bytes){data, count}, 1);
}

static inline struct bytes number_field(unsigned number, int64_t value)
{
    return JOIN(varint(number << 3), varint((uint64_t)value));
}

static inline struct bytes data_field(unsigned number, const void *data, size_t count)
{
    return JOIN(varint(number << 3 | 2), varint(count), {data, count});
}

static inline struct bytes text_field(unsigned number, const char *text)
{
    return data_field(number, text, strlen(text));
}

static inline struct bytes message_field(unsigned number, struct bytes message)
{
    return data_field(number, message.data, message.count);
}

#define MESSAGE(number, ...) message_field(number, JOIN(__VA_ARGS__))

/* The fields of a float32 vector, without its data. */
static inline struct bytes vector_header(const char *name, int64_t length)
{
    return JOIN(number_field(1, length), number_field(2, 1), text_field(8, name));
}

/* The rest give fields of a graph. */

static inline struct bytes vector_input(const char *name, struct bytes dim)
{
    return MESSAGE(11, text_field(1, name), MESSAGE(2, MESSAGE(1, number_field(1, 1), MESSAGE(2, MESSAGE(1, dim)))));
}

static inline struct bytes output(const char *name)
{
    return MESSAGE(12, text_field(1, name));
}

static inline struct bytes unary_node(const char *op, const char *from, const char *to)
{
    return MESSAGE(1, text_field(1, from), text_field(2, to), text_field(4, op));
}

static inline struct bytes model_of(struct bytes graph)
{
    return JOIN(number_field(1, 8), message_field(7, graph), MESSAGE(8, number_field(2, 17)));
}

#define MODEL(...) model_of(JOIN(__VA_ARGS__))

static inline const char *model_file(struct bytes model)
{
    return temp_file("model.onnx", model.data, model.count);
}

static inline struct graph *imported(struct bytes model)
{
    struct graph *graph;
    REQUIRE_OK(frontend_import(model_file(model), NULL, &graph));
    return graph;
}

static inline restride_status try_import(struct bytes model)
{
    struct graph *graph;
    const restride_status status = frontend_import(model_file(model), NULL, &graph);
    REQUIRE((status == RESTRIDE_OK) == (graph != NULL));
    graph_free(graph);
    return status;
}

#endif
