/* The expected values are from ONNX's tables for Cast and the OCP's for the microscaling formats. */
#include "tests/ir/expect.h"

static void expect_cast(const char *from, const char *attrs, const char *expected)
{
    char source[SOURCE_BYTES];
    (void)snprintf(source, sizeof source, "const %%x : %s\n%%n = Cast(%%x) {%s}\n%%y = Cast(%%n) {to=float32}", from,
                   attrs);
    expect_result(source, expected);
}

static void float8_saturates_unless_told_not_to(void)
{
    const char *x = "float32[6] = [464, 465, 1e6, -inf, nan, 0.0009765625]";
    expect_cast(x, "to=float8e4m3fn", "float32[6] = [448, 448, 448, -448, nan, 0]");
    expect_cast(x, "to=float8e4m3fn, saturate=0", "float32[6] = [448, nan, nan, nan, nan, 0]");
    expect_cast(x, "to=float8e4m3fnuz", "float32[6] = [240, 240, 240, -240, nan, 0.0009765625]");
    expect_cast(x, "to=float8e5m2", "float32[6] = [448, 448, 57344, -57344, nan, 0.0009765625]");
    expect_cast(x, "to=float8e5m2, saturate=0", "float32[6] = [448, 448, inf, -inf, nan, 0.0009765625]");
    expect_cast(x, "to=float8e5m2fnuz, saturate=0", "float32[6] = [448, 448, nan, nan, nan, 0.0009765625]");
    expect_cast("int32[2] = [1000, -17]", "to=float8e4m3fn, saturate=0", "float32[2] = [nan, -16]");
    expect_cast("float32[1] = [-1e-9]", "to=float8e4m3fnuz", "float32[1] = [0]");
}

static void powers_of_two_round_as_asked(void)
{
    const char *x = "float32[5] = [1, 1.25, 1.5, 0.7, inf]";
    expect_cast(x, "to=float8e8m0", "float32[5] = [1, 2, 2, 1, 1.7014118e38]");
    expect_cast(x, "to=float8e8m0, round_mode=down", "float32[5] = [1, 1, 1, 0.5, 1.7014118e38]");
    expect_cast(x, "to=float8e8m0, round_mode=nearest, saturate=0", "float32[5] = [1, 1, 2, 0.5, nan]");
}

static void the_smallest_floats_round_ties_to_even(void)
{
    const char *x = "float32[7] = [0.25, 0.75, 2.5, -5, 7.25, 27, inf]";
    expect_cast(x, "to=float4e2m1", "float32[7] = [0, 1, 2, -4, 6, 6, 6]");
    expect_cast(x, "to=float6e2m3", "float32[7] = [0.25, 0.75, 2.5, -5, 7, 7.5, 7.5]");
    expect_cast(x, "to=float6e3m2", "float32[7] = [0.25, 0.75, 2.5, -5, 7, 28, 28]");
}

static void every_code_survives_a_round_trip(void)
{
    for (restride_type type = RESTRIDE_FLOAT8E4M3FN; type <= RESTRIDE_FLOAT6E3M2; type++)
        for (unsigned code = 0; code < 1U << type_bits(type); code++) {
            uint8_t from[4] = {0}, to[4] = {0};
            element_set_code(type, from, 2, code);
            const double value = element_get_double(type, from, 2);
            element_set_narrowed(type, to, 2, value, (struct narrowing){0});
            REQUIRE_THAT(isnan(value) ? isnan(element_get_double(type, to, 2)) : memcmp(from, to, sizeof to) == 0,
                         "code %u of %s", code, type_name(type));
        }
}

static void packing_starts_in_the_lowest_bits(void)
{
    static const struct {
        const char *constant;
        size_t bytes;
        uint8_t packed[4];
    } cases[] = {
        {"const %y : int4[3] = [1, -2, -8]", 2, {0xe1, 0x08}},
        {"const %y : uint2[5] = [1, 2, 3, 0, 3]", 2, {0x39, 0x03}},
        {"const %y : int2[5] = fill(-1)", 2, {0xff, 0x03}},
        {"const %y : float6e2m3[5] = [0.125, 7.5, -1, -7.5, 1]", 4, {0xc1, 0x87, 0xfe, 0x08}},
        {"const %y : float8e5m2[2] = [inf, -1]", 2, {0x7c, 0xbc}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct graph *graph = parsed(cases[i].constant);
        const struct tensor *y = result_of(graph);
        REQUIRE_THAT(tensor_bytes(y) == cases[i].bytes && memcmp(y->data, cases[i].packed, cases[i].bytes) == 0, "%s",
                     cases[i].constant);
        graph_free(graph);
    }
}

static void packed_elements_move_one_by_one(void)
{
    expect_result("const %x : int4[3,3] = [1, 2, 3, -4, -5, -6, 7, -8, 0]\n%y = Transpose(%x)",
                  "int4[3,3] = [1, -4, 7, 2, -5, -8, 3, -6, 0]");
    expect_result("const %x : uint2[3] = [1, 2, 3]\n%y = Pad(%x, [1,2]) {mode=edge}", "uint2[6] = [1, 1, 2, 3, 3, 3]");
}

static void shifts_past_the_width_leave_the_sign(void)
{
    const char *operands = "const %x : int8[5] = [-8, -8, 65, 65, -1]\nconst %n : int8[5] = [1, 8, 1, -1, 100]\n";
    char source[SOURCE_BYTES];
    (void)snprintf(source, sizeof source, "%s%%y = BitShift(%%x, %%n) {direction=RIGHT}", operands);
    expect_result(source, "int8[5] = [-4, -1, 32, 0, -1]");
    (void)snprintf(source, sizeof source, "%s%%y = BitShift(%%x, %%n) {direction=LEFT}", operands);
    expect_result(source, "int8[5] = [-16, 0, -126, 0, 0]");
}

static void bit_cast_keeps_the_bits(void)
{
    expect_result("%y = BitCast([1.0, -2.0]) {to=int32}", "int32[2] = [1065353216, -1073741824]");
    expect_result("const %x : int4[3] = [-1, 2, 7]\n%y = BitCast(%x) {to=float4e2m1}", "float4e2m1[3] = [-6, 1, 6]");
    struct graph *graph = NULL;
    REQUIRE_ERROR(graph_parse("%y = BitCast([1.0]) {to=int64}", NULL, &graph), "float32 has 32 bits, but int64 has 64");
}

TEST_MAIN(TEST(float8_saturates_unless_told_not_to), TEST(powers_of_two_round_as_asked),
          TEST(the_smallest_floats_round_ties_to_even), TEST(every_code_survives_a_round_trip),
          TEST(packing_starts_in_the_lowest_bits), TEST(packed_elements_move_one_by_one),
          TEST(shifts_past_the_width_leave_the_sign), TEST(bit_cast_keeps_the_bits))
