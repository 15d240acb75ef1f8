/* What several reports say of a plan, and the words that they say it in. */
#ifndef SERIALIZE_REPORT_FACTS_H
#define SERIALIZE_REPORT_FACTS_H

#include "ir/plan.h"
#include "serialize/report/escape.h"

/* As in --layout, or "strided" for strides that fit no layout. */
const char *shown_layout(restride_layout layout);

/* A step that only moves data, and one that would if it were executed. */
bool step_is_copy(const struct plan_step *step);
bool step_is_movement(const struct plan_step *step);

/* A step on the reference implementation for want of a kernel, and not just because an operand is empty at this shape.
 */
bool step_is_fallback(const struct plan_step *step);

/* "compute", "copy" or "view". */
const char *step_role(const struct plan_step *step);

const char *tensor_name(const struct plan_tensor *tensor);

/* The graph's inputs, the steps and the graph's outputs are numbered in that order, as the vertices of one drawing. */
#define NO_VERTEX SIZE_MAX

size_t step_vertex(const struct plan *plan, size_t step);
size_t output_vertex(const struct plan *plan, size_t output);

/* Where a tensor comes from: NO_VERTEX for a constant. */
size_t source_vertex(const struct plan *plan, const struct plan_tensor *tensor);

struct movement_totals {
    size_t steps, executed, copied_bytes, spared_bytes;
    double cost;
};

struct plan_totals {
    size_t executed_steps;
    double cost, seconds;
    struct movement_totals reorders, splits, concats, all_movements;
};

struct plan_totals plan_totals(const struct plan_report *report);
size_t plan_packed_bytes(const struct plan *plan);

size_t report_streams(const struct plan_report *report);
size_t report_threads(const struct plan_report *report); /* of all streams together */

double percentage(double part, double whole);

/* "1.5 MB", "12.3 us", "3 Splits" */
void append_bytes(struct text *text, size_t bytes);
void append_time(struct text *text, double nanoseconds);
void append_count(struct text *text, size_t count, const char *noun);

/* "float32[1,3,8,8]", and the strides too unless the tensor is dense in its layout. */
void append_tensor_type(struct text *text, const struct plan_tensor *tensor);

/* The step's operator, or the first few of a chain: "Mul+Add+Conv". */
void append_ops(struct text *text, const struct plan_step *step, enum escaping escaping);

/* The names of the user's nodes that the step stands for. */
void append_sources(struct text *text, const struct plan_step *step, const char *separator, enum escaping escaping);

/* The model, the processor, its instruction set and threads, and the version. */
void append_origin(struct text *text, const struct plan_report *report, enum escaping escaping);

/* The same as the line that opens a report for people. */
void append_heading(struct text *text, const struct plan_report *report);

#endif
