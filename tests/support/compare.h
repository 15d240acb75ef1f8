/* Runs a model in the IR's text form through the host API, and holds the results against the reference
 * implementations on the unoptimised graph. Each function ends the test if something fails. */
#ifndef TESTS_SUPPORT_COMPARE_H
#define TESTS_SUPPORT_COMPARE_H

#include "ir/plan.h"
#include "restride/restride.h"

struct comparison {
    restride_options options; /* struct_size is filled in */
    /* The largest error as a share of the largest expected value; 0 stands for 1e-5. Integers must be equal. */
    double tolerance;
    /* Stands in for a largest value below it, in graphs whose terms may cancel. */
    double least_magnitude;
    /* Outliers do not count as the largest value, and each element is also allowed as much error as rounding in the
     * nodes before it can cause: see rounding.h. */
    bool weighs_rounding;
    /* If not NULL, the model is converted to this ".xml" or ".onnx" file first, unless the format refuses it by name.
     */
    const char *converted_path;
    /* Inputs are seeded: floats in [-2, 2), or small integers, which keep sums exact. Integer inputs are in [0, 3). */
    bool integer_data;
    /* Floats are multiples of 1/4, which makes zeros, equal elements and rounding ties. */
    bool coarse_data;
    /* If not 0, it seeds NaNs, infinities and outliers among the floats. */
    uint64_t special_values;
    /* If not NULL, it replaces those values. */
    void (*fill_input)(size_t index, restride_tensor *tensor);
    /* If not NULL, some step must run this kernel. */
    const char *expected_kernel;
    /* If not 0, compare_on_every_isa takes so many threads in place of 3. */
    int32_t many_threads;
    /* If not 0, it seeds a plan that is legal but random. */
    uint64_t scramble;
    /* If not NULL, it is shown the plan. */
    void (*inspect)(const struct plan *plan, void *context);
    void *context;
};

/* Inputs end at a guard page, and outputs have guard bytes around them. Unknown dims need `options.shapes`. */
void compare_with_reference(const char *model_text, const struct comparison *comparison);

/* The input shapes of several runs, one run after another. */
struct run_shapes {
    const restride_shape *shapes;
    size_t run_count;
};

/* For each comparison, one request does all the runs in turn. The first comparison decides the inputs' elements. */
void compare_at_shapes(const char *model_text, struct run_shapes runs, const struct comparison *comparisons,
                       size_t count);

/* In the text form one name is one size. So dims that are to share a name whatever their sizes end in this and three
 * digits of their own, and get there by way of ONNX, where the digits are wiped out. */
#define SHARED_NAME_MARK "_shared"

/* Writes the text as an ".xml" or ".onnx" file with exact weights. Returns false if the format refuses it by name. */
bool convert_text(const char *model_text, const char *path);

/* The same as compare_with_reference on every instruction set that this machine runs, with 1 and 3 threads, whose
 * results must be identical. */
void compare_on_every_isa(const char *model_text, const struct comparison *comparison);

/* The same again with each of the four layouts forced. */
void compare_in_every_layout(const char *model_text, const struct comparison *comparison);

/* Formats into a buffer that the next call reuses. */
const char *model_text(const char *format, ...) PRINTF_LIKE(1);

/* How many steps of an operator ("Reorder", "Split") there are that are executed, or that are not. */
size_t count_steps(const struct plan *plan, const char *op, bool executed);

#endif
