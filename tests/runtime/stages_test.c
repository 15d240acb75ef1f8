/* Models that run in stages, through the host API. */
#include "ir/tensor/shape.h"
#include "tests/support/loaded_model.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"

#include <string.h>

static const char *const positives = "input %x : float32[n]; %is = Greater(%x, 0.0); %at = NonZero(%is)\n"
                                     "%kept = Gather(%x, %at); %y = Sqrt(%kept); output %y; output %x as \"same\"";

static void set_vector(restride_request *request, float *data, int64_t count)
{
    REQUIRE_OK(restride_request_set_input(request, 0, &(restride_tensor){RESTRIDE_FLOAT32, {1, {count}}, data}));
}

static void outputs_have_their_shapes_after_a_run_and_outlive_the_inputs(void)
{
    struct loaded_model loaded = load_text(positives, NULL);
    float x[] = {4, -1, 9, 0};
    restride_tensor y;
    set_vector(loaded.request, x, 4);
    REQUIRE_OK(restride_request_prepare(loaded.request));
    REQUIRE_ERROR(restride_request_output(loaded.request, 0, &y), "before the request is run");
    REQUIRE_OK(restride_request_run(loaded.request));
    x[0] = -7;
    REQUIRE_OK(restride_request_output(loaded.request, 0, &y));
    REQUIRE(shape_equal(&y.shape, &(restride_shape){2, {1, 2}}) && restride_tensor_get(&y, 1) == 3);
    REQUIRE_OK(restride_request_output(loaded.request, 1, &y));
    REQUIRE(restride_tensor_get(&y, 0) == 4);

    float bound[1];
    REQUIRE_OK(restride_request_set_output(loaded.request, 0, bound, sizeof bound));
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE(bound[0] == 3);
    x[0] = 1;
    REQUIRE_ERROR(restride_request_run(loaded.request), "needs 8 bytes, but its buffer has 4");
    unload(&loaded);
}

static void a_report_joins_the_stages_and_keeps_the_profile(void)
{
    struct loaded_model loaded = load_text(positives, NULL);
    set_vector(loaded.request, (float[]){4, -1, 9}, 3);
    restride_request_set_profiling(loaded.request, true);
    REQUIRE_OK(restride_request_run(loaded.request));
    for (restride_report report = RESTRIDE_REPORT_TEXT; report <= RESTRIDE_REPORT_PROFILE; report++) {
        char *text;
        REQUIRE_OK(restride_request_report(loaded.request, report, &text));
        const char *selection = strstr(text, "NonZero");
        REQUIRE_THAT(report == RESTRIDE_REPORT_EXPLANATION || (selection && strstr(selection, "Sqrt")), "%s", text);
        restride_text_free(text);
    }
    REQUIRE(loaded.request->profile.runs == 1);
    unload(&loaded);
}

static void independent_selections_get_stages_of_their_own(void)
{
    struct loaded_model loaded = load_text("input %x : float32[n]; %p = Relu(%x); %a = NonZero(%x); %b = NonZero(%p)\n"
                                           "%c = Neg(%a); %d = Abs(%b); %y = Concat(%c, %d) {axis=1}; output %y",
                                           NULL);
    REQUIRE(loaded.model->variants->program.stages.count == 4);
    unload(&loaded);
}

static void a_shape_of_shapes_and_small_inputs_needs_no_stage(void)
{
    struct loaded_model loaded = load_text("input %x : float32[n]; input %k : int64[1]; %s = Shape(%x)\n"
                                           "%m = Min(%s, %k); %y, %i = TopK(%x, %m); output %y",
                                           NULL);
    REQUIRE(!loaded.model->variants->program.graph);
    unload(&loaded);
}

static void equal_selections_are_made_once(void)
{
    struct loaded_model loaded =
        load_text("input %x : float32[n]; %a = NonZero(%x); %b = NonZero(%x); %y = Add(%a, %b); output %y", NULL);
    REQUIRE(loaded.model->variants->program.graph->node_count == 2);
    unload(&loaded);
}

static void a_loop_that_slices_by_its_counter_plans_its_body_once(void)
{
    struct loaded_model loaded =
        load_text("input %x : float32[200]; const %go : bool[] = [1]\n"
                  "%y = Loop(100, %go, [0.0], %x) {carried=1} body {\n"
                  "input %i : int64[]; input %c : bool[]; input %sum : float32[1]; input %x : float32[200]\n"
                  "%from = Unsqueeze(%i, [0]); %to = Add(%from, 3); %part = Slice(%x, %from, %to)\n"
                  "%s = ReduceSum(%part); %next = Add(%sum, %s); output %c; output %next }\n output %y",
                  NULL);
    float x[200];
    for (int i = 0; i < 200; i++)
        x[i] = (float)i;
    restride_tensor y;
    set_vector(loaded.request, x, 200);
    restride_request_set_profiling(loaded.request, true);
    REQUIRE_OK(restride_request_run(loaded.request));
    REQUIRE_OK(restride_request_output(loaded.request, 0, &y));
    REQUIRE(restride_tensor_get(&y, 0) == 3 * 5050);
    for (size_t i = 0; i < loaded.model->variants->program.stages.count; i++)
        REQUIRE(loaded.model->variants->caches[i].plans.count <= 1);

    char *json;
    REQUIRE_OK(restride_request_report(loaded.request, RESTRIDE_REPORT_JSON, &json));
    REQUIRE_THAT(strstr(json, "\"flops\": 300,"), "the sum of three floats, 100 times, is not in %s", json);
    restride_text_free(json);
    unload(&loaded);
}

