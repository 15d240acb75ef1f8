/* The operands of the operators of transformers, and which keys a query sees. */
#ifndef IR_SEMANTICS_ATTENTION_H
#define IR_SEMANTICS_ATTENTION_H

#include "base/sizes.h"
#include "base/status.h"

#include <inttypes.h>

enum { QUERY_INPUT, KEY_INPUT, VALUE_INPUT, MASK_INPUT, KEY_COUNTS_INPUT, QUERY_OFFSETS_INPUT, SINKS_INPUT };
enum { PAST_INPUT, FRESH_INPUT, STARTS_INPUT, TOTAL_INPUT };
enum { TOKENS_INPUT, EXPERT_WEIGHTS_INPUT, CHOICES_INPUT, EXPERT_BIAS_INPUT, EXPERT_SCALES_INPUT, EXPERT_ZEROS_INPUT };

/* A cache is [batch, heads, length, size]. */
enum { CACHE_RANK = 4, CACHE_LENGTH_AXIS = 2 };

/* How far before and after its own position a query sees. A negative size is no limit. */
struct attention_window {
    int64_t left, right;
};

struct key_range {
    int64_t first, end;
};

/* `count` is from 0 to the number of keys, and the offset may be anything. */
static inline struct key_range keys_seen(struct attention_window window, int64_t count, int64_t offset, int64_t query)
{
    const int64_t far = (int64_t)1 << 60, position = clamp_i64(offset, -far, far) + query;
    const int64_t end = window.right < 0 ? count : clamp_i64(position + min_i64(window.right, far) + 1, 0, count);
    return (struct key_range){window.left < 0 ? 0 : clamp_i64(position - min_i64(window.left, far), 0, end), end};
}

static inline restride_status check_cache_room(int64_t start, int64_t added, int64_t length)
{
    if (start >= 0 && start <= length - added)
        return RESTRIDE_OK;
    return INVALID_ARGUMENT("%" PRId64 " rows from row %" PRId64 " on do not fit a cache of %" PRId64, added, start,
                            length);
}

static inline restride_status check_expert(int64_t choice, int64_t experts)
{
    if (choice >= -experts && choice < experts)
        return RESTRIDE_OK;
    return INVALID_ARGUMENT("expert %" PRId64 " is chosen, but there are %" PRId64, choice, experts);
}

#endif
