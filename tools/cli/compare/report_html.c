/* One page without scripts, which asks for no other file. */
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 860, LEFT = 70, RIGHT = 840, ROW_HEIGHT = 84, BAR_HEIGHT = 58, BINS = 55, TICKS = 6, AXIS_HEIGHT = 44 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\"><link rel=\"icon\" href=\"data:,\">\n<style>\n"
    "body { max-width: 860px; margin: 24px auto; padding: 0 16px; color: #1e293b; overflow-wrap: anywhere;\n"
    "  font: 14px/1.5 Inter, system-ui, sans-serif; font-variant-ligatures: none; }\n"
    "h1, h2 { font-size: 19px; margin-bottom: 6px; } h3 { font-size: 15px; margin: 20px 0 6px; }\n"
    "section + section { margin-top: 32px; border-top: 1px solid #cbd5e1; }\n"
    "table { width: 100%; border-collapse: collapse; }\n"
    "th, td { padding: 4px 10px 4px 0; border-bottom: 1px solid #e2e8f0; text-align: left; vertical-align: top; }\n"
    "th, .number { white-space: nowrap; } .number { text-align: right; font-variant-numeric: tabular-nums; }\n"
    "small { color: #586579; font-size: 13px; }\n"
    ".verdict { padding: 1px 9px; border-radius: 6px; color: white; background: #586579; white-space: nowrap; }\n"
    ".slower, .failed { background: #dc2626; } .faster { background: #047857; } .inconclusive { background: #b45309; "
    "}\n"
    ".warning { color: #dc2626; font-weight: 600; }\n"
    "svg { width: 100%; } text { fill: #586579; font-size: 12px; text-anchor: middle; } .grid { stroke: #e2e8f0; }\n"
    ".old { fill: #3b82f6; } .new { fill: #d97706; } .ratio { fill: #8b5cf6; } .band { fill: #f1f5f9; }\n"
    ".bar { opacity: 0.55; } .mark { stroke: #1e293b; stroke-width: 2; }\n</style>\n";

static void write_escaped(FILE *stream, const char *text)
{
    char *visible = visible_string(text);
    for (const char *at = visible; *at; at++)
        fprintf(stream, strchr("<>&\"'", *at) ? "&#%d;" : "%c", *at);
    free(visible);
}

static void write_between(FILE *stream, const char *before, const char *text, const char *after)
{
    fputs(before, stream);
    write_escaped(stream, text);
    fputs(after, stream);
}

static void write_and_free(FILE *stream, const char *before, char *text, const char *after)
{
    write_between(stream, before, text, after);
    free(text);
}

/* Logarithmic, since what matters is ratios. */
struct axis {
    double least, most;
};

/* The extreme fiftieths are left out, so that one stalled process does not squeeze the rest into a bin. */
static void widen_axis(struct axis *axis, double *values, size_t count)
{
    median_of(values, count);
    axis->least = fmin(axis->least, values[count / 50] / 1.02);
    axis->most = fmax(axis->most, values[count - 1 - count / 50] * 1.02);
}

static double share_of_axis(struct axis axis, double value)
{
    return fmin(fmax(log(value / axis.least) / log(axis.most / axis.least), 0), 1);
}

static double position(struct axis axis, double value)
{
    return LEFT + (RIGHT - LEFT) * share_of_axis(axis, value);
}

static void open_chart(FILE *stream, const char *kind, int rows, const char *caption)
{
    const int height = rows * ROW_HEIGHT + AXIS_HEIGHT;
    fprintf(stream, "<svg class=\"%s\" role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %d\">\n", kind, caption, WIDTH,
            height);
    fprintf(stream, "<text x=\"%d\" y=\"%d\">%s</text>\n", (LEFT + RIGHT) / 2, height - 8, caption);
}

static void draw_axis(FILE *stream, struct axis axis, int rows)
{
    for (int i = 0; i <= TICKS; i++) {
        const double value = axis.least * pow(axis.most / axis.least, (double)i / TICKS), x = position(axis, value);
        fprintf(stream, "<path class=\"grid\" d=\"M%.1f 4V%d\"/><text x=\"%.1f\" y=\"%d\">%.4g</text>\n", x,
                rows * ROW_HEIGHT, x, rows * ROW_HEIGHT + 15, value);
    }
}

