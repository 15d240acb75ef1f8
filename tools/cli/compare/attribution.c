#include "attribution.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A node's change may be certain and still not worth a line. */
#define LEAST_SHARE 0.02

enum { TESTS_OF_A_NODE = 2 }; /* on its time, and on its part of the whole */

void attribution_start(struct attribution *attribution, struct comparison *comparison)
{
    difference_find(&comparison->plans[OLD], &comparison->plans[NEW], &comparison->difference);
    comparison->has_plans = true;
    attribution->difference = &comparison->difference;
    attribution->match_ms = allocate(comparison->difference.match_count, sizeof *attribution->match_ms);
}

static bool has_same_steps(const struct profile *profile, const struct profile *plan)
{
    bool same = profile->has_times && profile->step_count == plan->step_count;
    for (size_t i = 0; same && i < plan->step_count; i++)
        same = strcmp(profile->steps[i].name, plan->steps[i].name) == 0;
    return same;
}

void attribution_add(struct attribution *attribution, const struct profile *profiles)
{
    if (attribution->pairs == MOST_PROFILED_PAIRS ||
        !has_same_steps(&profiles[OLD], attribution->difference->profiles[OLD]) ||
        !has_same_steps(&profiles[NEW], attribution->difference->profiles[NEW]))
        return;
    for (size_t i = 0; i < attribution->difference->match_count; i++) {
        for (int side = OLD; side < SIDE_COUNT; side++) {
            const struct matched_steps *matched = &attribution->difference->matches[i].sides[side];
            double ms = 0;
            for (size_t k = 0; k < matched->count; k++)
                ms += profiles[side].steps[matched->steps[k]].microseconds / 1e3;
            attribution->match_ms[i][side][attribution->pairs] = ms;
            attribution->total_ms[side][attribution->pairs] += ms;
        }
    }
    attribution->pairs++;
}

/* Shared out, or a large model would always have some node that looks changed. */
static double risk_for_each(const struct attribution *attribution, const struct comparison *comparison)
{
    size_t executed = 0;
    for (size_t i = 0; i < attribution->difference->match_count; i++) {
        const struct matched_steps *sides = attribution->difference->matches[i].sides;
        executed += sides[OLD].executed_count || sides[NEW].executed_count;
    }
    return comparison->method->node_risk / TESTS_OF_A_NODE / (double)(executed ? executed : 1);
}

size_t attribution_fewest_pairs(const struct attribution *attribution, const struct comparison *comparison)
{
    return fewest_values(risk_for_each(attribution, comparison));
}

static struct changed_node measure_match(const struct attribution *attribution, size_t index, double risk)
{
    struct changed_node node = {&attribution->difference->matches[index]};
    double values[MOST_PROFILED_PAIRS];
    for (int side = OLD; side < SIDE_COUNT; side++)
        node.ms[side] =
            median_of(memcpy(values, attribution->match_ms[index][side], sizeof values), attribution->pairs);
    for (size_t i = 0; i < attribution->pairs; i++)
        insert_sorted(values, i, attribution->match_ms[index][NEW][i] - attribution->match_ms[index][OLD][i]);
    node.change_ms = estimate_median(values, attribution->pairs, risk);
    return node;
}

/* A process that is slow throughout hides a node's change in time, but not in its part of the process's time. That
 * part, times the bound of the overall ratio that speaks least for the change, bounds the node's own change. */
static bool has_changed_by_its_part(const struct attribution *attribution, size_t index, struct estimate ratio,
                                    bool is_slower, double risk)
{
    double values[MOST_PROFILED_PAIRS];
    for (size_t i = 0; i < attribution->pairs; i++) {
        double parts[SIDE_COUNT];
        for (int side = OLD; side < SIDE_COUNT; side++)
            parts[side] = attribution->match_ms[index][side][i] / fmax(attribution->total_ms[side][i], DBL_MIN);
        insert_sorted(values, i, parts[NEW] * (is_slower ? ratio.low : ratio.high) - parts[OLD]);
    }
    const struct estimate change = estimate_median(values, attribution->pairs, risk);
    return is_slower ? change.low > 0 : change.high < 0;
}

static bool is_worth_naming(const struct changed_node *node, double threshold)
{
    return fabs(node->share) >= LEAST_SHARE &&
           fabs(node->change_ms.median) >= threshold * fmin(node->ms[OLD], node->ms[NEW]);
}

static int largest_share_first(const void *a, const void *b)
{
    const struct changed_node *left = a, *right = b;
    return (left->share < right->share) - (left->share > right->share);
}

double name_changed_nodes(const struct attribution *attribution, struct comparison *comparison)
{
    free(comparison->nodes);
    comparison->node_count = 0;
    const size_t count = attribution->pairs ? attribution->difference->match_count : 0;
    const double risk = risk_for_each(attribution, comparison);
    struct changed_node *nodes = comparison->nodes = allocate(count, sizeof *nodes);
    double in_steps = 0, explained = 0;
    for (size_t i = 0; i < count; i++) {
        nodes[i] = measure_match(attribution, i, risk);
        in_steps += nodes[i].change_ms.median;
    }
    /* Profiled steps are slower than others, so shares are of their own sum, unless the change is mostly elsewhere. */
    const double overall = comparison->sides[OLD].median_ms * (comparison->ratio.median - 1);
    const double whole = in_steps / overall >= 0.5 ? in_steps : overall;
    for (size_t i = 0; i < count; i++) {
        struct changed_node node = nodes[i];
        node.share = node.change_ms.median / whole;
        const bool is_certain =
            node.change_ms.low > 0 || node.change_ms.high < 0 ||
            has_changed_by_its_part(attribution, i, comparison->ratio, node.change_ms.median > 0, risk);
        if (!is_certain || !is_worth_naming(&node, comparison->method->threshold))
            continue;
        nodes[comparison->node_count++] = node;
        explained += node.share;
    }
    qsort(nodes, comparison->node_count, sizeof *nodes, largest_share_first);
    return explained;
}

void attribution_free(struct attribution *attribution)
{
    free(attribution->match_ms);
}
