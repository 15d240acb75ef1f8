/* Holds random graphs against the reference implementations: as they are, and after a trip through each format.
 *
 *   random_graphs_test                      a quick run
 *   random_graphs_test FIRST COUNT          so many seeds
 *   random_graphs_test FIRST COUNT FOLDER   writes them there as SEED.rir and SEED.onnx, for other engines
 *
 * The graphs run in child processes, so that a crash or a hang is a failure like any other. Each is shrunk and printed.
 */
#include "ir/tensor/desc.h"
#include "ir/tensor/shape.h"
#include "plugin_cpu/isa.h"
#include "restride/precision.h"
#include "tests/support/compare.h"
#include "tests/support/random_graph.h"
#include "tests/support/suite.h"
#include "tests/support/system.h"
#include "tests/support/temp_folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined(TESTS_ARE_EMULATED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { QUICK_COUNT = 40 };
#else
enum { QUICK_COUNT = 300 };
#endif

enum { TRIPS = 3, MOST_FAILURES = 20, SECONDS_OF_A_HANG = 120 };

struct trial {
    struct random_model model;
    struct comparison comparisons[TRIPS];
    size_t comparison_count;
    bool has_coarse_data;
    uint64_t special_values;
};

static const char *converted_paths[TRIPS];

static struct comparison random_comparison(unsigned short *random, bool is_large, const char *converted_path)
{
    struct comparison comparison = {.weighs_rounding = true, .converted_path = converted_path};
    enum isa isa;
    do
        isa = (enum isa)(nrand48(random) % ISA_COUNT);
    while (!isa_is_available(isa));
    comparison.options.isa = isa_name(isa);
    /* Small steps are not shared among threads. */
    comparison.options.threads = nrand48(random) % (is_large ? 2 : 20) ? 1 : (int32_t)(2 + nrand48(random) % 3);
    comparison.options.layout = (restride_layout)(nrand48(random) % 3 ? nrand48(random) % (LAST_LAYOUT + 1) : 0);
    comparison.options.split = (restride_split_mode)(nrand48(random) % 3);
    comparison.options.strided_outputs = nrand48(random) % 6 == 0;
    comparison.scramble = nrand48(random) % 2 ? (uint64_t)nrand48(random) : 0;
    comparison.options.precision = nrand48(random) % (isa_multiplies_bfloat16(isa) ? 2 : 6) == 0;
    return comparison;
}

static void make_trial(uint64_t seed, struct arena *arena, struct trial *trial)
{
    random_model(seed, arena, &trial->model);
    unsigned short random[] = {(uint16_t)seed, (uint16_t)(seed >> 16), (uint16_t)(seed * 40503)};
    bool is_large = false;
    for (int i = 0; i < trial->model.count; i++)
        is_large |= shape_count(trial->model.values[i].shapes) > 3000;
    for (size_t i = 0; i < TRIPS; i++)
        trial->comparisons[i] = random_comparison(random, is_large, converted_paths[i]);
    trial->comparison_count = TRIPS;
    trial->has_coarse_data = nrand48(random) % 4 == 0;
    trial->special_values = trial->model.takes_special_values ? 1 + (uint64_t)nrand48(random) : 0;
}

static void run_trial(const struct trial *trial)
{
    restride_shape shapes[MOST_RUNS * MOST_RANDOM_VALUES];
    struct text text = random_model_text(&trial->model, shapes, NULL);
    struct comparison comparisons[TRIPS];
    memcpy(comparisons, trial->comparisons, sizeof comparisons);
    comparisons->coarse_data = trial->has_coarse_data;
    comparisons->special_values = trial->special_values;
    end_process_after(SECONDS_OF_A_HANG);
    compare_at_shapes(text.chars, (struct run_shapes){shapes, (size_t)trial->model.run_count}, comparisons,
                      trial->comparison_count);
    text_free(&text);
}

/* True in the child. The parent gets the child's status. Without forks, the first failure ends the process. */
static bool is_child(bool is_quiet, int *status)
{
    const enum fork_outcome outcome = fork_and_wait(status);
    if (outcome == IN_CHILD && is_quiet)
        close(STDERR_FILENO);
    return outcome != IN_PARENT;
}

static int status_of(const struct trial *trial, bool is_quiet)
{
    int status = 0;
    if (is_child(is_quiet, &status)) {
        run_trial(trial);
        exit(EXIT_SUCCESS);
    }
    return status;
}

static bool keep_if_failing(struct trial *trial, const struct trial *smaller)
{
    const bool fails = status_of(smaller, true) != 0;
    if (fails)
        *trial = *smaller;
    return fails;
}

static void shrink_options(struct trial *trial)
{
    for (size_t i = 0; i < trial->comparison_count && trial->comparison_count > 1; i++) {
        struct trial single = *trial;
        single.comparisons[0] = trial->comparisons[i];
        single.comparison_count = 1;
        keep_if_failing(trial, &single);
    }
    for (int option = 0; option < 9; option++) {
        struct trial plainer = *trial;
        struct comparison *comparison = plainer.comparisons;
        comparison->converted_path = option == 0 ? NULL : comparison->converted_path;
        comparison->scramble *= option != 1;
        comparison->options.threads = option == 2 ? 1 : comparison->options.threads;
        comparison->options.layout *= option != 3;
        comparison->options.split *= option != 4;
        comparison->options.strided_outputs &= option != 5;
        plainer.has_coarse_data &= option != 6;
        plainer.special_values *= option != 7;
        comparison->options.precision *= option != 8;
        keep_if_failing(trial, &plainer);
    }
}

