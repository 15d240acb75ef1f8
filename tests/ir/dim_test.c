#include "base/sizes.h"
#include "tests/ir/expect.h"

enum { SYMBOLS = 3, SAMPLES = 12 };

/* An expression, beside its values for several sizes of the symbols as plain integer arithmetic gives them. */
struct sampled {
    int64_t dim;
    int64_t values[SAMPLES];
    bool is_undefined[SAMPLES];
};

static const int64_t sizes[SAMPLES][SYMBOLS] = {{0, 0, 0}, {1, 1, 1}, {1, 2, 3}, {7, 7, 1},  {0, 5, 1},  {4, 0, 9},
                                                {2, 2, 2}, {5, 1, 5}, {9, 4, 0}, {16, 3, 8}, {1, 31, 6}, {13, 12, 11}};

static int64_t next_random(int64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> 33) % limit;
}

static bool apply_to_integers(int64_t operation, int64_t a, int64_t b, int64_t *result)
{
    const int64_t quotient = b ? (int64_t)floor((double)a / (double)b) : 0;
    const int64_t results[] = {a + b, a - b, a * b, quotient, min_i64(a, b), max_i64(a, b), a == 1 ? b : a};
    *result = results[operation];
    if (operation == 6)
        return a >= 0 && b >= 0 && (a == b || a == 1 || b == 1);
    return (operation != 3 || b != 0) && *result > -1000000 && *result < 1000000;
}

static struct sampled random_expression(struct dim_table *table, int depth)
{
    static int64_t (*const operations[])(struct dim_table *, int64_t, int64_t) = {
        dim_add, dim_sub, dim_mul, dim_floor_div, dim_min, dim_max, dim_broadcast};
    static const char *const names[SYMBOLS] = {"a", "b", "c"};
    struct sampled result = {0};
    if (depth == 0 || next_random(5) == 0) {
        const int64_t symbol = next_random(SYMBOLS + 2);
        result.dim = symbol < SYMBOLS ? dim_input_symbol(table, names[symbol]) : next_random(12) - 3;
        for (int i = 0; i < SAMPLES; i++)
            result.values[i] = symbol < SYMBOLS ? sizes[i][symbol] : result.dim;
        return result;
    }
    const struct sampled a = random_expression(table, depth - 1);
    const struct sampled b = random_expression(table, depth - 1);
    const int64_t operation = next_random(COUNT_OF(operations));
    result.dim = operations[operation](table, a.dim, b.dim);
    for (int i = 0; i < SAMPLES; i++)
        result.is_undefined[i] = a.is_undefined[i] || b.is_undefined[i] ||
                                 !apply_to_integers(operation, a.values[i], b.values[i], &result.values[i]);
    return result;
}

static int64_t read_dim(struct dim_table *table, const char *text)
{
    int64_t dim;
    REQUIRE_OK(dim_parse(table, &text, &dim));
    REQUIRE_THAT(!*text, "left over: %s", text);
    return dim;
}

static struct dim_table *table_of_three_symbols(void)
{
    struct dim_table *table = dim_table_create();
    read_dim(table, "a+b+c");
    return table;
}

static void simplifying_keeps_the_value_and_the_sign(void)
{
    struct dim_table *table = table_of_three_symbols();
    int checked = 0;
    for (int round = 0; round < 20000; round++) {
        const struct sampled sampled = random_expression(table, 1 + round % 4);
        for (int i = 0; sampled.dim != DIM_UNKNOWN && i < SAMPLES; i++) {
            if (sampled.is_undefined[i])
                continue;
            REQUIRE_THAT(dim_evaluate(table, sampled.dim, sizes[i]) == sampled.values[i], "round %d", round);
            REQUIRE(sampled.values[i] >= 0 || !dim_is_non_negative(table, sampled.dim));
            checked++;
        }
    }
    REQUIRE(checked > 100000);
    dim_table_free(table);
}

static void printed_dims_read_back(void)
{
    struct dim_table *table = table_of_three_symbols();
    for (int round = 0; round < 3000; round++) {
        const int64_t dim = random_expression(table, 3).dim;
        struct text text = {0};
        char *printed;
        dim_print(table, dim, &text);
        REQUIRE_OK(text_finish(&text, &printed));
        REQUIRE_THAT(read_dim(table, printed) == dim, "%s", printed);
        memory_free(printed);
    }
    dim_table_free(table);
}

