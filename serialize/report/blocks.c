/* Finds a model's blocks in its nodes' names, which exporters make from the paths of the modules: "/encoder/layer.3/
 * attention/MatMul". A block with much of the time is opened into its parts, and parts that differ only in a number
 * and do the same work count as one: "/encoder/layer.N/attention". */
#include "ir/tensor/shape.h"
#include "serialize/report/breakdown.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define SEPARATORS "/."

enum { MOST_OPENINGS = 32, FEWEST_ALIKE = 4 };

/* A block with more of the time is opened. */
static const double large_share = 0.25;

struct finder {
    struct breakdown *breakdown;
    const char **rests; /* by step: what its name has after its block's */
};

static const struct plan_step *step_at(const struct finder *finder, size_t step)
{
    return &finder->breakdown->report->plan->steps.items[step];
}

/* With the separators before it. */
static size_t part_length(const char *rest)
{
    const size_t lead = strspn(rest, SEPARATORS);
    return lead + strcspn(rest + lead, SEPARATORS);
}

/* Whether most of its time is in modules inside it, and not in nodes of its own. */
static bool has_inner_blocks(const struct finder *finder, const struct step_group *block)
{
    double time = 0;
    for (size_t i = 0; i < block->steps.count; i++) {
        const char *rest = finder->rests[block->steps.items[i]];
        time += rest[part_length(rest)] ? step_time(finder->breakdown->report, block->steps.items[i]) : 0;
    }
    return time > block->time / 2;
}

/* NULL if there is no memory. */
static const char *without_numbers(struct arena *arena, const char *part)
{
    char *pattern = arena_string(arena, part), *end = pattern;
    for (; pattern && *part; part++)
        if (!isdigit((unsigned char)*part))
            *end++ = *part;
        else if (!isdigit((unsigned char)part[1]))
            *end++ = 'N';
    if (pattern)
        *end = '\0';
    return pattern;
}

static double flops_of(const struct finder *finder, const struct step_group *part)
{
    double flops = 0;
    for (size_t i = 0; i < part->steps.count; i++)
        flops += step_at(finder, part->steps.items[i])->flops;
    return flops;
}

/* Parts whose names differ only in numbers. The first and the last of a stack of layers are often a little different.
 */
struct family {
    const char *pattern;
    LIST(const struct step_group *) parts;
};

static bool are_mostly_alike(const struct finder *finder, const struct family *family)
{
    const struct step_group *middle = family->parts.items[family->parts.count / 2];
    const double flops = flops_of(finder, middle);
    size_t alike = 0;
    for (size_t i = 0; i < family->parts.count; i++)
        alike += family->parts.items[i]->steps.count == middle->steps.count &&
                 flops_of(finder, family->parts.items[i]) == flops;
    return family->parts.count >= FEWEST_ALIKE && 2 * alike > family->parts.count;
}

static restride_status add_family(const struct finder *finder, const struct step_group *block,
                                  const struct family *family, struct step_groups *opened)
{
    const bool is_alike = are_mostly_alike(finder, family);
    for (size_t p = 0; p < family->parts.count; p++) {
        const struct step_group *part = family->parts.items[p];
        const char *name =
            arena_format(finder->breakdown->arena, "%s%s", block->name, is_alike ? family->pattern : part->name);
        for (size_t i = 0; i < part->steps.count; i++)
            TRY(groups_add_step(finder->breakdown, opened, name, part->steps.items[i]));
    }
    return RESTRIDE_OK;
}

