#ifndef RUNTIME_STAGE_REASONS_H
#define RUNTIME_STAGE_REASONS_H

#include "runtime/model.h"

/* Says that the model runs in stages, and why. It appends nothing for any other model. */
restride_status append_stage_reasons(const restride_model *model, struct text *text);

#endif
