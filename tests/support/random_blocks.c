/* Random pieces like the blocks of real networks. Single nodes would seldom add up to the chains that kernels fuse. */
#include "tests/support/random_pieces.h"

#include "ir/tensor/shape.h"

/* Each of these goes from the first name to the second. */
#define ACTIVATION(from, to) to " = <Identity|Relu|Relu|HardSwish|LeakyRelu|Sigmoid>(" from "); "
#define PROLOGUE(from, to)                                                                                             \
    "<" to " = Identity(" from ")|" to " = Identity(" from ")|const @k : float32[$c] = random($s, 0.4, 1); "           \
    "@n = BatchNormalization(" from ", @k, @k, @k, @k); " to " = <Relu|Identity>(@n)|" to " = Relu(" from ")>; "
#define WINDOW "{strides=<[1,1]|[1,1]|[2,2]|[1,2]>, pads=<[1,1,1,1]|[1,1,1,1]|[0,0,1,1]|[0,0,0,0]>"
#define BIAS "const @b : float32[$k] = random($s); "
#define FIRST_CONV(to)                                                                                                 \
    PROLOGUE("$x", "@p")                                                                                               \
    BIAS "<const @w : float32[$k,$c,1,1] = random($s, 0.3); @c = Conv(@p, @w<|, @b>)|"                                 \
         "const @w : float32[$k,$c,3,3] = random($s, 0.1); @c = Conv(@p, @w, @b) " WINDOW "}>; " ACTIVATION("@c", to)
#define DEPTHWISE(from, channels, to)                                                                                  \
    "const @u : float32[" channels ",1,<3,3|3,3|5,5|2,3>] = random($s, 0.4); @d = Conv(" from ", @u) " WINDOW          \
    ", group=" channels "}; " ACTIVATION("@d", to)
#define PROJECTION(from, channels)                                                                                     \
    "const @v : float32[$c," channels ",1,1] = random($s, 0.3); <@ = Conv(" from ", @v)|@r = Conv(" from ", @v); "     \
    "@ = Add(@r, $z)>"
#define EPILOGUE "<@ = Identity(@c)|@ = Relu(@c)|@r = Add(@c, $z); @ = <Relu|Identity>(@r)>"

static const char *const image_blocks[] = {
    FIRST_CONV("@a") DEPTHWISE("@a", "$k", "@e") PROJECTION("@e", "$k"),
    FIRST_CONV("@a") DEPTHWISE("@a", "$k", "@e") "@ = Identity(@e)",
    DEPTHWISE("$x", "$c", "@e") PROJECTION("@e", "$c"),
    FIRST_CONV("@a") "@ = <MaxPool|AveragePool>(@a) " WINDOW ", kernel_shape=<[2,2]|[3,3]>, ceil_mode=<0|1>}",
    FIRST_CONV("@a") "@ = Concat(<$x, @a|@a, $j>) {axis=1}",
    BIAS "const @w : float32[$k,$c,3,3] = random($s, 0.1); @c = Conv($x, @w<|, @b>) "
         "{pads=<[1,1,1,1]|[0,0,0,0]|[2,0,1,2]|[2,2,2,2], dilations=[2,2]|[1,3,1,3], dilations=[1,3]>}; " EPILOGUE,
    "const @w : float32[<8|9|16>,$c,5,5] = random($s, 0.06); @c = Conv($x, @w) {pads=<[2,2,2,2]|[0,1,3,2]>}; " EPILOGUE,
    "@g = Gather($x, [1,3,5,7,0,2,4,-1]) {axis=1}; const @w : float32[$k,8,<1,1|3,3>] = random($s, 0.2); "
    "@c = Conv(@g, @w) {auto_pad=<VALID|SAME_UPPER>}; <" EPILOGUE "|" DEPTHWISE("@c", "$k", "@e") "@ = Identity(@e)>",
    "const @w : float32[$k,$c,1,1] = random($s, 0.3); @a = Conv($x, @w); @c = Concat($x, @a) {axis=1}; @b = Tanh($z); "
    "@ = Concat($x, @a, <@b|@c|$j>) {axis=1}; ^ = Relu(@c)",
    "@a = Relu($z); @c = Concat($x, @a) {axis=1}; @n = Shape($x) {end=1}; @h = Shape($x) {start=2}; @s = Shape(@c); "
    "@g = Concat(@n, <[2,$c]|[$c,2]>, @h) {axis=0}; @r = Reshape(@c, @g) {allowzero=1}; @t = Transpose(@r) "
    "{perm=[0,2,1,3,4]}; "
    "@m = Reshape(@t, @s) {allowzero=1}; <@l, @u = Split(@m) {axis=1}|@l = Slice(@m, [0], [$c], [1]); @u = Slice(@m, "
    "[$c], [999], [1])>; "
    "const @w : float32[$k,$c,1,1] = random($s, 0.3); @v = Conv(@u, @w); <@ = Concat(@l, @v) {axis=1}|@ = Relu(@l); ^ "
    "= Relu(@v)>",
    "@t = Transpose($x) {perm=[0,2,3,1]}; @u = Transpose($z) {perm=[0,2,3,1]}; const @k : float32[$c] = random($s); "
    "@m = <Add(@t, <@u|@k|$y>)|Concat(@t, @u) {axis=<-1|1|0>}|Pad(@t, [0,1,0,<0|2>,0,0,1,0])|PRelu(@t, @k)|"
    "Pad(@t, [1,2], _, [<1|-1>]) {mode=edge}|Reduce<Mean|Max>(@t, <[1,2]|[-1]|[1]>)|LayerNormalization(@t, @k, @k) "
    "{epsilon=0.01}|"
    "Softmax(@t)>; <@ = Transpose(@m) {perm=[0,3,1,2]}|@, ^ = Split(@m) {axis=<1|3>}|@ = ReduceSum(@m, [<1|2|1,2>]) "
    "{keepdims=0}|"
    "@a, @b = Split(@m) {axis=3}; @ = Transpose(@a) {perm=[0,3,1,2]}; ^ = Transpose(@b) {perm=[0,<3,1|1,3>,2]}>",
    "const @k : float32[$c,1,1] = random($s); @m = ReduceMean($x, [1]); @d = Sub($x, @m); @p = Pow(@d, 2.0); "
    "@v = ReduceMean(@p, [1]); @e = Add(@v, 0.01); @s = Sqrt(@e); @n = Div(@d, @s); @a = Mul(@k, @n); @ = Add(@a, @k)",
    FIRST_CONV(
        "@a") "const @e : float32[$k] = random($s, 0.4, 1); const @g : float32[<$k,1,1|1,$k,1,1|1|1,1,1,1,1>] = "
              "random($s, 0.4, <1|-1>); "
              "@m = <Mul|Div|Sub|Add>(<@c, @g|@a, @g>); @ = <Sub(@g, @m)|BatchNormalization(@m, @b, @b, @b, @e)>",
};

