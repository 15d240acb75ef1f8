/* The remedies that are an option, or another way to call the model. */
#include "runtime/advice/advisor.h"

#include "ir/ops/tensor.h"
#include "ir/tensor/shape.h"
#include "runtime/sharing/cache.h"
#include "runtime/sharing/image.h"
#include "serialize/report/facts.h"
#include "serialize/report/roofline.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static restride_status add_argument(const struct advisor *advisor, struct plan_action *action, const char *argument)
{
    TRY_ALLOC(argument);
    TRY_PUSH(action->arguments, advisor->arena, argument);
    return RESTRIDE_OK;
}

static restride_status try_option(struct advisor *advisor, struct plan_action action, const char *argument,
                                  const struct change *change)
{
    TRY(add_argument(advisor, &action, argument));
    return try_action(advisor, action, change);
}

/* Options that the user gave */

static restride_status try_dropping(struct advisor *advisor, const char *kind, const char *option, const char *detail,
                                    const struct change *change)
{
    return try_action(advisor, (struct plan_action){kind, arena_format(advisor->arena, "Drop %s", option), detail},
                      change);
}

restride_status drop_overrides(struct advisor *advisor)
{
    const char *by_cost = "The planner then chooses by cost.";
    const struct change unchanged = {*advisor->loading};
    const restride_options *given = &unchanged.loading.options;
    struct change change = unchanged;
    restride_options *options = &change.loading.options;
    options->layout = RESTRIDE_LAYOUT_AUTO;
    if (given->layout != RESTRIDE_LAYOUT_AUTO)
        TRY(try_dropping(advisor, "drop_layout", "--layout", by_cost, &change));
    change = unchanged;
    options->split = RESTRIDE_SPLIT_AUTO;
    if (given->split != RESTRIDE_SPLIT_AUTO)
        TRY(try_dropping(advisor, "drop_split", "--split", by_cost, &change));
    change = unchanged;
    options->override_count = 0;
    if (given->override_count)
        TRY(try_dropping(advisor, "drop_node_overrides", "--node-layout and --node-kernel", by_cost, &change));
    change = unchanged;
    options->isa = NULL;
    if (given->isa && strcmp(given->isa, "auto") != 0)
        TRY(try_dropping(advisor, "drop_isa", "--isa", "The kernels then use the processor's best instruction set.",
                         &change));
    change = unchanged;
    options->threads = 0;
    if (given->threads && !given->thread_pool && report_streams(advisor->report) == 1)
        TRY(try_dropping(advisor, "drop_threads", "--threads",
                         "An inference then has one thread for each core. This helps if the cores are idle.", &change));
    return RESTRIDE_OK;
}

/* Shapes */

static const char *shape_argument(struct arena *arena, const restride_input_shape *input)
{
    const char *argument = arena_format(arena, "%s=", input->name);
    for (int axis = 0; argument && axis < input->shape.rank; axis++)
        argument = arena_format(arena, "%s%s%" PRId64, argument, axis ? "x" : "", input->shape.dims[axis]);
    return argument;
}

static bool is_open(const restride_value_info *input)
{
    bool has_open_dim = input->shape.rank < 0;
    for (int axis = 0; axis < input->shape.rank; axis++)
        has_open_dim |= input->shape.dims[axis] < 0;
    return has_open_dim;
}

static bool was_given_a_shape(const restride_options *options, const char *name)
{
    for (size_t i = 0; i < options->shape_count; i++)
        if (!options->shapes[i].name || strcmp(options->shapes[i].name, name) == 0)
            return true;
    return false;
}

restride_status fix_shapes(struct advisor *advisor)
{
    const restride_model *model = advisor->request->model;
    /* A decoder's shapes change with every token. */
    if (model->decoder.caches.count || model->graph->states.count)
        return RESTRIDE_OK;
    struct plan_action action = {"fixed_shape", "Fix the input shapes",
                                 "If your inputs always have these shapes, more is worked out while the model loads. "
                                 "In Python the option is shapes=."};
    struct change change = {*advisor->loading};
    restride_options *options = &change.loading.options;
    restride_input_shape *shapes;
    TRY_NEW(shapes, advisor->arena, shown_input_count(model) + 1);
    size_t count = 0;
    for (size_t i = 0; i < shown_input_count(model); i++) {
        const restride_value_info *input = &model->inputs[i];
        if (input->container || !(is_open(input) || was_given_a_shape(options, input->name)))
            continue;
        shapes[count++] = (restride_input_shape){input->name, advisor->request->inputs[i].shape};
        if (!is_open(input))
            continue;
        TRY(add_argument(advisor, &action, "--shape"));
        TRY(add_argument(advisor, &action, shape_argument(advisor->arena, &shapes[count - 1])));
    }
    options->shapes = shapes;
    options->shape_count = count;
    return action.arguments.count ? try_action(advisor, action, &change) : RESTRIDE_OK;
}

