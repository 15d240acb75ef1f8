/* A model with open dims holds its weights once, packed, and can read every element back from there. */
#include "frontend/text/parse.h"
#include "ir/tensor/shape.h"
#include "plugin_cpu/isa.h"
#include "tests/support/compare.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"

#include <stdlib.h>
#include <string.h>

#define INPUT_AND_WEIGHTS(input, weights) "input %x : " input "; const %w : " weights "\n"

static const struct layer {
    const char *text;
    restride_shape shape;
} layers[] = {
    {INPUT_AND_WEIGHTS("float32[n,301]", "float32[301,77] = random(1)") "%y = MatMul(%x, %w)", {2, {5, 301}}},
    {INPUT_AND_WEIGHTS("float32[n,301]", "float32[77,301] = random(1)") "%y = MatMul(%x, %w) {transpose_b=1}",
     {2, {50, 301}}},
    {INPUT_AND_WEIGHTS("float32[n,301]", "float32[301,77] = integers(1)") "%y = MatMul(%x, %w)", {2, {5, 301}}},
    {INPUT_AND_WEIGHTS("uint8[n,301]", "int8[301,77] = random(1, 127)") "%y = MatMulInteger(%x, %w)", {2, {5, 301}}},
    {INPUT_AND_WEIGHTS("uint8[n,301]", "uint8[301,77] = random(1, 127, 128)") "%y = MatMulInteger(%x, %w)",
     {2, {5, 301}}},
    {INPUT_AND_WEIGHTS("uint8[n,21,9,9]",
                       "int8[35,21,3,3] = random(1, 127)") "%y = ConvInteger(%x, %w) {strides=[2,2]}",
     {4, {1, 21, 9, 9}}},
    {INPUT_AND_WEIGHTS("float32[n,22,9,9]", "float32[38,11,3,2] = random(1)") "%y = Conv(%x, %w) {group=2}",
     {4, {1, 22, 9, 9}}},
    {INPUT_AND_WEIGHTS("float32[n,21,9,9]",
                       "float32[21,19,2,2] = random(1)") "%y = ConvTranspose(%x, %w) {strides=[2,2]}",
     {4, {1, 21, 9, 9}}},
    {INPUT_AND_WEIGHTS("float32[n,1,30]", "float32[1,84,30] = random(1)") "const %r : float32[1,84,21] = random(2)\n"
                                                                          "%y = LSTM(%x, %w, %r) {hidden_size=21}",
     {3, {4, 1, 30}}},
};

static const struct value *weights_of(const struct graph *graph)
{
    for (size_t i = 0; i < graph->values.count; i++)
        if (strcmp(graph->values.items[i]->name, "w") == 0)
            return graph->values.items[i];
    fail_test(__FILE__, __LINE__, "there are no weights");
}

static void require_same_elements(const struct constant *packed, const struct value *original)
{
    const size_t bytes = packed->bytes, unit = original->tensor.type == RESTRIDE_FLOAT32 ? sizeof(float) : 1;
    char *read = malloc(bytes);
    REQUIRE(read);
    /* In pieces that start and end anywhere in a row. */
    for (size_t done = 0, piece = unit; done < bytes; done += piece, piece += 13 * unit)
        REQUIRE_OK(constant_read(packed, done, piece < bytes - done ? piece : bytes - done, read + done));
    const bool are_same = memcmp(read, original->tensor.data, bytes) == 0;
    free(read);
    REQUIRE(are_same);
}

static void require_held_once(const char *nodes, const restride_shape *shape, enum isa isa)
{
    const char *text = model_text("%s; output %%y", nodes);
    struct graph *original;
    REQUIRE_OK(graph_parse(text, NULL, &original));
    struct loaded_model loaded = load_text(text, &(restride_options){.isa = isa_name(isa), .threads = 2});
    const struct constant *packed = weights_of(loaded.model->graph)->constant;
    REQUIRE_THAT(packed->is_replaced && !packed->data, "the original is held in %s", text);
    require_same_elements(packed, weights_of(original));
    const size_t bytes_after_loading = loaded.model->target.derived->total;
    feed(&loaded, shape);
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE_THAT(loaded.model->target.derived->total == bytes_after_loading, "a run packed again in %s", text);
    unload(&loaded);
    graph_free(original);
}

static void each_layer_finds_its_form_and_gives_its_weights_back(void)
{
    for (enum isa isa = 0; isa < ISA_COUNT; isa++)
        for (size_t i = 0; isa_is_available(isa) && i < COUNT_OF(layers); i++)
            require_held_once(layers[i].text, &layers[i].shape, isa);
}

/* With the offset, every column has a floor taken out. */
static void so_do_weights_in_blocks(void)
{
    static const char *const weights[] = {"int4[%s] = random(1, 7)", "uint4[%s] = random(1, 4, 11)",
                                          "uint2[%s] = random(1, 1.9, 2)", "int8[%s] = random(1, 127)",
                                          "uint8[%s] = random(1, 50, 200)"};
    for (size_t i = 0; i < 2 * COUNT_OF(weights); i++) {
        const bool is_transposed = i % 2;
        char constant[64], nodes[512];
        (void)snprintf(constant, sizeof constant, weights[i / 2], is_transposed ? "77,320" : "320,77");
        (void)snprintf(nodes, sizeof nodes,
                       "input %%x : float32[n,320]; const %%w : %s; const %%s : float32[%s] = random(2)\n"
                       "%%y = WeightOnlyMatMul(%%x, %%w, _, _, %%s) {block_size=16, transpose_b=%d}",
                       constant, is_transposed ? "77,20" : "20,77", is_transposed);
        for (enum isa isa = 0; isa < ISA_COUNT; isa++)
            if (isa_is_available(isa))
                require_held_once(nodes, &(restride_shape){2, {3, 320}}, isa);
    }
}

static void weights_with_other_readers_stay(void)
{
    struct loaded_model loaded = load_text("input %x : float32[n,64]; const %w : float32[64,64] = random(1, 1e-40)\n"
                                           "%y = MatMul(%x, %w); %z = Concat(%y, %w) {axis=0}; output %z",
                                           NULL);
    const struct value *weights = weights_of(loaded.model->graph);
    REQUIRE(weights->tensor.data && *(const float *)weights->tensor.data != 0);
    unload(&loaded);
}

static void other_forms_derive_from_the_packed_one(void)
{
    const char *text = "input %x : float32[n,24,h,h]; const %w : float32[40,24,3,3] = random(1)\n"
                       "%y = Conv(%x, %w) {pads=[1,1,1,1]}; output %y";
    const restride_shape shapes[] = {{4, {1, 24, 2, 2}}, {4, {2, 24, 28, 28}}};
    const restride_node_override overrides[] = {{"y", .kernel = "winograd_4x3"}, {"y", .kernel = "conv_direct"}};
    const struct comparison comparisons[] = {
        {.options.threads = 2},
        {.options = {.overrides = &overrides[0], .override_count = 1}},
        {.options = {.overrides = &overrides[1], .override_count = 1}},
    };
    compare_at_shapes(text, (struct run_shapes){shapes, COUNT_OF(shapes)}, comparisons, COUNT_OF(comparisons));
}

TEST_MAIN(TEST(each_layer_finds_its_form_and_gives_its_weights_back), TEST(so_do_weights_in_blocks),
          TEST(weights_with_other_readers_stay), TEST(other_forms_derive_from_the_packed_one))
