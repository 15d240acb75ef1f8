#include "plugin_cpu/kernels/top_k/top_k.h"

#include "plugin_cpu/simd/integers.h"

enum {
    GROUPS_PER_RESULT = 4,
    LEAST_GROUPS = 2 * LANES,
    /* Up to this many keys, counting those before each is faster than sorting by digits. */
    MOST_COUNTED = 12 * LANES,
    DIGIT_BITS = 8,
    DIGITS = 32 / DIGIT_BITS,
    BUCKETS = 1 << DIGIT_BITS,
    INFINITY_BITS = 0x7f800000,
};

ALWAYS_INLINE ivec choose(ivec mask, ivec yes, ivec no)
{
    return (ivec)vec_select(mask, (vec)yes, (vec)no);
}

ALWAYS_INLINE int32_t sum_of_lanes(ivec counts)
{
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        counts += (ivec)vec_permute((vec)counts, ivec_iota() ^ distance);
    return counts[0];
}

/* Both zeros get the same key. */
ALWAYS_INLINE ivec keys_of(ivec bits, bool is_float, int32_t flip)
{
    if (!is_float)
        return bits ^ flip;
    const ivec magnitude = bits & INT32_MAX, sign = (bits >> 31) ^ flip;
    return choose(magnitude > INFINITY_BITS, (ivec){0} + INT32_MAX, (magnitude ^ sign) - sign);
}

static void make_keys(const void *from, int64_t count, bool is_float, bool largest, int32_t *keys)
{
    const int32_t flip = largest ? 0 : -1;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        ivec_store(keys + i, keys_of(ivec_load((const int32_t *)from + i), is_float, flip));
    if (i == count)
        return;
    ivec rest = {0};
    memcpy(&rest, (const int32_t *)from + i, (size_t)(count - i) * sizeof(int32_t));
    ivec_store(keys + i, keys_of(rest, is_float, flip));
}

/* The lowest keys fill the last vector. They come after all others, so they lose every tie. */
ALWAYS_INLINE int64_t pad_keys(int32_t *keys, int64_t count)
{
    for (; count % LANES; count++)
        keys[count] = INT32_MIN;
    return count;
}

static void sort_by_counting(const struct ranking *ranking, int32_t count)
{
    const int32_t *keys = ranking->keys;
    const int32_t padded = (int32_t)pad_keys(ranking->keys, count);
    for (int32_t first = 0; first < padded; first += LANES) {
        const ivec own = ivec_load(keys + first);
        ivec ranks = (ivec){0} + first;
        for (int32_t i = 0; i < first; i++)
            ranks += own > keys[i];
        for (int32_t lane = 0; lane < LANES; lane++)
            ranks -= (own < keys[first + lane]) | ((own == keys[first + lane]) & (ivec_iota() > lane));
        for (int32_t i = first + LANES; i < count; i++)
            ranks -= own < keys[i];
        for (int32_t lane = 0; lane < LANES && first + lane < count; lane++) {
            ranking->spare_keys[ranks[lane]] = keys[first + lane];
            ranking->spare_places[ranks[lane]] = ranking->places[first + lane];
        }
    }
}

/* The best key has the lowest digits. */
ALWAYS_INLINE uint32_t digit_of(int32_t key, int digit)
{
    return ((uint32_t)key ^ INT32_MAX) >> digit * DIGIT_BITS & (BUCKETS - 1);
}

static void swap_arrays(struct ranking *ranking)
{
    *ranking = (struct ranking){ranking->spare_keys, ranking->spare_places, ranking->keys, ranking->places};
}

static void sort_by_digit(const struct ranking *given, int64_t count, int digit, uint32_t *restrict buckets)
{
    const struct ranking ranking = *given;
    for (uint32_t bucket = 0, start = 0; bucket < BUCKETS; bucket++) {
        const uint32_t size = buckets[bucket];
        buckets[bucket] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++) {
        const int32_t key = ranking.keys[i];
        const uint32_t to = buckets[digit_of(key, digit)]++;
        ranking.spare_keys[to] = key;
        ranking.spare_places[to] = ranking.places[i];
    }
}