/* A histogram with a dot below it for each value, and a line at the median. */
static void draw_distribution(FILE *stream, struct axis axis, int row, const char *name, double *values, size_t count)
{
    const int base = row * ROW_HEIGHT + BAR_HEIGHT + 10;
    const double bin_width = (double)(RIGHT - LEFT) / BINS;
    size_t bins[BINS] = {0}, fullest = 1;
    fprintf(stream, "<g class=\"%s\"><text x=\"28\" y=\"%d\">%s</text>\n", name, base - 20, name);
    for (size_t i = 0; i < count; i++) {
        const size_t filled = ++bins[(int)fmin(share_of_axis(axis, values[i]) * BINS, BINS - 1)];
        fullest = filled > fullest ? filled : fullest;
        fprintf(stream, "<circle cx=\"%.1f\" cy=\"%d\" r=\"2\"><title>%.4g</title></circle>\n",
                position(axis, values[i]), base + 7, values[i]);
    }
    for (int i = 0; i < BINS; i++) {
        const double height = BAR_HEIGHT * (double)bins[i] / (double)fullest;
        if (bins[i])
            fprintf(stream, "<rect class=\"bar\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>\n",
                    LEFT + i * bin_width, base - height, bin_width - 1, height);
    }
    fprintf(stream, "<path class=\"mark\" d=\"M%.1f %dv%d\"/></g>\n", position(axis, median_of(values, count)), base,
            -BAR_HEIGHT - 4);
}

static void draw_times(FILE *stream, const struct comparison *comparison)
{
    const size_t count = comparison->pairs;
    struct axis axis = {INFINITY, 0};
    double *times[SIDE_COUNT];
    for (int side = OLD; side < SIDE_COUNT; side++) {
        times[side] = memcpy(allocate(count, sizeof(double)), comparison->sides[side].times_ms, count * sizeof(double));
        widen_axis(&axis, times[side], count);
    }
    open_chart(stream, "times", SIDE_COUNT,
               "Milliseconds for an inference. A dot is one process, and the line is the median.");
    draw_axis(stream, axis, SIDE_COUNT);
    for (int side = OLD; side < SIDE_COUNT; side++) {
        draw_distribution(stream, axis, side, side_name(side), times[side], count);
        free(times[side]);
    }
    fputs("</svg>\n", stream);
}

static void draw_ratios(FILE *stream, const struct comparison *comparison)
{
    const size_t count = comparison->pairs;
    const double most = 1 + comparison->method->threshold;
    double *ratios = allocate(count, sizeof *ratios);
    for (size_t i = 0; i < count; i++)
        ratios[i] = comparison->sides[NEW].times_ms[i] / comparison->sides[OLD].times_ms[i];
    struct axis axis = {1 / most / 1.02, most * 1.02};
    widen_axis(&axis, ratios, count);
    open_chart(
        stream, "ratios", 1,
        "New/old in each pair. The cross is the median with its interval, and the grey band counts as the same.");
    fprintf(stream, "<path class=\"band\" d=\"M%.1f 4H%.1fV%dH%.1fz\"/>\n", position(axis, 1 / most),
            position(axis, most), ROW_HEIGHT, position(axis, 1 / most));
    draw_axis(stream, axis, 1);
    draw_distribution(stream, axis, 0, "ratio", ratios, count);
    if (isfinite(comparison->ratio.high))
        fprintf(stream, "<path class=\"mark\" d=\"M%.1f %dH%.1f\"/>\n", position(axis, comparison->ratio.low),
                ROW_HEIGHT / 2, position(axis, comparison->ratio.high));
    fputs("</svg>\n", stream);
    free(ratios);
}

static void write_badge(FILE *stream, const struct comparison *comparison)
{
    const char *name = comparison->failure ? "failed" : verdict_name(comparison->verdict);
    fprintf(stream, "<span class=\"verdict %s\">%s</span> ", name, name);
}

static void write_nodes(FILE *stream, const struct comparison *comparison)
{
    if (!comparison->node_count)
        return;
    fputs("<h3>Nodes that account for the change</h3>\n<table class=\"nodes\"><tr><th>Node<th class=\"number\">Old ms"
          "<th class=\"number\">New ms<th class=\"number\">Change<th class=\"number\">Share\n",
          stream);
    for (size_t i = 0; i < comparison->node_count && i < SHOWN_NODES; i++) {
        const struct changed_node *node = &comparison->nodes[i];
        write_and_free(stream, "<tr><td>", match_label(node->match), "");
        fprintf(
            stream,
            "<td class=\"number\">%.4f<td class=\"number\">%.4f<td class=\"number\">%+.4f<td class=\"number\">%.0f%%\n",
            node->ms[OLD], node->ms[NEW], node->change_ms.median, 100 * node->share);
    }
    if (comparison->node_count > SHOWN_NODES)
        fprintf(stream, "<tr><td colspan=\"5\">and %zu more\n", comparison->node_count - SHOWN_NODES);
    fputs("</table>\n", stream);
}

