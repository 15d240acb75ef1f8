#include "tensor_chain.h"

#include "restride/graph.h"

enum { OPSET = 21, MOST_OPERANDS = 4 };

struct value_name {
    char chars[32];
};

static struct value_name value_name(const char *stem, size_t index)
{
    struct value_name name;
    snprintf(name.chars, sizeof name.chars, "%s_%zu", stem, index);
    return name;
}

static bool add_link(restride_graph *graph, const struct chain_link *link, size_t index)
{
    const struct value_name from = value_name("value", index), to = value_name("value", index + 1),
                            constant = value_name("constant", index);
    const char *inputs[MOST_OPERANDS] = {from.chars};
    if (link->constant)
        inputs[link->constant_position] = constant.chars;
    const restride_node_spec node = {.struct_size = sizeof node,
                                     .op = link->op,
                                     .inputs = inputs,
                                     .input_count = link->constant_position + 1,
                                     .outputs = (const char *[]){to.chars},
                                     .output_count = 1,
                                     .attrs = link->attrs};
    return (!link->constant || succeeded(restride_graph_add_constant(graph, constant.chars, link->constant))) &&
           succeeded(restride_graph_add_node(graph, &node));
}

bool chain_open(struct tensor_chain *chain, const restride_tensor *like, const struct chain_link *links, size_t count)
{
    *chain = (struct tensor_chain){0};
    restride_graph *graph;
    if (!succeeded(restride_graph_create("preparing a tensor", OPSET, &graph)))
        return false;
    const struct value_name first = value_name("value", 0), last = value_name("value", count);
    restride_value_spec input = RESTRIDE_VALUE_SPEC_INIT, output = RESTRIDE_VALUE_SPEC_INIT;
    input.name = first.chars;
    input.type = like->type;
    for (input.shape.rank = 0; input.shape.rank < like->shape.rank;)
        input.shape.dims[input.shape.rank++] = -1;
    output.name = last.chars;
    bool ok =
        succeeded(restride_graph_add_input(graph, &input)) && succeeded(restride_graph_add_output(graph, &output));
    for (size_t i = 0; ok && i < count; i++)
        ok = add_link(graph, &links[i], i);
    const restride_options options = {.struct_size = sizeof options, .threads = 1, .cache_dir = ""};
    restride_model *model = NULL;
    ok = ok && succeeded(restride_graph_compile(graph, &options, &model));
    restride_graph_free(graph);
    chain->model = ok ? model : NULL;
    return ok && succeeded(restride_request_create(model, &chain->request));
}

void chain_close(struct tensor_chain *chain)
{
    if (chain->request)
        restride_request_free(chain->request);
    if (chain->model)
        restride_model_free(chain->model);
    *chain = (struct tensor_chain){0};
}

restride_status chain_apply(const struct tensor_chain *chain, const restride_tensor *tensor, restride_tensor *result)
{
    restride_status status = restride_request_set_input(chain->request, 0, tensor);
    if (status == RESTRIDE_OK)
        status = restride_request_run(chain->request);
    return status == RESTRIDE_OK ? restride_request_output(chain->request, 0, result) : status;
}
