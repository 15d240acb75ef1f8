#include "base/arena.h"
#include "ir/tensor/element.h"
#include "plugin_cpu/kernels/copy/copy.h"
#include "tests/support/suite.h"

#include <stdlib.h>

enum { FILLER = 0xa5 };

struct host {
    struct arena arena;
    restride_task task;
    int task_count;
};

static uint64_t seed = 1;

static int64_t below(int64_t limit)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(seed >> 33) % limit;
}

static void *allocate(void *host, size_t bytes)
{
    return arena_aligned(&((struct host *)host)->arena, bytes, 64);
}

static restride_status add_task(void *context, const restride_task *task)
{
    struct host *host = context;
    host->task = *task;
    host->task_count++;
    return RESTRIDE_OK;
}

static restride_device *device_for(enum isa isa)
{
    restride_device *device;
    restride_device_traits traits;
    REQUIRE_OK(device_create(&(restride_device_options){.threads = 2, .isa = isa_name(isa)}, &device, &traits));
    return device;
}

static void run_copy(restride_device *device, size_t count, const restride_desc *pairs, void *const *operands)
{
    struct host host = {0};
    REQUIRE_OK(bind_copy(device, count, pairs, &(restride_binder){sizeof(restride_binder), &host, allocate, add_task}));
    REQUIRE(host.task_count == 1);
    REQUIRE_OK(device_run_task(device, &host.task, operands));
    arena_free(&host.arena);
}

/* Any order of axes, with gaps, reversals and blocks; in a source also broadcasts. */
static restride_desc random_desc(restride_type type, const restride_shape *shape, bool is_source)
{
    restride_desc desc = {.type = type, .shape = *shape};
    if (shape->rank >= 2 && below(2)) {
        desc.block = below(2) ? 8 : 16;
        desc.first_lane = below(2) ? (int32_t)below(desc.block) : 0;
    }
    int order[RESTRIDE_MAX_RANK] = {0};
    const bool is_shuffled = below(2);
    for (int i = 0; i < shape->rank; i++) {
        const int64_t other = is_shuffled ? below(i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t stride = desc.block ? desc.block : 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        const int axis = order[i];
        stride += below(8) ? 0 : 1 + below(3);
        desc.strides[axis] = below(10) ? stride : -stride;
        if (is_source && !below(12))
            desc.strides[axis] = 0;
        else
            stride *=
                axis == 1 && desc.block ? ceil_div(shape->dims[1] + desc.first_lane, desc.block) : shape->dims[axis];
    }
    return desc;
}

/* Memory that ends with the descriptor's outermost elements, so that a sanitizer sees any step beyond. */
struct buffer {
    unsigned char *memory, *origin;
    size_t bytes;
};

static struct buffer buffer_for(const restride_desc *desc)
{
    int64_t index[RESTRIDE_MAX_RANK] = {0}, lowest = 0, highest = 0;
    do {
        lowest = min_i64(lowest, desc_offset(desc, index));
        highest = max_i64(highest, desc_offset(desc, index));
    } while (shape_next_index(&desc->shape, index));
    const size_t size = type_bytes(desc->type), bytes = (size_t)(highest - lowest + 1) * size;
    unsigned char *memory = malloc(bytes);
    REQUIRE(memory);
    return (struct buffer){memset(memory, FILLER, bytes), memory + (size_t)-lowest * size, bytes};
}

static void check_pairs(restride_device *device, size_t count, const restride_desc *pairs)
{
    struct buffer buffers[3][2];
    void *operands[6];
    for (size_t i = 0; i < 2 * count; i++) {
        struct buffer *buffer = &buffers[i / 2][i % 2];
        *buffer = buffer_for(&pairs[i]);
        operands[i] = buffer->origin;
        for (size_t k = 0; i % 2 == 0 && k < buffer->bytes; k++)
            buffer->memory[k] = (unsigned char)below(256);
    }
    run_copy(device, count, pairs, operands);
    for (size_t i = 0; i < count; i++) {
        const restride_desc *from = &pairs[2 * i], *to = from + 1;
        const struct buffer expected = buffer_for(to);
        const int64_t size = (int64_t)type_bytes(to->type);
        int64_t index[RESTRIDE_MAX_RANK] = {0};
        do {
            memcpy(expected.origin + desc_offset(to, index) * size,
                   buffers[i][0].origin + desc_offset(from, index) * size, (size_t)size);
        } while (shape_next_index(&to->shape, index));
        REQUIRE_THAT(memcmp(expected.memory, buffers[i][1].memory, expected.bytes) == 0,
                     "%s %s, blocks %d to %d, on %s", type_name(to->type), shape_text(&to->shape).chars, from->block,
                     to->block, isa_name(device->isa));
        free(expected.memory);
        free(buffers[i][0].memory);
        free(buffers[i][1].memory);
    }
}

static void on_every_isa(void (*check)(restride_device *device))
{
    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        if (isa_is_available(isa)) {
            restride_device *device = device_for(isa);
            check(device);
            device_destroy(device);
        }
    }
}

