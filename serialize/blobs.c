#include "serialize/blobs.h"

#include "base/memory.h"
#include "base/sizes.h"
#include "ir/body.h"
#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "serialize/compress.h"

#include <string.h>

enum { BUFFER_BYTES = 256 << 10, HASHED_BYTES = 4096, BAND_BYTES = 4 << 20 };

/* Marks go round a Loop so often, after which all that it carries is taken to decide a shape. */
enum { MOST_MARKING_ROUNDS = 4 };

static bool *shape_marks(const struct exporter *exporter, const struct graph *graph)
{
    return map_get_bytes(&exporter->decides_shapes, (const void *)&graph, sizeof graph);
}

static restride_status add_shape_marks(struct exporter *exporter, const struct graph *graph)
{
    bool *marks;
    const void *key = arena_copy(&exporter->arena, (const void *)&graph, 1, sizeof graph);
    TRY_ALLOC(key);
    TRY_NEW(marks, &exporter->arena, graph->values.count + 1);
    TRY(map_put_bytes(&exporter->decides_shapes, &exporter->arena, key, sizeof graph, marks));
    for (size_t i = 0; i < graph->bodies.count; i++)
        TRY(add_shape_marks(exporter, graph->bodies.items[i]));
    return RESTRIDE_OK;
}

/* Tells whether there are new marks. */
static bool mark_along_back_edges(const struct node *loop, bool *marks, bool marks_all)
{
    const struct graph *body = loop->bodies[0];
    bool any_new = false;
    for (size_t i = 0; i < (size_t)attr_int(loop->attrs, "carried"); i++) {
        bool *mark = &marks[body->outputs.items[LOOP_FIRST_CARRIED_OUTPUT + i].value->id];
        if (!*mark && (marks_all || marks[body->inputs.items[LOOP_FIRST_CARRIED_INPUT + i]->id]))
            *mark = any_new = true;
    }
    return any_new;
}

static void mark_what_decides_shapes(const struct exporter *exporter, const struct graph *graph);

/* A node's last inputs and outputs are those of its body. */
static void mark_through_body(const struct exporter *exporter, const struct node *node, const struct graph *body,
                              bool *outer_marks)
{
    bool *marks = shape_marks(exporter, body);
    for (size_t i = 0; i < node->output_count; i++)
        marks[body->outputs.items[body->outputs.count - node->output_count + i].value->id] |=
            outer_marks[node->outputs[i]->id];
    int rounds = 0;
    do
        mark_what_decides_shapes(exporter, body);
    while (node->op == OP_LOOP && mark_along_back_edges(node, marks, ++rounds >= MOST_MARKING_ROUNDS));
    for (size_t i = 0; i < body->inputs.count; i++)
        outer_marks[node->inputs[node->input_count - body->inputs.count + i]->id] |= marks[body->inputs.items[i]->id];
}

/* What decides a shape is exempt from compression, and so is all that it is computed from. */
static void mark_what_decides_shapes(const struct exporter *exporter, const struct graph *graph)
{
    bool *marks = shape_marks(exporter, graph);
    for (const struct node *node = graph->last; node; node = node->previous) {
        for (size_t b = 0; b < MOST_BODIES && node->bodies[b]; b++)
            mark_through_body(exporter, node, node->bodies[b], marks);
        if (node->bodies[0] || op_has(node->op, TRAIT_READS_SHAPES_ONLY))
            continue;
        bool feeds_a_shape = false;
        for (size_t i = 0; i < node->output_count; i++)
            feeds_a_shape |= node->outputs[i] && marks[node->outputs[i]->id];
        unsigned shape_inputs = op_def(node->op)->shape_inputs;
        for (size_t i = 0; i < node->input_count; i++, shape_inputs >>= 1)
            if (node->inputs[i] && (feeds_a_shape || shape_inputs & 1))
                marks[node->inputs[i]->id] = true;
    }
}

restride_status blobs_start(struct exporter *exporter)
{
    TRY_ALLOC(exporter->buffers = memory_aligned(2 * (size_t)BUFFER_BYTES));
    TRY(add_shape_marks(exporter, exporter->graph));
    mark_what_decides_shapes(exporter, exporter->graph);
    return RESTRIDE_OK;
}

