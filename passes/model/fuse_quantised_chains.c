#include "passes/model/passes.h"

restride_status fuse_quantised_chains(struct rewriter *rewriter)
{
    (void)rewriter;
    return RESTRIDE_OK;
}
