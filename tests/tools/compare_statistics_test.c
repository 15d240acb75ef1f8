/* The statistics of `restride compare` on simulated and recorded machines, looking after every pair as it does. */
#include "tests/support/suite.h"

#include "tools/cli/compare/statistics.c" /* NOLINT(bugprone-suspicious-include): it is no part of the library */

#include <string.h>

#define RISK 0.05
#define THRESHOLD 0.05

enum { TRIALS = 200, MOST_PAIRS = 200 };

struct machine {
    uint64_t random;
    size_t processes;
    bool in_burst;
};

/* The factor by which the next process is slowed. */
typedef double noise(struct machine *machine);

static double uniform(struct machine *machine)
{
    machine->random = machine->random * 6364136223846793005U + 1442695040888963407U;
    return ((double)(machine->random >> 11) + 0.5) * 0x1p-53;
}

static double quiet(struct machine *machine)
{
    const double radius = sqrt(-2 * log(uniform(machine)));
    return exp(0.02 * radius * cos(2 * M_PI * uniform(machine)));
}

/* Cauchy's, which has no mean. */
static double heavy_tailed(struct machine *machine)
{
    return 1 + 0.03 * fabs(tan(M_PI * uniform(machine)));
}

static double bimodal(struct machine *machine)
{
    const double mode = uniform(machine) < 0.5 ? 1.6 : 1;
    return mode * quiet(machine);
}

static double drifting(struct machine *machine)
{
    return exp(0.02 * (double)machine->processes) * quiet(machine);
}

static double bursty(struct machine *machine)
{
    machine->in_burst ^= uniform(machine) < 0.1;
    const double burst = machine->in_burst ? 1.5 + uniform(machine) : 1;
    return burst * quiet(machine);
}

static double slow_when_second(struct machine *machine)
{
    return (machine->processes % 2 ? 1.08 : 1) * quiet(machine);
}

/* `restride bench --seconds 0.02` in milliseconds, process after process, on two cores that compilers kept busy. */
static double recorded(struct machine *machine)
{
    static const double times[] = {0.05137, 0.04213, 0.05069, 0.05062, 0.0503,  0.05115, 0.05164, 0.0494,  0.068,
                                   0.04441, 0.04384, 0.04369, 0.0463,  0.04603, 0.04257, 0.04321, 0.03689, 0.03411,
                                   0.03348, 0.03715, 0.0394,  0.03975, 0.04055, 0.0393,  0.04656, 0.0404,  0.04356,
                                   0.04895, 0.0492,  0.04617, 0.04118, 0.04046, 0.04955, 0.04677, 0.0478,  0.0518,
                                   0.05247, 0.07449, 0.05463, 0.05273, 0.0455,  0.04695, 0.05009, 0.04517, 0.03548,
                                   0.03737, 0.0396,  0.03886, 0.03518, 0.03543, 0.03538, 0.03523, 0.03393, 0.04435,
                                   0.04617, 0.04801, 0.05063, 0.04936, 0.05341, 0.053,   0.05344};
    return times[machine->processes % COUNT_OF(times)];
}

static noise *const noises[] = {quiet, heavy_tailed, bimodal, drifting, bursty, slow_when_second, recorded};

static double next_ratio(struct machine *machine, noise *slow_down, double true_ratio)
{
    const bool new_is_first = uniform(machine) < 0.5;
    double times[2];
    for (int turn = 0; turn < 2; turn++, machine->processes++)
        times[turn] = slow_down(machine);
    return true_ratio * (new_is_first ? times[0] / times[1] : times[1] / times[0]);
}

static struct machine machine_for(size_t trial)
{
    return (struct machine){.random = (trial + 1) * 0x9e3779b97f4a7c15U, .processes = trial};
}

static size_t count_verdicts(noise *slow_down, double true_ratio, enum verdict wanted)
{
    size_t found = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        struct machine machine = machine_for(trial);
        double ratios[MOST_PAIRS];
        enum verdict verdict = VERDICT_INCONCLUSIVE;
        for (size_t pairs = 0; pairs < MOST_PAIRS && verdict == VERDICT_INCONCLUSIVE;) {
            insert_sorted(ratios, pairs++, next_ratio(&machine, slow_down, true_ratio));
            verdict = judge_ratio(estimate_median(ratios, pairs, RISK), THRESHOLD);
        }
        found += verdict == wanted;
    }
    return found;
}

