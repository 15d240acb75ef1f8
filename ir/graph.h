/* The graph: nodes in an order in which they can run, and the values between them. Its arena owns all its parts. */
#ifndef IR_GRAPH_H
#define IR_GRAPH_H

#include "base/arena.h"
#include "ir/constant.h"
#include "ir/op.h"
#include "restride/restride.h"

/* One input of one node. */
struct use {
    struct node *node;
    size_t index;
    struct use *previous, *next;
};

/* The sizes that the unknown dims of an input may take. A `most` of 0 or less is no bound. */
struct input_bounds {
    int64_t least[RESTRIDE_MAX_RANK], most[RESTRIDE_MAX_RANK];
};

/* What a file says of one of the model's inputs or outputs, beyond what the graph needs. See restride_value_info. */
struct declaration {
    restride_shape shape;
    const char *dim_names[RESTRIDE_MAX_RANK];
    const char *map_name;
    restride_tensor map_keys; /* without a type if there are none */
};

struct value {
    size_t id;                             /* its index in the graph's values */
    const char *name;                      /* for people; it need not be unique */
    const char *const *other_names;        /* that it is also found under, and then NULL; or NULL */
    const struct input_bounds *bounds;     /* that the file declares for an input, or NULL; only writers look at them */
    const struct declaration *declaration; /* of an input, or NULL */
    struct tensor tensor;
    struct node *producer;     /* NULL for inputs and constants */
    struct constant *constant; /* NULL unless it is one; tensor.data follows its data */
    /* The ring of the values, in this graph's family, that hold the same constant; NULL once it is discarded. */
    struct value *previous_sharer, *next_sharer;
    struct use *uses;
    size_t use_count;
    size_t output_count; /* how many outputs of the graph it is */
    size_t output_hint;  /* where among them to start looking for it */
    bool is_input;
};

/* A node of the user's model. */
struct origin {
    const char *name;
    const char *op;
};

struct node {
    size_t id; /* unique, and below the graph's node_id_limit */
    enum op op;
    const char *name;
    const restride_custom_op *custom;
    struct graph *bodies[MOST_BODIES]; /* of an If, Loop or Stage */
    restride_attrs attrs;
    size_t input_count, output_count;
    struct value **inputs;  /* NULL for an omitted one; change them through node_set_input */
    struct value **outputs; /* NULL for an omitted one */
    struct use *input_uses;
    LIST(struct origin) origins;
    struct node *previous, *next;
    restride_precision precision; /* that the user allows; see passes/precision.h */
    bool is_removed;
    bool could_skip_padding; /* if the user allowed it */
};

/* An output keeps its name whichever value comes to stand for it. */
struct graph_output {
    const char *name;
    struct value *value;
    const char *const *other_names;        /* as those of a value; only writers look at them */
    const struct declaration *declaration; /* or NULL */
};

/* An initializer that the model also lists as an input, so that a caller may feed another value in its place. */
struct overridable {
    restride_value_info info;
    struct value *initial; /* a constant of the graph's `initial_values`, which no pass discards */
    struct value *input;   /* NULL where the graph has it as a constant */
};

/* What a model keeps from one run to the next. Only importers set the last two, which frontend.c makes outputs. */
struct state {
    const char *name;
    struct value *input, *next, *initial;
};

/* Work that the user lets the passes leave out. */
struct shortcuts {
    bool skip_padding, last_logits;
};

struct graph {
    struct arena arena;
    const char *name;
    restride_metadata metadata;
    struct dim_table *dims;
    LIST(struct value *) values; /* all that were ever made, in use or not */
    LIST(struct value *) inputs;
    LIST(struct graph_output) outputs;
    LIST(const char *) files;    /* the paths that it was read from; one may be there several times */
    LIST(struct graph *) bodies; /* all that it owns, in use or not */
    LIST(struct overridable) overridables;
    struct graph *initial_values; /* NULL if there are no overridables */
    /* They are the last inputs. The last outputs are their next values, and then, until graph_drop_initial_states,
     * their initial ones. */
    LIST(struct state) states;
    struct shortcuts shortcuts;
    bool needs_full_precision; /* its constants are thresholds and statistics, which float16 would spoil */
    int depth;                 /* 0 unless it is a body */
    struct node *first, *last;
    size_t node_count, node_id_limit;
};

/* The body may remove any node, and add nodes anywhere: a removed node still leads on to those after it. */
#define FOR_EACH_NODE(node_, graph_) for (struct node *node_ = (graph_)->first; node_; node_ = node_after(node_))

/* The body must not change the value's uses. */
#define FOR_EACH_USE(use_, value_) for (const struct use *use_ = (value_)->uses; use_; use_ = use_->next)

restride_status graph_create(const char *name, struct graph **graph);
void graph_free(struct graph *graph);

/* Building. Names and attributes are copied. */

/* The dims are integers or input symbols. */
restride_status graph_add_input(struct graph *graph, const char *name, restride_type type, const restride_shape *shape,
                                struct value **value);
restride_status graph_add_output(struct graph *graph, const char *name, struct value *value);

/* Copies dense `data`, and the characters of strings. With NULL, the caller fills tensor.data. */
restride_status graph_add_constant(struct graph *graph, const char *name, restride_type type,
                                   const restride_shape *shape, const void *data, struct value **value);
restride_status graph_add_stored_constant(struct graph *graph, const char *name, restride_type type,
                                          const restride_shape *shape, struct byte_source *source, uint64_t offset,
                                          struct value **value);

