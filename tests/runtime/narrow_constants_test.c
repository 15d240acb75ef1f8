/* Constants of half floats stay narrow in a model that computes in float32. */
#include "ir/tensor/element.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <math.h>

static const char *const types[] = {"float16", "bfloat16"};

static size_t bytes_of_loaded_constants(const struct graph *graph)
{
    size_t bytes = 0;
    for (size_t i = 0; i < graph->values.count; i++) {
        const struct value *value = graph->values.items[i];
        if (value->constant && value->constant->data)
            bytes += value->constant->bytes;
    }
    return bytes;
}

/* Joined weights, reshaped weights and an operand. Small integers are the same in every type, and their sums exact. */
static struct loaded_model load_with(const char *type, const char *rows)
{
    return load_text(
        model_text("input %%x : float32[%s,200]\n"
                   "const %%a : %s[200,1100] = integers(1); const %%b : %s[200,1100] = integers(2)\n"
                   "const %%c : %s[1100,4,25] = integers(3); const %%d : %s[1100] = integers(4)\n"
                   "%%q = Cast(%%a) {to=float32}; %%k = Cast(%%b) {to=float32}\n"
                   "%%e = Cast(%%c) {to=float32}; %%v = Reshape(%%e, [1100,100]); %%s = Cast(%%d) {to=float32}\n"
                   "%%xq = MatMul(%%x, %%q); %%xk = MatMul(%%x, %%k); %%m = Max(%%xq, %%xk); %%p = Mul(%%m, %%s)\n"
                   "%%y = MatMul(%%p, %%v); output %%y",
                   rows, type, type, type, type),
        &(restride_options){.threads = 2});
}

static void require_same_results(struct loaded_model *models, int64_t rows)
{
    restride_tensor results[2];
    for (int i = 0; i < 2; i++) {
        feed(&models[i], &(restride_shape){2, {rows, 200}});
        REQUIRE_OK(restride_request_run(models[i].request));
        REQUIRE_OK(restride_request_output(models[i].request, 0, &results[i]));
    }
    for (size_t i = 0; i < (size_t)rows * 100; i++)
        REQUIRE(restride_tensor_get(&results[0], i) == restride_tensor_get(&results[1], i));
}

static void a_model_with_open_dims_keeps_its_originals_narrow(void)
{
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        struct loaded_model models[] = {load_with(types[t], "n"), load_with("float32", "n")};
        require_same_results(models, 1);
        require_same_results(models, 9);
        REQUIRE(bytes_of_loaded_constants(models[0].model->graph) < 1000);
        REQUIRE(bytes_of_loaded_constants(models[1].model->graph) < 5000);
        unload(&models[0]);
        unload(&models[1]);
    }
}

static void a_static_model_reads_them_too(void)
{
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        struct loaded_model models[] = {load_with(types[t], "3"), load_with("float32", "3")};
        require_same_results(models, 3);
        unload(&models[0]);
        unload(&models[1]);
    }
}

/* In place, and with a count that ends inside a block. */
static void every_float16_widens_to_what_its_fields_say(void)
{
    enum { COUNT = 0x10000 + 7 };
    static union {
        float floats[COUNT];
        uint16_t halves[2 * COUNT];
    } numbers;
    for (int i = 0; i < COUNT; i++)
        numbers.halves[COUNT + i] = (uint16_t)i;
    halves_to_floats(RESTRIDE_FLOAT16, numbers.halves + COUNT, numbers.floats, COUNT);
    for (int i = 0; i < COUNT; i++) {
        const int exponent = i >> 10 & 31, fraction = i & 1023;
        const float actual = numbers.floats[i];
        const float finite = exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : ldexpf((float)fraction, -24);
        REQUIRE((signbit(actual) != 0) == (i >> 15 & 1));
        REQUIRE(exponent < 31 ? fabsf(actual) == finite : fraction ? isnan(actual) : isinf(actual));
    }
}

TEST_MAIN(TEST(a_model_with_open_dims_keeps_its_originals_narrow), TEST(a_static_model_reads_them_too),
          TEST(every_float16_widens_to_what_its_fields_say))
