/* The space that Decide searches: the forms in which each value could exist, and the ways in which each node could run.
 */
#ifndef PASSES_PLAN_PROBLEM_H
#define PASSES_PLAN_PROBLEM_H

#include "passes/plan/offers.h"

enum { LAYOUT_COUNT = 4, NO_FORM = -1 };

enum form_kind {
    FORM_DENSE,     /* a buffer of its own, in one of the layouts; what a Reorder makes */
    FORM_PERMUTED,  /* a buffer of its own, in the order that makes a Transpose of it planar */
    FORM_IN_CONCAT, /* its place in the output of a Concat */
    FORM_ROUNDED,   /* planar and dense in bfloat16, between kernels that both ask for that */
    FORM_VIEW,
    FORM_GIVEN, /* an input or a constant */
};

/* How to lay out a value, whatever its shape. */
struct placement {
    enum form_kind kind;
    restride_layout layout;
    const struct node_state *consumer; /* the Transpose or the Concat */
};

struct form {
    struct placement placement;
    restride_desc desc;
    int concat_form;                    /* IN_CONCAT: the form of the Concat's output */
    int depth;                          /* IN_CONCAT: how many Concats it is inside */
    bool is_whole;                      /* it fills a buffer that steps write, which could therefore be the caller's */
    double access_cost;                 /* of each read or write, over that of dense data */
    uint16_t meets;                     /* a bit for each layout and spacing; see form_meets */
    double reorder_costs[LAYOUT_COUNT]; /* worked out on demand; 0 until then */
};

/* The dense forms come first, in the order of the layouts. */
struct value_forms {
    LIST(struct form) forms;
    int dense_count;
    bool has_rounded_form; /* which is then the last */
};

struct choice {
    enum step_kind kind;
    restride_layout layout;
    const struct kernel_offer *offer; /* for a kernel, a reference or a custom step */
    size_t position;                  /* of the node in the offer's chain */
    int form;                         /* of the input for a view or a Split, and of the output for a Concat */
    int *view_forms;                  /* view, Split: the form of each output as a view, or NO_FORM */
    int64_t *starts;                  /* Split, Concat: where each part starts along the axis */
};

struct node_choices {
    LIST(struct choice) choices;
};

struct problem {
    struct arena arena;
    const struct planning *planning;
    struct value_forms *values; /* by the planning's indices */
    struct node_choices *nodes;
};

/* For the planning's shapes. Freeing the arena frees it, also after a failure. */
restride_status problem_build(const struct planning *planning, struct problem *problem);

restride_status problem_add_forms(struct problem *problem);

/* For a value that an offer would write rounded. No view or Concat ever takes that form. */
restride_status problem_add_rounded_form(struct problem *problem, const struct value_state *value);

static inline struct value_forms *forms_of(const struct problem *problem, const struct value *value)
{
    return &problem->values[state_of(problem->planning, value)->index];
}

/* The index of the dense form that serves a layout. */
static inline int dense_form_for(const struct value_forms *forms, restride_layout layout)
{
    return forms->dense_count > 1 && layout > RESTRIDE_LAYOUT_PLANAR ? (int)layout - RESTRIDE_LAYOUT_PLANAR : 0;
}

static inline unsigned meets_bit(restride_layout layout, restride_spacing spacing)
{
    return 1U << (4 * (layout > RESTRIDE_LAYOUT_PLANAR ? layout - RESTRIDE_LAYOUT_PLANAR : 0) + spacing);
}

static inline bool form_meets(const struct form *form, restride_layout layout, restride_spacing spacing)
{
    return (form->meets & meets_bit(layout, spacing)) != 0;
}

static inline bool form_is_writable(const struct form *form)
{
    return form->placement.kind != FORM_VIEW && form->placement.kind != FORM_GIVEN &&
           form->placement.kind != FORM_ROUNDED;
}

/* The descriptor of a FORM_DENSE, FORM_PERMUTED or FORM_ROUNDED. */
restride_desc placement_desc(const struct placement *placement, const struct tensor *tensor);

/* The axis of a Split or a Concat. */
static inline int parted_axis(const struct node_state *node)
{
    return attr_axis(node->call.attrs, "axis", node->call.inputs[0]->shape.rank);
}

#endif
