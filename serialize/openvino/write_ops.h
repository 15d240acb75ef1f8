/* The layers that each operator becomes, and the pieces that they are put together from. */
#ifndef SERIALIZE_OPENVINO_WRITE_OPS_H
#define SERIALIZE_OPENVINO_WRITE_OPS_H

#include "serialize/openvino/net.h"

struct op_writer {
    /* Gives output 0 of the net's current node, and sets any others. `kind` is the row's own. */
    struct port *(*write)(struct net *net, const struct node *node, struct layer_kind kind);
    struct layer_kind kind;
};

/* Each has the rows of its family, by operator. */
extern const struct op_writer openvino_elementwise_writers[OP_COUNT], openvino_movement_writers[OP_COUNT],
    openvino_reduce_writers[OP_COUNT], openvino_window_writers[OP_COUNT], openvino_resample_writers[OP_COUNT],
    openvino_quantize_writers[OP_COUNT], openvino_recurrent_writers[OP_COUNT], openvino_select_writers[OP_COUNT],
    openvino_regions_writers[OP_COUNT], openvino_control_writers[OP_COUNT];

/* writer.c: the steps of writing the exporter's current graph. */
restride_status net_start_graph(struct net *net);
struct port *net_parameter(struct net *net, size_t index);
restride_status net_write_nodes(struct net *net);

#define NUMPY_BROADCAST "auto_broadcast=\"numpy\""

/* One layer of that kind, on the node's inputs as they are. */
struct port *write_directly(struct net *net, const struct node *node, struct layer_kind kind);

/* A layer of opset 1 that broadcasts its inputs. */
struct port *layer_binary(struct net *net, const char *type, struct port *a, struct port *b);
struct port *layer_comparison(struct net *net, const char *type, struct port *a, struct port *b);
struct port *layer_select(struct net *net, struct port *condition, struct port *yes, struct port *no);

/* These add nothing where the port is as wanted already. */
struct port *layer_convert(struct net *net, struct port *x, restride_type type);
struct port *layer_as_scalar(struct net *net, struct port *x);

struct port *layer_reshape(struct net *net, struct port *x, struct port *target, bool copies_zeros);
struct port *layer_concat(struct net *net, struct port *first, struct port *second);
struct port *layer_gather(struct net *net, struct port *x, struct port *indices, int64_t axis);
struct port *layer_range(struct net *net, struct port *start, struct port *end);
struct port *layer_shape(struct net *net, struct port *x);

/* Items [start, end) of a list. */
struct port *layer_sublist(struct net *net, struct port *list, int64_t start, int64_t end);

/* The product of those items, as a list of one. Unlike a -1 in a Reshape, it holds for empty tensors too. */
struct port *layer_product(struct net *net, struct port *shape, int64_t start, int64_t end);

/* Scalars, which are constants where they are known. A negative axis counts from the end. */
struct port *layer_dim(struct net *net, struct port *x, int64_t axis);
struct port *layer_rank(struct net *net, struct port *x);

/* A value with axes of size 1 before and after its own. */
struct port *layer_framed(struct net *net, const struct value *value, int before, int after);

/* write_quantize.c: whether the node is a QuantizeLinear whose first layer is a FakeQuantize. */
bool is_bare_fake_quantize(const struct node *node);

bool has_one_element(const struct value *value);

/* A scale or a zero point: a scalar, or a vector that broadcasts along an axis which `after` others follow. */
struct port *layer_along_axis(struct net *net, struct value *parameter, int after);

/* write_integer_linear.c: MatMulInteger and ConvInteger. */
struct port *write_integer_linear(struct net *net, const struct node *node, struct layer_kind kind);

#endif
