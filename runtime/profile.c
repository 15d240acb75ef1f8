#include "runtime/profile.h"

struct entry {
    const void *key;
    double seconds;
    size_t count;
};

const void *profile_key_of(const struct plan_step *step)
{
    if (step->node_count)
        return step->nodes[0];
    return (const char *)step->outputs[0]->value + step->layout;
}

restride_status profile_add(struct profile *profile, const void *key, double seconds)
{
    struct entry *entry = map_get_bytes(&profile->entries, &key, sizeof key);
    if (!entry) {
        TRY_NEW(entry, &profile->arena, 1);
        entry->key = key;
        TRY(map_put_bytes(&profile->entries, &profile->arena, &entry->key, sizeof key, entry));
    }
    entry->seconds += seconds;
    entry->count++;
    profile->total_seconds += seconds;
    return RESTRIDE_OK;
}

double profile_mean(const struct profile *profile, const void *key)
{
    const struct entry *entry = map_get_bytes(&profile->entries, &key, sizeof key);
    return entry ? entry->seconds / (double)profile->runs : 0;
}

double profile_repeats(const struct profile *profile, const void *key)
{
    const struct entry *entry = map_get_bytes(&profile->entries, &key, sizeof key);
    return entry ? (double)entry->count / (double)profile->runs : 1;
}

void profile_clear(struct profile *profile)
{
    arena_free(&profile->arena);
    *profile = (struct profile){0};
}
