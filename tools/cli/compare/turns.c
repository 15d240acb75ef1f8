/* The sides take turns in fresh processes: first until there is a verdict, and then until a change is accounted for. */
#include "attribution.h"
#include "session.h"

#include "../files.h"
#include "../json_reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEAST_PROCESS_SECONDS 0.02
#define MOST_PROCESS_SECONDS 1.0
#define HURRIED_PROCESS_SECONDS 0.002
#define ENOUGH_EXPLAINED 0.6

enum {
    SPARE_PAIRS = 4, /* beyond the fewest, with which an interval spans every value */
    WANTED_ITERATIONS = 5,
    WANTED_PAIRS = 24, /* processes are cut short, if need be, so that there is time for so many */
    STALL_SECONDS = 60,
    STALL_FACTOR = 50,
};

struct turns {
    struct session *session;
    struct comparison *comparison;
    struct attribution attribution;
    double *log_ratios; /* sorted */
    uint64_t random;
    double start, pair_seconds, process_seconds;
    double suitable_seconds; /* for a process, if there is time */
    double untimed_seconds;  /* of the last pair: loading, a first run and the least of warm-ups */
    bool can_profile;
    size_t profiled_pairs; /* those that the attribution left out too */
};

struct pair {
    double median_ms[SIDE_COUNT], first_ms[SIDE_COUNT];
    bool has_profile[SIDE_COUNT];
    struct profile profiles[SIDE_COUNT];
};

static void keep_text(char **field, const json_t *figures, const char *key)
{
    if (!*field && *string_member(figures, key))
        *field = format_string("%s", string_member(figures, key));
}

static char *read_figures(const char *path, bool wants_profile, int index, struct side *side, struct pair *pair)
{
    char *text = read_text_file(path);
    json_t *figures = text ? parse_json(path, text) : NULL;
    const double median = number_member(figures, "median_ms"), threads = number_member(figures, "threads");
    pair->median_ms[index] = median;
    pair->first_ms[index] = number_member(figures, "first_ms");
    keep_text(&side->version, figures, "version");
    keep_text(&side->cpu, figures, "cpu");
    keep_text(&side->isa, figures, "isa");
    side->threads = threads >= 1 && threads <= INT32_MAX ? (int)threads : 0;
    if (wants_profile && (json_object_get(figures, "profile") || json_object_get(figures, "steps")))
        pair->has_profile[index] = profile_read(path, &pair->profiles[index]);
    json_decref(figures);
    free(text);
    if (median > 0 && isfinite(median))
        return NULL;
    return format_string("the %s side (%s): bench wrote no JSON with a \"median_ms\" above 0", side_name(index),
                         side->binary);
}

static char *run_pair(struct turns *turns, int first, bool wants_profile, struct pair *pair)
{
    const double start = monotonic_seconds();
    char *path = format_string("%s/figures.json", turns->session->workspace.folder);
    char *seconds = format_string("%.4g", turns->process_seconds), *failure = NULL;
    const char *const arguments[] = {"--seconds", seconds, "--json", path, wants_profile ? "--profile" : NULL, NULL};
    for (int turn = 0; !failure && turn < SIDE_COUNT; turn++) {
        const int side = first ^ turn;
        unlink(path);
        failure = run_side(turns->session, side, "bench", arguments);
        if (!failure)
            failure = read_figures(path, wants_profile, side, &turns->comparison->sides[side], pair);
    }
    free(seconds);
    free(path);
    turns->pair_seconds = monotonic_seconds() - start;
    turns->untimed_seconds =
        fmin(turns->pair_seconds,
             (pair->first_ms[OLD] + pair->first_ms[NEW] + pair->median_ms[OLD] + pair->median_ms[NEW]) / 1e3);
    return failure;
}

static bool read_dumped_plan(struct session *session, int side, struct profile *plan)
{
    char *path = format_string("%s/%s-plan.json", session->workspace.folder, side_name(side));
    char *failure = run_side(session, side, "dump", (const char *[]){"-o", path, NULL});
    profile_free(plan);
    const bool ok = !failure && profile_read(path, plan);
    if (!ok)
        words_take(&session->comparison->notes,
                   format_string("The plans could not be compared: %s.",
                                 failure ? failure : "one is in a form that this build does not read"));
    free(failure);
    free(path);
    return ok;
}

