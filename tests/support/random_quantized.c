/* The random pieces that quantise, in the forms that quantisation tools write. */
#include "tests/support/random_pieces.h"

#include <string.h>

/* Powers of two make ties of coarse inputs, which an odd zero point must not round the other way. */
#define SCALE "<0.03125|0.5|0.0625|0.023|0.11>"
#define ZERO_POINT(shape) "<uint8[" shape "] = fill(<0|128|77|3|255>)|int8[" shape "] = fill(<0|0|-128|-5|33>)>"

/* Quantises `from` to @<name>q, with the scale @<name>s and the zero point @<name>z. */
#define QUANTIZE(from, name)                                                                                           \
    "const " name "s : float32[] = [" SCALE "]; const " name                                                           \
    "z : " ZERO_POINT("") "; " name "q = QuantizeLinear(" from ", " name "s, " name "z); "
#define DEQUANTIZE(name, to) to " = DequantizeLinear(" name "q, " name "s, " name "z); "
#define PAIR(from, name) QUANTIZE(from, name) DEQUANTIZE(name, name)
#define REQUANTIZED "<@ = Identity(@r)|@u = <Identity|Relu>(@r); " QUANTIZE("@u", "@o") DEQUANTIZE("@o", "@") ">"

/* Defines @wq and @wz, which has the shape `zeros`. */
#define BYTE_WEIGHTS(shape, zeros)                                                                                     \
    "<const @wq : int8[" shape "] = random($s, 127); const @wz : int8[" zeros "] = <fill(0)|random($s, 9)>|"           \
    "const @wq : uint8[" shape "] = random($s, 127, 128); const @wz : uint8[" zeros "] = random($s, 9, 128)>; "
/* Defines @w, with one scale or one for each of the `count` items of `axis`. */
#define WEIGHTS(shape, count, axis)                                                                                    \
    "<" BYTE_WEIGHTS(shape, "") "@w = DequantizeLinear(@wq, 0.002, @wz)|" BYTE_WEIGHTS(                                \
        shape, count) "const @ws : float32[" count "] = random($s, 0.001, 0.002); "                                    \
                      "@w = DequantizeLinear(@wq, @ws, @wz) {axis=" axis "}>; "
#define BIAS(count)                                                                                                    \
    "<const @b : float32[" count "] = random($s)|const @bq : int32[" count "] = random($s, 9000); "                    \
    "@b = DequantizeLinear(@bq, 0.0001)>; "
#define WINDOW_1D "strides=[<1|1|2>], pads=[<0|1>,<0|2>]"
#define WINDOW_2D "strides=<[1,1]|[1,1]|[2,2]|[1,2]>, pads=<[1,1,1,1]|[0,0,0,0]|[0,1,2,1]>"
#define FILTER "$k,$c,<1,1|3,3|2,3>"
#define SCALED_SUMS "@f = Cast(@m) {to=float32}; @t = Mul(@as, 0.002); @ = Mul(@f, @t)"

/* Each reads @x, and some @y, which broadcasts with it. */
/* clang-format off */
static const char *const on_any_values[] = {
    PAIR("@x", "@a") "@ = <Identity|Relu|Sigmoid|Transpose>(@a)",
    "const @s : float32[$n] = <random($s, 0.01, 0.03)|fill(0.5)>; <const @z : uint8[$n] = random($s, 100, 128)|"
    "const @z : int8[$n] = random($s, 100)>; @q = QuantizeLinear(@x, @s, @z) {axis=$a}; "
    "@ = DequantizeLinear(@q, @s, @z) {axis=$a}",
    PAIR("@x", "@a") PAIR("@y", "@b") "@r = <Add|Add|Mul|Sub>(@a, @b); " REQUANTIZED,
    PAIR("@x", "@a") "@n = Neg(@x); " PAIR("@n", "@b") "@r = Concat(@a, @b<|, @a>) {axis=$a}; " REQUANTIZED,
    PAIR("@x", "@a") "@r = <Flatten(@a) {axis=$a}|Transpose(@a)|MaxPool(@a) {kernel_shape=[2,2]}>; "
    "@q = QuantizeLinear(@r, @as, @az); @ = DequantizeLinear(@q, @as, @az)",
    PAIR("@x", "@a") "@r = <<Max|Average>Pool(@a) {<kernel_shape=[3,3], " WINDOW_2D "|kernel_shape=[3], " WINDOW_1D ">}|"
    "ReduceMean(@a, [-2,-1])>; " REQUANTIZED,
    PAIR("@x", "@a") WEIGHTS("$l,$k", "$k", "1") BIAS("$k") "@m = MatMul(@a, @w); @r = <Identity(@m)|Add(@m, @b)>; "
    REQUANTIZED,
    PAIR("@x", "@a") WEIGHTS(FILTER, "$k", "0") BIAS("$k") "@r = Conv(@a, @w<|, @b>) {" WINDOW_2D "}; " REQUANTIZED,
    PAIR("@x", "@a") WEIGHTS("$k,$c,<1|3|5>", "$k", "0") BIAS("$k") "@r = Conv(@a, @w<|, @b>) {" WINDOW_1D "}; "
    REQUANTIZED,
    PAIR("@x", "@a") WEIGHTS("$c,1,3,3", "$c", "0") BIAS("$c") "@r = Conv(@a, @w<|, @b>) {group=$c, " WINDOW_2D "}; "
    REQUANTIZED,
    PAIR("@x", "@a") "@g = Sigmoid(@a); " PAIR("@g", "@b") "@r = Mul(@a, @b); " REQUANTIZED,
    PAIR("@x", "@a") "@g = ReduceMean(@a, [-2,-1]); " PAIR("@g", "@b") "@r = <Mul|Add>(@a, @b); " REQUANTIZED,
    PAIR("@x", "@a") "@r = Resize(@a, _, [1.0,1.0,<2.0|0.5>,<2.0|1.5>]); " REQUANTIZED,
    PAIR("@x", "@a") WEIGHTS("$c,$c,3,3", "$c", "0") "@c = Conv(@a, @w) {pads=[1,1,1,1]}; " PAIR("@c", "@d")
    "@r = <Add(@a, @d)|Add(@d, @a)|MaxPool(@d) {kernel_shape=[2,2]}|Concat(@d, @a) {axis=1}>; " REQUANTIZED,
};

