#include "statistics.h"

#include <math.h>
#include <stdbool.h>

enum { BETTORS = 10 };

void insert_sorted(double *sorted, size_t count, double value)
{
    for (; count && sorted[count - 1] > value; count--)
        sorted[count] = sorted[count - 1];
    sorted[count] = value;
}

/* Bettors share a capital of 1, and each stakes a fixed part of what they have, from a tenth to all, on the next value
 * lying above a candidate for the median. If the candidate is right the game is fair, and by Ville's inequality the
 * capital ever reaches 1/p with a chance of at most p. Each of the two bounds gets half of the risk. */
static bool refutes_candidate(size_t wins, size_t losses, double risk)
{
    double capital = 0;
    for (int i = 1; i <= BETTORS; i++) {
        const double stake = (double)i / BETTORS;
        capital += exp((double)wins * log1p(stake) + (losses ? (double)losses * log1p(-stake) : 0)) / BETTORS;
    }
    return capital >= 2 / risk;
}

struct estimate estimate_median(const double *sorted, size_t count, double risk)
{
    const double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    for (size_t wins = count / 2 + 1; wins <= count; wins++)
        if (refutes_candidate(wins, count - wins, risk))
            return (struct estimate){median, sorted[count - wins], sorted[wins - 1]};
    return (struct estimate){median, -INFINITY, INFINITY};
}

size_t fewest_values(double risk)
{
    size_t count = 1;
    while (!refutes_candidate(count, 0, risk))
        count++;
    return count;
}

enum verdict judge_ratio(struct estimate ratio, double threshold)
{
    const double most = 1 + threshold, least = 1 / most;
    if (ratio.low > most)
        return VERDICT_SLOWER;
    if (ratio.high < least)
        return VERDICT_FASTER;
    return ratio.low >= least && ratio.high <= most ? VERDICT_SAME : VERDICT_INCONCLUSIVE;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {"inconclusive", "same", "faster", "slower"};
    return names[verdict];
}