/* Processes differ more than one process's inferences do, so they are as short as their loading makes worthwhile. */
static double suitable_seconds(const struct pair *pilot)
{
    const double inference = fmax(pilot->median_ms[OLD], pilot->median_ms[NEW]) / 1e3;
    const double loading = fmin(pilot->first_ms[OLD], pilot->first_ms[NEW]) / 1e3;
    return fmin(fmax(fmax(WANTED_ITERATIONS * inference, loading / 4), LEAST_PROCESS_SECONDS), MOST_PROCESS_SECONDS);
}

/* This pair warms the file cache, and gives the plans and the scale of things. Its times do not count. */
static char *run_pilot(struct turns *turns)
{
    const double given_seconds = turns->comparison->method->process_seconds;
    struct pair pilot = {0};
    turns->process_seconds = given_seconds > 0 ? given_seconds : LEAST_PROCESS_SECONDS;
    char *failure = run_pair(turns, OLD, true, &pilot);
    memcpy(turns->comparison->plans, pilot.profiles, sizeof pilot.profiles);
    if (failure)
        return failure;
    turns->suitable_seconds = given_seconds > 0 ? given_seconds : suitable_seconds(&pilot);
    turns->session->timeout = STALL_SECONDS + STALL_FACTOR * turns->pair_seconds;
    turns->can_profile = pilot.has_profile[OLD] && pilot.has_profile[NEW];
    for (int side = OLD; side < SIDE_COUNT; side++)
        if (!pilot.has_profile[side] && !read_dumped_plan(turns->session, side, &turns->comparison->plans[side]))
            return NULL;
    attribution_start(&turns->attribution, turns->comparison);
    return NULL;
}

static void count_pair(struct turns *turns, const struct pair *pair)
{
    struct comparison *comparison = turns->comparison;
    const size_t count = ++comparison->pairs;
    double *values = allocate(count, sizeof *values);
    for (int index = OLD; index < SIDE_COUNT; index++) {
        struct side *side = &comparison->sides[index];
        side->times_ms = make_room(side->times_ms, count - 1, sizeof *side->times_ms);
        side->times_ms[count - 1] = pair->median_ms[index];
        side->median_ms = median_of(memcpy(values, side->times_ms, count * sizeof *values), count);
    }
    turns->log_ratios = make_room(turns->log_ratios, count - 1, sizeof *turns->log_ratios);
    insert_sorted(turns->log_ratios, count - 1, log(pair->median_ms[NEW] / pair->median_ms[OLD]));
    const struct estimate logs = estimate_median(turns->log_ratios, count, comparison->method->risk);
    comparison->ratio = (struct estimate){exp(logs.median), exp(logs.low), exp(logs.high)};
    comparison->verdict = judge_ratio(comparison->ratio, comparison->method->threshold);
    free(values);
}

static bool may_profile(const struct turns *turns)
{
    return turns->can_profile && turns->profiled_pairs < MOST_PROFILED_PAIRS;
}

static char *take_pair(struct turns *turns, bool wants_profile, bool counts)
{
    struct pair pair = {0};
    /* By a coin, so that no drift, burst or rhythm of the machine can favour a side. */
    turns->random = turns->random * 6364136223846793005U + 1442695040888963407U;
    const int first = turns->random >> 63 ? OLD : NEW;
    char *failure = run_pair(turns, first, wants_profile, &pair);
    turns->profiled_pairs += wants_profile;
    if (!failure && counts)
        count_pair(turns, &pair);
    if (!failure && pair.has_profile[OLD] && pair.has_profile[NEW])
        attribution_add(&turns->attribution, pair.profiles);
    profile_free(&pair.profiles[OLD]);
    profile_free(&pair.profiles[NEW]);
    return failure;
}

static bool has_time(const struct turns *turns, bool has_too_few)
{
    const struct method *method = turns->comparison->method;
    return monotonic_seconds() - turns->start + turns->pair_seconds <= method->seconds ||
           (method->may_overrun && has_too_few);
}

