#include "passes/model/passes.h"

restride_status recognise_quantisation(struct rewriter *rewriter)
{
    (void)rewriter;
    return RESTRIDE_OK;
}