/* A float32 constant that is stored as `narrow`, a constant of half floats. */
restride_status graph_add_widened_constant(struct graph *graph, const char *name, const restride_shape *shape,
                                           const struct constant *narrow, restride_type narrow_type,
                                           struct value **value);

/* A value for a constant of another graph of the family, without a copy of its bytes. */
restride_status graph_share_constant(struct graph *graph, struct value *constant, struct value **value);

/* For one who restores a graph, and sets every other field. */
restride_status graph_add_bare_value(struct graph *graph, struct value **value);
restride_status graph_add_bare_node(struct graph *graph, struct node **node);
void value_join_sharers(struct value *value, struct value *constant);

restride_status graph_note_file(struct graph *graph, const char *path);

/* A constant int64 vector, and a constant scalar of any type. */
restride_status graph_add_ints(struct graph *graph, const int64_t *ints, size_t count, struct value **value);
restride_status graph_add_scalar(struct graph *graph, restride_type type, double scalar, struct value **value);

struct node_spec {
    enum op op;
    const char *name; /* NULL: that of `like`, or else the operator's */
    const restride_custom_op *custom;
    struct graph *bodies[MOST_BODIES];
    struct value *const *inputs;
    size_t input_count;
    const restride_attr *attrs; /* any of the operator's, in any order */
    size_t attr_count;
    size_t output_count;             /* 0 stands for 1 */
    const char *const *output_names; /* NULL: named after the node; a NULL item omits that output */
    struct origin origin;            /* if it has a name, the source node */
    const struct node *like;         /* if not NULL, a node whose origins it shares */
    struct node *before;             /* NULL: at the end */
};

/* clang-format off */
#define SPEC_INPUTS(...) .inputs = (struct value *const[]){__VA_ARGS__}, \
    .input_count = sizeof((struct value *const[]){__VA_ARGS__}) / sizeof(struct value *)
#define SPEC_ATTRS(...) .attrs = (const restride_attr[]){__VA_ARGS__}, \
    .attr_count = sizeof((const restride_attr[]){__VA_ARGS__}) / sizeof(restride_attr)
#define INT_ATTR(name_, value_) {.name = (name_), .kind = RESTRIDE_ATTR_INT, .integer = (value_)}
#define FLOAT_ATTR(name_, value_) {.name = (name_), .kind = RESTRIDE_ATTR_FLOAT, .real = (value_)}
#define TEXT_ATTR(name_, value_) {.name = (name_), .kind = RESTRIDE_ATTR_TEXT, .text = (value_)}
#define INTS_ATTR(name_, items_, count_) {.name = (name_), .kind = RESTRIDE_ATTR_INTS, .ints = (items_), .count = (count_)}
/* clang-format on */

/* Checks the operands and attributes against the operator and infers the outputs. A failure names the node. */
restride_status graph_add_node(struct graph *graph, const struct node_spec *spec, struct node **added);

/* The same, giving output 0. */
restride_status graph_add_op(struct graph *graph, const struct node_spec *spec, struct value **output);

/* Rewriting */

/* The list of inputs grows if need be. */
restride_status node_set_input(struct graph *graph, struct node *node, size_t index, struct value *value);
restride_status node_set_attr(struct graph *graph, struct node *node, const restride_attr *attr);
restride_status node_add_origins(struct graph *graph, struct node *node, const struct node *from);

/* Every use of `old`, as an input of a node or an output of the graph, becomes a use of `replacement`. */
void graph_replace_uses(struct graph *graph, struct value *old, struct value *replacement);

void graph_set_output(struct graph *graph, size_t index, struct value *value);
void graph_drop_initial_states(struct graph *graph);

void graph_move_node(struct graph *graph, struct node *node, struct node *before);

/* The node's outputs must be out of use. */
void graph_remove_node(struct graph *graph, struct node *node);

/* Makes tensor.data of a constant available, or frees it for good. */
restride_status value_load(struct value *value);
void value_discard(struct value *value);

/* value_load, for one who keeps the address. */
restride_status value_pin(struct value *value);

/* constant_replace, for all values that share the constant. It must not be pinned. */
restride_status value_replace(struct value *value, restride_unpack_function unpack, const void *state,
                              size_t state_bytes);

/* Discards every constant of the graph and its bodies. */
void graph_discard_constants(struct graph *graph);

/* Asking */

/* Marks, by their ids, the nodes that the marked ones need. It does not enter the nodes in `is_barred`, unless that is
 * NULL. */
void graph_mark_ancestors(const struct graph *graph, bool *is_marked, const bool *is_barred);

struct node *node_after(const struct node *node);

static inline struct value *node_input(const struct node *node, size_t index)
{
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline bool value_is_used(const struct value *value)
{
    return value && (value->use_count || value->output_count);
}

/* NULL unless the output stands for a sequence of maps. */
static inline const restride_tensor *output_map_keys(const struct graph_output *output)
{
    return output->declaration && output->declaration->map_keys.type ? &output->declaration->map_keys : NULL;
}

/* Arithmetic on so few known elements is done while binding, and never becomes a step. */
bool value_has_few_elements(const struct value *value);

/* The operator's name, or a custom operator's own. */
const char *node_op_name(const struct node *node);

/* The source node that it is named after, or else its first one. */
struct origin node_principal_origin(const struct node *node);

/* Whether it has this name, or a source node of it has. */
bool node_answers_to(const struct node *node, const char *name);

/* Puts the node, in the user's names, before the message of a failure. */
restride_status node_context(const struct node *node, restride_status status);

#endif
