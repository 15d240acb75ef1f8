/* Variables of degree 0, 1 and 2 are eliminated exactly, which solves every series-parallel graph. When only higher
 * degrees are left, one variable is fixed by a heuristic and elimination goes on. */
#include "passes/plan/pbqp.h"

#include <math.h>
#include <stdlib.h>

enum { DIFFUSION_SWEEPS = 12 };

struct ranked {
    size_t degree, variable;
};

struct solver {
    struct pbqp *problem;
    LIST(size_t) ready[2];    /* of degree at most 1, and of degree 2; entries may be stale */
    LIST(size_t) eliminated;  /* whose states follow from their neighbours' */
    LIST(struct ranked) core; /* what was left when elimination first stalled, by rising degree */
};

/* An edge as one of its ends sees it. */
struct side {
    struct pbqp_variable *other;
    double *costs;
    size_t own_stride, other_stride;
};

static struct pbqp_variable *variable_at(const struct pbqp *problem, size_t index)
{
    return &problem->variables.items[index];
}

static size_t other_end(const struct pbqp_edge *edge, size_t own)
{
    return edge->ends[edge->ends[0] == own];
}

static struct side side_of(const struct pbqp *problem, const struct pbqp_edge *edge, size_t own)
{
    const size_t columns = variable_at(problem, edge->ends[1])->state_count;
    const bool is_rows = edge->ends[0] == own;
    return (struct side){variable_at(problem, other_end(edge, own)), edge->costs, is_rows ? columns : 1,
                         is_rows ? 1 : columns};
}

static double *cost_at(const struct side *side, size_t own_state, size_t other_state)
{
    return &side->costs[own_state * side->own_stride + other_state * side->other_stride];
}

static double least(double a, double b)
{
    return a < b ? a : b;
}

restride_status pbqp_add_variable(struct pbqp *problem, size_t state_count, size_t *variable)
{
    struct pbqp_variable added = {.state_count = state_count};
    TRY_NEW(added.costs, &problem->arena, state_count);
    *variable = problem->variables.count;
    TRY_PUSH(problem->variables, &problem->arena, added);
    return RESTRIDE_OK;
}

static restride_status add_edge(struct pbqp *problem, size_t rows, size_t columns, struct pbqp_edge **added)
{
    struct pbqp_edge *edge;
    TRY_NEW(edge, &problem->arena, 1);
    *edge = (struct pbqp_edge){.ends = {rows, columns}};
    TRY_NEW(edge->costs, &problem->arena,
            variable_at(problem, rows)->state_count * variable_at(problem, columns)->state_count);
    for (int end = 0; end < 2; end++) {
        struct pbqp_variable *variable = variable_at(problem, edge->ends[end]);
        TRY_PUSH(variable->edges, &problem->arena, edge);
        variable->degree++;
    }
    *added = edge;
    return map_put_bytes(&problem->edges, &problem->arena, edge->ends, sizeof edge->ends, edge);
}

restride_status pbqp_add_edge(struct pbqp *problem, size_t rows, size_t columns, double **costs)
{
    struct pbqp_edge *edge;
    TRY(add_edge(problem, rows, columns, &edge));
    *costs = edge->costs;
    return RESTRIDE_OK;
}

static restride_status edge_between(struct pbqp *problem, size_t a, size_t b, struct pbqp_edge **edge)
{
    *edge = map_get_bytes(&problem->edges, (const size_t[]){a, b}, 2 * sizeof(size_t));
    if (!*edge)
        *edge = map_get_bytes(&problem->edges, (const size_t[]){b, a}, 2 * sizeof(size_t));
    return *edge ? RESTRIDE_OK : add_edge(problem, a, b, edge);
}

static restride_status enqueue(struct solver *solver, size_t index)
{
    const size_t degree = variable_at(solver->problem, index)->degree;
    if (degree <= 2)
        TRY_PUSH(solver->ready[degree == 2], &solver->problem->arena, index);
    return RESTRIDE_OK;
}

static void drop_removed_edges(struct pbqp_variable *variable)
{
    size_t kept = 0;
    for (size_t i = 0; i < variable->edges.count; i++)
        if (!variable->edges.items[i]->is_removed)
            variable->edges.items[kept++] = variable->edges.items[i];
    variable->edges.count = kept;
}

