/* What is converted loads again and gives the same results, or else is refused by name. */
#include "tests/support/compare.h"
#include "tests/support/suite.h"
#include "tests/support/temp_folder.h"

#include <string.h>
#include <unistd.h>

static void expect_same_in_ir(const char *text, const restride_shape *shapes, size_t run_count)
{
    static const char *path;
    if (!path)
        path = temp_path("model.xml");
    REQUIRE_THAT(convert_text(text, path), "%s\n%s", status_message(), text);
    const struct comparison comparison = {.options.threads = 1, .converted_path = path};
    compare_at_shapes(text, (struct run_shapes){shapes, run_count}, &comparison, 1);
}

static restride_status convert(const char *text, const char *path)
{
    const restride_convert_options options = {sizeof options, path};
    return restride_convert(temp_file("source.rir", text, strlen(text)), NULL, &options, NULL);
}

static void expect_refusal(const char *text, const char *name, const char *message)
{
    const char *path = temp_path(name);
    const restride_status status = convert(text, path);
    REQUIRE(status == RESTRIDE_UNSUPPORTED);
    REQUIRE_ERROR(status, message);
    REQUIRE(access(path, F_OK) != 0);
}

static void ranks_need_not_be_known(void)
{
    static const char *const nodes[] = {
        "%y = Gather(%x, [1,-1]) {axis=-2}",
        "%y = ArgMax(%x) {axis=-1, keepdims=0, select_last_index=1}",
        "%y, %i = TopK(%x, [2]) {axis=-1}",
        "%first, %y = Split(%x) {axis=-1}",
        "%y = Tile(%x, [2,3])",
        "%y = Pad(%x, [1,2], _, [-1])",
        "%y = Unique(%x) {axis=0}",
        "%y = MatMul(%x, %x) {transpose_b=1}",
        "const %i : int64[1,2] = [1,0]; const %u : float32[1,2] = [5,6]; %y = ScatterElements(%x, %i, %u) {axis=-1}",
        ("const %go : bool[] = [1]; %y = Loop(2, %go, %x) body { input %i : int64[]; input %go : bool[]\n"
         "input %v : float32[*]; %w = Neg(%v); output %go; output %w }"),
    };
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        expect_same_in_ir(model_text("input %%x : float32[*]; %s; output %%y", nodes[i]), &(restride_shape){2, {3, 5}},
                          1);
}

static void a_transform_may_have_a_computed_length(void)
{
    expect_same_in_ir("input %x : float32[n,5,2]; %s = Shape(%x) {end=1}; %n = Squeeze(%s)\n"
                      "%y = DFT(%x, %n); %z = DFT(%x, %n) {inverse=1, onesided=1}; output %y; output %z",
                      (restride_shape[]){{3, {4, 5, 2}}, {3, {7, 5, 2}}}, 2);
}

