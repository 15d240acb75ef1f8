/* The random pieces that make NaNs and infinities, or must step around them. */
#include "tests/support/random_pieces.h"

#define SPECIAL "const @v : float32[] = [<-inf|-inf|-3.4028235e38|-3.4028235e38|inf|nan|1e30|-10000>]; "
/* Defines @k, a constant in which a share of the elements is @v. */
#define SPECIAL_CONSTANT(shape)                                                                                        \
    "const @r : float32[" shape "] = random($s); @l = Less(@r, <-0.8|0.0>); @k = Where(@l, @v, <@r|0.0>); "

/* clang-format off */
static const char *const patterns[] = {
    "@ = <Sqrt|Log|Log1p|Expm1|Cos|Atan|Asin|Acos|Sinh|Cosh|Asinh|Acosh|Atanh>($x)",
    "@a = Abs($x); @ = <Reciprocal(@a)|Div($y, @a)|Pow(@a, <$y|-0.5|-2.0>)|Pow(<2.0|0.5>, $x)>",
    "@ = Pow($x, <0.0|0.5|1.5|2.0|3.0|4.0>)",
    SPECIAL SPECIAL_CONSTANT("<$l|$c,1|$c,1,1>") "@ = <Add|Sub|Mul|Max|Min|PRelu>($x, @k)",
    SPECIAL "@ = <Pad($x, [<1|2>,<0|1>], @v, [$a])|Clip($x, <@v|_, @v>)|<Max|Min|Mul|Add>($x, @v)|Mul($x, 0.0)>",
    SPECIAL SPECIAL_CONSTANT("$l") "@m = Add($x, @k); <@ = <Softmax|LogSoftmax|ReduceLogSumExp>(@m)|"
    "@p = Softmax(@m) {axis=$a}; @n = IsNaN(@p); @ = Where(@n, 0.0, @p)>",
};
/* clang-format on */

bool write_special(struct generator *generator)
{
    text_append(&generator->pattern, patterns[random_below(generator, COUNT_OF(patterns))]);
    return generator->model->takes_special_values;
}

/* The mask hides some keys, the later ones, or all of them from the first queries, as in a left-padded batch. */
bool write_masked_attention(struct generator *generator)
{
    text_append(
        &generator->pattern,
        "@t = Transpose($z) {perm=<[1,0]|[0,2,1]|[0,1,3,2]>}; @p = MatMul($x, @t); @q = Mul(@p, 0.125); "
        "@d = Shape($x); @n = Gather(@d, -2); @j = Range(0, @n, 1); @i = Unsqueeze(@j, [1]); "
        "<@h = Less(@j, <1|3>)|@h = Greater(@j, @i)|@e = Less(@j, <1|3>); @f = Greater(@j, @i); @h = Or(@e, @f)>; "
        "const @v : float32[] = [<-inf|-inf|-3.4028235e38|-10000>]; @k = Where(@h, @v, 0.0); @m = Add(@q, @k); "
        "<@s = Softmax(@m)|@w = Softmax(@m); @g = IsNaN(@w); @s = Where(@g, 0.0, @w)>; @ = MatMul(@s, $z)");
    return generator->model->takes_special_values;
}

/* ONNX leaves open what integer a NaN or a number out of range becomes. */
bool write_cast_to_integer(struct generator *generator)
{
    text_append(&generator->pattern,
                may_hold_nans(generator) ? "@n = IsNaN($x); @f = Where(@n, 1.0, $x); " : "@f = Identity($x); ");
    text_append(&generator->pattern,
                "@c = Clip(@f, 0.0, 100.0); @ = Cast(@c) {to=<int32|int32|int64|uint8|int8|bool>}");
    return true;
}

/* The float16 results are exact or infinite, and whatever reads them must see which. */
bool write_half_overflow(struct generator *generator)
{
    generator->model->overflows_halves = true;
    text_append(&generator->pattern,
                "@c = Clip($x, -7.0, 7.0); @r = Round(@c); @h = Cast(@r) {to=float16}; const @k : float16[] = [32768]; "
                "const @i : float16[] = [inf]; <@m = Mul(@h, @k)|@p = Mul(@h, @k); @m = Add(@p, @p)>; "
                "<@ = Cast(@m) {to=float<32|64>}|@a = Abs(@m); @ = <Equal|Less>(@a, @i)><|; ^ = Identity(@m)>");
    return true;
}
