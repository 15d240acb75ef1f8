#include "ir/tensor/element.h"
#include "ir/tensor/shape.h"
#include "plugin_cpu/kernels/pointwise/mixed.h"
#include "tests/support/compare.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"

#include <math.h>

/* Numbers of both signs and of every size, many of them small enough to be equal or to serve as shifts. */
static void fill_widely(size_t index, restride_tensor *tensor)
{
    uint64_t random = index + 1;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const int64_t number = (int64_t)random >> (i < 200 || i % 2 ? 60 : 12 + (random >> 20) % 48);
        if (type_is_float(tensor->type))
            element_set_double(tensor->type, tensor->data, i, (double)number * 0.75);
        else
            element_set_int(tensor->type, tensor->data, i, number);
    }
}

static const struct comparison exactly = {
    .expected_kernel = "mixed_types", .tolerance = 1e-300, .fill_input = fill_widely};

static void casts_between_all_common_types(void)
{
    static const char *const types[] = {"float32", "int32", "int64", "bool", "uint8", "int8", "float16", "bfloat16"};
    for (size_t from = 0; from < COUNT_OF(types); from++)
        for (size_t to = 0; to < COUNT_OF(types); to++) {
            struct comparison comparison = exactly;
            if (strcmp(types[to], "bfloat16") == 0 && (from == 1 || from == 2))
                comparison.expected_kernel = "reference";
            if (from != to)
                compare_on_every_isa(
                    model_text("input %%x : %s[3,433]\n%%y = Cast(%%x) {to=%s}\noutput %%y\n", types[from], types[to]),
                    &comparison);
        }
}

enum { CODES = 1 << 16 };

static void check_half_type(enum isa isa, enum span_type span_type, restride_type type)
{
    static uint16_t codes[CODES], narrowed[CODES];
    static float wide[CODES], probes[CODES];
    const struct mixed_kernels *kernels = mixed_kernels_for(isa);
    for (int i = 0; i < CODES; i++)
        codes[i] = (uint16_t)i;
    kernels->cast[span_type][SPAN_FLOAT32]((const void *[]){codes}, wide, CODES);
    for (int i = 0; i < CODES; i++) {
        const double want = element_get_double(type, codes, i);
        REQUIRE_THAT(wide[i] == want || (isnan(want) && isnan(wide[i])), "code %d on %s", i, isa_name(isa));
    }
    /* Each number, the tie above it, and the floats on either side of that. */
    for (int probe = 0; probe < 4; probe++) {
        for (int i = 0; i < CODES; i++) {
            const double step =
                i && isinf(wide[(i + 1) % CODES]) ? wide[i] - wide[i - 1] : wide[(i + 1) % CODES] - wide[i];
            const float tie = (float)(wide[i] + step / 2);
            probes[i] = (const float[]){wide[i], tie, nextafterf(tie, 0), nextafterf(tie, 2 * tie)}[probe];
        }
        kernels->cast[SPAN_FLOAT32][span_type]((const void *[]){probes}, narrowed, CODES);
        for (int i = 0; i < CODES; i++) {
            uint16_t want;
            element_set_double(type, &want, 0, probes[i]);
            REQUIRE_THAT(isnan(probes[i]) ? isnan(element_get_double(type, narrowed, i)) : narrowed[i] == want,
                         "%a as %s on %s", probes[i], type_name(type), isa_name(isa));
        }
    }
}

static void half_floats_round_every_tie_to_even(void)
{
    for (enum isa isa = 0; isa < ISA_COUNT; isa++)
        if (isa_is_available(isa)) {
            check_half_type(isa, SPAN_FLOAT16, RESTRIDE_FLOAT16);
            check_half_type(isa, SPAN_BFLOAT16, RESTRIDE_BFLOAT16);
        }
}

static void require_no_reference(const struct plan *plan, void *context)
{
    (void)context;
    for (size_t i = 0; i < plan->steps.count; i++)
        REQUIRE_THAT(plan->steps.items[i].kind != STEP_REFERENCE, "%s is on the reference", plan->steps.items[i].op);
}

static void compare_nodes(const char *type, const char *const *nodes, size_t count)
{
    struct text text = {0};
    text_format(&text, "input %%x : %s[2,5,3,37]\ninput %%w : %s[5,1,37]\ninput %%c : bool[3,1]\n", type, type);
    text_format(&text, "const %%one : %s[] = [1]\nconst %%low : %s[] = [0]\n", type, type);
    for (size_t i = 0; i < count; i++)
        text_format(&text, "%%y%zu = %s\noutput %%y%zu\n", i, nodes[i], i);
    struct comparison comparison = exactly;
    comparison.inspect = require_no_reference;
    const char *model = model_text("%s", text.chars);
    text_free(&text);
    compare_in_every_layout(model, &comparison);
}

