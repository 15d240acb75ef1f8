#include "tests/support/channel_range.h"
#include "tests/support/compare.h"
#include "tests/support/special_values.h"
#include "tests/support/suite.h"

static void require_steps(const struct plan *plan, void *count)
{
    REQUIRE_THAT(count_kernel_steps(plan, "pointwise") == *(size_t *)count, "%zu steps",
                 count_kernel_steps(plan, "pointwise"));
}

static struct comparison in_steps(size_t count)
{
    static size_t expected;
    expected = count;
    return (struct comparison){.inspect = require_steps, .context = &expected};
}

static const struct comparison special = {.expected_kernel = "pointwise", .fill_input = sprinkle_special_values};

static void every_unary_operator(void)
{
    static const char *const nodes[] = {"Abs(%x)",
                                        "Neg(%x)",
                                        "Sign(%x)",
                                        "Ceil(%x)",
                                        "Floor(%x)",
                                        "Round(%x)",
                                        "Reciprocal(%x)",
                                        "Sqrt(%x)",
                                        "Exp(%x)",
                                        "Log(%x)",
                                        "Erf(%x)",
                                        "Sin(%x)",
                                        "Cos(%x)",
                                        "Relu(%x)",
                                        "LeakyRelu(%x) {alpha=0.3}",
                                        "Elu(%x) {alpha=2}",
                                        "Sigmoid(%x)",
                                        "Tanh(%x)",
                                        "Softplus(%x)",
                                        "HardSigmoid(%x)",
                                        "HardSwish(%x)",
                                        "Swish(%x)",
                                        "Gelu(%x)",
                                        "Gelu(%x) {approximate=tanh}",
                                        "Clip(%x, %a, %b)",
                                        "Clip(%x, %b, %a)",
                                        "Clip(%x, _, %b)",
                                        "Clip(%x, %a)",
                                        "Clip(%x, %nan, %nan)"};
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        compare_on_every_isa(model_text("input %%x : float32[7,131]\nconst %%a : float32[] = [-0.5]\n"
                                        "const %%b : float32[] = [1.5]\nconst %%nan : float32[] = [nan]\n"
                                        "%%y = %s\noutput %%y\n",
                                        nodes[i]),
                             &special);
}

static void every_binary_operator_from_either_side(void)
{
    static const char *const ops[] = {"Add", "Sub", "Mul", "Div", "Min", "Max", "Pow", "PRelu"};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        const char *op = ops[i];
        compare_on_every_isa(
            model_text("input %%x : float32[9,77]\ninput %%w : float32[9,77]\n"
                       "input %%column : float32[9,1]\nconst %%k : float32[] = [1.5]\n"
                       "%%a = %s(%%x, %%w)\n%%n = Floor(%%x)\n%%b = %s(%%w, %%n)\n%%c = %s(%%x, %%column)\n"
                       "%%d = %s(%%x, %%k)\n%%m = Abs(%%x)\n%%e = %s(%%m, %%m)\n%%f = %s(%%k, %%w)\n"
                       "output %%a\noutput %%b\noutput %%c\noutput %%d\noutput %%e\noutput %%f\n",
                       op, op, op, op, op, i == COUNT_OF(ops) - 1 ? "Sub" : op),
            &special);
    }
}

static void constant_powers(void)
{
    static const char *const exponents[] = {"float32[] = [2]",  "float32[1] = [3]", "float32[] = [0.5]",
                                            "float32[] = [-1]", "float32[] = [0]",  "int64[] = [5]"};
    for (size_t i = 0; i < COUNT_OF(exponents); i++)
        compare_on_every_isa(
            model_text("input %%x : float32[999]\nconst %%p : %s\n%%y = Pow(%%x, %%p)\noutput %%y\n", exponents[i]),
            &special);
}

static const char *chain_with(const char *shape, const char *side)
{
    return model_text("input %%x : float32[%s]\ninput %%s : float32[%s]\ninput %%r : float32[%s]\n"
                      "%%a = Mul(%%s, %%x)\n%%b = Tanh(%%a)\n%%c = Sub(%%r, %%b)\n%%d = Max(%%c, %%s)\noutput %%d\n",
                      shape, side, shape);
}

