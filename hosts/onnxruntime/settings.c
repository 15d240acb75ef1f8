#include "hosts/onnxruntime/settings.h"

#include "hosts/onnxruntime/threads.h"
#include "restride/precision.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

enum { MOST_THREADS = 1024 };

enum pool_choice { POOL_AUTO, POOL_ONNXRUNTIME, POOL_RESTRIDE };

static const char key_prefix[] = "ep." PROVIDER_NAME ".";

static const char *layout_name(int layout)
{
    return restride_layout_name((restride_layout)layout);
}

static const char *split_name(int split)
{
    return (const char *const[]){"auto", "view", "copy", NULL}[split];
}

static const char *precision_name(int precision)
{
    return restride_precision_name((restride_precision)precision);
}

static const char *pool_name(int pool)
{
    return (const char *const[]){"auto", "onnxruntime", "restride", NULL}[pool];
}

static OrtStatus *read_choice(const char *key, const char *value, const char *(*name_of)(int), int *choice)
{
    char names[128] = "";
    for (*choice = 0; name_of(*choice); ++*choice) {
        if (strcmp(value, name_of(*choice)) == 0)
            return NULL;
        const size_t length = strlen(names);
        (void)snprintf(names + length, sizeof names - length, "%s%s", length ? ", " : "", name_of(*choice));
    }
    return failure(ORT_INVALID_ARGUMENT, "the option %s is \"%s\", but must be one of %s", key, value, names);
}

static OrtStatus *read_threads(const char *value, int32_t *threads)
{
    char *end;
    const long number = strtol(value, &end, 10);
    if (end == value || *end || number < 0 || number > MOST_THREADS)
        return failure(ORT_INVALID_ARGUMENT, "the option threads is \"%s\", but must be a number from 0 to %d", value,
                       MOST_THREADS);
    *threads = (int32_t)number;
    return NULL;
}

static OrtStatus *read_bytes(const char *key, const char *value, size_t *bytes)
{
    static const char units[] = "KMGT";
    char *end;
    errno = 0;
    const unsigned long long number = strtoull(value, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    const int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*value) || errno || end[unit != NULL] || number > SIZE_MAX >> shift)
        return failure(ORT_INVALID_ARGUMENT,
                       "the option %s is \"%s\", but must be a whole number of bytes, or as in 512M", key, value);
    *bytes = (size_t)number << shift;
    return NULL;
}

static OrtStatus *read_option(const char *key, const char *value, struct settings *settings, int *pool)
{
    int choice;
    if (strcmp(key, "threads") == 0)
        return read_threads(value, &settings->options.threads);
    if (strcmp(key, "thread_pool") == 0)
        return read_choice(key, value, pool_name, pool);
    if (strcmp(key, "memory_budget") == 0)
        return read_bytes(key, value, &settings->options.memory_budget);
    if (strcmp(key, "cache_limit") == 0)
        return read_bytes(key, value, &settings->options.cache_limit);
    if (strcmp(key, "cache_dir") == 0) {
        (void)snprintf(settings->cache_dir, sizeof settings->cache_dir, "%s", value);
        settings->options.cache_dir = settings->cache_dir;
    } else if (strcmp(key, "isa") == 0) {
        (void)snprintf(settings->isa, sizeof settings->isa, "%s", value);
        settings->options.isa = settings->isa;
    } else if (strcmp(key, "machine") == 0) {
        (void)snprintf(settings->machine, sizeof settings->machine, "%s", value);
        settings->options.machine = settings->machine;
    } else if (strcmp(key, "layout") == 0) {
        TRY(read_choice(key, value, layout_name, &choice));
        settings->options.layout = (restride_layout)choice;
    } else if (strcmp(key, "precision") == 0) {
        TRY(read_choice(key, value, precision_name, &choice));
        settings->options.precision = (restride_precision)choice;
    } else if (strcmp(key, "float32_nodes") == 0) {
        (void)snprintf(settings->float32_nodes, sizeof settings->float32_nodes, "%s", value);
    } else if (strcmp(key, "split") == 0) {
        TRY(read_choice(key, value, split_name, &choice));
        settings->options.split = (restride_split_mode)choice;
    } else {
        return failure(ORT_INVALID_ARGUMENT,
                       "there is no option \"%s\"; the options are threads, thread_pool, memory_budget, cache_dir, "
                       "cache_limit, isa, machine, precision, float32_nodes, layout and split",
                       key);
    }
    return NULL;
}

static OrtStatus *read_options(const OrtKeyValuePairs *entries, struct settings *settings)
{
    const char *const *keys, *const *values;
    size_t count;
    int pool = POOL_AUTO;
    ort->GetKeyValuePairs(entries, &keys, &values, &count);
    for (size_t i = 0; i < count; i++)
        if (strncasecmp(keys[i], key_prefix, strlen(key_prefix)) == 0)
            TRY(read_option(keys[i] + strlen(key_prefix), values[i], settings, &pool));
    /* A session does not tell its number of threads. Working on them honours it, and leaves no two pools to compete. */
    if (pool == POOL_ONNXRUNTIME || (pool == POOL_AUTO && !settings->options.threads)) {
        settings->borrowed_threads = borrowed_thread_pool(settings->options.threads);
        settings->options.thread_pool = &settings->borrowed_threads;
        settings->options.threads = 0;
    }
    return NULL;
}

static void forward_log(void *logger, restride_log_level level, const char *message)
{
    static const OrtLoggingLevel levels[] = {[RESTRIDE_LOG_DEBUG] = ORT_LOGGING_LEVEL_VERBOSE,
                                             [RESTRIDE_LOG_INFO] = ORT_LOGGING_LEVEL_INFO,
                                             [RESTRIDE_LOG_WARNING] = ORT_LOGGING_LEVEL_WARNING};
    log_text(logger, levels[level], message);
}

OrtStatus *settings_read(const OrtSessionOptions *session, const OrtLogger *logger, struct settings *settings)
{
    *settings = (struct settings){.options = RESTRIDE_OPTIONS_INIT, .logger = logger};
    settings->options.log = forward_log;
    settings->options.log_context = (void *)logger;
    OrtKeyValuePairs *entries;
    TRY(ort->GetSessionOptionsConfigEntries(session, &entries));
    OrtStatus *status = read_options(entries, settings);
    ort->ReleaseKeyValuePairs(entries);
    return status;
}

bool keeps_float32(const struct settings *settings, const char *node)
{
    const size_t length = strlen(node);
    for (const char *name = settings->float32_nodes; *name; name += strcspn(name, ","), name += strspn(name, ", "))
        if (strcspn(name, ",") == length && strncmp(name, node, length) == 0)
            return true;
    return false;
}