/* Reads as much from `offset` on as a buffer holds. */
static restride_status read_piece(struct exporter *exporter, const struct constant *constant, size_t offset,
                                  char *buffer, size_t *bytes)
{
    TRY(exporter_check_cancelled(exporter));
    *bytes = (size_t)min_i64(BUFFER_BYTES, (int64_t)(constant->bytes - offset));
    return *bytes ? constant_read(constant, offset, *bytes, buffer) : RESTRIDE_OK;
}

static restride_status compare(struct exporter *exporter, const struct constant *a, const struct constant *b,
                               bool *are_equal)
{
    *are_equal = true;
    for (size_t offset = 0, bytes; a != b && *are_equal && offset < a->bytes; offset += bytes) {
        TRY(read_piece(exporter, a, offset, exporter->buffers, &bytes));
        TRY(read_piece(exporter, b, offset, exporter->buffers + BUFFER_BYTES, &bytes));
        *are_equal = memcmp(exporter->buffers, exporter->buffers + BUFFER_BYTES, bytes) == 0;
    }
    return RESTRIDE_OK;
}

static restride_status compress_if_suitable(struct exporter *exporter, struct blob *blob)
{
    struct float16_survey survey = {0};
    for (size_t offset = 0, bytes; offset < blob->constant->bytes; offset += bytes) {
        TRY(read_piece(exporter, blob->constant, offset, exporter->buffers, &bytes));
        float16_survey_add(&survey, (const float *)exporter->buffers, bytes / sizeof(float));
    }
    if (!float16_suits(&survey))
        return RESTRIDE_OK;
    blob->is_compressed = true;
    blob->type = RESTRIDE_FLOAT16;
    blob->bytes /= 2;
    exporter->compressed_count++;
    return RESTRIDE_OK;
}

/* Only blobs whose keys are equal are compared in full. All fields have one size, so that there is no padding. */
struct blob_key {
    uint64_t hash, bytes, type, may_compress, is_transposed;
    int64_t rank, dims[RESTRIDE_MAX_RANK];
};

static restride_status find_or_add(struct exporter *exporter, const struct blob *wanted, bool may_compress,
                                   bool any_shape, struct blob **blob)
{
    const struct constant *constant = wanted->constant;
    const size_t hashed = (size_t)min_i64(HASHED_BYTES, (int64_t)constant->bytes);
    if (hashed)
        TRY(constant_read(constant, 0, hashed, exporter->buffers));
    struct blob_key key = {
        hash_bytes(exporter->buffers, hashed), constant->bytes, wanted->type, may_compress, wanted->is_transposed,
        any_shape ? -1 : wanted->shape.rank};
    for (int axis = 0; axis < key.rank; axis++)
        key.dims[axis] = wanted->shape.dims[axis];
    bool is_twin = false;
    *blob = map_get_bytes(&exporter->blobs_by_start, &key, sizeof key);
    if (*blob)
        TRY(compare(exporter, (*blob)->constant, constant, &is_twin));
    if (is_twin)
        return RESTRIDE_OK;

    const struct blob_key *kept_key = arena_copy(&exporter->arena, &key, 1, sizeof key);
    TRY_ALLOC(kept_key);
    TRY_ALLOC(*blob = arena_copy(&exporter->arena, wanted, 1, sizeof *wanted));
    (*blob)->bytes = constant->bytes;
    TRY_PUSH(exporter->blobs, &exporter->arena, *blob);
    TRY(map_put_bytes(&exporter->blobs_by_start, &exporter->arena, kept_key, sizeof key, *blob));
    return may_compress ? compress_if_suitable(exporter, *blob) : RESTRIDE_OK;
}

bool blob_can_transpose(const struct value *value)
{
    const restride_shape *shape = &value->tensor.shape;
    return value->constant && value->tensor.type == RESTRIDE_FLOAT32 && shape->rank == 2 && shape->dims[0] > 0 &&
           shape->dims[0] <= BUFFER_BYTES / (int64_t)sizeof(float);
}

