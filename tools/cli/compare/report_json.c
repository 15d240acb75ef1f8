#include "report.h"

#include "../json_writer.h"

#include <math.h>

static json_t *new_words(const struct words *words)
{
    return new_strings((const char *const *)words->items, words->count);
}

static json_t *new_numbers(const double *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, new_number(numbers[i]));
    return array;
}

static json_t *new_interval(const struct estimate *estimate)
{
    return isfinite(estimate->high) ? new_numbers((double[]){estimate->low, estimate->high}, 2) : json_null();
}

static json_t *new_side(const struct side *side, size_t pairs)
{
    json_t *object = json_object();
    json_object_set_new(object, "binary", new_string(side->binary));
    json_object_set_new(object, "model", new_string(side->model));
    json_object_set_new(object, "options", new_words(side->options));
    json_object_set_new(object, "version", new_string(side->version));
    json_object_set_new(object, "cpu", new_string(side->cpu));
    json_object_set_new(object, "isa", new_string(side->isa));
    json_object_set_new(object, "threads", new_known_count(side->threads));
    json_object_set_new(object, "median_ms", new_number(side->median_ms));
    json_object_set_new(object, "samples_ms", new_numbers(side->times_ms, pairs));
    return object;
}

static json_t *new_nodes(const struct comparison *comparison)
{
    json_t *array = json_array();
    for (size_t i = 0; i < comparison->node_count; i++) {
        const struct changed_node *node = &comparison->nodes[i];
        json_t *object = match_as_json(node->match);
        json_object_set_new(object, "old_ms", new_number(node->ms[OLD]));
        json_object_set_new(object, "new_ms", new_number(node->ms[NEW]));
        json_object_set_new(object, "change_ms", new_number(node->change_ms.median));
        json_object_set_new(object, "interval_ms", new_interval(&node->change_ms));
        json_object_set_new(object, "share", new_number(node->share));
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *new_outputs(const struct comparison *comparison)
{
    const bool is_known = comparison->agreement != OUTPUTS_UNKNOWN;
    json_t *agree = is_known ? json_boolean(comparison->agreement != OUTPUTS_DIFFERENT) : json_null();
    json_t *identical = is_known ? json_boolean(comparison->agreement == OUTPUTS_IDENTICAL) : json_null();
    return json_pack("{s:o, s:o, s:o}", "agree", agree, "identical", identical, "detail",
                     new_string(comparison->output_detail));
}

static void add_findings(json_t *document, const struct report *report, const struct comparison *comparison)
{
    json_object_set_new(document, "verdict", new_string(verdict_name(comparison->verdict)));
    json_object_set_new(document, "ratio", new_number(comparison->ratio.median));
    json_object_set_new(document, "interval", new_interval(&comparison->ratio));
    json_object_set_new(document, "confidence", new_number(report->confidence));
    json_object_set_new(document, "threshold", new_number(comparison->method->threshold));
    json_object_set_new(document, "pairs", json_integer((json_int_t)comparison->pairs));
    json_object_set_new(document, "seconds", new_number(comparison->seconds));
    for (int side = OLD; side < SIDE_COUNT; side++)
        json_object_set_new(document, side_name(side), new_side(&comparison->sides[side], comparison->pairs));
    json_object_set_new(document, "nodes", new_nodes(comparison));
    json_object_set_new(document, "plan_changes",
                        comparison->has_plans ? plan_changes_as_json(&comparison->difference) : json_null());
    json_object_set_new(document, "outputs", new_outputs(comparison));
    json_object_set_new(document, "notes", new_words(&comparison->notes));
}

static json_t *new_comparison(const struct report *report, const struct comparison *comparison)
{
    json_t *document = new_json_document("restride-compare");
    json_object_set_new(document, "model", new_string(comparison->sides[OLD].model));
    if (comparison->failure)
        json_object_set_new(document, "error", new_string(comparison->failure));
    else
        add_findings(document, report, comparison);
    return document;
}

static json_t *new_folder(const struct report *report)
{
    json_t *document = new_json_document("restride-compare-folder"), *models = json_array();
    for (size_t i = 0; i < report->count; i++)
        json_array_append_new(models, new_comparison(report, &report->comparisons[i]));
    json_object_set_new(document, "folder", new_string(report->folder));
    json_object_set_new(document, "verdict", new_string(verdict_name(overall_verdict(report))));
    json_object_set_new(document, "models", models);
    return document;
}

void write_json_report(FILE *stream, const struct report *report)
{
    print_json_document(stream, report->folder ? new_folder(report) : new_comparison(report, report->comparisons));
}
