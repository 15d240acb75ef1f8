/* A few ONNX operators that the library applies to one tensor, one after the other and on the calling thread. */
#ifndef TOOLS_CLI_TENSOR_CHAIN_H
#define TOOLS_CLI_TENSOR_CHAIN_H

#include "support.h"

struct chain_link {
    const char *op;
    restride_attrs attrs;
    const restride_tensor *constant; /* optional: another operand, */
    size_t constant_position;        /* and its place among the operator's inputs, from 1 to 3 */
};

struct tensor_chain {
    restride_model *model; /* NULL if it is not open */
    restride_request *request;
};

/* For tensors of the type and rank of `like`. It complains if it fails. A zeroed chain may be closed. */
bool chain_open(struct tensor_chain *chain, const restride_tensor *like, const struct chain_link *links, size_t count);
void chain_close(struct tensor_chain *chain);

/* The result lasts until the chain is applied again or closed. */
restride_status chain_apply(const struct tensor_chain *chain, const restride_tensor *tensor, restride_tensor *result);

#endif
