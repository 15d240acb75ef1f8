#ifndef FRONTEND_RANDOM_H
#define FRONTEND_RANDOM_H

#include "ir/build/builder.h"

struct distribution {
    bool is_normal;
    float parameters[2]; /* the bounds, or the mean and the deviation */
    float seed;          /* NaN for none */
    restride_type type;
};

struct value *build_random(struct builder *builder, struct value *shape, const struct distribution *distribution);

#endif
