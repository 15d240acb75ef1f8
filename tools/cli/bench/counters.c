#include "counters.h"

#include <stdlib.h>
#include <string.h>

static void add_row(struct counters *counters, struct counter row)
{
    counters->rows = make_room(counters->rows, counters->count, sizeof row);
    counters->rows[counters->count++] = row;
}

static void add_boundary(struct counters *counters, const json_t *tensors, const char *op)
{
    size_t index;
    const json_t *tensor;
    json_array_foreach (tensors, index, tensor)
        add_row(counters, (struct counter){string_member(tensor, "name"), op, "unknown"});
}

/* As in OpenVINO, the nodes that were fused into a step follow it, as not run and without a kernel. */
static void add_step(struct counters *counters, const json_t *step)
{
    const json_t *sources = json_object_get(step, "source_nodes"), *first = json_array_get(sources, 0);
    const bool executed = json_is_true(json_object_get(step, "executed"));
    add_row(counters, (struct counter){string_member(first ? first : step, "name"), string_member(step, "op"),
                                       string_member(step, "kernel"), executed,
                                       executed ? 1e-3 * number_member(step, "time_us") : 0});
    size_t index;
    const json_t *source;
    json_array_foreach (sources, index, source)
        if (index)
            add_row(counters, (struct counter){string_member(source, "name"), string_member(source, "op"), "undef"});
}

bool counters_read(restride_request *request, struct counters *counters)
{
    *counters = (struct counters){.plan = request_plan_as_json(request)};
    const json_t *root = counters->plan;
    if (!root)
        return false;
    const json_t *steps = json_object_get(root, "steps");
    add_boundary(counters, json_object_get(root, "inputs"), "Parameter");
    size_t index;
    const json_t *step;
    json_array_foreach (steps, index, step)
        add_step(counters, step);
    add_boundary(counters, json_object_get(root, "outputs"), "Result");
    return true;
}

void counters_free(struct counters *counters)
{
    json_decref(counters->plan);
    free(counters->rows);
}

/* The requests have the same steps, unless the model draws random numbers and branches on them. */
void counters_average(struct counters *counters, size_t count)
{
    for (size_t row = 0; row < counters->count; row++) {
        size_t terms = 1;
        for (size_t i = 1; i < count; i++) {
            if (row < counters[i].count && strcmp(counters[i].rows[row].name, counters->rows[row].name) == 0) {
                counters->rows[row].milliseconds += counters[i].rows[row].milliseconds;
                terms++;
            }
        }
        counters->rows[row].milliseconds /= (double)terms;
    }
}

static double total_of(const struct counters *counters)
{
    double total = 0;
    for (size_t i = 0; i < counters->count; i++)
        total += counters->rows[i].milliseconds;
    return total;
}

static const char *status_of(const struct counter *row)
{
    return row->executed ? "EXECUTED" : "NOT_RUN";
}

void print_counters(FILE *stream, const struct counters *counters)
{
    for (const struct counter *row = counters->rows; row < counters->rows + counters->count; row++) {
        char *line =
            format_string("%-30s %-9s layerType: %-20s execType: %-20s realTime (ms): %-10.3f cpuTime (ms): %.3f",
                          row->name, status_of(row), row->op, row->kernel, row->milliseconds, row->milliseconds);
        print_visible(stream, line);
        fputc('\n', stream);
        free(line);
    }
    const double total = total_of(counters);
    fprintf(stream, "Total time:     %.3f milliseconds\nTotal CPU time: %.3f milliseconds\n\n", total, total);
}

void print_csv_cell(FILE *stream, const char *string)
{
    const char first = string[strspn(string, " ")];
    /* A spreadsheet may divide at commas instead, and a formula could then start after one. */
    const bool is_quoted = strpbrk(string, ";,\"") != NULL;
    fprintf(stream, "%s%s", is_quoted ? "\"" : "", first && strchr("=+-@'", first) ? "'" : "");
    char *visible = visible_string(string);
    for (const char *at = visible; *at; at++)
        fprintf(stream, *at == '"' ? "\"%c" : "%c", *at);
    free(visible);
    fputs(is_quoted ? "\"" : "", stream);
}

void print_counters_as_csv(FILE *stream, const struct counters *counters)
{
    fputs("layerName;execStatus;layerType;execType;realTime (ms);cpuTime (ms)\n", stream);
    for (const struct counter *row = counters->rows; row < counters->rows + counters->count; row++) {
        const char *const cells[] = {row->name, status_of(row), row->op, row->kernel};
        for (size_t i = 0; i < COUNT_OF(cells); i++) {
            print_csv_cell(stream, cells[i]);
            fputc(';', stream);
        }
        fprintf(stream, "%.3f;%.3f\n", row->milliseconds, row->milliseconds);
    }
    fprintf(stream, "Total;;;;%.3f;%.3f\n\n", total_of(counters), total_of(counters));
}
