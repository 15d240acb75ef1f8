#ifndef FRONTEND_EINSUM_H
#define FRONTEND_EINSUM_H

#include "ir/build/expansions.h"

restride_status build_einsum(struct builder *builder, const char *equation, struct value *const *inputs, size_t count,
                             struct value **result);

#endif