struct blob *blob_of_value(struct exporter *exporter, const struct value *value, enum blob_form form)
{
    const struct blob wanted = {value->constant, value->tensor.type, value->tensor.shape,
                                .is_transposed = form == BLOB_TRANSPOSED};
    const bool may_compress = exporter->options->compresses && wanted.type == RESTRIDE_FLOAT32 &&
                              !shape_marks(exporter, exporter->graph)[value->id] && !value->output_count;
    struct blob *blob = NULL;
    if (exporter->status == RESTRIDE_OK)
        exporter_check(exporter, find_or_add(exporter, &wanted, may_compress, form == BLOB_FLAT, &blob));
    return exporter->status == RESTRIDE_OK ? blob : NULL;
}

struct blob *blob_of_data(struct exporter *exporter, restride_type type, const restride_shape *shape, const void *data)
{
    const size_t bytes = elements_bytes(type, shape_count(shape));
    struct constant *constant = exporter_array(exporter, 1, sizeof *constant + bytes);
    if (exporter->status != RESTRIDE_OK)
        return NULL;
    *constant = (struct constant){.bytes = bytes, .data = constant + 1};
    if (bytes)
        memcpy(constant->data, data, bytes);
    struct blob *blob = NULL;
    exporter_check(exporter, find_or_add(exporter, &(struct blob){constant, type, *shape}, false, false, &blob));
    return exporter->status == RESTRIDE_OK ? blob : NULL;
}

void blob_place(struct blob *blob, uint64_t *end)
{
    const size_t alignment = blob->bytes >= HASHED_BYTES ? CACHE_LINE_BYTES : type_bytes(blob->type);
    blob->offset = (uint64_t)round_up((int64_t)*end, (int64_t)alignment);
    *end = blob->offset + blob->bytes;
}

/* Writes a piece from the first buffer. */
static restride_status write_piece(struct exporter *exporter, const struct blob *blob, size_t bytes,
                                   struct file_writer *file)
{
    if (!blob->is_compressed)
        return file_writer_write(file, exporter->buffers, bytes);
    char *narrow = exporter->buffers + BUFFER_BYTES;
    float16_compress((uint16_t *)narrow, (const float *)exporter->buffers, bytes / sizeof(float));
    return file_writer_write(file, narrow, bytes / 2);
}

/* Reads a band of columns at a time, and writes as many of them at once as the buffer holds. */
static restride_status write_columns(struct exporter *exporter, const struct blob *blob, float *band,
                                     struct file_writer *file)
{
    const int64_t rows = blob->shape.dims[0];
    const int64_t columns = blob->shape.dims[1];
    const int64_t column_bytes = rows * (int64_t)sizeof *band;
    float *piece = (float *)exporter->buffers;
    for (int64_t first = 0, width; first < columns; first += width) {
        width = min_i64(BAND_BYTES / column_bytes, columns - first);
        TRY(exporter_check_cancelled(exporter));
        for (int64_t row = 0; row < rows; row++)
            TRY(constant_read(blob->constant, (size_t)(row * columns + first) * sizeof *band,
                              (size_t)width * sizeof *band, band + row * width));
        for (int64_t done = 0, count; done < width; done += count) {
            count = min_i64(BUFFER_BYTES / column_bytes, width - done);
            for (int64_t row = 0; row < rows; row++)
                for (int64_t i = 0; i < count; i++)
                    piece[i * rows + row] = band[row * width + done + i];
            TRY(write_piece(exporter, blob, (size_t)(count * column_bytes), file));
        }
    }
    return RESTRIDE_OK;
}

restride_status blob_write(struct exporter *exporter, const struct blob *blob, struct file_writer *file)
{
    if (blob->is_transposed) {
        float *band = memory_aligned((size_t)min_i64(BAND_BYTES, (int64_t)blob->constant->bytes));
        TRY_ALLOC(band);
        const restride_status status = write_columns(exporter, blob, band, file);
        memory_free(band);
        return status;
    }
    for (size_t offset = 0, bytes; offset < blob->constant->bytes; offset += bytes) {
        TRY(read_piece(exporter, blob->constant, offset, exporter->buffers, &bytes));
        TRY(write_piece(exporter, blob, bytes, file));
    }
    return RESTRIDE_OK;
}

restride_status blob_write_placed(struct exporter *exporter, const struct blob *blob, struct file_writer *file,
                                  uint64_t *end)
{
    static const char zeros[CACHE_LINE_BYTES];
    TRY(file_writer_write(file, zeros, blob->offset - *end));
    *end = blob->offset + blob->bytes;
    return blob_write(exporter, blob, file);
}
