/* What an explanation opens with: where the time goes, and what to do about it. */
#include "serialize/report/breakdown.h"
#include "serialize/report/table.h"
#include "serialize/report/writers.h"

#include <math.h>
#include <string.h>

enum { SHOWN_GROUPS = 8, SHOWN_NODES = 5, LINE_WIDTH = 110 };

static void append_group(struct text *rows, const struct step_group *group, double total)
{
    text_append(rows, "\t");
    append_escaped(rows, group->name, ESCAPE_PLAIN);
    text_format(rows, "\t%zu\t", group->steps.count);
    append_time(rows, group->time);
    text_format(rows, "\t%.0f%%\t", percentage(group->time, total));
    if (group_bound(group))
        text_format(rows, "%.0f%%\t%s\n", percentage(group_limit(group), group->time), group_bound(group));
    else
        text_append(rows, "-\n");
}

static restride_status append_groups(struct text *rows, const struct breakdown *breakdown, const char *heading,
                                     const struct step_groups *groups)
{
    const size_t count = groups->list.count;
    size_t shown = 1;
    while (shown < count && shown < SHOWN_GROUPS && groups->list.items[shown]->time >= breakdown->whole.time / 100)
        shown++;
    shown += shown + 1 == count;
    text_format(rows, "\n\t%s\tsteps\ttime\tshare\tof limit\tlimited by\n", heading);
    for (size_t g = 0; g < shown; g++)
        append_group(rows, groups->list.items[g], breakdown->whole.time);
    if (shown == count)
        return RESTRIDE_OK;
    struct step_group rest = {arena_format(breakdown->arena, "(%zu others)", count - shown)};
    TRY_ALLOC(rest.name);
    for (size_t g = shown; g < count; g++)
        for (size_t i = 0; i < groups->list.items[g]->steps.count; i++)
            TRY(group_add_step(breakdown, &rest, groups->list.items[g]->steps.items[i]));
    append_group(rows, &rest, breakdown->whole.time);
    return RESTRIDE_OK;
}

restride_status write_breakdown(const struct plan_report *report, struct arena *arena, struct text *text)
{
    struct breakdown breakdown;
    TRY(break_down(report, arena, &breakdown));
    text_append(text, "\nWhere the time goes\n");
    if (!breakdown.whole.steps.count) {
        text_append(text, "  No step has to run.\n");
        return RESTRIDE_OK;
    }
    text_append(text, report->step_seconds ? "  An inference takes " : "  An inference takes an estimated ");
    append_time(text, breakdown.whole.time);
    text_append(text, report->step_seconds ? ", with each step timed alone.\n" : " (--profile measures it).\n");
    if (group_bound(&breakdown.whole)) {
        text_append(text, "  At the limit of this machine's arithmetic and memory, the same steps would take ");
        append_time(text, group_limit(&breakdown.whole));
        text_append(text, ".\n");
    }
    struct text rows = {0};
    restride_status status = append_groups(&rows, &breakdown, "block", &breakdown.blocks);
    if (status == RESTRIDE_OK)
        status = append_groups(&rows, &breakdown, "kind of step", &breakdown.kinds);
    append_table(text, &rows, "llrrrrl");
    return status;
}

/* Our own sentences, which hold no name from the model. */
static void append_wrapped(struct text *text, const char *indent, const char *words)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        while (words[length] && length + 1 + strcspn(words + length + 1, " ") + strlen(indent) <= LINE_WIDTH)
            length += 1 + strcspn(words + length + 1, " ");
        text_format(text, "%s%.*s\n", indent, (int)length, words);
        words += length + (words[length] == ' ');
    }
}

/* So that it can be pasted into a shell. */
static void append_argument(struct text *text, const char *argument)
{
    static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-=./:";
    const char *quote = argument[strspn(argument, harmless)] ? "'" : "";
    struct text quoted = {0};
    for (; *argument; argument++)
        text_format(&quoted, *argument == '\'' ? "%c\\''" : "%c", *argument);
    text->failed |= quoted.failed;
    text_format(text, " %s", quote);
    append_escaped(text, quoted.failed ? NULL : quoted.chars, ESCAPE_PLAIN);
    text_append(text, quote);
    text_free(&quoted);
}

static void append_action(struct text *text, const struct plan_action *action, size_t rank)
{
    const char *indent = "     ";
    text_format(text, "  %zu. ", rank);
    append_escaped(text, action->title, ESCAPE_PLAIN);
    text_append(text, action->is_measured ? ": saves " : ": saves an estimated ");
    append_time(text, action->saving);
    text_format(text, " (%.0f%%) of %s.\n", percentage(action->saving, action->baseline),
                action->is_per_start ? "loading" : "an inference");
    append_wrapped(text, indent, action->detail);
    if (action->arguments.count)
        text_format(text, "%sAdd:", indent);
    for (size_t i = 0; i < action->arguments.count; i++)
        append_argument(text, action->arguments.items[i]);
    for (size_t i = 0; i < action->nodes.count && i < SHOWN_NODES; i++) {
        text_format(text, i ? ", \"" : "%sNodes: \"", indent);
        append_escaped(text, action->nodes.items[i], ESCAPE_PLAIN);
        text_append(text, "\"");
    }
    if (action->nodes.count > SHOWN_NODES)
        text_format(text, " and %zu more", action->nodes.count - SHOWN_NODES);
    text_append(text, action->arguments.count || action->nodes.count ? "\n" : "");
}

restride_status write_advice(const struct plan_report *report, struct arena *arena, struct text *text)
{
    (void)arena;
    const struct plan_advice *advice = report->advice;
    if (!advice)
        return RESTRIDE_OK;
    text_append(text, "\nWhat to do\n");
    if (!advice->actions.count)
        text_append(text, "  Nothing is left: no option or edit that Restride knows of makes an inference faster.\n");
    else if (advice->actions.items[0].is_per_start)
        text_append(text, "  Restride knows of no way to make an inference faster, but the model can start sooner.\n");
    for (size_t i = 0; i < advice->actions.count; i++)
        append_action(text, &advice->actions.items[i], i + 1);
    for (size_t i = 0; i < advice->failures.count; i++) {
        text_append(text, "  Not tried: ");
        append_escaped(text, advice->failures.items[i], ESCAPE_PLAIN);
        text_append(text, "\n");
    }
    return RESTRIDE_OK;
}
