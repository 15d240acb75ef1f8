#include "report.h"

#include "../json_writer.h"

#include <math.h>

static void write_words(FILE *stream, const char *key, const struct words *words)
{
    print_strings_member(stream, key, (const char *const *)words->items, words->count);
}

static void write_numbers(FILE *stream, const char *key, const double *numbers, size_t count)
{
    fprintf(stream, ", \"%s\": [", key);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", stream);
        print_json_number(stream, numbers[i]);
    }
    fputc(']', stream);
}

static void write_interval(FILE *stream, const char *key, const struct estimate *estimate)
{
    if (isfinite(estimate->high))
        write_numbers(stream, key, (double[]){estimate->low, estimate->high}, 2);
    else
        print_number_member(stream, key, NAN);
}

static void write_side(FILE *stream, const struct comparison *comparison, int index)
{
    const struct side *side = &comparison->sides[index];
    fprintf(stream, ",\n \"%s\": {\"binary\": ", side_name(index));
    print_json_string(stream, side->binary);
    print_string_member(stream, "model", side->model);
    write_words(stream, "options", side->options);
    print_string_member(stream, "version", side->version);
    print_string_member(stream, "cpu", side->cpu);
    print_string_member(stream, "isa", side->isa);
    print_number_member(stream, "threads", side->threads ? (double)side->threads : NAN);
    print_number_member(stream, "median_ms", side->median_ms);
    write_numbers(stream, "samples_ms", side->times_ms, comparison->pairs);
    fputc('}', stream);
}

static void write_nodes(FILE *stream, const struct comparison *comparison)
{
    fputs(",\n \"nodes\": [", stream);
    for (size_t i = 0; i < comparison->node_count; i++) {
        const struct changed_node *node = &comparison->nodes[i];
        open_match_object(stream, i, node->match);
        print_number_member(stream, "old_ms", node->ms[OLD]);
        print_number_member(stream, "new_ms", node->ms[NEW]);
        print_number_member(stream, "change_ms", node->change_ms.median);
        write_interval(stream, "interval_ms", &node->change_ms);
        print_number_member(stream, "share", node->share);
        fputc('}', stream);
    }
    fputc(']', stream);
}

static void write_findings(FILE *stream, const struct report *report, const struct comparison *comparison)
{
    static const char *const agreements[] = {[OUTPUTS_UNKNOWN] = "null, \"identical\": null",
                                             [OUTPUTS_IDENTICAL] = "true, \"identical\": true",
                                             [OUTPUTS_CLOSE] = "true, \"identical\": false",
                                             [OUTPUTS_DIFFERENT] = "false, \"identical\": false"};
    print_string_member(stream, "verdict", verdict_name(comparison->verdict));
    print_number_member(stream, "ratio", comparison->ratio.median);
    write_interval(stream, "interval", &comparison->ratio);
    print_number_member(stream, "confidence", report->confidence);
    print_number_member(stream, "threshold", comparison->method->threshold);
    fprintf(stream, ", \"pairs\": %zu, \"seconds\": %.3f", comparison->pairs, comparison->seconds);
    write_side(stream, comparison, OLD);
    write_side(stream, comparison, NEW);
    write_nodes(stream, comparison);
    fputs(",\n \"plan_changes\": ", stream);
    if (comparison->has_plans)
        print_plan_changes_as_json(stream, &comparison->difference);
    else
        fputs("null", stream);
    fprintf(stream, ",\n \"outputs\": {\"agree\": %s", agreements[comparison->agreement]);
    print_string_member(stream, "detail", comparison->output_detail);
    fputc('}', stream);
    write_words(stream, "notes", &comparison->notes);
}

static void write_comparison(FILE *stream, const struct report *report, const struct comparison *comparison)
{
    open_json_document(stream, "restride-compare");
    print_string_member(stream, "model", comparison->sides[OLD].model);
    if (comparison->failure)
        print_string_member(stream, "error", comparison->failure);
    else
        write_findings(stream, report, comparison);
    fputc('}', stream);
}

void write_json_report(FILE *stream, const struct report *report)
{
    if (report->folder) {
        open_json_document(stream, "restride-compare-folder");
        print_string_member(stream, "folder", report->folder);
        print_string_member(stream, "verdict", verdict_name(overall_verdict(report)));
        fputs(", \"models\": [\n", stream);
    }
    for (size_t i = 0; i < report->count; i++) {
        fputs(i ? ",\n" : "", stream);
        write_comparison(stream, report, &report->comparisons[i]);
    }
    fputs(report->folder ? "]}\n" : "\n", stream);
}
