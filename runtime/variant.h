/* A model is compiled for what nearly every run satisfies. Where a valid run need not, the model is imported and
 * compiled again without that assumption. The variants share their weights, and the packed forms of those. */
#ifndef RUNTIME_VARIANT_H
#define RUNTIME_VARIANT_H

#include "frontend/frontend.h"
#include "passes/stages/decoder.h"
#include "passes/stages/stages.h"
#include "runtime/plan_cache.h"

enum variant_kind {
    USUAL_VARIANT,
    GENERAL_VARIANT,    /* makes none of the assumptions in ir/dim.h */
    OVERRIDING_VARIANT, /* nor takes an overridable initializer for a constant: each is one more input */
    VARIANT_COUNT,
};

struct variant {
    struct graph *graph; /* may be NULL if the model has no need of this variant, or it could not be made */
    struct program program;
    struct plan_cache *caches; /* one for each stage; NULL unless the variant can run */
    uint64_t *scalar_sources;  /* see scalar_inputs.h */
    struct archive *decisions; /* of its static stages, in their order: only while an image is made or restored */
    restride_status failure;   /* why it could not be made */
    const char *failure_message;
};

/* An excerpt of the usual variant's graph, which is one plan. */
struct model_part {
    const struct excerpt *excerpt;
    struct plan_cache plans;
};

static inline bool variant_is_usable(const struct variant *variant)
{
    return variant->graph && variant->failure == RESTRIDE_OK;
}

/* Optimises model->graph. The other variants are read from `source`, unless that is NULL. */
restride_status variants_optimize(restride_model *model, const struct model_source *source);

/* Plans the stages whose shapes are static, and settles the constants. `scramble` is as in plan_options. */
restride_status variants_plan(restride_model *model, uint64_t scramble);

/* NULL if each variant is one plan. */
const struct variant *first_staged_variant(const restride_model *model);

/* Frees all but model->graph. */
void variants_free(restride_model *model);

#endif
