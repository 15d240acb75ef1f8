#ifndef PASSES_PLAN_MEMORY_PLAN_H
#define PASSES_PLAN_MEMORY_PLAN_H

#include "passes/plan/builder.h"

/* Gives each buffer of the arena its offset. Buffers whose lives don't meet in any region share memory. */
restride_status plan_memory(struct builder *builder);

#endif