static restride_status open_block(const struct finder *finder, const struct step_group *block,
                                  struct step_groups *opened)
{
    struct arena *arena = finder->breakdown->arena;
    struct step_groups parts = {0};
    for (size_t i = 0; i < block->steps.count; i++) {
        const char **rest = &finder->rests[block->steps.items[i]];
        const size_t length = part_length(*rest);
        TRY(groups_add_step(finder->breakdown, &parts, arena_format(arena, "%.*s", (int)length, *rest),
                            block->steps.items[i]));
        *rest += length;
    }
    LIST(struct family *) families = {0};
    struct map by_pattern = {0};
    for (size_t p = 0; p < parts.list.count; p++) {
        const char *pattern = without_numbers(arena, parts.list.items[p]->name);
        TRY_ALLOC(pattern);
        struct family *family = map_get(&by_pattern, pattern);
        if (!family) {
            TRY_NEW(family, arena, 1);
            family->pattern = pattern;
            TRY(map_put(&by_pattern, arena, pattern, family));
            TRY_PUSH(families, arena, family);
        }
        TRY_PUSH(family->parts, arena, parts.list.items[p]);
    }
    for (size_t f = 0; f < families.count; f++)
        TRY(add_family(finder, block, families.items[f], opened));
    return RESTRIDE_OK;
}

static restride_status open_large_blocks(const struct finder *finder)
{
    struct breakdown *breakdown = finder->breakdown;
    struct step_groups *blocks = &breakdown->blocks;
    TRY_PUSH(blocks->list, breakdown->arena, &breakdown->whole);
    for (size_t b = 0, openings = 0; b < blocks->list.count && openings < MOST_OPENINGS; b++) {
        const struct step_group *block = blocks->list.items[b];
        if (block->time <= large_share * breakdown->whole.time || !has_inner_blocks(finder, block))
            continue;
        struct step_groups opened = {0};
        TRY(open_block(finder, block, &opened));
        openings++;
        blocks->list.items[b--] = opened.list.items[0];
        for (size_t i = 1; i < opened.list.count; i++)
            TRY_PUSH(blocks->list, breakdown->arena, opened.list.items[i]);
    }
    return RESTRIDE_OK;
}

/* The stages of an image network differ in their resolution. */
static const char *name_by_shape(struct arena *arena, const struct plan_step *step)
{
    if (!step->output_count)
        return "steps without outputs";
    const restride_shape *shape = &step->outputs[0]->desc.shape;
    return shape->rank == 4 ? arena_format(arena, "outputs of %" PRId64 "x%" PRId64, shape->dims[2], shape->dims[3])
                            : arena_format(arena, "outputs of %s", shape_text(shape).chars);
}

/* One GEMM may stand for sibling layers, such as the query, key and value, and then belongs to the module above them.
 * NULL if there is no memory. */
static const char *path_of_step(struct arena *arena, const struct plan_step *step)
{
    if (!step->node_count)
        return step->name;
    const struct node *node = principal_node(step);
    const struct origin principal = node_principal_origin(node);
    size_t common = strlen(principal.name);
    for (size_t i = 0; op_has(node->op, TRAIT_HAS_EPILOGUE) && i < node->origins.count; i++) {
        const struct origin *origin = &node->origins.items[i];
        size_t length = 0;
        while (length < common && origin->name[length] == principal.name[length])
            length++;
        common = strcmp(origin->op, principal.op) == 0 ? length : common;
    }
    if (!principal.name[common])
        return principal.name;
    while (common && !strchr(SEPARATORS, principal.name[common - 1]))
        common--;
    return common > 1 ? arena_format(arena, "%.*s(merged %s)", (int)common, principal.name, principal.op)
                      : principal.name;
}

restride_status find_blocks(struct breakdown *breakdown)
{
    const struct step_group *whole = &breakdown->whole;
    struct finder finder = {breakdown};
    TRY_NEW(finder.rests, breakdown->arena, breakdown->report->plan->steps.count + 1);
    for (size_t i = 0; i < whole->steps.count; i++) {
        const size_t step = whole->steps.items[i];
        TRY_ALLOC(finder.rests[step] = path_of_step(breakdown->arena, step_at(&finder, step)));
    }
    if (has_inner_blocks(&finder, whole))
        return open_large_blocks(&finder);
    for (size_t i = 0; i < whole->steps.count; i++)
        TRY(groups_add_step(breakdown, &breakdown->blocks,
                            name_by_shape(breakdown->arena, step_at(&finder, whole->steps.items[i])),
                            whole->steps.items[i]));
    return RESTRIDE_OK;
}
