#include "tests/ir/expect.h"

static void functions_of_one_element(void)
{
    expect_result("%y = Round([0.5,1.5,2.5,-2.5,2.6])", "float32[5] = [0,2,2,-2,3]");
    expect_result("%y = Sqrt([9.0,-1.0])", "float32[2] = [3,nan]");
    expect_result("%y = Erf(1.0)", "float32[] = [0.84270079]");
    expect_result("const %x : float32[4] = [-3,0,nan,2]; %y = Sign(%x)", "float32[4] = [-1,0,nan,1]");
    expect_result("const %x : float16[2] = [nan,inf]; %y = IsNaN(%x)", "bool[2] = [1,0]");
    expect_result("%y = Abs([-9007199254740993,4])", "int64[2] = [9007199254740993,4]");
    expect_result("const %x : int8[2] = [-128,5]; %y = Neg(%x)", "int8[2] = [-128,-5]");
    expect_result("const %x : float32[0,3] = []; %y = Exp(%x)", "float32[0,3] = []");
    expect_error("%y = Sqrt(4)", "input 0 is int64, but must be of a float type");
}

static void cast_truncates_wraps_and_rounds(void)
{
    expect_result("%y = Cast([-1.9,2.9]) {to=int32}", "int32[2] = [-1,2]");
    expect_result("%y = Cast([257,-1]) {to=uint8}", "uint8[2] = [1,255]");
    expect_result("%y = Cast([0.0,0.25]) {to=bool}", "bool[2] = [0,1]");
    expect_result("%h = Cast([2049.0,2051.0,70000.0]) {to=float16}; %y = Cast(%h) {to=float32}",
                  "float32[3] = [2048,2052,inf]");
    expect_result("%u = Cast(-1) {to=uint64}; %y = Cast(%u) {to=float64}", "float64[] = [18446744073709551616]");
}

static void activations(void)
{
    expect_result("const %x : float32[3] = [-1,nan,2]; %y = Relu(%x)", "float32[3] = [0,nan,2]");
    expect_result("%y = Relu([-1,9007199254740993])", "int64[2] = [0,9007199254740993]");
    expect_result("%y = LeakyRelu([-2.0,3.0])", "float32[2] = [-0.02,3]");
    expect_result("%y = Elu([-1.0,3.0]) {alpha=2.0}", "float32[2] = [-1.26424112,3]");
    expect_result("%y = Softplus([0.0,1000.0,-1000.0])", "float32[3] = [0.69314718,1000,0]");
    expect_result("%y = HardSigmoid([-3.0,1.0,3.0])", "float32[3] = [0,0.7,1]");
    expect_result("%y = HardSwish([-4.0,1.5,4.0])", "float32[3] = [0,1.125,4]");
    expect_result("%y = Swish(1.0) {alpha=2.0}", "float32[] = [0.88079708]");
    expect_result("%y = Gelu(1.0)", "float32[] = [0.84134475]");
    expect_result("%y = Gelu(1.0) {approximate=tanh}", "float32[] = [0.84119199]");
}

static void clip_lets_the_maximum_win(void)
{
    expect_result("%y = Clip([1,5,9], _, 6)", "int64[3] = [1,5,6]");
    expect_result("const %x : float32[3] = [0,nan,9]; %y = Clip(%x, 5.0, 2.0)", "float32[3] = [2,nan,2]");
    expect_error("%y = Clip([1,2], [0,0])", "the minimum must be a scalar");
}

static void inputs_broadcast(void)
{
    expect_result("const %a : float32[2,1] = [10,20]; %y = Sub(%a, [1.0,2.0,3.0])", "float32[2,3] = [9,8,7,19,18,17]");
    expect_result("const %c : bool[2,1] = [1,0]; %y = Where(%c, [1,2], 7)", "int64[2,2] = [1,2,7,7]");
    expect_result("const %x : float32[2,2] = [-1,-1,2,-2]; %y = PRelu(%x, [0.5,3.0])", "float32[2,2] = [-0.5,-3,2,-6]");
    expect_result("%s = Add(1.0, [2.0,5.0]); %p = Mul(%s, %s); %y = Div(%p, 2.0)", "float32[2] = [4.5,18]");
    expect_error("%y = Add([1,2], [1,2,3])", "Add \"y\": the shapes [2] and [3] do not broadcast");
    expect_error("%y = Add(1, 1.0)", "input 1 is float32, but input 0 is int64");
    expect_error("%y = PRelu([1.0], [1.0,2.0])", "the slope has the shape [2], which does not broadcast to [1]");
}

static void integers_wrap_at_full_width(void)
{
    expect_result("%y = Add([9007199254740993,9223372036854775807], 1)",
                  "int64[2] = [9007199254740994,-9223372036854775808]");
    expect_result("const %x : uint8[1] = [200]; %y = Mul(%x, %x)", "uint8[1] = [64]");
    expect_result("%y = Div([-7,-9223372036854775808], [2,-1])", "int64[2] = [-3,-9223372036854775808]");
    expect_result("%y = Pow([3,2,-1], [39,-1,-3])", "int64[3] = [4052555153018976267,0,-1]");
    expect_result("%y = Pow(9, 0.5)", "int64[] = [3]");
    expect_result("%a = Cast(-2) {to=uint64}; %b = Cast(2) {to=uint64}; %y = Div(%a, %b)",
                  "uint64[] = [9223372036854775807]");
}

static void remainders_take_the_chosen_sign(void)
{
    expect_result("%y = Mod([-7,7,6], [3,-3,-3])", "int64[3] = [2,-2,0]");
    expect_result("%y = Mod([-7,7], [3,-3]) {fmod=1}", "int64[2] = [-1,1]");
    expect_result("%y = Mod(-5.5, 2.0) {fmod=1}", "float32[] = [-1.5]");
}

static void integer_division_by_zero_is_an_error(void)
{
    expect_error("%y = Div([1,2], [1,0])", "Div \"y\": integer division by zero");
    expect_error("%y = Mod(1, 0)", "integer division by zero");
}

static void comparisons_are_exact_and_nan_spreads(void)
{
    expect_result("%y = Less(9007199254740992, 9007199254740993)", "bool[] = [1]");
    expect_result("%a = Cast(-1) {to=uint64}; %b = Cast(1) {to=uint64}; %y = Greater(%a, %b)", "bool[] = [1]");
    expect_result("const %x : float32[3] = [1,nan,0]; %y = GreaterOrEqual(%x, 1.0)", "bool[3] = [1,0,0]");
    expect_result("const %a : float32[3] = [1,nan,5]; const %b : float32[3] = [nan,2,3]; %y = Min(%a, %b)",
                  "float32[3] = [nan,nan,3]");
    expect_result("const %a : bool[2,1] = [0,1]; const %b : bool[2] = [0,1]; %y = Xor(%a, %b)",
                  "bool[2,2] = [0,1,1,0]");
}

TEST_MAIN(TEST(functions_of_one_element), TEST(cast_truncates_wraps_and_rounds), TEST(activations),
          TEST(clip_lets_the_maximum_win), TEST(inputs_broadcast), TEST(integers_wrap_at_full_width),
          TEST(remainders_take_the_chosen_sign), TEST(integer_division_by_zero_is_an_error),
          TEST(comparisons_are_exact_and_nan_spreads))
