/* The calls that return a text about a model or a plan. */
#include "runtime/request.h"

#include "base/memory.h"
#include "passes/pipeline.h"
#include "restride/inspect.h"
#include "runtime/advice/advice.h"
#include "runtime/stage_reasons.h"
#include "runtime/trace.h"
#include "serialize/graph_text.h"
#include "serialize/report.h"
#include "serialize/report/writers.h"

#include <string.h>

enum { MOST_PRINTED_ELEMENTS = 16 };

/* These follow the model's passes. All but the first run once for each set of input shapes. */
static const char *const planning_passes[] = {"split-into-stages", "choose-layouts", "plan-memory"};

static restride_status hand_over(restride_status status, struct text *text, char **string)
{
    *string = NULL;
    if (status == RESTRIDE_OK)
        return text_finish(text, string);
    text_free(text);
    return status;
}

restride_status restride_describe(const char *path, const restride_options *options, char **text)
{
    if (!path || !text)
        return INVALID_ARGUMENT("restride_describe needs a path, and a place for the text");
    struct settings settings;
    struct text description = {0};
    restride_status status = settings_load(options, &settings);
    if (status == RESTRIDE_OK) {
        struct budget_scope scope;
        budget_enter(&scope, &settings.budget);
        status = budget_leave(&scope, frontend_describe(path, &settings.import, &description));
    }
    settings_free(&settings);
    TRY(hand_over(status == RESTRIDE_UNSUPPORTED ? RESTRIDE_OK : status, &description, text));
    return status;
}

static size_t model_pass_count(void)
{
    size_t count = 0;
    while (model_pass_name(count))
        count++;
    return count;
}

const char *restride_pass_name(size_t index)
{
    const size_t count = model_pass_count();
    if (index < count)
        return model_pass_name(index);
    return index - count < COUNT_OF(planning_passes) ? planning_passes[index - count] : NULL;
}

static void print_memory(const struct plan *plan, struct text *text)
{
    static const char *const homes[] = {
        [BUFFER_ARENA] = "arena", [BUFFER_INPUT] = "input", [BUFFER_OUTPUT] = "output", [BUFFER_CONSTANT] = "constant"};
    text_format(text, "The arena has %zu bytes, and each thread %zu bytes of scratch.\n\n", plan->arena_bytes,
                plan->thread_scratch_bytes);
    text_format(text, "%6s  %6s  %-8s  %12s  %12s  %s\n", "region", "buffer", "in", "offset", "buffer bytes", "tensor");
    for (size_t s = 0; s < plan->steps.count; s++)
        for (size_t i = 0; i < plan->steps.items[s].output_count; i++) {
            const struct plan_tensor *tensor = plan->steps.items[s].outputs[i];
            const struct plan_buffer *buffer = &plan->buffers.items[tensor->buffer];
            text_format(text, "%6zu  %6zu  %-8s  %12zu  %12zu  %s\n", plan->steps.items[s].region, tensor->buffer,
                        homes[buffer->kind], buffer->offset + (size_t)tensor->offset, buffer->bytes,
                        tensor->value->name);
        }
}

static restride_status dump_pass(restride_model *model, size_t pass, struct text *text)
{
    struct variant *usual = &model->variants[USUAL_VARIANT];
    if (pass < model_pass_count()) {
        TRY(run_model_passes(model->graph, model_pass_name(pass)));
        return graph_print(model->graph, MOST_PRINTED_ELEMENTS, text);
    }
    if (pass == model_pass_count()) {
        TRY(run_model_passes(model->graph, NULL));
        TRY(split_into_stages(model->graph, &usual->program));
        return graph_print(usual->program.graph ? usual->program.graph : model->graph, MOST_PRINTED_ELEMENTS, text);
    }
    TRY(model_compile(model, NULL, 0));
    if (usual->program.graph)
        return INVALID_ARGUMENT("the model runs in stages, which are planned as it runs; dump it without --after");
    const struct cached_plan *only = (const struct cached_plan *)usual->caches->plans.entries[0];
    if (!only)
        return INVALID_ARGUMENT("the pass %s needs the dims of every input; give them with --shape",
                                restride_pass_name(pass));
    const struct plan_report report = report_on(model, only->plan);
    if (pass == model_pass_count() + 1)
        return report_write(&report, RESTRIDE_REPORT_TEXT, text);
    print_memory(report.plan, text);
    return RESTRIDE_OK;
}

static restride_status load_and_dump(const char *path, const restride_options *options, const char *name,
                                     restride_model **model, struct text *text)
{
    size_t pass = 0;
    while (restride_pass_name(pass) && strcmp(restride_pass_name(pass), name) != 0)
        pass++;
    if (!restride_pass_name(pass))
        return INVALID_ARGUMENT("there is no pass called \"%s\"", name);
    TRY(model_create(path, options, model));
    TRY(model_import_alone(*model, &(struct model_source){path}, NULL));
    struct budget_scope scope;
    budget_enter(&scope, &(*model)->settings.budget);
    TRY_IN(budget_leave(&scope, dump_pass(*model, pass, text)), "%s", path);
    return RESTRIDE_OK;
}

