/* The solver against a search of all assignments. */
#include "passes/plan/costs.h"
#include "tests/support/loaded_model.h"
#include "tests/support/random_graph.h"
#include "tests/support/suite.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_VARIABLES = 96 };

/* A search that is cut short can still find a better plan, but cannot prove that there is none. */
enum { MOST_VISITS = 5000000 };
static int searches_cut_short;

struct search {
    const struct pbqp *problem;
    size_t states[MOST_VARIABLES];
    size_t order[MOST_VARIABLES], positions[MOST_VARIABLES];
    double floors[MOST_VARIABLES + 1]; /* the least that the variables from each position on can add */
    double best;
    long visits;
};

/* Of a variable's state, and of its edges to those before it. */
static double added_cost(const struct search *search, size_t index)
{
    const struct pbqp_variable *variables = search->problem->variables.items;
    double cost = variables[index].costs[search->states[index]];
    for (size_t i = 0; i < variables[index].edges.count; i++) {
        const struct pbqp_edge *edge = variables[index].edges.items[i];
        if (search->positions[edge->ends[edge->ends[0] == index]] < search->positions[index])
            cost += edge->costs[search->states[edge->ends[0]] * variables[edge->ends[1]].state_count +
                                search->states[edge->ends[1]]];
    }
    return cost;
}

/* No cost is negative, so a branch that already costs too much cannot hold a better assignment. */
static void search_from(struct search *search, size_t position, double so_far)
{
    if (so_far + search->floors[position] >= search->best || search->visits++ > MOST_VISITS)
        return;
    if (position == search->problem->variables.count) {
        search->best = so_far;
        return;
    }
    const size_t index = search->order[position];
    for (search->states[index] = 0; search->states[index] < search->problem->variables.items[index].state_count;
         search->states[index]++)
        search_from(search, position + 1, so_far + added_cost(search, index));
}

static void visit_neighbours_first(struct search *search, size_t index, size_t *count)
{
    if (search->positions[index] != SIZE_MAX)
        return;
    search->positions[index] = *count;
    search->order[(*count)++] = index;
    const struct pbqp_variable *variable = &search->problem->variables.items[index];
    for (size_t i = 0; i < variable->edges.count; i++)
        visit_neighbours_first(search, variable->edges.items[i]->ends[variable->edges.items[i]->ends[0] == index],
                               count);
}

/* `problem` is an unsolved twin of `solved`. Returns the solver's cost over the least one. */
static double excess_over_optimum(const struct pbqp *problem, const struct pbqp *solved)
{
    const size_t count = problem->variables.count;
    REQUIRE(count <= MOST_VARIABLES);
    struct search search = {.problem = problem};
    for (size_t i = 0; i < count; i++) {
        search.positions[i] = SIZE_MAX;
        search.states[i] = solved->variables.items[i].solution;
    }
    for (size_t i = 0, visited = 0; i < count; i++)
        visit_neighbours_first(&search, i, &visited);
    double claimed = 0;
    for (size_t position = count; position-- > 0;) {
        const struct pbqp_variable *variable = &problem->variables.items[search.order[position]];
        double least = INFINITY;
        for (size_t state = 0; state < variable->state_count; state++)
            least = fmin(least, variable->costs[state]);
        search.floors[position] = search.floors[position + 1] + least;
        claimed += added_cost(&search, search.order[position]);
    }
    REQUIRE_THAT(fabs(claimed - solved->total) <= 1e-9 * claimed, "the solution costs %g, not %g", claimed,
                 solved->total);
    search.best = claimed * (1 - 1e-9);
    search_from(&search, 0, 0);
    searches_cut_short += search.visits > MOST_VISITS;
    const double excess = claimed * (1 - 1e-9) / search.best;
    REQUIRE_THAT(!solved->is_exact || excess == 1, "an exact solution costs %g, but the least is %g", claimed,
                 search.best);
    return excess;
}

static struct pbqp random_problem(int seed)
{
    unsigned short random[3] = {(unsigned short)seed, 7, 7};
    struct pbqp problem = {0};
    for (size_t v = 0, index; v < 8; v++) {
        REQUIRE_OK(pbqp_add_variable(&problem, 1 + (size_t)nrand48(random) % 4, &index));
        const struct pbqp_variable *variables = problem.variables.items;
        for (size_t state = 0; state < variables[v].state_count; state++)
            variables[v].costs[state] = 1 + erand48(random);
        for (size_t other = 0; other < v; other++) {
            double *costs;
            if (nrand48(random) % 8 > seed % 8)
                continue;
            REQUIRE_OK(pbqp_add_edge(&problem, other, v, &costs));
            for (size_t i = 0; i < variables[other].state_count * variables[v].state_count; i++)
                costs[i] = erand48(random);
        }
    }
    return problem;
}

static void reductions_are_exact_and_the_heuristic_comes_close(void)
{
    int exact = 0;
    int heuristic = 0;
    for (int seed = 0; seed < 400; seed++) {
        struct pbqp problem = random_problem(seed);
        struct pbqp solved = random_problem(seed);
        REQUIRE_OK(pbqp_solve(&solved));
        REQUIRE(excess_over_optimum(&problem, &solved) < 1.1);
        exact += solved.is_exact;
        heuristic += !solved.is_exact;
        arena_free(&problem.arena);
        arena_free(&solved.arena);
    }
    REQUIRE(exact > 50 && heuristic > 50);
}

static void plans_of_small_graphs_are_the_cheapest(void)
{
    enum { GRAPHS = 300 };
    int cheapest = 0;
    for (uint64_t seed = 1; seed <= GRAPHS; seed++) {
        struct text text = random_graph(seed, 2 + (int)seed % 3);
        struct loaded_model loaded = load_text(text.chars, &(restride_options){.threads = 1});
        struct problem problem;
        struct planning planning;
        struct tensor inputs[16];
        const struct graph *graph = loaded.model->graph;
        REQUIRE(graph->inputs.count <= COUNT_OF(inputs));
        for (size_t i = 0; i < graph->inputs.count; i++)
            inputs[i] = graph->inputs.items[i]->tensor;
        REQUIRE_OK(planning_start(loaded.model->variants->caches->planner, &planning));
        REQUIRE_OK(planning_set_shapes(&planning, inputs));
        REQUIRE_OK(problem_build(&planning, &problem));
        struct pricing solved = {.problem = &problem};
        REQUIRE_OK(pricing_solve(&solved));
        struct pricing unsolved = {.problem = &problem};
        REQUIRE_OK(pricing_build(&unsolved));
        const double excess = solved.pbqp.total > 0 ? excess_over_optimum(&unsolved.pbqp, &solved.pbqp) : 1;
        REQUIRE_THAT(excess < 1.05, "the plan costs %g times the least\n%s", excess, text.chars);
        cheapest += excess == 1;
        arena_free(&solved.pbqp.arena);
        arena_free(&unsolved.pbqp.arena);
        arena_free(&problem.arena);
        planning_free(&planning);
        unload(&loaded);
        text_free(&text);
    }
    REQUIRE_THAT(cheapest >= GRAPHS * 99 / 100, "only %d plans are the cheapest", cheapest);
    REQUIRE_THAT(searches_cut_short <= GRAPHS / 30, "%d searches were cut short", searches_cut_short);
}

TEST_MAIN(TEST(reductions_are_exact_and_the_heuristic_comes_close), TEST(plans_of_small_graphs_are_the_cheapest))
