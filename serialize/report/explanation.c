/* The overview, a summary of the copies, and then the planner's notes, with like cases as one entry. */
#include "base/map.h"
#include "serialize/report/table.h"
#include "serialize/report/writers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_NAMES = 3 };

/* The first few distinct names. */
struct examples {
    const char *names[SHOWN_NAMES];
    size_t count;
    bool has_more;
};

struct entry {
    const struct plan_note *first;
    size_t count, bytes;
    double cost, alternative_cost;
    struct examples nodes, tensors, forced_by;
};

static void add_example(struct examples *examples, const char *name)
{
    if (!name || !*name)
        return;
    for (size_t i = 0; i < examples->count; i++)
        if (strcmp(examples->names[i], name) == 0)
            return;
    if (examples->count < SHOWN_NAMES)
        examples->names[examples->count++] = name;
    else
        examples->has_more = true;
}

static void add_note(struct entry *entry, const struct plan_note *note, const struct plan_step *step)
{
    entry->count++;
    entry->bytes += note->bytes;
    entry->cost += note->cost;
    entry->alternative_cost += note->alternative_cost;
    add_example(&entry->nodes, step->kind == STEP_REORDER ? NULL : step->name);
    add_example(&entry->tensors, tensor_name(note->tensor));
    add_example(&entry->forced_by, note->forced_by);
}

static const char *or_empty(const char *string)
{
    return string ? string : "";
}

static restride_status group_notes(const struct plan_report *report, struct arena *arena, struct entry *entries,
                                   size_t *count)
{
    struct map by_case = {0};
    for (const struct plan_note *note = report->notes; note < report->notes + report->note_count; note++) {
        const struct plan_step *step = &report->plan->steps.items[note->step];
        const char *key = arena_format(arena, "%d %d %d\n%s\n%s\n%s\n%s", (int)step->kind, note->is_copy,
                                       !isfinite(note->alternative_cost), or_empty(note->choice),
                                       or_empty(note->reason), or_empty(note->alternative), or_empty(note->advice));
        TRY_ALLOC(key);
        struct entry *entry = map_get(&by_case, key);
        if (!entry) {
            entry = &entries[(*count)++];
            entry->first = note;
            TRY(map_put(&by_case, arena, key, entry));
        }
        add_note(entry, note, step);
    }
    return RESTRIDE_OK;
}

static int costliest_first(const void *a, const void *b)
{
    const struct entry *left = a, *right = b;
    if (left->first->is_copy != right->first->is_copy)
        return left->first->is_copy ? -1 : 1;
    if (left->cost != right->cost)
        return left->cost > right->cost ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

static void append_movements(struct text *rows, const char *noun, const struct movement_totals *totals, bool can_spare)
{
    text_append(rows, "\t");
    append_count(rows, totals->steps, noun);
    if (totals->steps) {
        text_format(rows, "\t%zu executed\t", totals->executed);
        append_bytes(rows, totals->copied_bytes);
        text_append(rows, " copied");
    }
    if (totals->steps && can_spare) {
        text_append(rows, "\t");
        append_bytes(rows, totals->spared_bytes);
        text_append(rows, " spared");
    }
    text_append(rows, "\n");
}

static void append_summary(struct text *text, const struct plan_report *report)
{
    const struct plan_totals totals = plan_totals(report);
    text_append(text, "\nCopies\n");
    struct text rows = {0};
    append_movements(&rows, "Reorder", &totals.reorders, false);
    append_movements(&rows, "Split", &totals.splits, true);
    append_movements(&rows, "Concat", &totals.concats, true);
    append_table(text, &rows, "llrrr");
    if (!totals.all_movements.executed) {
        text_append(text, "  No Reorder, Split or Concat copies anything.\n");
        return;
    }
    text_append(text, "  Copies move ");
    append_bytes(text, totals.all_movements.copied_bytes);
    text_format(text, " and take %.1f%% of the estimated time (", percentage(totals.all_movements.cost, totals.cost));
    append_time(text, totals.all_movements.cost);
    text_append(text, " of ");
    append_time(text, totals.cost);
    text_append(text, " on one core).\n");
}

static void start_field(struct text *text, const char *label)
{
    text_format(text, "\n  %-13s", label);
}

static void append_phrase(struct text *text, const char *label, const char *phrase)
{
    if (!phrase)
        return;
    start_field(text, label);
    append_escaped(text, phrase, ESCAPE_PLAIN);
}

static void append_examples(struct text *text, const char *label, const struct examples *examples, const char *quote)
{
    if (examples->count)
        start_field(text, label);
    for (size_t i = 0; i < examples->count; i++) {
        text_format(text, "%s%s", i ? ", " : "", quote);
        append_escaped(text, examples->names[i], ESCAPE_PLAIN);
        text_append(text, quote);
    }
    text_append(text, examples->has_more ? " and others" : "");
}

static void append_entry(struct text *text, const struct entry *entry, enum step_kind kind)
{
    const struct plan_note *note = entry->first;
    const char *in_all = entry->count > 1 ? " in all" : "";
    text_append(text, "\n");
    append_count(text, entry->count,
                 kind == STEP_SPLIT    ? "Split output"
                 : kind == STEP_CONCAT ? "Concat input"
                                       : "Reorder");
    text_append(text, ": ");
    append_escaped(text, note->choice, ESCAPE_PLAIN);
    append_examples(text, "node", &entry->nodes, "\"");
    append_examples(text, "tensor", &entry->tensors, "\"");
    append_phrase(text, "because", note->reason);
    append_examples(text, "forced by", &entry->forced_by, "");

    start_field(text, note->is_copy ? "moves" : "spares");
    append_bytes(text, entry->bytes);
    text_append(text, in_all);
    if (note->is_copy) {
        text_append(text, ", at an estimated cost of ");
        append_time(text, entry->cost);
    }
    append_phrase(text, "alternative", note->alternative);
    if (note->alternative && isfinite(entry->alternative_cost)) {
        text_append(text, entry->alternative_cost < 0 ? ": it would save " : ": it would cost ");
        append_time(text, fabs(entry->alternative_cost));
        text_format(text, "%s%s", entry->alternative_cost < 0 ? "" : " more", in_all);
    }
    append_phrase(text, "advice", note->advice);
    text_append(text, "\n");
}

restride_status write_explanation(const struct plan_report *report, struct arena *arena, struct text *text)
{
    struct entry *entries;
    size_t count = 0;
    TRY_NEW(entries, arena, report->note_count + 1);
    if (report->note_count)
        TRY(group_notes(report, arena, entries, &count));
    qsort(entries, count, sizeof *entries, costliest_first);
    append_heading(text, report);
    TRY(write_breakdown(report, arena, text));
    TRY(write_advice(report, arena, text));
    text_append(text, "\n");
    TRY(write_fallbacks(report, arena, text));
    TRY(write_byte_exits(report, arena, text));
    TRY(write_precisions(report, arena, text));
    append_summary(text, report);
    for (size_t i = 0; i < count; i++)
        append_entry(text, &entries[i], report->plan->steps.items[entries[i].first->step].kind);
    return RESTRIDE_OK;
}
