/* The user's nodes, gathered by their operator and by something that is said of them. */
#ifndef SERIALIZE_REPORT_NODE_GROUPS_H
#define SERIALIZE_REPORT_NODE_GROUPS_H

#include "base/map.h"
#include "ir/plan.h"

struct node_group {
    const char *op;     /* as the model has it */
    const char *run_as; /* the IR's operator: the same, or a part of its expansion */
    const char *remark;
    LIST(const char *) names;
    struct map has_name;
};

/* Start with zeros. The groups are in the order of their first nodes. */
struct node_groups {
    LIST(struct node_group *) list;
    struct map by_key;
};

/* Adds the source nodes that this one came from. */
restride_status node_groups_add(struct node_groups *groups, struct arena *arena, const struct node *node,
                                const char *remark);

/* The same, for only the one that it is named after. */
restride_status node_groups_add_principal(struct node_groups *groups, struct arena *arena, const struct node *node,
                                          const char *remark);

/* A line for each group, with the first few names. */
void append_node_groups(struct text *text, const struct node_groups *groups);

/* The nodes that run on the reference implementation. The remark is the element type. */
restride_status group_fallbacks(const struct plan *plan, struct arena *arena, struct node_groups *groups);

#endif