/* The variable keeps its list of edges, from which its state is worked out in the end. */
static restride_status detach(struct solver *solver, size_t index)
{
    struct pbqp_variable *variable = variable_at(solver->problem, index);
    variable->is_removed = true;
    for (size_t i = 0; i < variable->edges.count; i++) {
        struct pbqp_edge *edge = variable->edges.items[i];
        edge->is_removed = true;
        variable_at(solver->problem, other_end(edge, index))->degree--;
        TRY(enqueue(solver, other_end(edge, index)));
    }
    return RESTRIDE_OK;
}

static void fold_into_neighbour(const struct pbqp *problem, size_t index)
{
    const struct pbqp_variable *variable = variable_at(problem, index);
    const struct side side = side_of(problem, variable->edges.items[0], index);
    for (size_t other = 0; other < side.other->state_count; other++) {
        double best = INFINITY;
        for (size_t own = 0; own < variable->state_count; own++)
            best = least(best, variable->costs[own] + *cost_at(&side, own, other));
        side.other->costs[other] += best;
    }
}

static restride_status fold_into_edge(struct pbqp *problem, size_t index)
{
    const struct pbqp_variable *variable = variable_at(problem, index);
    const size_t left_index = other_end(variable->edges.items[0], index);
    const struct side left = side_of(problem, variable->edges.items[0], index);
    const struct side right = side_of(problem, variable->edges.items[1], index);
    struct pbqp_edge *edge;
    TRY(edge_between(problem, left_index, other_end(variable->edges.items[1], index), &edge));
    const struct side joined = side_of(problem, edge, left_index);
    double *best;
    TRY_NEW(best, &problem->arena, right.other->state_count);

    for (size_t i = 0; i < left.other->state_count; i++) {
        for (size_t j = 0; j < right.other->state_count; j++)
            best[j] = INFINITY;
        for (size_t own = 0; own < variable->state_count; own++) {
            const double so_far = variable->costs[own] + *cost_at(&left, own, i);
            for (size_t j = 0; so_far < INFINITY && j < right.other->state_count; j++)
                best[j] = least(best[j], so_far + *cost_at(&right, own, j));
        }
        for (size_t j = 0; j < right.other->state_count; j++)
            *cost_at(&joined, i, j) += best[j];
    }
    return RESTRIDE_OK;
}

static restride_status eliminate(struct solver *solver, size_t index)
{
    struct pbqp_variable *variable = variable_at(solver->problem, index);
    drop_removed_edges(variable);
    if (variable->degree == 1)
        fold_into_neighbour(solver->problem, index);
    else if (variable->degree == 2)
        TRY(fold_into_edge(solver->problem, index));
    TRY_PUSH(solver->eliminated, &solver->problem->arena, index);
    return detach(solver, index);
}

static double cheapest_across(const struct side *side, size_t own_state, const double *other_costs)
{
    double best = INFINITY;
    for (size_t other = 0; other < side->other->state_count; other++)
        best = least(best, *cost_at(side, own_state, other) + (other_costs ? other_costs[other] : 0));
    return best;
}

/* Takes the state that looks best one edge away in each direction. */
static restride_status fix(struct solver *solver, size_t index)
{
    struct pbqp *problem = solver->problem;
    struct pbqp_variable *variable = variable_at(problem, index);
    drop_removed_edges(variable);
    double best = INFINITY;
    for (size_t state = 0; variable->state_count > 1 && state < variable->state_count; state++) {
        double cost = variable->costs[state];
        for (size_t i = 0; i < variable->edges.count; i++) {
            const struct side side = side_of(problem, variable->edges.items[i], index);
            cost += cheapest_across(&side, state, side.other->costs);
        }
        if (cost < best) {
            best = cost;
            variable->solution = state;
        }
    }
    problem->total += variable->costs[variable->solution];
    for (size_t i = 0; i < variable->edges.count; i++) {
        const struct side side = side_of(problem, variable->edges.items[i], index);
        for (size_t other = 0; other < side.other->state_count; other++)
            side.other->costs[other] += *cost_at(&side, variable->solution, other);
    }
    return detach(solver, index);
}