static void equal_sizes_have_one_form(void)
{
    static const char *const pairs[][2] = {
        {"(a+b)*(a-b)+b*b", "[a*a]"},
        {"floor_div(a*b*384,b*32*a)", "[12]"},
        {"floor_div((a+c)*b*6,(c+a)*2)", "[3*b]"},
        {"floor_div(3*a*b,2*b)", "[a+floor_div(a,2)]"},
        {"floor_div(floor_div(a-1,2)+1-1,2)+1", "[floor_div(a+3,4)]"},
        {"floor_div(4*a+3,4)", "[a]"},
        {"min(a*b,9223372036854775807)", "[a*b]"},
        {"max(a*b+c,0)", "[a*b+c]"},
        {"min(a+1,a)", "[a]"},
        {"2*a + min(512,min(b,512))", "[2*a+min(b,512)]"},
        {"broadcast(a,1)", "[a]"},
        {"broadcast(a,7)", "[7]"},
        {"broadcast(a,min(a,512))", "[a]"},
        {"broadcast(broadcast(b,a),a)", "[broadcast(a,b)]"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct dim_table *table = table_of_three_symbols();
        expect_dims(table, (int64_t[]){read_dim(table, pairs[i][0])}, 1, pairs[i][1]);
        dim_table_free(table);
    }
}

static void overflow_and_division_by_zero_are_unknown(void)
{
    REQUIRE(dim_add(NULL, INT64_MAX, 1) == DIM_UNKNOWN);
    REQUIRE(dim_sub(NULL, DIM_LOWEST_INTEGER, 1) == DIM_UNKNOWN);
    REQUIRE(dim_mul(NULL, INT64_MAX / 2, 3) == DIM_UNKNOWN);
    REQUIRE(dim_floor_div(NULL, 1, 0) == DIM_UNKNOWN);
    REQUIRE(dim_floor_div(NULL, INT64_MAX, -1) == DIM_UNKNOWN);
    REQUIRE(dim_mul(NULL, DIM_UNKNOWN, 0) == DIM_UNKNOWN);
}

static void expressions_stop_growing(void)
{
    struct dim_table *table = table_of_three_symbols();
    const int64_t a = read_dim(table, "a");
    const int64_t b = read_dim(table, "b");
    int64_t doubling = a;
    int64_t power = a;
    for (int i = 0; i < 100; i++) {
        doubling = dim_min(table, dim_mul(table, doubling, b), dim_add(table, doubling, 1));
        power = dim_mul(table, power, a);
    }
    REQUIRE(doubling == DIM_UNKNOWN && power == DIM_UNKNOWN);
    dim_table_free(table);
}

static void symbols_keep_their_names_and_order(void)
{
    struct dim_table *table = dim_table_create();
    const int64_t dims[] = {dim_input_symbol(table, "past + \"1\""), dim_opaque_symbol(table),
                            dim_input_symbol(table, NULL), dim_input_symbol(table, NULL), DIM_UNKNOWN};
    expect_dims(table, dims, COUNT_OF(dims), "[\"past + \\\"1\\\"\",$0,?0,?1,?]");
    REQUIRE(read_dim(table, "\"past + \\\"1\\\"\"") == dims[0] && read_dim(table, "$0") == dims[1]);
    REQUIRE(dim_input_symbol_count(table) == 3 && dim_input_symbol_index(table, dims[3]) == 2);
    REQUIRE(dim_input_symbol_index(table, dims[1]) == -1 && !dim_name(table, dims[2]));
    const int64_t mixed = dim_add(table, dims[0], dims[1]);
    REQUIRE(!dim_follows_from_inputs(table, mixed) && dim_evaluate(table, mixed, sizes[1]) == DIM_UNKNOWN);
    dim_table_free(table);
}

static void malformed_text_is_refused(void)
{
    char nested[1000] = {0};
    memset(nested, '(', sizeof nested - 1);
    const char *cases[][2] = {{"a+", "expected a dim"},
                              {"min(a)", "expected ','"},
                              {"\"a", "closing quote"},
                              {"99999999999999999999", "too large"},
                              {nested, "nested"}};
    struct dim_table *table = dim_table_create();
    int64_t dim;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REQUIRE_ERROR(dim_parse(table, &cases[i][0], &dim), cases[i][1]);
    dim_table_free(table);
}

TEST_MAIN(TEST(simplifying_keeps_the_value_and_the_sign), TEST(printed_dims_read_back), TEST(equal_sizes_have_one_form),
          TEST(overflow_and_division_by_zero_are_unknown), TEST(expressions_stop_growing),
          TEST(symbols_keep_their_names_and_order), TEST(malformed_text_is_refused))
