#include "passes/stages/stages.h"

#include "ir/body.h"
#include "ir/tensor/shape.h"
#include "passes/pipeline.h"
#include "passes/stages/groups.h"

#include <stdlib.h>
#include <string.h>

/* What stands for a value of the original graph. */
struct image {
    struct value *in_program;
    struct value *in_stage; /* holds only in `stage` */
    const struct graph *stage;
    bool is_exported; /* by the stage of its producer's group */
};

struct member {
    size_t position;
    struct node *node;
};

struct members {
    LIST(struct member) list;
};

struct outliner {
    struct program *program;
    struct arena *list_arena;
    struct graph *from, *to;
    bool is_in_loop;
    struct grouping grouping;
    struct image *images;       /* by value id */
    const struct group **taker; /* by node id: the last group that listed it */
    struct members *members;    /* by the groups' serials */
};

static restride_status outline(struct outliner outliner);

static const struct placement *placement_of(const struct outliner *outliner, const struct node *node)
{
    return &outliner->grouping.placements[node->id];
}

static restride_status add_member(struct outliner *outliner, const struct group *group, struct node *node)
{
    if (outliner->taker[node->id] == group)
        return RESTRIDE_OK;
    outliner->taker[node->id] = group;
    TRY_PUSH(outliner->members[group->serial].list, &outliner->grouping.arena,
             (struct member){placement_of(outliner, node)->position, node});
    return RESTRIDE_OK;
}

static bool has_exported_output(const struct outliner *outliner, const struct node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && outliner->images[node->outputs[i]->id].is_exported)
            return true;
    return false;
}

static int by_position(const void *a, const void *b)
{
    const size_t left = ((const struct member *)a)->position;
    const size_t right = ((const struct member *)b)->position;
    return (left > right) - (left < right);
}

/* The later groups have said what they need of this one. */
static restride_status list_members(struct outliner *outliner, const struct group *group)
{
    for (size_t i = 0; i < group->nodes.count; i++) {
        struct node *node = group->nodes.items[i];
        if (!placement_of(outliner, node)->is_movable || has_exported_output(outliner, node))
            TRY(add_member(outliner, group, node));
    }
    const struct members *members = &outliner->members[group->serial];
    for (size_t m = 0; m < members->list.count; m++) {
        const struct node *node = members->list.items[m].node;
        for (size_t i = 0; i < node->input_count; i++) {
            const struct value *input = node->inputs[i];
            if (!input || !input->producer)
                continue;
            const struct placement *source = placement_of(outliner, input->producer);
            if (source->is_movable && !group->is_interpreted)
                TRY(add_member(outliner, group, input->producer));
            else if (source->group != group)
                outliner->images[input->id].is_exported = true;
        }
    }
    if (members->list.count)
        qsort(members->list.items, members->list.count, sizeof *members->list.items, by_position);
    return RESTRIDE_OK;
}

/* A copy is inferred from less than the original was, and must not come out vaguer. */
static void keep_known_dims(const restride_shape *original, struct graph *graph, restride_shape *copy)
{
    const bool lost_rank = copy->rank != original->rank && original->rank >= 0;
    if (lost_rank)
        copy->rank = original->rank;
    for (int axis = 0; axis < original->rank; axis++)
        if (dim_is_integer(original->dims[axis]))
            copy->dims[axis] = original->dims[axis];
        else if (lost_rank)
            copy->dims[axis] = dim_opaque_symbol(graph->dims);
}

/* `spec` has the inputs. */
static restride_status add_producer(struct outliner *outliner, struct graph *graph, struct node_spec *spec,
                                    struct value *const *outputs, size_t count, struct node **added)
{
    const char **names;
    TRY_NEW(names, &outliner->grouping.arena, count);
    for (size_t i = 0; i < count; i++)
        names[i] = outputs[i] ? outputs[i]->name : NULL;
    spec->output_names = names;
    spec->output_count = count;
    TRY(graph_add_node(graph, spec, added));
    for (size_t i = 0; i < count; i++) {
        if (!outputs[i])
            continue;
        struct image *image = &outliner->images[outputs[i]->id];
        struct value *copy = (*added)->outputs[i];
        keep_known_dims(&outputs[i]->tensor.shape, graph, &copy->tensor.shape);
        *(graph == outliner->to ? &image->in_program : &image->in_stage) = copy;
        image->stage = graph;
    }
    return dim_table_status(graph->dims);
}

