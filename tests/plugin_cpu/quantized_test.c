#include "ir/tensor/shape.h"
#include "tests/support/compare.h"
#include "tests/support/suite.h"

/* Bytes of every value, with many at the ends of their range, where a saturating product goes wrong. */
static void fill_bytes(size_t index, restride_tensor *tensor)
{
    static const uint8_t ends[] = {0, 127, 128, 255};
    uint64_t random = index + 1;
    const bool is_byte = tensor->type == RESTRIDE_UINT8 || tensor->type == RESTRIDE_INT8;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        if (is_byte)
            ((uint8_t *)tensor->data)[i] = random >> 63 ? ends[random >> 40 & 3] : (uint8_t)(random >> 48);
        else
            ((float *)tensor->data)[i] = (float)(random >> 54) / 256 - 2;
    }
}

static void compare_on(const char *kernel, const char *text)
{
    compare_on_every_isa(text, &(struct comparison){.fill_input = fill_bytes, .expected_kernel = kernel});
}

static const char *const byte_types[] = {"uint8", "int8"};

/* Over the whole range of the type. */
static const char *random_steps(size_t type)
{
    return type ? "random(1, 128)" : "random(1, 127.9, 128)";
}

static void integer_sums_are_exact_at_every_tail(void)
{
    static const int sizes[][3] = {{1, 1, 1}, {2, 33, 7}, {5, 16, 16}, {7, 601, 17}, {13, 50, 70}, {27, 9, 133}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (size_t b = 0; b < 2; b++) {
            const int rows = sizes[i][0], depth = sizes[i][1], columns = sizes[i][2];
            compare_on("integer_matmul",
                       model_text("input %%a : %s[2,%d,%d]; input %%az : %s[]; input %%bz : %s[%d];"
                                  "input %%v : %s[2,%d,%d]; const %%w : %s[%d,%d] = %s;"
                                  "%%y = MatMulInteger(%%a, %%w, %%az, %%bz); %%z = MatMulInteger(%%a, %%v);"
                                  "output %%y; output %%z",
                                  byte_types[i % 2], rows, depth, byte_types[i % 2], byte_types[b], columns,
                                  byte_types[b], depth, columns, byte_types[b], depth, columns, random_steps(b)));
        }
}

/* Pairs of 64 are the largest that 16 bits hold, and in the last weights only some quads have larger ones. */
static void weights_on_both_sides_of_overflow(void)
{
    static const char *const weights[] = {"fill(64)", "fill(-64)", "fill(65)", "fill(-65)", "random(1, 72)"};
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        compare_on("integer_matmul", model_text("input %%a : uint8[20,400]; const %%w : int8[400,40] = %s;"
                                                "%%y = MatMulInteger(%%a, %%w); output %%y",
                                                weights[i]));
}

static void signed_bytes_are_pooled(void)
{
    compare_on("pool_bytes",
               "input %x : int8[1,9,7,7]; %y = MaxPool(%x) {kernel_shape=[3,3], pads=[1,1,1,1]}; output %y");
}

static void vectors_are_factors_too(void)
{
    compare_on("integer_matmul", "input %a : uint8[3,40]; input %b : int8[40]; input %c : int8[2,40,5];"
                                 "%y = MatMulInteger(%a, %b); %z = MatMulInteger(%b, %c); output %y; output %z");
}

static void sums_beyond_int32_wrap(void)
{
    compare_on("integer_matmul", "input %a : uint8[1,70000]; const %w : uint8[70000,1] = fill(255);"
                                 "%y = MatMulInteger(%a, %w); output %y");
}

static void dynamic_product_has_its_whole_epilogue(void)
{
    static const char *const activations[] = {"Relu", "Gelu"};
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        compare_on("integer_matmul",
                   model_text("input %%x : float32[2,19,45]; input %%r : float32[2,19,83];"
                              "const %%w : int8[45,83] = random(1, 128); const %%ws : float32[83] = random(2, 0.01);"
                              "const %%bias : float32[83] = random(3); %%q, %%s, %%z = DynamicQuantizeLinear(%%x);"
                              "%%m = MatMulInteger(%%q, %%w, %%z); %%f = Cast(%%m) {to=float32}; %%k = Mul(%%s, %%ws);"
                              "%%p = Mul(%%f, %%k); %%b = Add(%%p, %%bias); %%t = Add(%%b, %%r); %%y = %s(%%t);"
                              "output %%y",
                              activations[i]));
}

static void convolutions_pad_with_the_zero_point(void)
{
    static const char *const cases[][3] = {
        {"2,19,7,6", "21,19,3,3", "pads=[1,2,0,1]"},
        {"1,40,9,8", "70,40,1,1", "group=1"},
        {"1,3,9,8", "5,3,1,1", "strides=[2,2]"},
        {"2,6,20", "4,3,5", "group=2, dilations=[2], auto_pad=SAME_LOWER"},
        {"1,2,4,5,4", "3,2,2,3,2", "pads=[1,0,1,0,1,3], strides=[1,2,1]"},
        {"2,77,6,5", "77,1,3,3", "group=77, pads=[1,1,1,1], strides=[1,2]"},
        {"1,4,3,1", "8,1,2,1", "group=4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t type = 0; type < 2; type++)
            compare_on("integer_conv",
                       model_text("input %%x : %s[%s]; input %%xz : %s[]; input %%v : uint8[%s];"
                                  "input %%vz : uint8[]; const %%w : int8[%s] = random(1, 128);"
                                  "%%y = ConvInteger(%%x, %%w, %%xz) {%s}; %%z = ConvInteger(%%x, %%v, _, %%vz) {%s};"
                                  "output %%y; output %%z",
                                  byte_types[type], cases[i][0], byte_types[type], cases[i][1], cases[i][1],
                                  cases[i][2], cases[i][2]));
}

/* The scales are powers of two, so that the floats of the reference are exact too. */
static void convolution_between_conversions_requantizes(void)
{
    compare_in_every_layout(
        "input %x : uint8[1,16,5,5]; input %z : uint8[]; const %w : int8[19,16,3,3] = random(1, 128);"
        "const %b : float32[19] = integers(2); %f = DequantizeLinear(%x, 0.125, %z);"
        "%v = DequantizeLinear(%w, 0.015625); %c = Conv(%f, %v, %b) {pads=[1,1,1,1]};"
        "%y = QuantizeLinear(%c, 4.0) {output_dtype=3}; output %y",
        &(struct comparison){.fill_input = fill_bytes, .expected_kernel = "integer_conv"});
}

static void conversions_round_ties_to_even_and_saturate(void)
{
    for (size_t type = 0; type < 2; type++)
        compare_in_every_layout(
            model_text("input %%x : float32[2,19,3,11]; input %%z : %s[]; input %%a : %s[2,19,3,11];"
                       "%%q = QuantizeLinear(%%x, 0.0078125, %%z); %%d = DequantizeLinear(%%a, 0.3, %%z);"
                       "%%e = DequantizeLinear(%%q, 0.7); %%s = Add(%%d, %%e); %%r = Relu(%%s);"
                       "%%t = QuantizeLinear(%%r, 0.9, %%z); %%y = DequantizeLinear(%%t, 0.9, %%z);"
                       "output %%q; output %%y",
                       byte_types[type], byte_types[type]),
            &(struct comparison){.fill_input = fill_bytes, .expected_kernel = "requantize"});
}

static void conversions_read_strided_columns(void)
{
    compare_on("requantize", "input %x : float32[30,4]; %c = Slice(%x, [1], [2], [1]);"
                             "%q = QuantizeLinear(%c, 0.01); output %q");
}

static void dynamic_quantization_finds_the_range_of_all_pieces(void)
{
    static const int counts[] = {1, 15, 67, 40001};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        compare_on_every_isa(model_text("input %%x : float32[%d]; %%q, %%s, %%z = DynamicQuantizeLinear(%%x);"
                                        "output %%q; output %%s; output %%z",
                                        counts[i]),
                             &(struct comparison){.expected_kernel = "dynamic_quantize", .tolerance = 1e-9});
}

static void narrow_weights_serve_one_row_and_many(void)
{
    static const struct {
        const char *type, *steps;
    } weights[] = {{"uint2", "1.9, 2"}, {"int2", "2"},           {"uint4", "7.9, 8"},
                   {"int4", "8"},       {"uint8", "127.9, 128"}, {"int8", "128"}};
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        for (int transposed = 0; transposed < 2; transposed++)
            compare_on("weight_only_matmul",
                       model_text("input %%x : float32[2,45]; input %%m : float32[7,45]; input %%r : float32[2,83];"
                                  "const %%w : %s[%s] = random(1, %s); const %%s : float32[249] = random(2, 0.1);"
                                  "const %%z : float32[%d] = random(3, 2); const %%b : float32[83] = random(4);"
                                  "%%y = WeightOnlyMatMul(%%x, %%w, %%b, %%r, %%s, %%z)"
                                  " {block_size=16, transpose_b=%d, activation=Relu};"
                                  "%%t = WeightOnlyMatMul(%%m, %%w, %%b, _, %%s, %%z) {block_size=16, transpose_b=%d};"
                                  "%%u = WeightOnlyMatMul(%%x, %%w, _, _, 0.5) {block_size=45, transpose_b=%d};"
                                  "output %%y; output %%t; output %%u",
                                  weights[i].type, transposed ? "83,45" : "45,83", weights[i].steps, i % 3 ? 249 : 1,
                                  transposed, transposed, transposed));
}

static void large_weights_are_packed_in_pieces(void)
{
    for (int transposed = 0; transposed < 2; transposed++)
        compare_on("weight_only_matmul",
                   model_text("input %%x : float32[1,401]; input %%a : uint8[1,401];"
                              "const %%w : int4[401,401] = random(1, 8); const %%v : int8[401,401] = random(2, 128);"
                              "%%y = WeightOnlyMatMul(%%x, %%w) {block_size=401, transpose_b=%d};"
                              "%%z = QuantizedMatMul(%%a, %%v) {transpose_b=%d}; output %%y; output %%z",
                              transposed, transposed));
}

static void dynamic_convolution_has_its_whole_epilogue(void)
{
    compare_in_every_layout(
        "input %x : float32[2,6,19,17]; input %r : float32[2,10,19,17]; const %w : int8[10,3,3,3] = random(1, 128);"
        "const %ws : float32[10,1,1] = random(2, 0.01); const %bias : float32[10,1,1] = random(3);"
        "%q, %s, %z = DynamicQuantizeLinear(%x); %m = ConvInteger(%q, %w, %z) {group=2, pads=[1,1,1,1]};"
        "%f = Cast(%m) {to=float32}; %k = Mul(%s, %ws); %p = Mul(%f, %k); %b = Add(%p, %bias); %t = Add(%b, %r);"
        "%y = HardSwish(%t); output %y",
        &(struct comparison){.expected_kernel = "integer_conv"});
}

static void activation_comes_before_requantizing(void)
{
    compare_on("integer_matmul",
               "input %a : int8[9,40]; const %w : int8[40,70] = random(1, 128);"
               "%m = QuantizedMatMul(%a, %w, _, _, 0.125) {activation=LeakyRelu, activation_alpha=0.25};"
               "%y = QuantizeLinear(%m, 64.0) {output_dtype=3}; output %y");
}

static void fill_positive(size_t index, restride_tensor *tensor)
{
    (void)index;
    for (int64_t i = 0; i < shape_count(&tensor->shape); i++)
        ((float *)tensor->data)[i] += 2.001F;
}

/* Steps that use little of their range, and long sums of positive inputs. */
static void a_single_row_loses_no_digits_to_the_zero_point(void)
{
    static const struct {
        const char *type, *steps, *zero;
        int depth, block;
    } cases[] = {
        {"int8", "2", "_", 741, 741},       {"int8", "2", "_", 741, 32},    {"uint8", "2, 250", "250.0", 741, 300},
        {"uint8", "2, 2", "2.0", 741, 741}, {"int4", "1", "_", 741, 741},   {"uint4", "1, 13", "13.0", 741, 200},
        {"int8", "128", "_", 8191, 8191},   {"int4", "7", "_", 8191, 8191},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        compare_on_every_isa(
            model_text("input %%x : float32[1,%1$d]; const %%w : %2$s[%1$d,19] = random(1, %3$s);"
                       "%%y = WeightOnlyMatMul(%%x, %%w, _, _, 0.5, %4$s) {block_size=%5$d}; output %%y",
                       cases[i].depth, cases[i].type, cases[i].steps, cases[i].zero, cases[i].block),
            &(struct comparison){.fill_input = fill_positive, .expected_kernel = "weight_only_matmul"});
}

static void a_single_row_may_hold_outliers_and_infinities(void)
{
    static const char *const types[] = {"int4[45,83] = random(1, 2)", "uint8[45,83] = random(1, 2, 2)"};
    for (uint64_t seed = 1; seed <= 24; seed++)
        compare_on_every_isa(
            model_text("input %%x : float32[2,45]; const %%w : %s; const %%s : float32[3,83] = random(2, 0.1);"
                       "%%d = DequantizeLinear(%%w, %%s) {axis=0, block_size=16}; %%y = MatMul(%%x, %%d); output %%y",
                       types[seed % 2]),
            &(struct comparison){
                .special_values = seed, .weighs_rounding = true, .expected_kernel = "weight_only_matmul"});
}

TEST_MAIN(TEST(large_weights_are_packed_in_pieces), TEST(dynamic_convolution_has_its_whole_epilogue),
          TEST(activation_comes_before_requantizing), TEST(integer_sums_are_exact_at_every_tail),
          TEST(weights_on_both_sides_of_overflow), TEST(signed_bytes_are_pooled), TEST(vectors_are_factors_too),
          TEST(sums_beyond_int32_wrap), TEST(dynamic_product_has_its_whole_epilogue),
          TEST(convolutions_pad_with_the_zero_point), TEST(convolution_between_conversions_requantizes),
          TEST(conversions_round_ties_to_even_and_saturate), TEST(conversions_read_strided_columns),
          TEST(dynamic_quantization_finds_the_range_of_all_pieces), TEST(narrow_weights_serve_one_row_and_many),
          TEST(a_single_row_may_hold_outliers_and_infinities), TEST(a_single_row_loses_no_digits_to_the_zero_point))