static void a_search_may_be_along_an_empty_axis(void)
{
    static const char *const shapes[] = {"0,0", "a,0", "a,b"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        expect_same_in_ir(
            model_text("input %%x : float32[%s]; %%y = ArgMax(%%x) {axis=1}\n"
                       "%%z = ArgMin(%%x) {axis=1, keepdims=0, select_last_index=1}; output %%y; output %%z",
                       shapes[i]),
            &(restride_shape){2, {0, 0}}, 1);
}

static void counted_padding_may_be_too_short_for_a_window(void)
{
    static const restride_shape runs[] = {{4, {1, 2, 0, 5}}, {4, {1, 2, 6, 0}}, {4, {1, 2, 5, 6}}};
    static const char *const shapes[] = {"1,2,0,5", "1,2,h,w", "*"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        expect_same_in_ir(
            model_text("input %%x : float32[%s]; %%y = AveragePool(%%x) {kernel_shape=[3,3], strides=[2,2], "
                       "pads=[1,0,0,1], ceil_mode=1, count_include_pad=1}; output %%y",
                       shapes[i]),
            runs, i ? COUNT_OF(runs) : 1);
}

static void narrow_types_become_bools(void)
{
    static const char *const types[] = {"int4", "float8e5m2", "float4e2m1"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        expect_same_in_ir(
            model_text("input %%x : float32[9]; %%n = Cast(%%x) {to=%s}; %%y = Cast(%%n) {to=bool}; output %%y",
                       types[i]),
            &(restride_shape){1, {9}}, 1);
}

static void what_would_not_load_is_refused_by_name(void)
{
    expect_refusal("input %x : int8[2]; input %s : float8e8m0[]; %y = DequantizeLinear(%x, %s); output %y",
                   "refused.xml", "f8e8m0 in another way: DequantizeLinear \"y\"");
    expect_refusal("input %x : float32[1,1,4]; input %w : float32[*]; %y = Conv(%x, %w); output %y", "refused.xml",
                   "weights is not known: Conv \"y\"");
    const char *loop = "input %n : int64[]; input %go : bool[]; input %x : float32[3]\n"
                       "%y = Loop(%n, %go, %x) {carried=1} body { input %i : int64[]; input %go : bool[]\n"
                       "input %v : float32[m]; %w = Add(%v, [1.0,2.0]); output %go; output %w }; output %y";
    expect_refusal(loop, "refused.xml", "Loop \"y");
    expect_refusal(loop, "refused.onnx", "Loop \"y");
}

/* No shape rule sees a node that has an input of unknown rank. */
static void unchecked_operands_are_not_trusted(void)
{
    static const char *const nodes[] = {
        "%y = Pad(%x, [1,1], %any, [1000000])",
        "%n = Cast(%any) {to=int64}; %y = DFT(%x, %n, 1000000)",
        "%q = Cast(%x) {to=int8}; %z = Cast(%any) {to=int8}; %y = DequantizeLinear(%q, [1.0,2.0], %z) {axis=-1000000}",
        "%q = Cast(%x) {to=int8}; %w = Cast(%any) {to=int8}; %z = Cast(%list) {to=int8}; %y = ConvInteger(%q, %w, %z)",
        "const %b : float32[1,1,1,1,1,1,1,1,1,1,1,2] = fill(0); %y = Conv(%any, %x, %b)",
        "%y = MaxPool(%any) {kernel_shape=[9223372036854775807], dilations=[9], ceil_mode=1}",
        "%y = RNN(%any, %x, %x)",
    };
    const char *const paths[] = {temp_path("unchecked.xml"), temp_path("unchecked.onnx")};
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        for (size_t k = 0; k < COUNT_OF(paths); k++) {
            const char *text = model_text(
                "input %%x : float32[2,2,2]; input %%list : float32[2]; input %%any : float32[*]; %s; output %%y",
                nodes[i]);
            const restride_status status = convert(text, paths[k]);
            REQUIRE_THAT(status == RESTRIDE_OK || status == RESTRIDE_UNSUPPORTED, "%s\n%s", status_message(), text);
        }
    expect_refusal("input %x : int8[1,2,2]; input %s : float32[*]; %y = DequantizeLinear(%x, %s); output %y",
                   "refused.xml", "not known: DequantizeLinear \"y\"");
    expect_refusal("input %x : float32[*]; %y = MatMul(%x, %x) {transpose_b=1}; output %y", "refused.onnx",
                   "not known: MatMul \"y\"");
}

static void a_bound_of_nan_stays_no_bound(void)
{
    compare_with_reference(
        "input %x : float32[9]; const %nan : float32[] = [nan]; %m = ReduceMax(%x) {keepdims=0};"
        "%n = Add(%m, %nan); %y = Clip(%x, %nan, 1.0); %z = Clip(%x, -1.0, %n); output %y; output %z",
        &(struct comparison){.converted_path = temp_path("clip.xml")});
}

TEST_MAIN(TEST(unchecked_operands_are_not_trusted), TEST(ranks_need_not_be_known),
          TEST(a_transform_may_have_a_computed_length), TEST(a_search_may_be_along_an_empty_axis),
          TEST(counted_padding_may_be_too_short_for_a_window), TEST(narrow_types_become_bools),
          TEST(a_bound_of_nan_stays_no_bound), TEST(what_would_not_load_is_refused_by_name))