static void write_plan_changes(FILE *stream, const struct comparison *comparison)
{
    const struct plan_change *changes = comparison->difference.plan_changes;
    const size_t count = comparison->difference.plan_change_count;
    if (!count) {
        fputs(comparison->has_plans ? "<p>The plan is the same.</p>\n" : "", stream);
        return;
    }
    fprintf(stream, "<details%s><summary>Changes in the plan: %zu</summary><ul>\n",
            count <= SHOWN_PLAN_CHANGES ? " open" : "", count);
    for (size_t i = 0; i < count; i++) {
        write_and_free(stream, "<li>", match_label(changes[i].match), ": ");
        write_between(stream, "", changes[i].text, "\n");
    }
    fputs("</ul></details>\n", stream);
}

static void write_findings(FILE *stream, const struct report *report, const struct comparison *comparison)
{
    write_and_free(stream, "<p>New/old: <b>", describe_ratio(comparison), "</b><br>");
    write_and_free(stream, "<small>", describe_evidence(report, comparison), "</small></p>\n<table class=\"sides\">\n");
    for (int side = OLD; side < SIDE_COUNT; side++) {
        fprintf(stream, "<tr><th>%s<td class=\"number\">%.4g ms", side_name(side), comparison->sides[side].median_ms);
        write_and_free(stream, "<td>", describe_command(&comparison->sides[side]), "<br>");
        write_and_free(stream, "<small>", describe_build(&comparison->sides[side]), "</small>\n");
    }
    fputs("</table>\n<h3>Distributions</h3>\n", stream);
    draw_times(stream, comparison);
    draw_ratios(stream, comparison);
    write_nodes(stream, comparison);
    fputs("<h3>Plan and outputs</h3>\n", stream);
    write_plan_changes(stream, comparison);
    write_and_free(stream, comparison->agreement == OUTPUTS_DIFFERENT ? "<p class=\"warning\">" : "<p>",
                   describe_outputs(comparison), "</p>\n");
    for (size_t i = 0; i < comparison->notes.count; i++)
        write_between(stream, "<p>", comparison->notes.items[i], "</p>\n");
}

static void write_overview(FILE *stream, const struct report *report)
{
    write_between(stream, "<section><h1>", report->folder, "</h1>\n");
    write_and_free(stream, "<p>", describe_tally(report), "</p>\n<table><tr><th>Verdict<th>Model<th>New/old\n");
    for (size_t i = 0; i < report->count; i++) {
        const struct comparison *comparison = &report->comparisons[i];
        fputs("<tr><td>", stream);
        write_badge(stream, comparison);
        fprintf(stream, "<td><a href=\"#model%zu\">", i);
        write_between(stream, "", comparison->sides[OLD].model, "</a><td>");
        if (!comparison->failure)
            write_and_free(
                stream, "", describe_ratio(comparison),
                comparison->agreement == OUTPUTS_DIFFERENT ? " <span class=\"warning\">outputs differ</span>\n" : "\n");
    }
    fputs("</table></section>\n", stream);
}

void write_html_report(FILE *stream, const struct report *report)
{
    fputs(head, stream);
    write_between(stream, "<title>restride compare ",
                  report->folder ? report->folder : report->comparisons->sides[OLD].model, "</title></head><body>\n");
    if (report->folder)
        write_overview(stream, report);
    for (size_t i = 0; i < report->count; i++) {
        const struct comparison *comparison = &report->comparisons[i];
        fprintf(stream, "<section id=\"model%zu\"><h2>", i);
        write_badge(stream, comparison);
        write_between(stream, "", comparison->sides[OLD].model, "</h2>\n");
        if (comparison->failure)
            write_between(stream, "<p>", comparison->failure, "</p>\n");
        else
            write_findings(stream, report, comparison);
        fputs("</section>\n", stream);
    }
    fputs("</body></html>\n", stream);
}
