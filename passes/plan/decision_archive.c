#include "passes/plan/decide.h"

#include "base/archive.h"
#include "ir/tensor/desc.h"

#include <string.h>

/* Where to find an offer again, and what shows that it is the same. */
struct offer_mark {
    size_t first_node, ordinal, node_count;
    restride_layout layout;
    const char *name;
    int32_t variant;
};

static void archive_mark(struct archive *archive, const struct planning *planning, struct offer_mark *mark)
{
    ARCHIVE_UP_TO(archive, mark->first_node, planning->node_count - 1);
    ARCHIVE_NUMBER(archive, mark->ordinal);
    ARCHIVE_NUMBER(archive, mark->node_count);
    ARCHIVE_UP_TO(archive, mark->layout, LAST_LAYOUT);
    mark->name = archive_name(archive, mark->name);
    ARCHIVE_NUMBER(archive, mark->variant);
}

static restride_status find_offer(const struct planning *planning, struct arena *scratch, enum step_kind kind,
                                  const struct offer_mark *mark, const struct kernel_offer **offer)
{
    const restride_node *node = &planning->nodes[mark->first_node].shown;
    if (kind != STEP_KERNEL)
        return make_host_offer(planning, scratch, node, mark->layout, offer);
    struct offer_list list = {0};
    TRY(collect_offers(planning, node, scratch, &list));
    const struct kernel_offer *found = mark->ordinal < list.offers.count ? list.offers.items[mark->ordinal] : NULL;
    if (!found || strcmp(found->name, mark->name) != 0 || found->given.layout != mark->layout ||
        found->given.variant != mark->variant || found->given.node_count != mark->node_count)
        return UNSUPPORTED("the kernel %s is no longer offered", mark->name);
    *offer = found;
    return RESTRIDE_OK;
}

static restride_status archive_offer(struct archive *archive, const struct planning *planning,
                                     struct decision *decision, struct node_decision *node)
{
    const struct kernel_offer *offer = node->offer;
    if (!archive_number(archive, offer != NULL))
        return RESTRIDE_OK;
    struct offer_mark mark = {0};
    if (offer)
        mark = (struct offer_mark){state_of_shown_node(offer->given.nodes[0])->index,
                                   offer->ordinal,
                                   offer->given.node_count,
                                   offer->given.layout,
                                   offer->name,
                                   offer->given.variant};
    archive_mark(archive, planning, &mark);
    if (offer)
        return RESTRIDE_OK;
    struct arena scratch = {0};
    restride_status status = find_offer(planning, &scratch, node->kind, &mark, &offer);
    if (status == RESTRIDE_OK)
        status = copy_offer(planning->prototype, &decision->arena, offer, &node->offer);
    arena_free(&scratch);
    return status;
}

restride_status decision_archive(struct archive *archive, const struct planning *planning, struct decision *decision)
{
    TRY(archive_require(archive,
                        archive_up_to(archive, planning->node_count, SIZE_MAX) == planning->node_count &&
                            archive_up_to(archive, planning->values.count, SIZE_MAX) == planning->values.count));
    for (size_t n = 0; n < planning->node_count; n++) {
        struct node_decision *node = &decision->nodes[n];
        ARCHIVE_NUMBER(archive, node->kind);
        ARCHIVE_UP_TO(archive, node->reordered_input, LAST_LAYOUT);
        TRY(archive_offer(archive, planning, decision, node));
    }
    for (size_t i = 0; i < planning->values.count; i++) {
        struct placement *placement = &decision->values[i];
        ARCHIVE_UP_TO(archive, placement->kind, FORM_GIVEN);
        ARCHIVE_UP_TO(archive, placement->layout, LAST_LAYOUT);
        const size_t consumer =
            archive_up_to(archive, placement->consumer ? placement->consumer->index + 1 : 0, planning->node_count);
        placement->consumer = consumer ? &planning->prototype->nodes[consumer - 1] : NULL;
    }
    return archive_status(archive);
}
