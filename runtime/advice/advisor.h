/* What the remedies share. A remedy looks at the plan for its symptom, and proposes an action if it finds that. */
#ifndef RUNTIME_ADVICE_ADVISOR_H
#define RUNTIME_ADVICE_ADVISOR_H

#include "runtime/advice/trial.h"

struct advisor {
    restride_request *request;
    const struct plan_report *report;
    const struct loading_recipe *loading;
    struct arena *arena;
    struct plan_advice *advice;
    double time;           /* of all steps */
    double estimated_time; /* the same by the planner's estimates; 0 until a trial needs it */
    bool measures;
};

typedef restride_status remedy(struct advisor *advisor);

/* option_remedies.c */
remedy drop_overrides, fix_shapes, allow_strided_outputs, keep_caches_in_place, skip_padded_positions,
    keep_only_last_logits, lower_precision, cache_packed_weights;

/* model_remedies.c */
remedy leave_reference_code, mend_quantized_chains, quantize_model;

/* The time of the executed steps that pass the test. */
typedef bool step_test(const struct plan *plan, const struct plan_step *step);
double time_of_steps(const struct advisor *advisor, step_test *test);

/* Whether saving so much of an inference would be worth the user's trouble. */
bool is_worthwhile(const struct advisor *advisor, double saving);

bool has_action(const struct advisor *advisor, const char *kind);

/* These add the action if it is worthwhile: with the saving that a trial of the change finds, or with an estimate. A
 * trial that fails is noted, and is no failure. */
restride_status try_action(struct advisor *advisor, struct plan_action action, const struct change *change);
restride_status estimate_action(struct advisor *advisor, struct plan_action action, double saving);

restride_status note_failure(struct advisor *advisor, const struct plan_action *action, restride_status status);

#endif
