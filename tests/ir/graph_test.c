#include "tests/ir/expect.h"

#define CHAIN "input %x : float32[n,4]; %a = Relu(%x); %b = Neg(%a); %y = Add(%b, %b)"

static void reading_an_absent_attribute_is_noticed_unless_it_is_meant(void)
{
    const restride_attrs attrs = {&(restride_attr){"axis", RESTRIDE_ATTR_INT, 2}, 1};
    REQUIRE(attr_int(attrs, "axis") == 2 && attr_int_or(attrs, "axis", 7) == 2 && attr_int_or(attrs, "group", 7) == 7);
    REQUIRE(attr_list_or_empty(attrs, "pads")->count == 0 && !attr_misread());
    (void)attr_int(attrs, "axes");
    const char *name = attr_misread();
    REQUIRE(name && strcmp(name, "axes") == 0);
}

static void every_operator_is_found_by_its_name(void)
{
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct op_def *def = op_def(op);
        REQUIRE_THAT(op_named(def->name) == op && def->infer_types && def->infer_shapes &&
                         (def->reference || op_has(op, TRAIT_INTERPRETED)),
                     "%s", def->name);
    }
    REQUIRE(op_named("Conv") == OP_CONV && op_named("conv") == OP_COUNT);
}

static void replacing_a_value_moves_its_uses_and_outputs(void)
{
    struct graph *graph = parsed(CHAIN "; output %b");
    struct node *neg = graph->first->next;
    struct value *a = neg->inputs[0];
    graph_replace_uses(graph, neg->outputs[0], a);
    REQUIRE(!value_is_used(neg->outputs[0]));
    graph_remove_node(graph, neg);
    REQUIRE_OK(graph_verify(graph));
    REQUIRE(a->use_count == 2 && graph->node_count == 2);
    REQUIRE(graph->outputs.items[0].value == a && strcmp(graph->outputs.items[0].name, "b") == 0);
    graph_free(graph);
}

static void a_walk_survives_the_removal_of_nodes(void)
{
    struct graph *graph = parsed("input %x : float32[1]; %a = Relu(%x); %b = Neg(%x); %c = Abs(%x); %y = Exp(%x)");
    size_t visited = 0;
    FOR_EACH_NODE (node, graph) {
        visited++;
        if (node->op != OP_RELU)
            continue;
        graph_remove_node(graph, node);
        graph_remove_node(graph, graph->first);
    }
    REQUIRE(visited == 3 && graph->first->op == OP_ABS);
    REQUIRE_OK(graph_verify(graph));
    graph_free(graph);
}

static void inputs_grow_and_attributes_change(void)
{
    struct graph *graph = parsed("input %x : float32[2,2]; %y = MatMul(%x, %x)");
    struct node *node = graph->first;
    struct value *x = node->inputs[0];
    REQUIRE_OK(node_set_input(graph, node, 3, x));
    REQUIRE_OK(node_set_attr(graph, node, &(restride_attr)TEXT_ATTR("activation", "Relu")));
    REQUIRE_OK(graph_verify(graph));
    REQUIRE(node->input_count == 4 && !node->inputs[2] && x->use_count == 3);
    REQUIRE(attr_int(node->attrs, "activation") == 1);
    REQUIRE_OK(node_set_input(graph, node, 3, NULL));
    REQUIRE(node->input_count == 2 && x->use_count == 2);
    REQUIRE_ERROR(node_set_attr(graph, node, &(restride_attr)TEXT_ATTR("activation", "Up")), "cannot be \"Up\"");
    graph_free(graph);
}

static void a_refused_node_leaves_the_graph_valid(void)
{
    struct graph *graph = parsed(CHAIN);
    struct value *x = graph->inputs.items[0];
    struct value *y;
    REQUIRE_ERROR(graph_add_op(graph, &(struct node_spec){OP_ADD, "sum", SPEC_INPUTS(x)}, &y),
                  "Add \"sum\": it has 1 inputs, but takes 2");
    REQUIRE_ERROR(graph_add_op(graph, &(struct node_spec){OP_CONCAT, SPEC_INPUTS(x)}, &y), "axis is missing");
    REQUIRE_ERROR(graph_add_op(graph, &(struct node_spec){OP_NOT, SPEC_INPUTS(x)}, &y), "must be bool");
    REQUIRE(graph->node_count == 3);
    REQUIRE_OK(graph_verify(graph));
    graph_free(graph);
}