static void a_chain_is_one_pass_whatever_is_broadcast(void)
{
    static const char *const sides[] = {"2,21,3,11", "21,1,1", "2,21,1,1", "11", "2,1,3,11", "21,3,11", "3,1", "1"};
    const struct comparison one = in_steps(1);
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        compare_with_reference(chain_with("2,21,3,11", sides[i]), &one);
        compare_in_every_layout(chain_with("2,21,3,11", sides[i]),
                                &(struct comparison){.expected_kernel = "pointwise"});
    }
}

static void every_tail_and_many_items(void)
{
    static const char *const shapes[][2] = {
        {"1", "1"},         {"5,3", "3"},           {"300,8", "8"},           {"70,17", "70,1"},
        {"3,2051", "2051"}, {"1,3,90,91", "3,1,1"}, {"1,40,33,31", "40,1,1"}, {"3,1,5,2,3,9", "5,1,3,1"}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        compare_in_every_layout(chain_with(shapes[i][0], shapes[i][1]), &(struct comparison){0});
}

static void both_operands_may_be_broadcast(void)
{
    compare_in_every_layout("input %x : float32[2,19,1,5]\ninput %w : float32[7,1]\n"
                            "%a = Sub(%x, %w)\n%y = Relu(%a)\noutput %y\n",
                            &special);
}

static void views_are_read_and_written(void)
{
    compare_in_every_layout(model_on_channel_range("3,7", "const %k : float32[3,1] = random(1)\n", "Mul", ", %k)"),
                            &(struct comparison){.options.split = RESTRIDE_SPLIT_VIEW});
    compare_in_every_layout("input %x : float32[2,9,20,20]\ninput %w : float32[20,20]\n"
                            "%t = Transpose(%w) {perm=[1,0]}\n%a = Add(%x, %t)\n"
                            "%u = Transpose(%a) {perm=[0,1,3,2]}\n%y = Sub(%a, %u)\noutput %y\n",
                            &special);
}

static void a_value_used_elsewhere_ends_the_chain(void)
{
    const struct comparison two = in_steps(2);
    compare_on_every_isa("input %x : float32[50]\n%a = Exp(%x)\n%b = Neg(%a)\n%c = Tanh(%b)\n%y = Add(%c, %b)\n"
                         "output %y\n",
                         &two);
    compare_on_every_isa("input %x : float32[50]\n%a = Exp(%x)\n%y = Neg(%a)\noutput %y\noutput %a\n", &two);
}

static void casts_between_the_common_types(void)
{
    static const restride_type types[] = {RESTRIDE_FLOAT32, RESTRIDE_INT32, RESTRIDE_INT64, RESTRIDE_BOOL};
    static const char *const names[] = {"float32", "int32", "int64", "bool"};
    for (size_t from = 0; from < COUNT_OF(types); from++)
        for (size_t to = 0; to < COUNT_OF(types); to++)
            if (from != to)
                compare_on_every_isa(
                    model_text("input %%x : %s[3,701]\n%%y = Cast(%%x) {to=%d}\noutput %%y\n", names[from], types[to]),
                    &(struct comparison){.expected_kernel = "mixed_types", .fill_input = sprinkle_special_values});
}

static void comparisons_and_where_broadcast(void)
{
    static const char *const ops[] = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"};
    static const char *const sides[] = {"2,19,5,7", "19,1,1", "7", "1", "2,1,5,1"};
    const struct comparison mixed = {
        .expected_kernel = "mixed_types", .integer_data = true, .fill_input = sprinkle_special_values};
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        compare_in_every_layout(
            model_text("input %%x : float32[2,19,5,7]\ninput %%s : float32[%s]\n"
                       "input %%n : int64[5,7]\ninput %%m : int64[1]\n"
                       "%%c = %s(%%x, %%s)\n%%y = Where(%%c, %%s, %%x)\n%%z = Where(%%c, %%n, %%m)\n"
                       "output %%c\noutput %%y\noutput %%z\n",
                       sides[i], ops[i]),
            &mixed);
}

TEST_MAIN(TEST(every_unary_operator), TEST(every_binary_operator_from_either_side), TEST(constant_powers),
          TEST(a_chain_is_one_pass_whatever_is_broadcast), TEST(every_tail_and_many_items),
          TEST(both_operands_may_be_broadcast), TEST(views_are_read_and_written),
          TEST(a_value_used_elsewhere_ends_the_chain), TEST(casts_between_the_common_types),
          TEST(comparisons_and_where_broadcast))