/* Outputs */

static bool copies_for_an_output(const struct plan *plan, const struct plan_step *step)
{
    (void)plan;
    for (size_t i = 0; step_is_copy(step) && i < step->output_count; i++)
        if (step->outputs[i]->value->output_count)
            return true;
    return false;
}

restride_status allow_strided_outputs(struct advisor *advisor)
{
    const restride_request *request = advisor->request;
    struct change change = {*advisor->loading};
    if (change.loading.options.strided_outputs || request->model->decoder.caches.count ||
        request->variant->program.graph || !is_worthwhile(advisor, time_of_steps(advisor, copies_for_an_output)))
        return RESTRIDE_OK;
    change.loading.options.strided_outputs = true;
    return try_option(advisor,
                      (struct plan_action){"strided_outputs", "Accept strided outputs",
                                           "Outputs are copied only to make them dense. With strided_outputs=True "
                                           "they are read-only views, which NumPy reads as they are."},
                      "--strided-outputs", &change);
}

static bool appends_to_cache(const struct plan *plan, const struct plan_step *step)
{
    (void)plan;
    return step->node_count && step->output_count && step->outputs[0]->value->output_count &&
           (step->nodes[0]->op == OP_APPEND_TO_CACHE || step->nodes[0]->op == OP_CONCAT);
}

restride_status keep_caches_in_place(struct advisor *advisor)
{
    const restride_request *request = advisor->request;
    const restride_model *model = request->model;
    if (!model->decoder.caches.count || model->graph->states.count || request->decoding != NOT_DECODING ||
        request->variant != model->variants || advisor->loading->options.strided_outputs || !request->old_length)
        return RESTRIDE_OK;
    struct plan_action action = {"kv_cache", "Keep the KV cache in place",
                                 "Each run copies the whole cache into new outputs. Load with strided_outputs=True and "
                                 "feed each present back as its past: the new rows are then appended in place."};
    TRY(add_argument(advisor, &action, "--strided-outputs"));
    return try_action(
        advisor, action,
        &(struct change){.keeps_caches_in_place = true, .expected_saving = time_of_steps(advisor, appends_to_cache)});
}

restride_status keep_only_last_logits(struct advisor *advisor)
{
    /* A classifier of tokens has such an output too, but with few classes, and needs every position. */
    const int64_t smallest_vocabulary = 1000;
    const struct plan *plan = advisor->report->plan;
    for (size_t i = 0; i < plan->graph->outputs.count; i++) {
        const restride_shape *shape = &plan->outputs[i]->desc.shape;
        if (strcmp(plan->graph->outputs.items[i].name, "logits") != 0 || shape->rank != 3 || shape->dims[1] < 2 ||
            shape->dims[2] < smallest_vocabulary)
            continue;
        struct change change = {*advisor->loading};
        change.loading.options.last_logits = true;
        return try_option(
            advisor,
            (struct plan_action){"last_logits", "Compute only the last position's logits",
                                 "Generating text reads no others. In Python the option is last_logits=True."},
            "--last-logits", &change);
    }
    return RESTRIDE_OK;
}

/* Padding */

static bool could_skip_padding(const struct plan *plan, const struct plan_step *step)
{
    (void)plan;
    return step->node_count && principal_node(step)->could_skip_padding;
}

/* The share of zeros in the attention mask, or a negative number if no input shows it. */
static double padded_share(const restride_request *request)
{
    for (size_t i = 0; i < shown_input_count(request->model); i++) {
        const struct tensor *mask = &request->inputs[i];
        if (!strstr(request->model->inputs[i].name, "mask") || mask->container || mask->shape.rank != 2 ||
            !mask->data || mask->type == RESTRIDE_STRING)
            continue;
        int64_t zeros = 0;
        for (int64_t k = 0; k < tensor_count(mask); k++)
            zeros += real_at(mask, k) == 0;
        if (zeros < tensor_count(mask))
            return (double)zeros / (double)tensor_count(mask);
    }
    return -1;
}

/* A layer with fewer rows still reads all its weights. */
static restride_status estimate_skipping(const struct advisor *advisor, double share, double *saving)
{
    const struct plan *plan = advisor->report->plan;
    struct step_bounds *bounds;
    TRY(find_step_bounds(advisor->report, advisor->arena, &bounds));
    *saving = 0;
    for (size_t s = 0; s < plan->steps.count; s++) {
        const double time = could_skip_padding(plan, &plan->steps.items[s]) ? step_time(advisor->report, s) : 0;
        *saving += fmax(0, fmin(share * time, time - bounds[s].memory));
    }
    return RESTRIDE_OK;
}

