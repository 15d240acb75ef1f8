#include "report.h"

#include <math.h>

static void write_text(FILE *stream, const char *before, const char *text)
{
    fputs(before, stream);
    if (text)
        print_json_string(stream, text);
    else
        fputs("null", stream);
}

static void write_number(FILE *stream, const char *before, double number)
{
    fputs(before, stream);
    if (isfinite(number))
        fprintf(stream, "%.6g", number);
    else
        fputs("null", stream);
}

static void write_words(FILE *stream, const char *before, const struct words *words)
{
    fprintf(stream, "%s[", before);
    for (size_t i = 0; i < words->count; i++)
        write_text(stream, i ? ", " : "", words->items[i]);
    fputc(']', stream);
}

static void write_interval(FILE *stream, const char *before, const struct estimate *estimate)
{
    fputs(before, stream);
    if (isfinite(estimate->high))
        fprintf(stream, "[%.6g, %.6g]", estimate->low, estimate->high);
    else
        fputs("null", stream);
}

static void write_side(FILE *stream, const struct comparison *comparison, int index)
{
    const struct side *side = &comparison->sides[index];
    fprintf(stream, ",\n \"%s\": {", side_name(index));
    write_text(stream, "\"binary\": ", side->binary);
    write_text(stream, ", \"model\": ", side->model);
    write_words(stream, ", \"options\": ", side->options);
    write_text(stream, ",\n  \"version\": ", side->version);
    write_text(stream, ", \"cpu\": ", side->cpu);
    write_text(stream, ", \"isa\": ", side->isa);
    write_number(stream, ", \"threads\": ", side->threads ? (double)side->threads : NAN);
    write_number(stream, ", \"median_ms\": ", side->median_ms);
    fputs(",\n  \"samples_ms\": [", stream);
    for (size_t i = 0; i < comparison->pairs; i++)
        write_number(stream, i ? ", " : "", side->times_ms[i]);
    fputs("]}", stream);
}

static void write_nodes(FILE *stream, const struct comparison *comparison)
{
    fputs(",\n \"nodes\": [", stream);
    for (size_t i = 0; i < comparison->node_count; i++) {
        const struct changed_node *node = &comparison->nodes[i];
        write_text(stream, i ? ",\n  {\"label\": " : "\n  {\"label\": ", node->label);
        write_words(stream, ", \"names\": ", &node->names);
        write_number(stream, ", \"old_ms\": ", node->ms[OLD]);
        write_number(stream, ", \"new_ms\": ", node->ms[NEW]);
        write_number(stream, ", \"change_ms\": ", node->change_ms.median);
        write_interval(stream, ", \"interval_ms\": ", &node->change_ms);
        write_number(stream, ", \"share\": ", node->share);
        fputc('}', stream);
    }
    fputc(']', stream);
}

static void write_comparison(FILE *stream, const struct report *report, const struct comparison *comparison)
{
    static const char *const agreements[] = {[OUTPUTS_UNKNOWN] = "null, \"identical\": null",
                                             [OUTPUTS_IDENTICAL] = "true, \"identical\": true",
                                             [OUTPUTS_CLOSE] = "true, \"identical\": false",
                                             [OUTPUTS_DIFFERENT] = "false, \"identical\": false"};
    write_text(stream, "{\"model\": ", comparison->sides[OLD].model);
    if (comparison->failure) {
        write_text(stream, ", \"error\": ", comparison->failure);
        fputc('}', stream);
        return;
    }
    write_text(stream, ", \"verdict\": ", verdict_name(comparison->verdict));
    write_number(stream, ",\n \"ratio\": ", comparison->ratio.median);
    write_interval(stream, ", \"interval\": ", &comparison->ratio);
    write_number(stream, ", \"confidence\": ", report->confidence);
    write_number(stream, ", \"threshold\": ", comparison->method->threshold);
    fprintf(stream, ", \"pairs\": %zu, \"seconds\": %.3f", comparison->pairs, comparison->seconds);
    write_side(stream, comparison, OLD);
    write_side(stream, comparison, NEW);
    write_nodes(stream, comparison);
    if (comparison->has_plans)
        write_words(stream, ",\n \"plan_changes\": ", &comparison->plan_changes);
    else
        fputs(",\n \"plan_changes\": null", stream);
    fprintf(stream, ",\n \"outputs\": {\"agree\": %s", agreements[comparison->agreement]);
    write_text(stream, ", \"detail\": ", comparison->output_detail);
    write_words(stream, "},\n \"notes\": ", &comparison->notes);
    fputc('}', stream);
}

void write_json_report(FILE *stream, const struct report *report)
{
    if (report->folder) {
        write_text(stream, "{\"folder\": ", report->folder);
        write_text(stream, ", \"verdict\": ", verdict_name(overall_verdict(report)));
        fputs(", \"models\": [\n", stream);
    }
    for (size_t i = 0; i < report->count; i++) {
        fputs(i ? ",\n" : "", stream);
        write_comparison(stream, report, &report->comparisons[i]);
    }
    fputs(report->folder ? "]}\n" : "\n", stream);
}
