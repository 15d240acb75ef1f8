/* benchmark_app's -shape, -b and -data_shape. Functions that fail have complained. */
#ifndef TOOLS_CLI_BENCH_SHAPES_H
#define TOOLS_CLI_BENCH_SHAPES_H

#include "../compile_options.h"
#include "settings.h"

/* The shapes that -shape and -b give the model's inputs, with those of --shape; none without the first two. It loads
 * the model to learn of its inputs. */
bool find_model_shapes(const struct bench_job *job, struct shape_list *shapes);
void shape_list_free(struct shape_list *shapes);

/* The sets of data that the inferences take in turn. */
struct data_shapes {
    restride_shape *shapes; /* a row for each set, with one for each input; a rank of -1 where none is given */
    size_t set_count;       /* at least 1 */
};

/* free() frees the shapes, also after a failure. */
bool find_data_shapes(const struct bench_job *job, const restride_model *model, struct data_shapes *data);

#endif