static const char *const line_blocks[] = {
    "const @w : float32[$l,$k] = random($s, 0.2); const @b : float32[$k] = random($s); @f = Reshape($x, [-1,$l]); "
    "@m = MatMul(@f, @w); @a = <Add(@m, @b)|Relu(@m)>; @r = Reshape(@a, [<-1,$c|$c,-1>,$k]); @ = <Gelu(@r)|Add(@r, "
    "$y)>",
    BIAS "@p = <LeakyRelu|Identity>($x); const @w : float32[$k,$c,<3|4|5|7|11>] = random($s, 0.1); "
         "@c = Conv(@p, @w<|, @b>) {dilations=[<1|1|2|3|5>], pads=[<0|1|3|9|25>,<0|2|5|15>]}; " EPILOGUE,
    "@p = LeakyRelu($x); const @w : float32[$c,$c,7] = random($s, 0.1); "
    "@c = Conv(@p, @w) {<pads=[3,3]|dilations=[3], pads=[9,9]>}; @ = Add(@c, <$x|$z|@p>)",
    "const @w : float32[$c,<$k|1>,<4|8|16>] = random($s, 0.1); "
    "@ = ConvTranspose($x, @w) {strides=[<2|4|8>], pads=[<0|1|4>,<0|2|4>]}",
    "const @w : float32[$l,8] = random($s, 0.2); const @u : float32[$l,8] = random($s, 0.2); @q = MatMul($x, @w); "
    "@k = MatMul($x, @u); @a = Reshape(@q, [0,0,2,4]); @b = Reshape(@k, [0,0,2,4]); @h = Transpose(@a) "
    "{perm=[0,2,1,3]}; "
    "@t = Transpose(@b) {perm=[0,2,3,1]}; @p = MatMul(@h, @t); @m = Mul(@p, 0.5); @s = Softmax(@m); @o = MatMul(@s, "
    "@h); "
    "@r = Transpose(@o) {perm=[0,2,1,3]}; @ = Reshape(@r, [0,0,8])",
};

bool write_block(struct generator *generator)
{
    const restride_shape *shape = main_operand(generator)->shapes;
    text_append(&generator->pattern, shape->rank == 3 ? line_blocks[random_below(generator, COUNT_OF(line_blocks))]
                                                      : image_blocks[random_below(generator, COUNT_OF(image_blocks))]);
    bool fits = shape->rank == 3 || shape->rank == 4;
    for (int run = 0; run < generator->model->run_count; run++)
        fits &= shape[run].dims[1] >= 8 && shape[run].dims[1] <= 96;
    return fits;
}

/* Appends a Conv of @p with the window and the stride that Winograd's kernels take. It defines @c. */
static bool append_wide_conv(struct generator *generator, const char *elements)
{
    const restride_shape *shape = main_operand(generator)->shapes;
    const int taps = shape->rank == 3 ? RANDOM_ITEM(generator, 3, 5, 7, 11) : RANDOM_ITEM(generator, 3, 3, 3, 5);
    text_format(&generator->pattern,
                shape->rank == 3 ? "const @w : float32[$k,$c,%1$d] = %2$s; @c = Conv(@p, @w) {pads=[%3$d,<%3$d|0>], "
                                   "dilations=[<1|1|3>]}; "
                                 : "const @w : float32[$k,$c,%1$d,%1$d] = %2$s; @c = Conv(@p, @w) "
                                   "{pads=[%3$d,%3$d,<%3$d,%3$d|0,1>]<|||, dilations=[2,2]>}; ",
                taps, elements, taps / 2);
    return (shape->rank == 3 || shape->rank == 4) && shape->dims[1] <= 48;
}

bool write_wide_conv(struct generator *generator)
{
    text_append(&generator->pattern, "@p = <Identity|Identity|LeakyRelu|Relu>($x); ");
    const bool fits = append_wide_conv(generator, "random($s, 0.1)");
    text_append(&generator->pattern, EPILOGUE);
    return fits;
}

/* Whole numbers under a filter of small integers, whose sums must be exact. */
bool write_counting_conv(struct generator *generator)
{
    text_append(&generator->pattern, "<@g = Greater($x, 0.0); @p = Cast(@g) {to=float32}|@n = IsNaN($x); "
                                     "@g = Where(@n, 0.0, $x); @l = Clip(@g, -9.0, 9.0); @p = Round(@l)>; ");
    const bool fits = append_wide_conv(generator, "<fill(1)|integers($s)>");
    text_append(&generator->pattern, "@ = <Cast(@c) {to=int32}|Floor(@c)|Equal(@c, 0.0)>");
    return fits;
}