static void integers_wrap_and_compare(void)
{
    static const char *const types[] = {"int32", "int64", "uint8", "int8"};
    static const char *const nodes[] = {"Add(%x, %w)",
                                        "Sub(%w, %x)",
                                        "Mul(%x, %w)",
                                        "Min(%x, %w)",
                                        "Max(%x, %w)",
                                        "Neg(%x)",
                                        "Equal(%x, %w)",
                                        "Less(%x, %w)",
                                        "LessOrEqual(%x, %w)",
                                        "Greater(%x, %w)",
                                        "GreaterOrEqual(%x, %one)",
                                        "BitwiseAnd(%x, %w)",
                                        "BitwiseOr(%x, %w)",
                                        "BitwiseXor(%x, %w)",
                                        "BitwiseNot(%x)",
                                        "BitShift(%x, %w) {direction=LEFT}",
                                        "BitShift(%w, %x) {direction=RIGHT}",
                                        "Clip(%x, %low, %one)",
                                        "Clip(%x, %one, %low)",
                                        "Clip(%x, %one)",
                                        "Clip(%x, _, %one)",
                                        "Where(%c, %x, %w)"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        compare_nodes(types[i], nodes, COUNT_OF(nodes));
}

static void only_a_positive_constant_divides_without_a_check(void)
{
    static const char *const nodes[] = {"Div(%x, 7)", "Mod(%x, 7)", "Mod(%x, 7) {fmod=1}", "Abs(%x)"};
    compare_nodes("int64", nodes, COUNT_OF(nodes));
    compare_with_reference("input %x : int64[40,2]\n%y = Div(%x, [3,-1])\noutput %y",
                           &(struct comparison){.expected_kernel = "reference"});
}

static void logic_and_choices(void)
{
    static const char *const nodes[] = {"Where(%c, %x, %w)", "And(%x, %w)",   "Or(%x, %c)",
                                        "Xor(%x, %w)",       "Equal(%x, %w)", "Not(%x)"};
    compare_nodes("bool", nodes, COUNT_OF(nodes));
    compare_nodes("float16", nodes, 1);
    compare_on_every_isa("input %x : float32[999]\n%y = IsNaN(%x)\noutput %y",
                         &(struct comparison){.expected_kernel = "mixed_types", .fill_input = sprinkle_special_values});
}

static void a_condition_for_each_row_chooses_whole_rows(void)
{
    static const char *const types[] = {"uint8", "float16", "float32", "int64"};
    static const char *const other_shapes[] = {"", "9,1", "2,3,9,1100"};
    for (size_t i = 0; i < COUNT_OF(types) * COUNT_OF(other_shapes); i++) {
        const char *type = types[i % COUNT_OF(types)];
        compare_on_every_isa(
            model_text("input %%c : bool[2,1,9,1]; input %%x : %s[2,3,9,1100]; input %%w : %s[%s]\n"
                       "%%y = Where(%%c, %%x, %%w); %%z = Where(%%c, %%w, %%x); output %%y; output %%z\n",
                       type, type, other_shapes[i / COUNT_OF(types)]),
            &(struct comparison){.expected_kernel = "mixed_types", .tolerance = 1e-300});
    }
}

/* These sizes put parts and rows in the middle of bytes. */
static void packed_tensors_move_in_any_plan(void)
{
    static const char *const types[] = {"int4", "uint2", "float6e3m2", "float8e5m2"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const char *text =
            model_text("input %%f : float32[1,9,3,5]\n%%r = Relu(%%f)\n%%x = Cast(%%r) {to=%s}\n"
                       "%%t = Transpose(%%x) {perm=[0,2,3,1]}\n%%a, %%b = Split(%%t, [2,7]) {axis=3}\n"
                       "%%j = Concat(%%b, %%a) {axis=3}\n%%s = Slice(%%j, [1], [4], [2])\n"
                       "%%p = Pad(%%s, [0,1,0,1,0,0,1,0])\n%%v = Reshape(%%p, [1,-1,1])\n%%e = Expand(%%v, [3,1,1])\n"
                       "%%g = Gather(%%e, [5,0,17]) {axis=1}\n%%y = Cast(%%j) {to=float32}\n"
                       "output %%y\noutput %%g\noutput %%v\noutput %%p\noutput %%a\noutput %%a as \"again\"\n",
                       types[i]);
        compare_in_every_layout(text, &(struct comparison){0});
        compare_with_reference(text, &(struct comparison){.options.strided_outputs = true});
        for (uint64_t seed = 1; seed < 10; seed++)
            compare_with_reference(text, &(struct comparison){.scramble = seed});
    }
}

TEST_MAIN(TEST(casts_between_all_common_types), TEST(half_floats_round_every_tie_to_even),
          TEST(integers_wrap_and_compare), TEST(only_a_positive_constant_divides_without_a_check),
          TEST(logic_and_choices), TEST(a_condition_for_each_row_chooses_whole_rows),
          TEST(packed_tensors_move_in_any_plan))
