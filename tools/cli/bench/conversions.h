/* benchmark_app's -ip, -op, -mean_values and -scale_values. That tool adds them to the model, so they are part of each
 * timed inference here too. The functions that prepare complain if they fail. */
#ifndef TOOLS_CLI_BENCH_CONVERSIONS_H
#define TOOLS_CLI_BENCH_CONVERSIONS_H

#include "../runner.h"
#include "../tensor_chain.h"
#include "settings.h"

/* One request's. It starts zeroed. A chain is open only where there is something to do. */
struct conversions {
    struct tensor_chain *inputs, *outputs;
    size_t input_count, output_count;
    bool changes_inputs;
};

/* For each set of inputs, whose data it changes to the type of -ip. */
bool prepare_input_conversions(struct conversions *conversions, const struct bench_job *job,
                               const restride_model *model, restride_items *inputs);

/* After a run. */
bool prepare_output_conversions(struct conversions *conversions, const struct bench_job *job,
                                const struct runner *runner);

void conversions_close(struct conversions *conversions);

restride_status convert_and_set_input(const struct conversions *conversions, restride_request *request, size_t index,
                                      restride_container container, const restride_items *items);
restride_status convert_outputs(const struct conversions *conversions, const restride_request *request);

#endif
