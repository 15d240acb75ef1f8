/* The branches of a merged decoder each widen, join and fold the same weights. This leaves one of the equal results,
 * which is then also packed once. So it does for the variants of a model. */
#include "base/map.h"
#include "base/sizes.h"
#include "passes/model/match.h"
#include "passes/model/passes.h"
#include "restride/plugin.h"

#include <string.h>

enum { SAMPLE_BYTES = 128, SAMPLE_COUNT = 3, CHUNK_BYTES = 64 << 10 };

/* Only weights that agree in this are compared in full. It has no padding, so its bytes are a key. */
struct likeness {
    int64_t type, rank, dims[RESTRIDE_MAX_RANK];
    char samples[SAMPLE_COUNT][SAMPLE_BYTES];
};

struct sharing {
    struct arena *arena;
    struct map first_by_likeness;
    char *chunks;    /* room for two */
    bool only_lists; /* the graph at hand is not to be changed */
};

static restride_status read_likeness(const struct value *weights, struct likeness *likeness)
{
    likeness->type = weights->tensor.type;
    likeness->rank = shape_of(weights)->rank;
    memcpy(likeness->dims, shape_of(weights)->dims, (size_t)likeness->rank * sizeof *likeness->dims);
    const size_t step = (weights->constant->bytes / SAMPLE_BYTES - 1) / (SAMPLE_COUNT - 1) * SAMPLE_BYTES;
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        TRY(constant_read(weights->constant, i * step, SAMPLE_BYTES, likeness->samples[i]));
    return RESTRIDE_OK;
}

static restride_status compare(const struct sharing *sharing, const struct constant *a, const struct constant *b,
                               bool *are_equal)
{
    *are_equal = true;
    if (a->source && b->source && a->offset == b->offset && a->narrow_type == b->narrow_type &&
        sources_are_same(a->source, b->source))
        return RESTRIDE_OK;
    if (a->data && b->data) {
        *are_equal = memcmp(a->data, b->data, a->bytes) == 0;
        return RESTRIDE_OK;
    }
    for (size_t done = 0; *are_equal && done < a->bytes; done += CHUNK_BYTES) {
        const size_t bytes = (size_t)min_i64((int64_t)(a->bytes - done), CHUNK_BYTES);
        TRY(constant_read(a, done, bytes, sharing->chunks));
        TRY(constant_read(b, done, bytes, sharing->chunks + CHUNK_BYTES));
        *are_equal = memcmp(sharing->chunks, sharing->chunks + CHUNK_BYTES, bytes) == 0;
    }
    return RESTRIDE_OK;
}

static restride_status share(struct sharing *sharing, struct graph *graph, struct value *weights)
{
    struct likeness likeness = {0};
    TRY(read_likeness(weights, &likeness));
    struct value *first = map_get_bytes(&sharing->first_by_likeness, &likeness, sizeof likeness);
    if (!first) {
        const void *key = arena_copy(sharing->arena, &likeness, 1, sizeof likeness);
        TRY_ALLOC(key);
        return map_put_bytes(&sharing->first_by_likeness, sharing->arena, key, sizeof likeness, weights);
    }
    bool is_copy = false;
    if (!sharing->only_lists && first->constant != weights->constant)
        TRY(compare(sharing, first->constant, weights->constant, &is_copy));
    if (!is_copy)
        return RESTRIDE_OK;
    struct value *shared;
    TRY(graph_share_constant(graph, first, &shared));
    shared->name = weights->name;
    graph_replace_uses(graph, weights, shared);
    value_discard(weights);
    return RESTRIDE_OK;
}

static restride_status share_within(struct sharing *sharing, struct graph *graph)
{
    for (size_t i = 0, count = graph->values.count; i < count; i++) {
        struct value *value = graph->values.items[i];
        if (!is_constant(value))
            continue;
        /* What a body captured and never reads would keep the original alive. */
        if (!value_is_used(value))
            value_discard(value);
        else if (value->constant->bytes > RESTRIDE_SMALL_CONSTANT_BYTES)
            TRY_IN(share(sharing, graph, value), "constant \"%s\"", value->name);
    }
    FOR_EACH_NODE (node, graph)
        for (size_t b = 0; b < MOST_BODIES && node->bodies[b]; b++)
            TRY(share_within(sharing, node->bodies[b]));
    return RESTRIDE_OK;
}

restride_status share_weights_with(struct rewriter *rewriter, struct graph *const *others, size_t other_count)
{
    struct sharing sharing = {&rewriter->scratch, .only_lists = true};
    TRY_NEW(sharing.chunks, sharing.arena, 2 * (size_t)CHUNK_BYTES);
    for (size_t i = 0; i < other_count; i++)
        TRY(share_within(&sharing, others[i]));
    sharing.only_lists = false;
    return share_within(&sharing, rewriter->graph);
}

restride_status share_equal_weights(struct rewriter *rewriter)
{
    return rewriter->graph->bodies.count ? share_weights_with(rewriter, NULL, 0) : RESTRIDE_OK;
}