static void the_interval_holds_the_truth_at_every_look(void)
{
    /* Enough to tell a rate of 3%, which is about the true one here, from 5%. */
    enum { MANY_TRIALS = 800, LOOKS = 30 };
    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        size_t misses = 0;
        for (size_t trial = 0; trial < MANY_TRIALS; trial++) {
            struct machine machine = machine_for(trial);
            double ratios[LOOKS];
            bool missed = false;
            for (size_t pairs = 0; pairs < COUNT_OF(ratios) && !missed;) {
                insert_sorted(ratios, pairs++, next_ratio(&machine, noises[i], 1.3));
                const struct estimate ratio = estimate_median(ratios, pairs, RISK);
                missed = ratio.low > 1.3 || ratio.high < 1.3;
            }
            misses += missed;
        }
        REQUIRE_THAT(misses <= MANY_TRIALS / 20, "noise %zu: %zu misses", i, misses);
    }
}

/* Exactly: the chances of all sequences of coin flips, of which a head is a value above the median. */
static void the_chance_of_ever_missing_is_within_the_risk(void)
{
    enum { FLIPS = 150 };
    static const double risks[] = {RISK, RISK / 18};
    for (size_t i = 0; i < COUNT_OF(risks); i++) {
        double alive[FLIPS + 1] = {1}, missed = 0, values[FLIPS];
        for (size_t count = 1; count <= FLIPS; count++) {
            for (size_t k = 0; k < count; k++)
                values[k] = (double)k;
            const struct estimate ranks = estimate_median(values, count, risks[i]);
            for (size_t heads = count + 1; heads-- > 0;) {
                alive[heads] = (alive[heads] + (heads ? alive[heads - 1] : 0)) / 2;
                const double median_rank = (double)(count - heads) - 0.5;
                if (median_rank < ranks.low || median_rank > ranks.high) {
                    missed += alive[heads];
                    alive[heads] = 0;
                }
            }
        }
        REQUIRE_THAT(missed <= risks[i] && missed > risks[i] / 4, "%g for a risk of %g", missed, risks[i]);
    }
}

static void equal_sides_are_mostly_the_same_and_hardly_ever_differ(void)
{
    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        const size_t alarms =
            count_verdicts(noises[i], 1, VERDICT_SLOWER) + count_verdicts(noises[i], 1, VERDICT_FASTER);
        REQUIRE_THAT(alarms <= TRIALS / 20, "noise %zu: %zu alarms", i, alarms);
    }
    REQUIRE(count_verdicts(quiet, 1, VERDICT_SAME) >= TRIALS * 19 / 20);
    REQUIRE(count_verdicts(bimodal, 1, VERDICT_SAME) >= TRIALS * 19 / 20);
}

static void a_change_of_15_percent_is_caught(void)
{
    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        const size_t slower = count_verdicts(noises[i], 1.15, VERDICT_SLOWER);
        const size_t faster = count_verdicts(noises[i], 1 / 1.15, VERDICT_FASTER);
        REQUIRE_THAT(slower >= TRIALS * 19 / 20 && faster >= TRIALS * 19 / 20, "noise %zu: %zu, %zu", i, slower,
                     faster);
    }
}

static void a_change_at_the_threshold_stays_open(void)
{
    REQUIRE(count_verdicts(quiet, 1 + THRESHOLD, VERDICT_INCONCLUSIVE) >= TRIALS * 9 / 10);
}

static void a_few_pairs_settle_nothing(void)
{
    double ratios[] = {2, 3, 4, 5, 6, 7, 8, 9};
    const struct estimate of_seven = estimate_median(ratios, 7, RISK), of_eight = estimate_median(ratios, 8, RISK);
    REQUIRE(of_seven.median == 5 && judge_ratio(of_seven, THRESHOLD) == VERDICT_INCONCLUSIVE);
    REQUIRE(of_eight.median == 5.5 && of_eight.low == 2 && of_eight.high == 9);
    REQUIRE(fewest_values(RISK) == 8);
    REQUIRE(strcmp(verdict_name(judge_ratio(of_eight, THRESHOLD)), "slower") == 0);
}

TEST_MAIN(TEST(the_interval_holds_the_truth_at_every_look), TEST(the_chance_of_ever_missing_is_within_the_risk),
          TEST(equal_sides_are_mostly_the_same_and_hardly_ever_differ), TEST(a_change_of_15_percent_is_caught),
          TEST(a_change_at_the_threshold_stays_open), TEST(a_few_pairs_settle_nothing))
