/* The plugins' offers, as the planner keeps them. */
#ifndef PASSES_PLAN_OFFERS_H
#define PASSES_PLAN_OFFERS_H

#include "passes/plan/state.h"

struct kernel_offer {
    restride_offer given;
    const struct provider *provider; /* NULL for a reference or a custom step */
    size_t ordinal;                  /* among the offers that start at its first node */
    const char *name;                /* as users see it: "plugin:kernel", or a built-in kernel's own */
};

struct offer_list {
    LIST(const struct kernel_offer *) offers;
};

/* Asks every plugin for the offers that start at this node, and checks them. */
restride_status collect_offers(const struct planning *planning, const restride_node *node, struct arena *arena,
                               struct offer_list *list);

/* What the reference implementation or a custom operator offers, which is one node in one layout. */
restride_status make_host_offer(const struct planning *planning, struct arena *arena, const restride_node *node,
                                restride_layout layout, const struct kernel_offer **offer);
double host_offer_cost(const restride_node *node);

/* Copies an offer with all that it owns. The copy refers to the nodes and values of this planning. */
restride_status copy_offer(const struct planning *planning, struct arena *arena, const struct kernel_offer *offer,
                           const struct kernel_offer **copy);

/* The offer's name, for what outlives the offer. NULL if there is no memory. */
const char *lasting_offer_name(struct arena *arena, const struct kernel_offer *offer);

/* A node with strings or an empty operand runs on its reference implementation. An empty list of axes or sizes doesn't
 * count. */
bool is_withheld_from_plugins(const struct op_call *call);

#endif