static void shrink_outputs(struct trial *trial)
{
    for (int kept = 0; kept < trial->model.count; kept++) {
        struct trial smaller = *trial;
        for (int i = 0; i < smaller.model.count; i++)
            smaller.model.values[i].is_output = i == kept;
        if (keep_if_failing(trial, &smaller))
            return;
    }
    for (int dropped = 0; dropped < trial->model.count; dropped++) {
        struct trial smaller = *trial;
        smaller.model.values[dropped].is_output = false;
        bool has_output = false;
        for (int i = 0; i < smaller.model.count; i++)
            has_output |= smaller.model.values[i].is_output;
        if (has_output && trial->model.values[dropped].is_output)
            keep_if_failing(trial, &smaller);
    }
}

/* Turns the results of pieces into inputs, and tries each run alone, which makes the model static. */
static void shrink_graph(struct trial *trial)
{
    for (int cut = trial->model.count - 1; cut >= 0; cut--) {
        struct trial smaller = *trial;
        for (int i = cut; i < smaller.model.count && smaller.model.values[i].first_sibling == cut; i++)
            smaller.model.values[i].piece = NULL;
        if (trial->model.values[cut].piece && !smaller.model.values[cut].piece)
            keep_if_failing(trial, &smaller);
    }
    for (int run = 0; run < trial->model.run_count && trial->model.run_count > 1; run++) {
        struct trial smaller = *trial;
        smaller.model.run_count = 1;
        for (int i = 0; i < smaller.model.count; i++)
            smaller.model.values[i].shapes[0] = smaller.model.values[i].shapes[run];
        keep_if_failing(trial, &smaller);
    }
}

/* The text form, after a comment for each run with its input shapes. */
static void print_model(const struct random_model *model, FILE *file)
{
    restride_shape shapes[MOST_RUNS * MOST_RANDOM_VALUES];
    size_t count;
    struct text text = random_model_text(model, shapes, &count);
    for (size_t i = 0; i < count * (size_t)model->run_count; i++)
        (void)fprintf(file, "%s %s%s", i % count ? "" : "# run", shape_text(&shapes[i]).chars,
                      (i + 1) % count ? "" : "\n");
    if (model->takes_special_values)
        (void)fputs("# The inputs may hold NaNs, infinities and outliers.\n", file);
    (void)fputs(text.chars, file);
    text_free(&text);
}

static void report_failure(uint64_t seed)
{
    struct arena arena = {0};
    struct trial trial;
    make_trial(seed, &arena, &trial);
    shrink_options(&trial);
    shrink_outputs(&trial);
    shrink_graph(&trial);
    shrink_options(&trial);
    printf("# seed %" PRIu64 " fails, with coarse_data %d, special_values %" PRIu64 "\n", seed, trial.has_coarse_data,
           trial.special_values);
    for (size_t i = 0; i < trial.comparison_count; i++) {
        const struct comparison *comparison = &trial.comparisons[i];
        const restride_options *options = &comparison->options;
        printf("# isa %s, %s, threads %d, layout %s, split %d, strided_outputs %d, scramble %" PRIu64 ", through %s\n",
               options->isa, restride_precision_name(options->precision), options->threads,
               layout_name(options->layout), options->split, options->strided_outputs, comparison->scramble,
               comparison->converted_path ? comparison->converted_path : "no file");
    }
    print_model(&trial.model, stdout);
    const int status = status_of(&trial, false);
    if (signal_in_status(status))
        printf("It ends with signal %d.\n", signal_in_status(status));
    else if (!status)
        printf("It does not fail every time, or only after other graphs.\n");
    arena_free(&arena);
}

static void write_trial(const struct trial *trial, uint64_t seed, const char *folder, struct arena *arena)
{
    FILE *file = fopen(arena_format(arena, "%s/%" PRIu64 ".rir", folder, seed), "w");
    REQUIRE_THAT(file, "cannot write to %s", folder);
    print_model(&trial->model, file);
    REQUIRE(fclose(file) == 0);
    struct text text = random_model_text(&trial->model, NULL, NULL);
    REQUIRE(convert_text(text.chars, arena_format(arena, "%s/%" PRIu64 ".onnx", folder, seed)));
    text_free(&text);
}

static void run_seeds(volatile uint64_t *seed, uint64_t end, const char *folder)
{
    for (; *seed < end; ++*seed) {
        struct arena arena = {0};
        struct trial trial;
        make_trial(*seed, &arena, &trial);
        if (folder)
            write_trial(&trial, *seed, folder, &arena);
        else
            run_trial(&trial);
        arena_free(&arena);
    }
}

static uint64_t number_in(const char *argument)
{
    char *end;
    const uint64_t number = strtoull(argument, &end, 10);
    REQUIRE_THAT(end > argument && !*end && *argument != '-', "\"%s\" is no seed or count", argument);
    return number;
}

int main(int argc, char **argv)
{
    REQUIRE_THAT(argc == 1 || argc == 3 || argc == 4, "usage: %s [FIRST COUNT [FOLDER]]", argv[0]);
    const uint64_t first = argc > 1 ? number_in(argv[1]) : 1;
    const uint64_t end = first + (argc > 1 ? number_in(argv[2]) : QUICK_COUNT);
    converted_paths[1] = temp_path("model.xml");
    converted_paths[2] = temp_path("model.onnx");
    /* It tells the parent how far a child came. */
    uint64_t *seed = pages_allocate(sizeof *seed, true);
    int failures = 0;
    for (*seed = first; *seed < end && failures < MOST_FAILURES;) {
        int status = 0;
        if (is_child(false, &status)) {
            run_seeds(seed, end, argc == 4 ? argv[3] : NULL);
            return EXIT_SUCCESS;
        }
        failures += status != 0;
        /* A leak is reported after the last seed. */
        if (*seed < end)
            report_failure((*seed)++);
    }
    printf("%" PRIu64 " graphs from seed %" PRIu64 ", %d failures\n", *seed - first, first, failures);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