static void lengths_that_are_tied_together_share_a_decision(void)
{
    struct loaded_model loaded =
        load_text("input %past : float32[p]; input %new : float32[n]; input %mask : float32[t]\n"
                  "%all = Concat(%past, %new) {axis=0}; %y = Mul(%all, %mask); output %y",
                  NULL);
    static float data[64];
    for (int64_t past = 40; past < 60; past++) {
        const int64_t lengths[] = {past, 3, past + 3};
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            REQUIRE_OK(restride_request_set_input(loaded.request, i,
                                                  &(restride_tensor){RESTRIDE_FLOAT32, {1, {lengths[i]}}, data}));
        REQUIRE_OK(restride_request_prepare(loaded.request));
        const restride_shape *decided_for = loaded.request->plan->plan->decided_for;
        REQUIRE(decided_for[0].dims[0] == 61 && decided_for[1].dims[0] == 3 && decided_for[2].dims[0] == 64);
    }
    unload(&loaded);
}

static const struct constant *weights_of_stage(const struct loaded_model *loaded, size_t stage)
{
    FOR_EACH_NODE (node, loaded->model->variants->program.stages.items[stage])
        if (node->op == OP_MATMUL)
            return node->inputs[1]->constant;
    return NULL;
}

#define BRANCH                                                                                                         \
    "{\ninput %x : float32[n,64]\nconst %half : float32[1,1] = [0.5]\nconst %dims : int64[2] = [64,64]\n%w = "         \
    "Expand(%half, %dims)\n%y = MatMul(%x, %w)\noutput %y\n}"

static void branches_that_compute_equal_weights_hold_them_once(void)
{
    struct loaded_model loaded = load_text("input %x : float32[n,64]; input %c : bool[]\n"
                                           "%y = If(%c, %x) then " BRANCH " else " BRANCH "\noutput %y",
                                           NULL);
    REQUIRE(loaded.model->variants->program.stages.count == 2 && weights_of_stage(&loaded, 0));
    REQUIRE(weights_of_stage(&loaded, 0) == weights_of_stage(&loaded, 1));
    unload(&loaded);
}

static void memory_stays_flat_over_a_thousand_shapes(void)
{
    enum { SHAPES = 1000, WARM_UP = 300 };
    const char *const models[] = {"input %x : float32[n]; %e = Exp(%x); %y = Softmax(%e); output %y", positives};
    static float x[SHAPES];
    for (int i = 0; i < SHAPES; i++)
        x[i] = (float)(i % 7) - 1;
    for (size_t m = 0; m < COUNT_OF(models); m++) {
        struct loaded_model loaded = load_text(models[m], &(restride_options){.threads = 1});
        size_t warm = 0;
        for (int i = 0; i < SHAPES; i++) {
            set_vector(loaded.request, x, 1 + (i * 379 + SHAPES - 1) % SHAPES);
            REQUIRE_OK(restride_request_run(loaded.request));
            warm = i <= WARM_UP ? heap_bytes_in_use() : warm;
        }
        REQUIRE_THAT(heap_bytes_in_use() <= warm + warm / 10, "%zu bytes grew to %zu", warm, heap_bytes_in_use());
        unload(&loaded);
    }
}

static void stages_along_a_chain_of_small_arithmetic_do_not_each_copy_all_of_it(void)
{
    enum { LINKS = 300 };
    struct text text = {0};
    text_append(&text, "input %x : float32[2]; input %k0 : int64[]; %y0 = NonZero(%x)\n");
    for (int i = 1; i <= LINKS; i++)
        text_format(&text, "%%k%1$d = Add(%%k%2$d, 1); %%m%1$d = Mul(%%y%2$d, %%k%1$d); %%y%1$d = NonZero(%%m%1$d)\n",
                    i, i - 1);
    text_format(&text, "output %%y%d", LINKS);
    struct loaded_model loaded = load_text(text.chars, NULL);
    size_t nodes = 0;
    for (size_t i = 0; i < loaded.model->variants->program.stages.count; i++)
        nodes += loaded.model->variants->program.stages.items[i]->node_count;
    REQUIRE_THAT(nodes < LINKS * LINKS / 8, "the stages have %zu nodes", nodes);
    unload(&loaded);
    text_free(&text);
}

TEST_MAIN(TEST(stages_along_a_chain_of_small_arithmetic_do_not_each_copy_all_of_it),
          TEST(outputs_have_their_shapes_after_a_run_and_outlive_the_inputs),
          TEST(a_report_joins_the_stages_and_keeps_the_profile), TEST(independent_selections_get_stages_of_their_own),
          TEST(a_shape_of_shapes_and_small_inputs_needs_no_stage), TEST(equal_selections_are_made_once),
          TEST(a_loop_that_slices_by_its_counter_plans_its_body_once),
          TEST(lengths_that_are_tied_together_share_a_decision),
          TEST(branches_that_compute_equal_weights_hold_them_once), TEST(memory_stays_flat_over_a_thousand_shapes))