static void check_random_pairs(restride_device *device)
{
    static const restride_type types[] = {RESTRIDE_FLOAT32, RESTRIDE_INT32, RESTRIDE_UINT8, RESTRIDE_FLOAT16,
                                          RESTRIDE_INT64};
    for (int round = 0; round < 500; round++) {
        const size_t count = 1 + (size_t)below(3);
        restride_desc pairs[6];
        for (size_t i = 0; i < count; i++) {
            const restride_type type = types[below(COUNT_OF(types))];
            restride_shape shape = {(int32_t)below(6)};
            for (int axis = 0; axis < shape.rank; axis++)
                shape.dims[axis] = 1 + below(axis == 1 || shape.rank < 4 ? 40 : 5);
            pairs[2 * i] = random_desc(type, &shape, true);
            pairs[2 * i + 1] = random_desc(type, &shape, false);
        }
        check_pairs(device, count, pairs);
    }
}

static void random_descriptors_copy_their_elements_and_nothing_else(void)
{
    on_every_isa(check_random_pairs);
}

static void check_layouts(restride_device *device)
{
    static const restride_shape shapes[] = {{4, {1, 3, 61, 67}}, {4, {2, 83, 9, 15}}, {3, {2, 48, 3}}, {3, {1, 7, 17}}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        for (restride_layout from = FIRST_LAYOUT; from <= LAST_LAYOUT; from++)
            for (restride_layout to = FIRST_LAYOUT; to <= LAST_LAYOUT; to++)
                check_pairs(device, 1,
                            (restride_desc[]){desc_dense(RESTRIDE_FLOAT32, &shapes[i], from),
                                              desc_dense(RESTRIDE_FLOAT32, &shapes[i], to)});
}

static void every_layout_copies_to_every_other(void)
{
    on_every_isa(check_layouts);
}

/* Large enough to be streamed. */
static void check_large_split(restride_device *device)
{
    enum { PARTS = 4, ROWS = 1201, WIDTH = 81 + 3 + 2430 + 700 };
    static const int64_t widths[PARTS] = {81, 3, 2430, 700};
    int32_t *whole = malloc(sizeof(int32_t[2][ROWS][WIDTH]));
    REQUIRE(whole);
    for (int32_t i = 0; i < 2 * ROWS * WIDTH; i++)
        whole[i] = i;
    restride_desc pairs[2 * PARTS];
    void *operands[2 * PARTS];
    for (int64_t i = 0, first = 0; i < PARTS; first += widths[i++]) {
        pairs[2 * i] = pairs[2 * i + 1] =
            desc_dense(RESTRIDE_INT32, &(restride_shape){2, {ROWS, widths[i]}}, RESTRIDE_LAYOUT_PLANAR);
        pairs[2 * i].strides[0] = WIDTH;
        operands[2 * i] = whole + first;
        operands[2 * i + 1] = whole + ROWS * (WIDTH + first);
    }
    run_copy(device, PARTS, pairs, operands);
    int64_t wrong = 0;
    for (int64_t i = 0, first = 0; i < PARTS; first += widths[i++])
        for (int64_t row = 0; row < ROWS; row++)
            for (int64_t k = 0; k < widths[i]; k++)
                wrong += ((int32_t *)operands[2 * i + 1])[row * widths[i] + k] != row * WIDTH + first + k;
    free(whole);
    REQUIRE(wrong == 0);
}

static void a_large_split_is_one_task(void)
{
    on_every_isa(check_large_split);
}

static void costs_rank_contiguous_then_runs_then_transposing(void)
{
    restride_device *device = device_for(ISA_PORTABLE);
    const restride_shape shape = {4, {1, 64, 30, 30}};
    restride_desc dense[LAST_LAYOUT + 1];
    for (restride_layout layout = FIRST_LAYOUT; layout <= LAST_LAYOUT; layout++) {
        dense[layout] = desc_dense(RESTRIDE_FLOAT32, &shape, layout);
        const restride_desc odd = desc_dense(RESTRIDE_FLOAT32, &(restride_shape){3, {2, 21, 5}}, layout);
        REQUIRE(stride_cost(device, &dense[layout]) == 0 && stride_cost(device, &odd) == 0);
    }
    const restride_desc *last = &dense[RESTRIDE_LAYOUT_CHANNELS_LAST];
    const double runs = copy_cost(device, last, &dense[RESTRIDE_LAYOUT_BLOCKED8]);
    REQUIRE(copy_cost(device, last, last) < runs && runs < copy_cost(device, last, &dense[RESTRIDE_LAYOUT_PLANAR]));

    const restride_desc gaps = {RESTRIDE_FLOAT32, {2, {256, 64}}, {1000, 1}};
    const restride_desc aliased = {RESTRIDE_FLOAT32, {2, {256, 64}}, {1024, 1}};
    REQUIRE(stride_cost(device, &gaps) > 0 && stride_cost(device, &gaps) < stride_cost(device, &aliased));
    REQUIRE(stride_cost(device, &aliased) < copy_cost(device, &aliased, &gaps));
    device_destroy(device);
}

TEST_MAIN(TEST(random_descriptors_copy_their_elements_and_nothing_else), TEST(every_layout_copies_to_every_other),
          TEST(a_large_split_is_one_task), TEST(costs_rank_contiguous_then_runs_then_transposing))