static void add_to_row(const struct side *side, size_t own_state, double amount)
{
    for (size_t other = 0; other < side->other->state_count; other++)
        *cost_at(side, own_state, other) += amount;
}

/* Evens out what each state is sure to cost among the variable's edges. No total changes, but sweeps of this carry
 * preferences and prohibitions far enough for `fix` to see them (min-sum diffusion). */
static void diffuse(const struct pbqp *problem, size_t index)
{
    struct pbqp_variable *variable = variable_at(problem, index);
    drop_removed_edges(variable);
    for (size_t state = 0; state < variable->state_count; state++) {
        double sure = variable->costs[state];
        for (size_t i = 0; i < variable->edges.count; i++) {
            const struct side side = side_of(problem, variable->edges.items[i], index);
            sure += cheapest_across(&side, state, NULL);
        }
        for (size_t i = 0; i < variable->edges.count; i++) {
            const struct side side = side_of(problem, variable->edges.items[i], index);
            const double share = sure / (double)variable->edges.count;
            add_to_row(&side, state, isinf(sure) ? INFINITY : share - cheapest_across(&side, state, NULL));
        }
        variable->costs[state] = isinf(sure) ? INFINITY : 0;
    }
}

static int by_rising_degree(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    if (a->degree != b->degree)
        return a->degree < b->degree ? -1 : 1;
    return a->variable < b->variable ? 1 : -1;
}

static restride_status prepare_core(struct solver *solver)
{
    struct pbqp *problem = solver->problem;
    for (size_t i = 0; i < problem->variables.count; i++)
        if (!variable_at(problem, i)->is_removed)
            TRY_PUSH(solver->core, &problem->arena, (struct ranked){variable_at(problem, i)->degree, i});
    const size_t count = solver->core.count;
    problem->is_exact = count == 0;
    for (int sweep = 0; sweep < DIFFUSION_SWEEPS; sweep++)
        for (size_t i = 0; i < count; i++)
            diffuse(problem, solver->core.items[sweep % 2 ? i : count - 1 - i].variable);
    if (count)
        qsort(solver->core.items, count, sizeof *solver->core.items, by_rising_degree);
    return RESTRIDE_OK;
}

static restride_status eliminate_ready(struct solver *solver)
{
    while (solver->ready[0].count || solver->ready[1].count) {
        const int queue = solver->ready[0].count ? 0 : 1;
        const size_t index = solver->ready[queue].items[--solver->ready[queue].count];
        if (!variable_at(solver->problem, index)->is_removed)
            TRY(eliminate(solver, index));
    }
    return RESTRIDE_OK;
}

static void substitute_back(struct pbqp *problem, size_t index)
{
    struct pbqp_variable *variable = variable_at(problem, index);
    double best = INFINITY;
    for (size_t state = 0; state < variable->state_count; state++) {
        double cost = variable->costs[state];
        for (size_t i = 0; i < variable->edges.count; i++) {
            const struct side side = side_of(problem, variable->edges.items[i], index);
            cost += *cost_at(&side, state, side.other->solution);
        }
        if (cost < best) {
            best = cost;
            variable->solution = state;
        }
    }
    if (variable->edges.count == 0)
        problem->total += best;
}

restride_status pbqp_solve(struct pbqp *problem)
{
    struct solver solver = {.problem = problem};
    for (size_t i = 0; i < problem->variables.count; i++)
        if (variable_at(problem, i)->state_count == 1)
            TRY(fix(&solver, i));
    for (size_t i = 0; i < problem->variables.count; i++)
        TRY(enqueue(&solver, i));
    TRY(eliminate_ready(&solver));

    TRY(prepare_core(&solver));
    while (solver.core.count) {
        const size_t index = solver.core.items[--solver.core.count].variable;
        if (!variable_at(problem, index)->is_removed)
            TRY(fix(&solver, index));
        TRY(eliminate_ready(&solver));
    }

    while (solver.eliminated.count)
        substitute_back(problem, solver.eliminated.items[--solver.eliminated.count]);
    return RESTRIDE_OK;
}
