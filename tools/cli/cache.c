#include "runner.h"

#include "restride/cache.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

struct tally {
    size_t rows, models, damaged;
    uint64_t bytes;
    bool prints;
};

static double megabytes(uint64_t bytes)
{
    return (double)bytes / 1e6;
}

static void count_entry(void *context, const restride_cache_entry *entry)
{
    static const char *const states[] = {
        [RESTRIDE_CACHE_SOUND] = "ok", [RESTRIDE_CACHE_FOREIGN] = "other build", [RESTRIDE_CACHE_DAMAGED] = "damaged"};
    struct tally *tally = context;
    tally->bytes += entry->bytes;
    tally->damaged += entry->state == RESTRIDE_CACHE_DAMAGED;
    if (!entry->model && entry->state != RESTRIDE_CACHE_DAMAGED)
        return;
    tally->models += entry->model != NULL;
    if (!tally->prints)
        return;
    if (!tally->rows++)
        printf("%-8s  %10s  %-16s  %-11s  %s\n", "key", "MB", "last used", "state", "model");
    char used[32] = "";
    struct tm date;
    if (localtime_r(&(time_t){entry->last_used}, &date))
        (void)strftime(used, sizeof used, "%Y-%m-%d %H:%M", &date);
    printf("%.8s  %10.1f  %-16s  %-11s  ", entry->key, megabytes(entry->bytes), used, states[entry->state]);
    print_visible(stdout, entry->model && *entry->model ? entry->model : "?");
    putchar('\n');
}

static void print_total(const char *verb, const struct tally *tally)
{
    printf("%s %zu model%s in %.1f MB.\n", verb, tally->models, tally->models == 1 ? "" : "s", megabytes(tally->bytes));
}

static enum exit_status list(const char *folder, bool verifies)
{
    struct tally tally = {.prints = true};
    if (!succeeded((verifies ? restride_cache_verify : restride_cache_list)(folder, count_entry, &tally)))
        return EXIT_BAD_INPUT;
    print_total(verifies ? "Checked" : "The cache has", &tally);
    if (!verifies || !tally.damaged)
        return EXIT_OK;
    printf("Removed %zu damaged entr%s.\n", tally.damaged, tally.damaged == 1 ? "y" : "ies");
    return EXIT_FINDING;
}

static enum exit_status clear(const char *folder)
{
    struct tally tally = {0};
    if (!succeeded(restride_cache_list(folder, count_entry, &tally)) || !succeeded(restride_cache_clear(folder)))
        return EXIT_BAD_INPUT;
    print_total("Removed", &tally);
    return EXIT_OK;
}

/* Elsewhere a cache that cannot be written only loses the speed. Here it is the whole job. */
static void watch_for_failure(void *has_failed, restride_log_level level, const char *message)
{
    if (level == RESTRIDE_LOG_WARNING && strstr(message, RESTRIDE_NOT_CACHED)) {
        complain("%s", message);
        *(bool *)has_failed = true;
    }
}

static bool fill_with(const char *model, const struct invocation *invocation)
{
    bool has_failed = false;
    restride_options options = invocation->options;
    options.log = watch_for_failure;
    options.log_context = &has_failed;
    struct runner runner;
    bool ok = runner_open_for(&runner, model, &options, &invocation->input_settings);
    if (ok && invocation->input_files.count)
        ok =
            runner_set_inputs(&runner, &invocation->input_files, NOTICE_GUESSED_DIMS) && succeeded(runner_run(&runner));
    runner_close(&runner);
    return ok && !has_failed;
}

static enum exit_status fill(const char *folder, const struct invocation *invocation)
{
    if (invocation->operands.count < 2) {
        complain("cache fill needs MODEL, as in: %s", cache_command.example);
        return EXIT_BAD_INPUT;
    }
    /* It says what is wrong with the folder before any model is read. */
    if (!succeeded(restride_cache_list(folder, NULL, NULL)))
        return EXIT_BAD_INPUT;
    for (size_t i = 1; i < invocation->operands.count; i++)
        if (!fill_with(invocation->operands.items[i], invocation))
            return EXIT_BAD_INPUT;
    return list(folder, false);
}

static enum exit_status look_after_cache(const struct invocation *invocation)
{
    const char *action = invocation->operands.count ? invocation->operands.items[0] : "list";
    const char *folder = invocation->options.cache_dir;
    if (strcmp(action, "fill") == 0)
        return fill(folder, invocation);
    const bool verifies = strcmp(action, "verify") == 0, clears = strcmp(action, "clear") == 0;
    if (!verifies && !clears && strcmp(action, "list") != 0)
        complain("cache takes list, verify, clear or fill, not \"%s\"", action);
    else if (invocation->operands.count > 1)
        complain("cache %s takes no \"%s\"; name the folder with --cache-dir", action, invocation->operands.items[1]);
    else
        return clears ? clear(folder) : list(folder, verifies);
    return EXIT_BAD_INPUT;
}

const struct command cache_command = {
    .name = "cache",
    .operand = "ACTION [MODEL]...",
    .may_lack_operand = true,
    .summary = "Lists, verifies, clears or fills a cache of packed weights",
    .details = "The folder is that of --cache-dir or RESTRIDE_CACHE_DIR. The actions are:\n"
               "  list           shows its models, the most recently used first (the default)\n"
               "  verify         checks every byte, and removes what is damaged\n"
               "  clear          removes all of Restride's files\n"
               "  fill MODEL...  loads each model; give the options that it will be loaded with. With -i it also runs\n"
               "                 once, which adds what a dynamic model needs for those shapes",
    .example = "restride cache fill model.onnx --cache-dir cache",
    .compiles = true,
    .takes_inputs = true,
    .run = look_after_cache,
};