/* A step that rounding had moved would change all of these results, or make an integer uncertain. */
static const char *const on_exact_values[] = {
    QUANTIZE("@x", "@a") "@ = <Identity(@aq)|Transpose(@aq)|MaxPool(@aq) {kernel_shape=[2,2]}>",
    QUANTIZE("@x", "@a") BYTE_WEIGHTS("$l,$k", "<|$k>") "@m = MatMulInteger(@aq, @wq<|, @az|, @az, @wz>); "
    "<@ = Identity(@m)|" SCALED_SUMS ">",
    QUANTIZE("@x", "@a") BYTE_WEIGHTS(FILTER, "<|$k>") "@m = ConvInteger(@aq, @wq<|, @az|, @az, @wz>) {" WINDOW_2D "}; "
    "<@ = Identity(@m)|" SCALED_SUMS ">",
    "@aq, @as, @az = DynamicQuantizeLinear(@x); " BYTE_WEIGHTS("$l,$k", "<|$k>")
    "@m = MatMulInteger(@aq, @wq, @az<|, @wz>); " SCALED_SUMS,
    "@aq, @as, @az = DynamicQuantizeLinear(@x); <" DEQUANTIZE("@a", "@") "|" BYTE_WEIGHTS(FILTER, "")
    "@m = ConvInteger(@aq, @wq, @az<|, @wz>) {" WINDOW_2D "}; " SCALED_SUMS ">",
};
/* clang-format on */

/* ONNX does not say what a NaN is quantised to. */
static void append_operands(struct generator *generator, const char *pattern)
{
    const bool has_nans = may_hold_nans(generator);
    text_append(&generator->pattern, has_nans ? "@xn = IsNaN($x); @x = Where(@xn, 0.0, $x); " : "@x = Identity($x); ");
    if (strstr(pattern, "@y"))
        text_append(&generator->pattern, has_nans ? "@yi = Identity($y); @yn = IsNaN(@yi); @y = Where(@yn, 0.0, @yi); "
                                                  : "@y = Identity($y); ");
}

bool write_quantized(struct generator *generator)
{
    const bool is_exact = main_operand(generator)->is_exact && random_below(generator, 2);
    const char *pattern = is_exact ? on_exact_values[random_below(generator, COUNT_OF(on_exact_values))]
                                   : on_any_values[random_below(generator, COUNT_OF(on_any_values))];
    append_operands(generator, pattern);
    text_append(&generator->pattern, pattern);
    return true;
}

/* Floats times weights that are large enough to stay quantised. A single row has a kernel of its own. */
bool write_quantized_weights(struct generator *generator)
{
    text_append(
        &generator->pattern,
        "<const @u : float32[$l,64] = random($s, 0.3); @m = MatMul($x, @u)|@f = Reshape($x, [1,-1]); "
        "@p = Pad(@f, [0,0,0,192]); @h = Slice(@p, [0], [<64|64|192>], [1]); @m = Reshape(@h, [-1,64])>; "
        "<" WEIGHTS("64,67", "67", "1") "|const @wq : <int4[64,67] = random($s, 7)|uint4[64,67] = random($s, 7, 8)>; "
                                        "const @ws : float32[2,67] = random($s, 0.03); @w = DequantizeLinear(@wq, @ws) "
                                        "{axis=0, block_size=32}; >"
                                        "@ = MatMul(@m, @w)");
    return true;
}