restride_status skip_padded_positions(struct advisor *advisor)
{
    const double time = time_of_steps(advisor, could_skip_padding), share = padded_share(advisor->request);
    if (!is_worthwhile(advisor, time) || share == 0 || (share < 0 && advisor->request->model->decoder.caches.count))
        return RESTRIDE_OK;
    struct plan_action action = {"skip_padding", "Skip the padding",
                                 "Positions that the attention mask hides are computed, since an output shows them. "
                                 "With skip_padding=True they are zeros, and the others are as before."};
    TRY(add_argument(advisor, &action, "--skip-padding"));
    struct change change = {*advisor->loading};
    change.loading.options.skip_padding = true;
    if (share < 0 && !advisor->measures)
        action.detail =
            arena_format(advisor->arena, "%s The estimate is for a batch that is half padding.", action.detail);
    TRY(estimate_skipping(advisor, share < 0 ? 0.5 : share, &change.expected_saving));
    return try_action(advisor, action, &change);
}

/* Precision */

static bool multiplies_by_float_weights(const struct plan *plan, const struct plan_step *step)
{
    (void)plan;
    const struct node *node = step->kind == STEP_KERNEL ? principal_node(step) : NULL;
    return node && (node->op == OP_MATMUL || node->op == OP_CONV) && node->inputs[1]->constant;
}

static bool mostly_reads_weights(const struct plan_step *step)
{
    return step->packed_bytes > 16 * step->bytes;
}

static bool reuses_float_weights(const struct plan *plan, const struct plan_step *step)
{
    return multiplies_by_float_weights(plan, step) && !mostly_reads_weights(step);
}

/* Where the processor cannot multiply in bfloat16, only these gain, by reading half as much. */
static bool streams_float_weights(const struct plan *plan, const struct plan_step *step)
{
    return multiplies_by_float_weights(plan, step) && principal_node(step)->op == OP_MATMUL &&
           mostly_reads_weights(step);
}

static double time_that_bfloat16_may_shorten(const struct advisor *advisor)
{
    const struct plan_report *report = advisor->report;
    /* The planner prices all weights as if they came from memory, but a small model's stay in the cache. */
    const size_t cached_bytes = 4 << 20;
    const bool overrates_weights = !advisor->measures && plan_packed_bytes(report->plan) < cached_bytes;
    if (report->device.multiplies_bfloat16)
        return time_of_steps(advisor, overrates_weights ? reuses_float_weights : multiplies_by_float_weights);
    return overrates_weights ? 0 : time_of_steps(advisor, streams_float_weights);
}

restride_status lower_precision(struct advisor *advisor)
{
    const bool multiplies = advisor->report->device.multiplies_bfloat16;
    struct change change = {*advisor->loading};
    restride_options *options = &change.loading.options;
    const double time = time_that_bfloat16_may_shorten(advisor);
    if (options->precision != RESTRIDE_PRECISION_F32 || options->tuning || !is_worthwhile(advisor, time / 2))
        return RESTRIDE_OK;
    options->precision = RESTRIDE_PRECISION_BF16;
    struct plan_action action = {
        "precision", multiplies ? "Multiply in bfloat16" : "Keep the weights in bfloat16",
        "This rounds to about three digits, so check the results; restride tune finds the layers that bear it. In "
        "Python the option is precision=\"bf16\"."};
    TRY(add_argument(advisor, &action, "--precision"));
    return try_option(advisor, action, "bf16", &change);
}

/* Starting */

restride_status cache_packed_weights(struct advisor *advisor)
{
    const size_t fewest_bytes = 8 << 20;
    const restride_model *model = advisor->request->model;
    if (plan_packed_bytes(advisor->report->plan) < fewest_bytes || model->is_restored || !model->image->snapshot ||
        cache_path_for(advisor->loading->options.cache_dir))
        return RESTRIDE_OK;
    struct plan_action action = {"cache_dir", "Cache the packed weights",
                                 "Later starts map them from a folder and need not pack them, and processes share "
                                 "them. In Python the option is cache_dir=.",
                                 .is_per_start = true};
    struct outcome outcome;
    const restride_status status = measure_caching(model, advisor->loading, &outcome);
    if (status != RESTRIDE_OK)
        return note_failure(advisor, &action, status);
    action.baseline = outcome.baseline;
    action.saving = outcome.saving;
    TRY(add_argument(advisor, &action, "--cache-dir"));
    TRY(add_argument(advisor, &action, "restride-cache"));
    if (action.saving > action.baseline / 3)
        TRY_PUSH(advisor->advice->actions, advisor->arena, action);
    return RESTRIDE_OK;
}