/* What each process may time, if the pairs that are still wanted are to fit. Its warm-up takes half as long again. */
static double affordable_seconds(const struct turns *turns)
{
    const struct comparison *comparison = turns->comparison;
    const double left = comparison->method->seconds - (monotonic_seconds() - turns->start);
    const double wanted = fmax(1, WANTED_PAIRS - (double)comparison->pairs);
    return (left / wanted - turns->untimed_seconds) / (1.5 * SIDE_COUNT);
}

static char *seek_verdict(struct turns *turns)
{
    const struct comparison *comparison = turns->comparison;
    const size_t enough = fewest_values(comparison->method->risk) + SPARE_PAIRS;
    for (;;) {
        /* More pairs tell more than longer processes do. */
        const double affordable = fmax(affordable_seconds(turns), HURRIED_PROCESS_SECONDS);
        const bool is_hurried = affordable < turns->suitable_seconds && !comparison->method->process_seconds;
        turns->process_seconds = is_hurried ? affordable : turns->suitable_seconds;
        /* Profiles take time, so they are gathered only while there is some, and something seems to need explaining. */
        const bool looks_changed =
            comparison->pairs && fabs(log(comparison->ratio.median)) > log1p(comparison->method->threshold);
        char *failure = take_pair(turns, looks_changed && !is_hurried && may_profile(turns), true);
        const bool has_too_few = comparison->pairs < enough;
        if (failure || (comparison->verdict != VERDICT_INCONCLUSIVE && !has_too_few) || !has_time(turns, has_too_few))
            return failure;
        show_progress("%3.0f s, %zu pairs, new/old %.3f (%.3f to %.3f): %s", monotonic_seconds() - turns->start,
                      comparison->pairs, comparison->ratio.median, comparison->ratio.low, comparison->ratio.high,
                      comparison->sides[OLD].model);
    }
}

static char *seek_nodes(struct turns *turns)
{
    struct comparison *comparison = turns->comparison;
    if (!turns->can_profile) {
        words_add(&comparison->notes,
                  "No node can be named, since a side's build writes no profile with bench --json.");
        return NULL;
    }
    const size_t enough = attribution_fewest_pairs(&turns->attribution, comparison) + SPARE_PAIRS;
    const bool is_settled = comparison->verdict != VERDICT_INCONCLUSIVE;
    while (name_changed_nodes(&turns->attribution, comparison) < ENOUGH_EXPLAINED && may_profile(turns) &&
           has_time(turns, is_settled && turns->profiled_pairs < enough)) {
        show_progress("%3.0f s, %s; looking for the nodes: %s", monotonic_seconds() - turns->start,
                      verdict_name(comparison->verdict), comparison->sides[OLD].model);
        char *failure = take_pair(turns, true, false);
        if (failure)
            return failure;
    }
    if (!comparison->node_count)
        words_take(&comparison->notes,
                   format_string("No node's change stands out from the noise in %zu profiled pairs.",
                                 turns->attribution.pairs));
    return NULL;
}

char *take_turns(struct session *session)
{
    struct comparison *comparison = session->comparison;
    struct turns turns = {.session = session, .comparison = comparison, .start = monotonic_seconds()};
    turns.random = (uint64_t)monotonic_nanoseconds() * 0x9e3779b97f4a7c15U;
    char *failure = run_pilot(&turns);
    if (!failure)
        failure = seek_verdict(&turns);
    const bool has_changed = comparison->ratio.low > 1 || comparison->ratio.high < 1;
    const size_t enough = fewest_values(comparison->method->risk) + SPARE_PAIRS;
    if (!failure && comparison->verdict == VERDICT_INCONCLUSIVE && comparison->pairs < enough)
        words_take(
            &comparison->notes,
            format_string(
                "The time ran out; --seconds gives more. A verdict takes %zu pairs, or about %.0f s here.", enough,
                ceil(monotonic_seconds() - turns.start + (double)(enough - comparison->pairs) * turns.pair_seconds)));
    else if (!failure && comparison->verdict == VERDICT_INCONCLUSIVE)
        words_take(&comparison->notes,
                   format_string("The time ran out%s; --seconds gives more.",
                                 has_changed ? " with a change that is real, but may be within the threshold" : ""));
    if (!failure && has_changed && comparison->verdict != VERDICT_SAME)
        failure = seek_nodes(&turns);
    attribution_free(&turns.attribution);
    free(turns.log_ratios);
    return failure;
}
