#include "report.h"

#include <math.h>
#include <stdlib.h>

/* Returns the number of models that failed. */
static size_t count_verdicts(const struct report *report, size_t *counts)
{
    size_t failed = 0;
    for (size_t i = 0; i < report->count; i++) {
        if (report->comparisons[i].failure)
            failed++;
        else
            counts[report->comparisons[i].verdict]++;
    }
    return failed;
}

enum verdict overall_verdict(const struct report *report)
{
    size_t counts[VERDICT_COUNT] = {0};
    const size_t failed = count_verdicts(report, counts);
    if (counts[VERDICT_SLOWER])
        return VERDICT_SLOWER;
    if (failed || counts[VERDICT_INCONCLUSIVE])
        return VERDICT_INCONCLUSIVE;
    return counts[VERDICT_FASTER] ? VERDICT_FASTER : VERDICT_SAME;
}

char *describe_tally(const struct report *report)
{
    size_t counts[VERDICT_COUNT] = {0};
    const size_t failed = count_verdicts(report, counts);
    return format_string("%zu slower, %zu faster, %zu same, %zu inconclusive, %zu failed", counts[VERDICT_SLOWER],
                         counts[VERDICT_FASTER], counts[VERDICT_SAME], counts[VERDICT_INCONCLUSIVE], failed);
}

char *describe_ratio(const struct comparison *comparison)
{
    const struct estimate *ratio = &comparison->ratio;
    if (!isfinite(ratio->high))
        return format_string("%.3f (too few pairs for an interval)", ratio->median);
    return format_string("%.3f (%.3f to %.3f)", ratio->median, ratio->low, ratio->high);
}

char *describe_evidence(const struct report *report, const struct comparison *comparison)
{
    return format_string("%zu pair%s of processes in %.1f s; threshold %g%%, confidence %g%%%s", comparison->pairs,
                         comparison->pairs == 1 ? "" : "s", comparison->seconds, 100 * comparison->method->threshold,
                         100 * report->confidence, report->count > 1 ? " for all models together" : "");
}

char *describe_build(const struct side *side)
{
    char *threads = side->threads ? format_string("%d thread%s", side->threads, side->threads == 1 ? "" : "s") : NULL;
    char *text =
        format_string("version %s on %s (%s, %s)", side->version ? side->version : "unknown",
                      side->cpu ? side->cpu : "an unknown CPU", side->isa ? side->isa : "instruction set unknown",
                      threads ? threads : "threads unknown");
    free(threads);
    return text;
}

char *describe_command(const struct side *side)
{
    char *options = words_join(side->options);
    char *text = format_string("%s %s%s%s", side->binary, side->model, *options ? " " : "", options);
    free(options);
    return text;
}

char *describe_outputs(const struct comparison *comparison)
{
    static const char *const findings[] = {[OUTPUTS_UNKNOWN] = "could not be compared",
                                           [OUTPUTS_IDENTICAL] = "are identical",
                                           [OUTPUTS_CLOSE] = "agree within rounding",
                                           [OUTPUTS_DIFFERENT] = "DIFFER"};
    const char *detail = comparison->output_detail;
    return format_string("The outputs %s%s%s.", findings[comparison->agreement], detail ? ": " : "",
                         detail ? detail : "");
}

/* Frees the text. */
static void print_line(char *text)
{
    print_visible(stdout, text);
    putchar('\n');
    free(text);
}

static void print_nodes(const struct comparison *comparison)
{
    if (!comparison->node_count)
        return;
    printf("\nNodes that account for the change:\n  %10s %10s %10s %6s  %s\n", "old ms", "new ms", "change", "share",
           "node");
    for (size_t i = 0; i < comparison->node_count && i < SHOWN_NODES; i++) {
        const struct changed_node *node = &comparison->nodes[i];
        printf("  %10.4f %10.4f %+10.4f %5.0f%%  ", node->ms[OLD], node->ms[NEW], node->change_ms.median,
               100 * node->share);
        print_line(match_label(node->match));
    }
    if (comparison->node_count > SHOWN_NODES)
        printf("  and %zu more, which --json lists\n", comparison->node_count - SHOWN_NODES);
}

void print_comparison(const struct report *report, const struct comparison *comparison)
{
    print_visible(stdout, comparison->sides[OLD].model);
    printf(": %s\n  new/old  ", verdict_name(comparison->verdict));
    print_line(describe_ratio(comparison));
    fputs("           ", stdout);
    print_line(describe_evidence(report, comparison));
    for (int side = OLD; side < SIDE_COUNT; side++) {
        printf("  %s      %.4g ms, ", side_name(side), comparison->sides[side].median_ms);
        print_line(describe_build(&comparison->sides[side]));
        fputs("           ", stdout);
        print_line(describe_command(&comparison->sides[side]));
    }
    print_nodes(comparison);
    putchar('\n');
    if (comparison->has_plans)
        print_plan_changes(stdout, &comparison->difference, SHOWN_PLAN_CHANGES);
    print_line(describe_outputs(comparison));
    for (size_t i = 0; i < comparison->notes.count; i++)
        print_line(format_string("%s", comparison->notes.items[i]));
}

void print_folder_summary(const struct report *report)
{
    printf("%-12s %10s %10s  %-24s %s\n", "verdict", "old ms", "new ms", "new/old", "model");
    for (const struct comparison *each = report->comparisons; each < report->comparisons + report->count; each++) {
        const struct side *sides = each->sides;
        if (each->failure) {
            print_line(format_string("%-60s %s", "failed", sides[OLD].model));
            continue;
        }
        char *ratio = describe_ratio(each);
        print_line(format_string("%-12s %10.4g %10.4g  %-24s %s%s", verdict_name(each->verdict), sides[OLD].median_ms,
                                 sides[NEW].median_ms, ratio, sides[OLD].model,
                                 each->agreement == OUTPUTS_DIFFERENT ? " (the outputs DIFFER)" : ""));
        free(ratio);
    }
    print_line(describe_tally(report));
}
