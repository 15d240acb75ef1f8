#include "runtime/model.h"

#include "base/archive.h"
#include "base/sizes.h"
#include "ir/symbols.h"
#include "passes/pipeline.h"
#include "runtime/scalar_inputs.h"

#include <string.h>

/* Where a model has many stages, they share this many plans. */
enum { MOST_PLANS = 512, FEWEST_PLANS_OF_A_STAGE = 8 };

/* Planning now lets the weights go straight from the file into their packed forms. `decisions` may be NULL. */
static restride_status plan_static_stage(struct graph *graph, struct plan_cache *cache, struct archive *decisions)
{
    struct tensor *inputs;
    TRY_NEW(inputs, &graph->arena, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        inputs[i] = graph->inputs.items[i]->tensor;
    const size_t key_bytes = planner_key(cache->planner, inputs, NULL, 0);
    char *key;
    TRY_NEW(key, &graph->arena, key_bytes);
    planner_key(cache->planner, inputs, key, key_bytes);

    struct cached_plan *plan;
    if (decisions && decisions->is_reading)
        TRY(planner_read_decision(cache->planner, inputs, key, key_bytes, decisions));
    restride_status status = plan_cache_acquire(cache, inputs, key, key_bytes, &plan);
    if (decisions && !decisions->is_reading)
        planner_write_decision(cache->planner, key, key_bytes, decisions);
    TRY(status);
    status = planner_settle_constants(cache->planner, plan->plan);
    cached_plan_release(plan);
    return status;
}

static bool has_weights(const struct graph *graph)
{
    for (size_t i = 0; i < graph->values.count; i++) {
        const struct value *value = graph->values.items[i];
        if (value->constant && value_is_used(value) && value->constant->bytes > RESTRIDE_SMALL_CONSTANT_BYTES)
            return true;
    }
    return false;
}

static restride_status settle_stage(const restride_model *model, struct variant *variant, size_t stage)
{
    struct plan_cache *cache = &variant->caches[stage];
    struct graph *graph = variant->program.stages.items[stage];
    /* The other variants may never run, so they are planned now only to be rid of the unpacked weights. */
    if (planner_is_static(cache->planner) && (variant == model->variants || has_weights(graph))) {
        const restride_status status = plan_static_stage(graph, cache, variant->decisions);
        /* A branch may be at fault only for inputs that never take it. */
        if (status != RESTRIDE_INVALID_ARGUMENT || !variant->program.graph)
            return status;
    }
    return planner_settle_constants(cache->planner, NULL);
}

static restride_status plan_options_of(restride_model *model, uint64_t scramble, struct plan_options *plan_options)
{
    const restride_options *options = &model->settings.options;
    *plan_options = (struct plan_options){.layout = options->layout,
                                          .split = options->split,
                                          .overrides = options->overrides,
                                          .override_count = options->override_count,
                                          .scramble = scramble};
    TRY_NEW(plan_options->found_overrides, &model->graph->arena, options->override_count);
    return RESTRIDE_OK;
}

static restride_status create_planners(restride_model *model, struct variant *variant, uint64_t scramble)
{
    const restride_options *options = &model->settings.options;
    const size_t count = variant->program.stages.count;
    struct plan_options plan_options;
    TRY(plan_options_of(model, scramble, &plan_options));
    plan_options.ignores_strided_outputs = variant->program.graph || model->graph->states.count;
    plan_options.strided_outputs = options->strided_outputs && !plan_options.ignores_strided_outputs;
    TRY_NEW(variant->caches, &variant->graph->arena, count);
    for (size_t i = 0; i < count; i++) {
        struct plan_cache *cache = &variant->caches[i];
        cache->model = model;
        cache->plans =
            LRU_CACHE_INIT((size_t)clamp_i64(MOST_PLANS / (int64_t)count, FEWEST_PLANS_OF_A_STAGE, LRU_MOST_ENTRIES));
        TRY(planner_create(variant->program.stages.items[i], &model->target, &plan_options, &cache->planner));
    }
    for (size_t i = 0; variant == model->variants && i < options->override_count; i++)
        if (!plan_options.found_overrides[i])
            return INVALID_ARGUMENT("no node called \"%s\" is left to run; dump lists those that are",
                                    options->overrides[i].node);
    return RESTRIDE_OK;
}

static restride_status plan_part(restride_model *model, const struct excerpt *excerpt, uint64_t scramble,
                                 struct model_part *part)
{
    struct plan_options plan_options;
    TRY(plan_options_of(model, scramble, &plan_options));
    /* Only the whole graph's steps are the user's to overrule. */
    plan_options.override_count *= part == &model->body;
    plan_options.ignores_strided_outputs = true;
    *part =
        (struct model_part){excerpt, {.model = model, .plans = LRU_CACHE_INIT(LRU_MOST_ENTRIES), .has_logged = true}};
    TRY(planner_create(excerpt->graph, &model->target, &plan_options, &part->plans.planner));
    return planner_settle_constants(part->plans.planner, NULL);
}

/* What decides a shape must be known before the prologue has run. */
static bool plans_without_data(const struct model_part *part)
{
    for (size_t i = 0; i < part->excerpt->sources.count; i++)
        if (part->excerpt->sources.items[i].kind != FROM_INPUT && planner_reads_input(part->plans.planner, i))
            return false;
    return true;
}

static restride_status index_caches(restride_model *model)
{
    struct graph *graph = model->graph;
    const size_t input_count = graph->inputs.count + graph->overridables.count;
    TRY_NEW(model->rooms, &graph->arena, model->decoder.caches.count);
    TRY_NEW(model->cache_of_input, &graph->arena, input_count + graph->outputs.count);
    model->cache_of_output = model->cache_of_input + input_count;
    for (size_t i = 0; i < input_count + graph->outputs.count; i++)
        model->cache_of_input[i] = NO_INDEX;
    for (size_t i = 0; i < model->decoder.caches.count; i++) {
        const struct cache *cache = &model->decoder.caches.items[i];
        model->cache_of_input[cache->input] = model->cache_of_output[cache->output] = i;
    }
    return RESTRIDE_OK;
}

static restride_status plan_decoder(restride_model *model, uint64_t scramble)
{
    struct decoder *decoder = &model->decoder;
    TRY(split_decoder(model->graph, decoder));
    if (!decoder->caches.count)
        return RESTRIDE_OK;
    TRY(plan_part(model, &decoder->prologue, scramble, &model->prologue));
    TRY(plan_part(model, &decoder->body, scramble, &model->body));
    if (plans_without_data(&model->body))
        return index_caches(model);
    decoder->caches.count = 0;
    return RESTRIDE_OK;
}

static restride_status plan_variant(restride_model *model, struct variant *variant, uint64_t scramble)
{
    TRY(split_into_stages(variant->graph, &variant->program));
    if (variant == model->variants && !variant->program.graph)
        TRY(plan_decoder(model, scramble));
    TRY(create_planners(model, variant, scramble));
    for (size_t i = 0; i < variant->program.stages.count; i++)
        TRY(settle_stage(model, variant, i));
    return RESTRIDE_OK;
}

static void free_program(struct variant *variant)
{
    for (size_t i = 0; variant->caches && i < variant->program.stages.count; i++)
        plan_cache_free(&variant->caches[i]);
    graph_free(variant->program.graph);
    variant->program = (struct program){0};
    variant->caches = NULL;
}

/* What only an unusual run needs must not keep the model from loading. That run gets the error. */
static restride_status tolerate(restride_model *model, struct variant *variant, restride_status status)
{
    /* An image knows which variants fail, so any other failure is its own. */
    if (status == RESTRIDE_OK || status == RESTRIDE_OUT_OF_MEMORY || status == RESTRIDE_IO_ERROR || model->is_restored)
        return status;
    const char *message = status_message();
    const size_t name_length = strlen(model->name);
    if (strncmp(message, model->name, name_length) == 0 && strncmp(message + name_length, ": ", 2) == 0)
        message += name_length + 2;
    variant->failure = status;
    TRY_ALLOC(variant->failure_message = arena_string(&model->graph->arena, message));
    free_program(variant);
    if (variant->graph)
        graph_discard_constants(variant->graph);
    return RESTRIDE_OK;
}

/* Of the variants before `end`. */
static size_t list_usable_graphs(const restride_model *model, enum variant_kind end, struct graph **graphs)
{
    size_t count = 0;
    for (const struct variant *variant = model->variants; variant < model->variants + end; variant++)
        if (variant_is_usable(variant))
            graphs[count++] = variant->graph;
    return count;
}

static restride_status import_variant(restride_model *model, const struct model_source *source, enum variant_kind kind)
{
    struct variant *variant = &model->variants[kind];
    struct import_options options = model->settings.import;
    options.forbids_assumptions = true;
    options.overridables = kind == OVERRIDING_VARIANT ? AS_INPUTS : AS_CONSTANTS;
    TRY(frontend_import_from(source, &options, &variant->graph));
    if (variant->graph->overridables.count != model->graph->overridables.count)
        return FAIL(RESTRIDE_IO_ERROR, "its files changed while it was being read");
    if (variant->graph->initial_values)
        graph_discard_constants(variant->graph->initial_values);
    graph_drop_initial_states(variant->graph);
    TRY(find_scalar_sources(variant->graph, &variant->scalar_sources));
    struct graph *earlier[VARIANT_COUNT];
    return run_variant_passes(variant->graph, earlier, list_usable_graphs(model, kind, earlier));
}

restride_status variants_optimize(restride_model *model, const struct model_source *source)
{
    struct variant *variants = model->variants;
    variants->graph = model->graph;
    if (model->graph->states.count)
        TRY(excerpt_initial_states(model->graph, &model->initial_states));
    TRY(find_scalar_sources(model->graph, &variants->scalar_sources));
    TRY(run_model_passes(model->graph, NULL));
    /* They are made now, while the files are there, and before any weights are packed and dropped. */
    if (source && graph_has_assumed(model->graph))
        TRY(tolerate(model, &variants[GENERAL_VARIANT], import_variant(model, source, GENERAL_VARIANT)));
    if (source && model->graph->overridables.count)
        TRY(tolerate(model, &variants[OVERRIDING_VARIANT], import_variant(model, source, OVERRIDING_VARIANT)));
    struct graph *graphs[VARIANT_COUNT];
    return apply_precision(graphs, list_usable_graphs(model, VARIANT_COUNT, graphs), &model->settings.precision.choice);
}

restride_status variants_plan(restride_model *model, uint64_t scramble)
{
    struct variant *variants = model->variants;
    if (model->graph->states.count) {
        /* A view could lie in a state, which the run replaces. */
        model->settings.options.strided_outputs = false;
        TRY(plan_part(model, &model->initial_states, scramble, &model->initializer));
    }
    TRY(plan_variant(model, variants, scramble));
    for (struct variant *variant = variants + 1; variant < variants + VARIANT_COUNT; variant++)
        if (variant_is_usable(variant))
            TRY(tolerate(model, variant, plan_variant(model, variant, scramble)));
    return RESTRIDE_OK;
}

const struct variant *first_staged_variant(const restride_model *model)
{
    for (size_t kind = 0; kind < VARIANT_COUNT; kind++)
        if (model->variants[kind].program.graph)
            return &model->variants[kind];
    return NULL;
}

void variants_free(restride_model *model)
{
    plan_cache_free(&model->body.plans);
    plan_cache_free(&model->prologue.plans);
    plan_cache_free(&model->initializer.plans);
    graph_free(model->decoder.body.graph);
    graph_free(model->decoder.prologue.graph);
    graph_free(model->initial_states.graph);
    for (size_t kind = VARIANT_COUNT; kind-- > 0;) {
        free_program(&model->variants[kind]);
        if (kind != USUAL_VARIANT)
            graph_free(model->variants[kind].graph);
    }
}
