/* A plan: the steps that compute a graph for one set of input shapes. It is immutable and holds no activations. */
#ifndef IR_PLAN_H
#define IR_PLAN_H

#include "ir/graph.h"
#include "restride/plugin.h"

#define NO_STEP SIZE_MAX

enum buffer_kind {
    BUFFER_ARENA,    /* at `offset` in the request's arena */
    BUFFER_INPUT,    /* the graph's input number `index` */
    BUFFER_OUTPUT,   /* the graph's output number `index` */
    BUFFER_CONSTANT, /* at `data`, of the value whose id is `index` */
};

struct plan_buffer {
    enum buffer_kind kind;
    size_t index, offset, bytes;
    const void *data;
};

/* A value in one format. A value that is reordered has several. */
struct plan_tensor {
    const struct value *value;
    restride_desc desc;
    restride_layout layout; /* AUTO for strides that fit no layout */
    size_t buffer;
    int64_t offset;  /* in bytes */
    size_t producer; /* a step, or NO_STEP for inputs and constants */
};

enum step_kind {
    STEP_KERNEL,    /* the plugin's, for one node or a chain */
    STEP_REFERENCE, /* a node that the plugin has no kernel for */
    STEP_CUSTOM,
    STEP_INTERPRETED, /* only in the report of a model that runs in stages */
    STEP_VIEW,        /* a change of descriptor */
    STEP_SPLIT,       /* views, and one copy for the outputs that are none */
    STEP_CONCAT,      /* one copy for the inputs that were not written in place */
    STEP_REORDER,     /* a copy that the planner added */
};

/* An address that a step's tasks use. */
struct plan_address {
    size_t buffer;
    int64_t offset;
};

/* What a reference or a custom step runs on. */
struct host_step {
    struct op_call call; /* without its operands, and the symbols, which only binding needs */
    restride_layout layout;
    restride_desc *descs; /* inputs and then outputs; an omitted one has no type */
};

struct plan_step {
    enum step_kind kind;
    const char *op;         /* the first node's, or "Reorder" */
    const char *name;       /* the first node's; for a Reorder, made from its tensor's */
    const char *kernel;     /* "view" for a step that is not executed */
    restride_layout layout; /* of the first output */
    bool executed;
    const struct node **nodes; /* none for a Reorder */
    size_t node_count;
    const struct plan_tensor **inputs, **outputs; /* omitted ones are left out */
    size_t input_count, output_count;
    double cost; /* the estimate, in nanoseconds on one core */
    double flops;
    double peak_cost;    /* as in restride_offer */
    size_t bytes;        /* read and written by a kernel; copied by a Split, Concat or Reorder */
    size_t packed_bytes; /* of the weights that its kernel has packed, which `bytes` leaves out */
    size_t most_items;   /* of any of its tasks */
    double repeats; /* in a report: how often a Loop ran it, which `flops` and `bytes` include; 0 stands for once */

    size_t region; /* steps of one region are independent and run side by side */
    size_t first_task, task_count;
    size_t first_address, address_count;
    const struct host_step *host_state; /* NULL unless it is such a step, and has work */
};

struct plan {
    struct arena arena;
    const struct graph *graph;
    LIST(struct plan_step) steps;
    LIST(struct plan_buffer) buffers;
    LIST(struct plan_address) addresses;
    LIST(restride_scheduled_task) tasks;
    const struct plan_tensor **inputs, **outputs; /* in the graph's order */
    restride_shape *decided_for;                  /* the input shapes whose costs chose the kernels and layouts */
    size_t arena_bytes;
    size_t thread_scratch_bytes;
};

/* Why a Reorder is there, or why an output of a Split or an input of a Concat is a view or a copy. Notes are worked out
 * only for a report. Their texts are phrases without a full stop. */
struct plan_note {
    size_t step;
    const struct plan_tensor *tensor;
    bool is_copy;
    const char *choice;    /* "planar to channels-last", "view", "dense copy", "written in place" */
    const char *reason;    /* without names, so that like cases have equal texts: "the consumer accepts only planar" */
    const char *forced_by; /* the node or output behind that reason, in the user's names; or NULL */
    size_t bytes;          /* of the tensor: moved if it is a copy, spared if not */
    double cost;           /* of the copy; 0 for a view */
    const char *alternative; /* what else was possible, or why nothing was */
    double alternative_cost; /* what it would add to the whole plan (negative if an option forbade a gain); NAN if
                                impossible */
    const char *advice;      /* what the user could change */
};

/* Something that the user can do to make the model faster. Times are in nanoseconds. */
struct plan_action {
    const char *kind;             /* for scripts: "fixed_shape" */
    const char *title;            /* what to do, without a full stop */
    const char *detail;           /* how, and on what condition, in sentences */
    LIST(const char *) arguments; /* of the command line, to add */
    LIST(const char *) nodes;     /* of the model, to edit */
    double saving, baseline;
    bool is_measured;
    bool is_per_start; /* or else per inference */
};

struct plan_advice {
    LIST(struct plan_action) actions; /* the greatest saving first */
    LIST(const char *) failures;      /* what could not be tried, and why */
};

/* All that a report tells. */
struct plan_report {
    const struct plan *plan;
    const char *model_name;
    const char *version;
    restride_device_traits device;
    const struct plan_note *notes; /* in the order of their steps */
    size_t note_count;
    const double *step_seconds;       /* the mean time of each step, or NULL without a profile */
    const struct plan_advice *advice; /* NULL unless it was asked for */
};

#endif