/* Sets a part of the graph wrongly, expects the verifier to say so, and sets it right again. */
#define REQUIRE_CAUGHT(part, wrong, message)                                                                           \
    do {                                                                                                               \
        char saved_[sizeof(part)];                                                                                     \
        memcpy(saved_, &(part), sizeof saved_);                                                                        \
        (part) = (wrong);                                                                                              \
        REQUIRE_ERROR(graph_verify(graph), message);                                                                   \
        memcpy(&(part), saved_, sizeof saved_);                                                                        \
        REQUIRE_OK(graph_verify(graph));                                                                               \
    } while (0)

static void verifier_catches_broken_lists(void)
{
    struct graph *graph = parsed(CHAIN);
    struct node *neg = graph->first->next;
    struct value *b = neg->outputs[0];
    REQUIRE_CAUGHT(neg->previous, NULL, "its link to the previous node is wrong");
    REQUIRE_CAUGHT(neg->is_removed, true, "it was removed");
    REQUIRE_CAUGHT(neg->id, graph->first->id, "out of range or taken");
    REQUIRE_CAUGHT(graph->node_count, 2, "disagrees with the graph's count");
    REQUIRE_CAUGHT(graph->last->next, neg, "its link to the previous node is wrong");
    REQUIRE_CAUGHT(b->use_count, 1, "\"b\" has 2 uses, but lists 2 and counts 1");
    REQUIRE_CAUGHT(b->uses->next, NULL, "\"b\" has 2 uses, but lists 1");
    REQUIRE_CAUGHT(b->uses->next, b->uses, "lists a use that no node makes");
    REQUIRE_CAUGHT(neg->inputs[0], graph->inputs.items[0], "\"x\" has 2 uses");
    REQUIRE_CAUGHT(b->output_count, 1, "is 0 outputs of the graph, but counts 1");
    REQUIRE_CAUGHT(b->producer, graph->first, "names the wrong producer");
    REQUIRE_CAUGHT(neg->outputs[0], graph->first->outputs[0], "is defined twice");
    REQUIRE_CAUGHT(b->id, 0, "not a value of this graph");
    graph_free(graph);
}

static void verifier_catches_a_wrong_order(void)
{
    struct graph *graph = parsed(CHAIN);
    graph_move_node(graph, graph->first, NULL);
    REQUIRE_ERROR(graph_verify(graph), "Neg \"b\": \"a\" is used before it is defined");
    graph_move_node(graph, graph->last, graph->first);
    REQUIRE_OK(graph_verify(graph));
    graph_remove_node(graph, graph->last);
    REQUIRE_ERROR(graph_verify(graph), "output \"y\": \"y\" is used before it is defined");
    graph_free(graph);
}

static void verifier_catches_broken_operands(void)
{
    struct graph *graph = parsed("input %x : float32[n,2]; const %w : float32[2,3] = fill(1); %y = MatMul(%x, %w)");
    struct node *node = graph->first;
    struct tensor *y = &node->outputs[0]->tensor;
    REQUIRE_CAUGHT(y->type, RESTRIDE_INT8, "\"y\" is int8[?,3], but the inputs make it float32[?,3]");
    REQUIRE_CAUGHT(y->shape.dims[1], 4, "is float32[?,4]");
    REQUIRE_CAUGHT(y->shape.rank, 1, "is float32[?]");
    REQUIRE_CAUGHT(node->inputs[0]->tensor.shape.dims[1], 5, "the inner dims");
    REQUIRE_CAUGHT(node->inputs[1]->tensor.shape.dims[1], 5, "has 24 bytes, but its shape needs 40");
    REQUIRE_CAUGHT(node->inputs[1], NULL, "input 1 is missing");
    REQUIRE_CAUGHT(node->input_count, 1, "cannot have 1 inputs");
    REQUIRE_CAUGHT(node->attrs.count, 1, "it has 1 attributes");
    graph_free(graph);
}

static void verifier_accepts_shapes_that_say_more_or_less(void)
{
    struct graph *graph = parsed(CHAIN);
    restride_shape *shape = &graph->first->outputs[0]->tensor.shape;
    *shape = (restride_shape){2, {7, dim_opaque_symbol(graph->dims)}};
    REQUIRE_OK(graph_verify(graph));
    shape->rank = -1;
    REQUIRE_OK(graph_verify(graph));
    graph_free(graph);
}

TEST_MAIN(TEST(reading_an_absent_attribute_is_noticed_unless_it_is_meant), TEST(every_operator_is_found_by_its_name),
          TEST(replacing_a_value_moves_its_uses_and_outputs), TEST(a_walk_survives_the_removal_of_nodes),
          TEST(inputs_grow_and_attributes_change), TEST(a_refused_node_leaves_the_graph_valid),
          TEST(verifier_catches_broken_lists), TEST(verifier_catches_a_wrong_order),
          TEST(verifier_catches_broken_operands), TEST(verifier_accepts_shapes_that_say_more_or_less))