static restride_status copy_node(struct outliner *outliner, struct graph *graph, const struct node *node,
                                 struct node_spec *spec)
{
    spec->op = node->op;
    spec->custom = node->custom;
    spec->input_count = node->input_count;
    spec->attrs = node->attrs.items;
    spec->attr_count = node->attrs.count;
    spec->like = node;
    struct node *copy;
    return add_producer(outliner, graph, spec, node->outputs, node->output_count, &copy);
}

static restride_status value_in_program(struct outliner *outliner, struct value *value, struct value **found)
{
    struct image *image = &outliner->images[value->id];
    if (!image->in_program && !value->constant)
        return INTERNAL_ERROR("\"%s\" is needed before its stage", value->name);
    if (!image->in_program) {
        TRY(graph_share_constant(outliner->to, value, &image->in_program));
        TRY(value_pin(image->in_program));
    }
    *found = image->in_program;
    return RESTRIDE_OK;
}

static restride_status add_interpreted(struct outliner *outliner, const struct node *node)
{
    struct value **inputs;
    TRY_NEW(inputs, &outliner->grouping.arena, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            TRY(value_in_program(outliner, node->inputs[i], &inputs[i]));
    struct node_spec spec = {.inputs = inputs};
    if (node->op == OP_STAGE)
        return node_context(node, UNSUPPORTED("a graph that is split into stages is only for reading"));
    for (size_t b = 0; b < MOST_BODIES && node->bodies[b]; b++) {
        TRY(graph_add_body(outliner->to, node->bodies[b]->name, &spec.bodies[b]));
        TRY(node_context(node,
                         outline((struct outliner){outliner->program, outliner->list_arena, node->bodies[b],
                                                   spec.bodies[b], outliner->is_in_loop || node->op == OP_LOOP})));
    }
    return copy_node(outliner, outliner->to, node, &spec);
}

struct stage {
    struct input_copier copier;
    LIST(struct value *) inputs;  /* in the program */
    LIST(struct value *) outputs; /* in the original */
};

static restride_status value_in_stage(struct outliner *outliner, struct stage *stage, struct value *value,
                                      struct value **found)
{
    struct image *image = &outliner->images[value->id];
    struct graph *graph = stage->copier.to;
    if (image->stage != graph && value->constant) {
        TRY(graph_share_constant(graph, value, &image->in_stage));
    } else if (image->stage != graph) {
        struct value *given;
        TRY(value_in_program(outliner, value, &given));
        TRY_PUSH(stage->inputs, &outliner->grouping.arena, given);
        TRY(copy_as_input(&stage->copier, value->name, &value->tensor, &image->in_stage));
    }
    image->stage = graph;
    *found = image->in_stage;
    return RESTRIDE_OK;
}

static restride_status add_to_stage(struct outliner *outliner, struct stage *stage, const struct node *node,
                                    bool is_at_home)
{
    struct arena *arena = &outliner->grouping.arena;
    struct value **inputs;
    TRY_NEW(inputs, arena, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            TRY(value_in_stage(outliner, stage, node->inputs[i], &inputs[i]));
    TRY(copy_node(outliner, stage->copier.to, node, &(struct node_spec){.inputs = inputs}));
    for (size_t i = 0; is_at_home && i < node->output_count; i++) {
        struct value *output = node->outputs[i];
        if (!output || !outliner->images[output->id].is_exported)
            continue;
        TRY(graph_add_output(stage->copier.to, output->name, outliner->images[output->id].in_stage));
        TRY_PUSH(stage->outputs, arena, output);
    }
    return RESTRIDE_OK;
}

static restride_status add_stage(struct outliner *outliner, const struct group *group)
{
    const struct members *members = &outliner->members[group->serial];
    struct program *program = outliner->program;
    struct stage stage = {.copier.from = outliner->from};
    TRY(graph_add_body(outliner->to, "stage", &stage.copier.to));
    for (size_t m = 0; m < members->list.count; m++) {
        const struct node *node = members->list.items[m].node;
        TRY(add_to_stage(outliner, &stage, node, placement_of(outliner, node)->group == group));
    }
    TRY(run_model_pass(stage.copier.to, "fold-shape-arithmetic"));
    struct node_spec spec = {.op = OP_STAGE,
                             .bodies = {stage.copier.to},
                             .inputs = stage.inputs.items,
                             .input_count = stage.inputs.count,
                             SPEC_ATTRS(INT_ATTR("number", (int64_t)program->stages.count))};
    TRY_PUSH(program->stages, outliner->list_arena, stage.copier.to);
    struct node *added;
    return add_producer(outliner, outliner->to, &spec, stage.outputs.items, stage.outputs.count, &added);
}

static restride_status build_program(struct outliner *outliner)
{
    struct graph *from = outliner->from;
    struct grouping *grouping = &outliner->grouping;
    /* A stage has its own symbols, and may lack the inputs whose dims a Dims node names. */
    TRY(spell_out_dims(from));
    TRY(group_nodes(from, outliner->is_in_loop, grouping));
    TRY_NEW(outliner->images, &grouping->arena, from->values.count);
    TRY_NEW(outliner->taker, &grouping->arena, from->node_id_limit);
    TRY_NEW(outliner->members, &grouping->arena, grouping->groups.count);
    for (size_t i = 0; i < from->outputs.count; i++)
        outliner->images[from->outputs.items[i].value->id].is_exported = true;
    for (size_t g = grouping->groups.count; g-- > 0;)
        TRY(list_members(outliner, grouping->groups.items[g]));

    struct input_copier copier = {from, outliner->to};
    for (size_t i = 0; i < from->inputs.count; i++) {
        const struct value *input = from->inputs.items[i];
        TRY(copy_as_input(&copier, input->name, &input->tensor, &outliner->images[input->id].in_program));
    }
    for (size_t g = 0; g < grouping->groups.count; g++) {
        const struct group *group = grouping->groups.items[g];
        if (outliner->members[group->serial].list.count)
            TRY(group->is_interpreted ? add_interpreted(outliner, group->nodes.items[0]) : add_stage(outliner, group));
    }
    for (size_t i = 0; i < from->outputs.count; i++) {
        struct value *output;
        TRY(value_in_program(outliner, from->outputs.items[i].value, &output));
        TRY(graph_add_output(outliner->to, from->outputs.items[i].name, output));
    }
    return RESTRIDE_OK;
}

static restride_status outline(struct outliner outliner)
{
    const restride_status status = build_program(&outliner);
    arena_free(&outliner.grouping.arena);
    return status;
}

restride_status split_into_stages(struct graph *graph, struct program *program)
{
    /* This grouping only tells whether to split. Splitting spells out the Dims nodes, and groups what results. */
    struct grouping grouping = {0};
    const restride_status status = group_nodes(graph, false, &grouping);
    arena_free(&grouping.arena);
    TRY(status);
    if (grouping.is_one_plan) {
        /* They belong to nodes that turned out to be dead. */
        for (size_t i = 0; i < graph->bodies.count; i++)
            graph_discard_constants(graph->bodies.items[i]);
        TRY_PUSH(program->stages, &graph->arena, graph);
        return RESTRIDE_OK;
    }
    TRY(graph_create(graph->name, &program->graph));
    if (!dim_table_may_assume(graph->dims))
        dim_table_forbid_assumptions(program->graph->dims);
    TRY(outline((struct outliner){program, &graph->arena, graph, program->graph}));
    graph_discard_constants(graph);
    return RESTRIDE_OK;
}