static void sort(struct ranking *ranking, int64_t count)
{
    if (count <= MOST_COUNTED) {
        sort_by_counting(ranking, (int32_t)count);
        swap_arrays(ranking);
        return;
    }
    uint32_t buckets[DIGITS][BUCKETS] = {0};
    for (int64_t i = 0; i < count; i++) {
        UNROLL
        for (int digit = 0; digit < DIGITS; digit++)
            buckets[digit][digit_of(ranking->keys[i], digit)]++;
    }
    for (int digit = 0; digit < DIGITS; digit++)
        if (buckets[digit][digit_of(ranking->keys[0], digit)] < count) {
            sort_by_digit(ranking, count, digit, buckets[digit]);
            swap_arrays(ranking);
        }
}

/* Key i belongs to group i % groups, so that the best keys of a sorted row fall into different groups too. */
static void find_maxima(const int32_t *keys, int64_t count, int32_t *maxima, int64_t groups)
{
    for (int64_t group = 0; group < groups; group += LANES) {
        ivec best = ivec_load(keys + group), other = best;
        int64_t i = group + groups;
        for (; i + groups < count; i += 2 * groups) {
            const ivec a = ivec_load(keys + i), b = ivec_load(keys + i + groups);
            best = choose(a > best, a, best);
            other = choose(b > other, b, other);
        }
        best = choose(other > best, other, best);
        other = ivec_load(keys + (i < count ? i : group));
        ivec_store(maxima + group, choose(other > best, other, best));
    }
}

/* A key that at least k reach, and few more unless they are equal. */
static int32_t find_bar(const int32_t *keys, int64_t count, int64_t k)
{
    int64_t low = INT32_MIN, high = INT32_MAX;
    while (low < high) {
        const int64_t middle = high - (high - low) / 2;
        ivec counts = {0};
        for (int64_t i = 0; i < count; i += LANES)
            counts -= ivec_load(keys + i) > (int32_t)(middle - 1);
        const int64_t reached = sum_of_lanes(counts);
        if (reached >= k && reached <= k + k / 8 + 1)
            return (int32_t)middle;
        low = reached >= k ? middle : low;
        high = reached >= k ? high : middle - 1;
    }
    return (int32_t)low;
}

ALWAYS_INLINE int64_t keep_lanes(const struct ranking *ranking, int64_t kept, int64_t first, ivec keys, ivec passes)
{
    UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        ranking->keys[kept] = keys[lane];
        ranking->places[kept] = (int32_t)first + lane;
        kept -= passes[lane];
    }
    return kept;
}

/* Once k keys are kept, a later one that only equals the bar has lost. */
static int64_t keep_those_that_reach(const struct ranking *given, int64_t count, int64_t k, int32_t bar)
{
    const struct ranking ranking = *given;
    int64_t kept = 0, i = 0;
    for (; i < count && kept < k; i += LANES) {
        const ivec keys = ivec_load(ranking.keys + i);
        if (vec_any(keys >= bar))
            kept = keep_lanes(&ranking, kept, i, keys, keys >= bar);
    }
    for (; i < count; i += LANES) {
        const ivec keys = ivec_load(ranking.keys + i);
        if (vec_any(keys > bar))
            kept = keep_lanes(&ranking, kept, i, keys, keys > bar);
    }
    return kept;
}

static int32_t place_of_greatest(const struct ranking *ranking, int64_t count)
{
    find_maxima(ranking->keys, count, ranking->spare_keys, LANES);
    int32_t greatest = INT32_MIN, place = 0;
    for (int lane = 0; lane < LANES; lane++)
        greatest = (int32_t)max_i64(greatest, ranking->spare_keys[lane]);
    while (!vec_any(ivec_load(ranking->keys + place) == greatest))
        place += LANES;
    while (ranking->keys[place] != greatest)
        place++;
    return place;
}

static void select_best(struct ranking *ranking, int64_t count, int64_t k)
{
    const int64_t padded = pad_keys(ranking->keys, count);
    if (k == 1) {
        ranking->places[0] = place_of_greatest(ranking, padded);
        return;
    }
    const int64_t groups = max_i64(LEAST_GROUPS, round_up(GROUPS_PER_RESULT * k, LANES));
    int32_t bar = INT32_MIN;
    if (padded >= 2 * groups) {
        find_maxima(ranking->keys, padded, ranking->spare_keys, groups);
        bar = find_bar(ranking->spare_keys, groups, k);
    } else if (count > 2 * max_i64(k, LANES)) {
        bar = find_bar(ranking->keys, padded, k);
    }
    sort(ranking, keep_those_that_reach(ranking, padded, k, bar));
}

const struct ranking_kernels PER_ISA(ranking_kernels) = {make_keys, select_best, sort};
