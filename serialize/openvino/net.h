/* The layers of an IR file while they are built. After a failure every function gives a harmless port. */
#ifndef SERIALIZE_OPENVINO_NET_H
#define SERIALIZE_OPENVINO_NET_H

#include "serialize/blobs.h"
#include "serialize/operands.h"

/* An output of a layer. Its type and shape are for people to read, since OpenVINO infers its own. */
struct port {
    struct layer *layer;
    restride_type type;
    restride_shape shape; /* a negative dim is unknown */
    const char *name;
    LIST(const char *) other_names;
};

struct layer_kind {
    const char *type;
    int opset;
    const char *data; /* XML attributes, or NULL */
};

struct layers {
    struct layer **items;
    size_t count, capacity;
};

/* Ties a Parameter or a Result of a body to a port of the body's layer. */
struct mapped_port {
    const struct layer *inner;
    int64_t external;              /* the port's id, or -1 */
    const char *details;           /* XML attributes, or NULL */
    const struct layer *back_edge; /* the Parameter that a Result feeds in the next iteration, or NULL */
};

struct subnet {
    const char *prefix; /* of the elements "body" and "port_map" */
    struct layers layers;
    LIST(struct mapped_port) port_map;
};

struct layer {
    size_t id;
    struct layer_kind kind;
    const char *name;
    struct port **inputs;
    struct port *outputs;
    size_t input_count, output_count;
    const struct blob *blob; /* of a Const */
    bool names_an_output;    /* it is a Result of the model, and not of a body */
    bool decompresses;
    const struct subnet *bodies;
    size_t body_count;
};

struct net {
    struct exporter exporter;
    struct layers layers;    /* of the exporter's current graph */
    struct port **ports;     /* by the values' ids */
    const struct node *node; /* that is being written */
    const char *name;        /* for the next layers */
    struct port nowhere;
};

/* NULL inputs at the end are left off. The outputs start with the type and shape of input 0. */
struct port *net_add(struct net *net, struct layer_kind kind, struct port *const *inputs, size_t input_count,
                     size_t output_count);

#define LAYER_WITH_OUTPUTS(net, outputs, type, opset, data, ...)                                                       \
    net_add(net, (struct layer_kind){type, opset, data}, (struct port *const[]){__VA_ARGS__},                          \
            sizeof((struct port *const[]){__VA_ARGS__}) / sizeof(struct port *), outputs)
#define LAYER(net, ...) LAYER_WITH_OUTPUTS(net, 1, __VA_ARGS__)

/* Another output of the layer whose output 0 is given. */
struct port *net_sibling(struct net *net, struct port *first, size_t index);

/* These correct a new layer's port, and return it. */
struct port *with_type(struct port *port, restride_type type);
struct port *with_shape(struct port *port, const restride_shape *shape);
struct port *with_rank(struct port *port, int rank);

/* Attributes. Numbers that are not integers go through net_real_text, which ignores the locale. */
#define DATA(net, ...) EXPORTER_FORMAT(&(net)->exporter, __VA_ARGS__)
const char *net_real_text(struct net *net, double real);
const char *net_ints_text(struct net *net, const int64_t *ints, int count);
const char *net_flag_text(bool flag);

/* Hands a text over to the arena. */
const char *net_keep_text(struct net *net, struct text *text);

/* Gives a port to carry on with. */
struct port *net_refuse(struct net *net, const char *reason);

/* Values */

struct port *net_value(struct net *net, const struct value *value);

/* writer.c: a state's ReadValue, which is written when it is first needed and so after its initial value. */
struct port *net_read_state(struct net *net, const struct value *input);

/* An input of the current node; NULL if it is omitted. */
struct port *net_operand(struct net *net, size_t index);

/* A constant of the graph under another shape, and a matrix that blob_can_transpose with its axes swapped. */
struct port *net_reshaped_constant(struct net *net, const struct value *value, const restride_shape *shape);
struct port *net_transposed_constant(struct net *net, const struct value *value);

/* Sets an output of the current node, unless that is omitted. */
void net_set_output(struct net *net, size_t index, struct port *port);

/* A Convert, also to the type that the port has, where it serves to carry a name. */
struct port *net_convert(struct net *net, struct port *port, restride_type type);

struct port *net_constant(struct net *net, restride_type type, const restride_shape *shape, const void *data);
struct port *net_scalar(struct net *net, restride_type type, double scalar);
struct port *net_int(struct net *net, int64_t scalar);
struct port *net_ints(struct net *net, const int64_t *ints, size_t count);
#define INTS(net, ...) net_ints(net, (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* The whole file. */
void net_print(const struct net *net, struct text *xml);

#endif
