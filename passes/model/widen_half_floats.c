#include "passes/model/passes.h"

restride_status widen_half_floats(struct rewriter *rewriter)
{
    (void)rewriter;
    return RESTRIDE_OK;
}
