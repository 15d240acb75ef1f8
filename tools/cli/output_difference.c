#include "output_difference.h"

#include "tolerance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of an element's own value, and of the largest one. */
static const double far_off = 0.1, near_enough_to_match = 0.01;

/* In a longer output, any value has a near match somewhere. */
enum { MOST_RANKED_ELEMENTS = 4096 };

static double error_at(const restride_tensor *actual, const restride_tensor *expected, size_t position)
{
    if (expected->type == RESTRIDE_STRING)
        return strcmp(restride_tensor_string(actual, position), restride_tensor_string(expected, position)) != 0
                   ? INFINITY
                   : 0;
    const double got = restride_tensor_get(actual, position), wanted = restride_tensor_get(expected, position);
    if (got == wanted || (isnan(got) && isnan(wanted)))
        return 0;
    return isnan(got - wanted) ? INFINITY : fabs(got - wanted);
}

struct difference largest_error(const restride_tensor *actual, const restride_tensor *expected)
{
    if (!have_same_form(actual, expected))
        return (struct difference){INFINITY, INFINITY};
    double error = 0;
    const size_t count = element_count(&expected->shape);
    for (size_t i = 0; i < count; i++)
        error = fmax(error, error_at(actual, expected, i));
    return (struct difference){error, error > 0 ? error / largest_finite(expected) : 0};
}

static struct difference count_errors(const restride_tensor *actual, const restride_tensor *expected,
                                      enum difference_measure measure)
{
    const size_t count = element_count(&expected->shape);
    double errors = 0;
    for (size_t i = 0; i < count; i++)
        errors += error_at(actual, expected, i) >
                  (measure == CHANGED_LABELS ? 0 : far_off * fabs(restride_tensor_get(expected, i)));
    return (struct difference){errors, errors ? errors / (double)count : 0, measure};
}

/* For free(). What is not finite is left out. */
static double *sorted_values(const restride_tensor *tensor, size_t *count)
{
    double *values = allocate(element_count(&tensor->shape), sizeof *values);
    *count = 0;
    for (size_t i = 0; i < element_count(&tensor->shape); i++)
        if (isfinite(restride_tensor_get(tensor, i)))
            values[(*count)++] = restride_tensor_get(tensor, i);
    sort_numbers(values, *count);
    return values;
}

static struct difference count_unmatched(const restride_tensor *actual, const restride_tensor *expected, double reach)
{
    size_t got_count, wanted_count, matches = 0;
    double *got = sorted_values(actual, &got_count), *wanted = sorted_values(expected, &wanted_count);
    for (size_t i = 0, k = 0; i < got_count && k < wanted_count;) {
        const double gap = got[i] - wanted[k];
        matches += fabs(gap) <= reach;
        i += gap <= reach;
        k += gap >= -reach;
    }
    free(got);
    free(wanted);
    const double count = fmax((double)element_count(&actual->shape), (double)element_count(&expected->shape));
    const double unmatched = count - (double)matches;
    return (struct difference){unmatched, unmatched ? unmatched / count : 0, UNMATCHED_ELEMENTS};
}

static struct difference difference_in_place(const restride_tensor *actual, const restride_tensor *expected,
                                             bool has_labels)
{
    if (has_labels && have_same_form(actual, expected))
        return count_errors(actual, expected, CHANGED_LABELS);
    const struct difference largest = largest_error(actual, expected);
    if (isinf(largest.absolute) || !is_float_type(expected->type))
        return largest;
    /* A few large values can hide all the others, as a detector's coordinates do its scores. */
    const struct difference typical = count_errors(actual, expected, FAR_OFF_ELEMENTS);
    return typical.relative > fmax(0.5, largest.relative) ? typical : largest;
}

struct difference difference_after_compression(const restride_tensor *actual, const restride_tensor *expected,
                                               bool is_ranked)
{
    /* Labels and indices are right or wrong. Narrower integers are usually quantised values or pixels. */
    const restride_type type = expected->type;
    const bool has_labels =
        type == RESTRIDE_BOOL || type == RESTRIDE_STRING || (!is_float_type(type) && restride_type_bits(type) > 16);
    const struct difference in_place = difference_in_place(actual, expected, has_labels);
    if (!is_ranked || in_place.relative <= near_enough_to_match || type != actual->type || type == RESTRIDE_STRING ||
        element_count(&expected->shape) > MOST_RANKED_ELEMENTS)
        return in_place;
    const struct difference in_any_order =
        count_unmatched(actual, expected, has_labels ? 0 : near_enough_to_match * largest_finite(expected));
    return in_any_order.relative < in_place.relative ? in_any_order : in_place;
}

void print_difference(const struct difference *difference)
{
    static const char *const counted[] = {[CHANGED_LABELS] = "changed",
                                          [FAR_OFF_ELEMENTS] = "off by more than a tenth",
                                          [UNMATCHED_ELEMENTS] = "without a match in any order"};
    const bool counts = difference->measure != LARGEST_ERROR;
    if (counts)
        printf("%.0f element%s %s", difference->absolute, difference->absolute == 1 ? "" : "s",
               counted[difference->measure]);
    else
        printf("%.3g", difference->absolute);
    if (difference->output) {
        fputs(", in \"", stdout);
        print_visible(stdout, difference->output);
        if (isinf(difference->absolute))
            fputs("\": its shape differs, or a value that is not a finite number", stdout);
        else
            printf("\": %.3g of that output's %s", difference->relative, counts ? "elements" : "largest value");
    }
    puts(".");
}