restride_status restride_tuning_text(const char *path, const restride_options *options, char **text)
{
    if (!path || !text)
        return INVALID_ARGUMENT("restride_tuning_text needs a path, and a place for the text");
    restride_model *model = NULL;
    struct text tuning = {0};
    struct digest digest;
    restride_status status = model_create(path, options, &model);
    if (status == RESTRIDE_OK)
        status = model_import_alone(model, &(struct model_source){path}, &digest);
    if (status == RESTRIDE_OK)
        write_tuning(&model->settings.precision.choice, digest, &tuning);
    restride_model_free(model);
    return hand_over(status, &tuning, text);
}

restride_status restride_dump_after(const char *path, const restride_options *options, const char *pass, char **text)
{
    if (!path || !pass || !text)
        return INVALID_ARGUMENT("restride_dump_after needs a path, a pass's name, and a place for the text");
    restride_model *model = NULL;
    struct text dump = {0};
    const restride_status status = load_and_dump(path, options, pass, &model, &dump);
    restride_model_free(model);
    return hand_over(status, &dump, text);
}

static restride_status write_report(restride_report format, struct trace *trace, const struct plan_report *report,
                                    struct text *text)
{
    TRY(report_write(report, format, text));
    if (format != RESTRIDE_REPORT_EXPLANATION || !trace->request->variant->program.graph)
        return RESTRIDE_OK;
    text_append(text, "\n");
    return append_stage_reasons(trace->request->model, text);
}

static restride_status write_fallback_report(restride_report format, struct trace *trace,
                                             const struct plan_report *report, struct text *text)
{
    (void)format;
    return write_fallbacks(report, &trace->arena, text);
}

typedef restride_status trace_writer(restride_report format, struct trace *trace, const struct plan_report *report,
                                     struct text *text);

static restride_status write_within_budget(trace_writer *write, restride_report format, struct trace *trace,
                                           const struct plan_report *report, char **text)
{
    struct text written = {0};
    struct budget_scope scope;
    budget_enter(&scope, &trace->request->model->settings.budget);
    const restride_status status = hand_over(write(format, trace, report, &written), &written, text);
    budget_hand_over(*text);
    return budget_leave(&scope, status);
}

static bool explains(restride_report format)
{
    return format == RESTRIDE_REPORT_JSON || format == RESTRIDE_REPORT_HTML || format == RESTRIDE_REPORT_EXPLANATION;
}

/* With a `loading`, the report has advice. */
static restride_status report_with(trace_writer *write, restride_request *request, const struct loading_recipe *loading,
                                   restride_report format, char **text)
{
    struct trace trace = {request, explains(format)};
    struct plan_report report;
    struct arena arena = {0};
    *text = NULL;
    restride_status status = trace_open(&trace, &report);
    if (status == RESTRIDE_OK && loading)
        status = find_advice(request, loading, &arena, &report);
    if (status == RESTRIDE_OK)
        status = write_within_budget(write, format, &trace, &report, text);
    arena_free(&arena);
    trace_close(&trace);
    return status;
}

restride_status restride_request_report(restride_request *request, restride_report report, char **text)
{
    return report_with(write_report, request, NULL, report, text);
}

restride_status restride_request_advise(restride_request *request, const restride_model_bytes *source,
                                        const restride_options *options, restride_report report, char **text)
{
    struct loading_recipe loading = {.options = RESTRIDE_OPTIONS_INIT};
    TRY(take_sized_struct(source, &loading.source, sizeof loading.source, "RESTRIDE_MODEL_BYTES_INIT"));
    if (options)
        TRY(take_sized_struct(options, &loading.options, sizeof loading.options, "RESTRIDE_OPTIONS_INIT"));
    if (!request || !text || (!loading.source.data && !loading.source.path))
        return INVALID_ARGUMENT(
            "restride_request_advise needs a request, its model's path or bytes, and a place for the text");
    if (!explains(report))
        return INVALID_ARGUMENT("only the explanation, the JSON and the HTML page hold advice");
    return report_with(write_report, request, &loading, report, text);
}

restride_status restride_request_describe_fallbacks(restride_request *request, char **text)
{
    return report_with(write_fallback_report, request, NULL, RESTRIDE_REPORT_TEXT, text);
}

bool restride_model_runs_in_stages(const restride_model *model)
{
    return first_staged_variant(model) != NULL;
}

restride_status restride_model_describe_stages(const restride_model *model, char **text)
{
    struct text written = {0};
    return hand_over(append_stage_reasons(model, &written), &written, text);
}
