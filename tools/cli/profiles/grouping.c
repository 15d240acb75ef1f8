#include "grouping.h"

#include "name_table.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SUFFIXES = 3 };

struct grouping {
    const struct profile *old_profile, *new_profile;
    size_t count;
    struct step_link *links;
    bool *is_paired; /* for each step: its group had steps of both sides when this was last worked out */
};

static bool is_new(const struct grouping *grouping, size_t number)
{
    return number >= grouping->old_profile->step_count;
}

static const struct profile_step *step_at(const struct grouping *grouping, size_t number)
{
    return is_new(grouping, number) ? &grouping->new_profile->steps[number - grouping->old_profile->step_count]
                                    : &grouping->old_profile->steps[number];
}

static size_t group_of(struct step_link *links, size_t number)
{
    while (links[number].group != number)
        number = links[number].group = links[links[number].group].group;
    return number;
}

static size_t join(struct step_link *links, size_t one, size_t other)
{
    one = group_of(links, one);
    other = group_of(links, other);
    return links[one].group = links[other].group = one < other ? one : other;
}

static void find_paired(struct grouping *grouping)
{
    for (size_t i = grouping->old_profile->step_count; i < grouping->count; i++)
        if (!is_new(grouping, group_of(grouping->links, i)))
            grouping->is_paired[group_of(grouping->links, i)] = true;
    for (size_t i = 0; i < grouping->count; i++)
        grouping->is_paired[i] = grouping->is_paired[group_of(grouping->links, i)];
}

static void join_by_source(struct grouping *grouping, bool inserted)
{
    struct name_table first_steps = {0};
    for (size_t i = 0; i < grouping->count; i++) {
        const struct profile_step *step = step_at(grouping, i);
        for (size_t k = 0; step->is_inserted == inserted && k < step->sources.count; k++)
            join(grouping->links, i, name_table_add(&first_steps, step->sources.items[k], i));
    }
    name_table_free(&first_steps);
}

/* The sources, then the aliases, then NULL. */
static const char *any_name(const struct profile_step *step, size_t index)
{
    if (index < step->sources.count)
        return step->sources.items[index];
    index -= step->sources.count;
    return index < step->aliases.count ? step->aliases.items[index] : NULL;
}

/* The other engines name what they make of a node NODE/WithoutBiases, NODE/MatMulScaleFusion/ and the like. */
static size_t find_partner(const struct name_table *names, const char *name, enum profile_dialect dialect)
{
    size_t partner = name_table_find(names, name);
    if (partner != NO_NUMBER || dialect == DIALECT_RESTRIDE)
        return partner;
    char *stem = format_string("%s", name);
    for (int cuts = 0; cuts < MOST_SUFFIXES && partner == NO_NUMBER && strrchr(stem, '/'); cuts++) {
        *strrchr(stem, '/') = '\0';
        partner = name_table_find(names, stem);
    }
    free(stem);
    return partner;
}

/* Only a step without a partner looks for one, since a tensor may have the name of some other node. */
static void join_by_alias(struct grouping *grouping, bool inserted)
{
    struct name_table sides[2] = {{0}};
    for (size_t i = 0; i < grouping->count; i++) {
        const struct profile_step *step = step_at(grouping, i);
        for (size_t k = 0; step->is_inserted == inserted && any_name(step, k); k++)
            name_table_add(&sides[is_new(grouping, i)], any_name(step, k), i);
    }
    for (size_t i = 0; i < grouping->count; i++) {
        const struct profile_step *step = step_at(grouping, i);
        for (size_t k = 0; step->is_inserted == inserted && !grouping->is_paired[i] && any_name(step, k); k++) {
            const struct profile *own = is_new(grouping, i) ? grouping->new_profile : grouping->old_profile;
            const size_t partner = find_partner(&sides[!is_new(grouping, i)], any_name(step, k), own->dialect);
            if (partner != NO_NUMBER)
                join(grouping->links, i, partner);
        }
    }
    name_table_free(&sides[0]);
    name_table_free(&sides[1]);
}

static const char *family_of(const char *op)
{
    static const char *const families[][2] = {
        {"Convolution", "Conv"},
        {"GroupConvolution", "Conv"},
        {"FusedConv", "Conv"},
        {"Gemm", "MatMul"},
        {"FusedGemm", "MatMul"},
        {"FusedMatMul", "MatMul"},
        {"FullyConnected", "MatMul"},
        {"AveragePool", "Pooling"},
        {"AvgPool", "Pooling"},
        {"MaxPool", "Pooling"},
        {"Interpolate", "Resize"},
        {"Concatenation", "Concat"},
        {"VariadicSplit", "Split"},
        {"Ceiling", "Ceil"},
        {"Deconvolution", "ConvTranspose"},
        {"MVN", "LayerNormalization"},
        {"InstanceNormalization", "LayerNormalization"},
        {"SkipLayerNormalization", "LayerNormalization"},
    };
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (strcmp(op, families[i][0]) == 0)
            return families[i][1];
    return op;
}

struct leftover {
    const char *family;
    size_t number;
};

static int by_family_and_number(const void *a, const void *b)
{
    const struct leftover *left = a, *right = b;
    const int order = strcmp(left->family, right->family);
    return order ? order : (left->number > right->number) - (left->number < right->number);
}

/* Each engine makes up its own names for nodes that have none. Where both sides have equally many steps of an operator
 * left over, they are paired in order. */
static void join_by_order(struct grouping *grouping)
{
    struct leftover *leftovers = allocate(grouping->count, sizeof *leftovers);
    size_t count = 0;
    for (size_t i = 0; i < grouping->count; i++)
        if (!grouping->is_paired[i] && !step_at(grouping, i)->is_inserted && group_of(grouping->links, i) == i)
            leftovers[count++] = (struct leftover){family_of(step_at(grouping, i)->op), i};
    qsort(leftovers, count, sizeof *leftovers, by_family_and_number);
    for (size_t start = 0, end = 0; start < count; start = end) {
        size_t olds = 0;
        for (; end < count && strcmp(leftovers[end].family, leftovers[start].family) == 0; end++)
            olds += !is_new(grouping, leftovers[end].number);
        for (size_t i = start; 2 * olds == end - start && i < start + olds; i++)
            grouping->links[join(grouping->links, leftovers[i].number, leftovers[i + olds].number)].is_by_order = true;
    }
    free(leftovers);
}

struct step_link *group_steps(const struct profile *old_profile, const struct profile *new_profile)
{
    const size_t count = old_profile->step_count + new_profile->step_count;
    struct grouping grouping = {old_profile, new_profile, count, allocate(count, sizeof *grouping.links),
                                allocate(count, sizeof *grouping.is_paired)};
    for (size_t i = 0; i < count; i++)
        grouping.links[i].group = i;
    join_by_source(&grouping, false);
    join_by_source(&grouping, true);
    find_paired(&grouping);
    join_by_alias(&grouping, false);
    /* Within one engine, a Reorder for another tensor is a new one. */
    if (old_profile->dialect != new_profile->dialect)
        join_by_alias(&grouping, true);
    find_paired(&grouping);
    join_by_order(&grouping);
    for (size_t i = 0; i < count; i++)
        grouping.links[i].group = group_of(grouping.links, i);
    free(grouping.is_paired);
    return grouping.links;
}
