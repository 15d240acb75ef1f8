#include "base/platform/system_limits.h"

#include "base/sizes.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { TEXT_BYTES = 8192, KIB = 1024 };

/* cgroup v1 writes "no limit" as a number near 2^63. */
static const int64_t largest_real_limit = (int64_t)1 << 60;

/* These files report no size, so they are read in one go. The text is empty if the file cannot be read. */
static void read_text(const char *folder, const char *name, char *text, size_t capacity)
{
    char path[PATH_MAX];
    text[0] = '\0';
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    text[max_i64(0, read(file, text, capacity - 1))] = '\0';
    close(file);
}

static int64_t read_number(const char *folder, const char *name, int64_t fallback)
{
    char text[64], *end;
    read_text(folder, name, text, sizeof text);
    const int64_t number = strtoll(text, &end, 10);
    return end == text || number < 0 || number > largest_real_limit ? fallback : number;
}

/* The number on the line that starts with the key, or 0. */
static int64_t field(const char *text, const char *key)
{
    for (const char *found = strstr(text, key); found; found = strstr(found + 1, key))
        if (found == text || found[-1] == '\n')
            return clamp_i64(strtoll(found + strlen(key), NULL, 10), 0, largest_real_limit / KIB);
    return 0;
}

/* Cgroups */

typedef void cgroup_visitor(const char *folder, bool is_v2, void *context);

static bool lists_controller(char *controllers, const char *name)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), name) == 0)
            return true;
    return false;
}

/* A parent's limit binds too, and inside a container only the top of the path may exist. */
static void visit_cgroups(const char *root, const char *controller, cgroup_visitor *visit, void *context)
{
    char text[TEXT_BYTES], folder[PATH_MAX];
    read_text(root, "proc/self/cgroup", text, sizeof text);
    for (char *lines = text; lines;) {
        char *group = strsep(&lines, "\n"); /* number:controllers:group */
        (void)strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        const bool is_v2 = group && !*controllers;
        if (!group || !(is_v2 || lists_controller(controllers, controller)))
            continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            *end = '\0';
            if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, is_v2 ? "" : controller, group) <
                PATH_MAX)
                visit(folder, is_v2, context);
        }
    }
}

static void tighten_quota(const char *folder, bool is_v2, void *context)
{
    int64_t *tightest = context;
    char text[64], *rest;
    read_text(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", text, sizeof text);
    const int64_t quota = strtoll(text, &rest, 10);
    if (quota <= 0)
        return;
    const int64_t period = is_v2 ? strtoll(rest, NULL, 10) : read_number(folder, "cpu.cfs_period_us", 0);
    if (period > 0)
        *tightest = min_i64(*tightest, ceil_div(quota, period));
}

int cpu_quota(const char *root)
{
    int64_t tightest = INT_MAX;
    visit_cgroups(root, "cpu", tighten_quota, &tightest);
    return tightest == INT_MAX ? 0 : (int)tightest;
}

/* Memory */

static void tighten(struct memory_limit *limit, int64_t bytes, int64_t used)
{
    const int64_t available = clamp_i64(bytes - used, 0, bytes);
    if (available < limit->available)
        *limit = (struct memory_limit){limit->name, bytes, available};
}

static void tighten_to_cgroup(const char *folder, bool is_v2, void *limit)
{
    const int64_t bytes = read_number(folder, is_v2 ? "memory.max" : "memory.limit_in_bytes", -1);
    if (bytes < 0)
        return;
    char text[TEXT_BYTES];
    read_text(folder, "memory.stat", text, sizeof text);
    const int64_t cache =
        is_v2 ? field(text, "active_file ") + field(text, "inactive_file ") + field(text, "slab_reclaimable ")
              : field(text, "total_active_file ") + field(text, "total_inactive_file ");
    tighten(limit, bytes, read_number(folder, is_v2 ? "memory.current" : "memory.usage_in_bytes", 0) - cache);
}

static void tighten_to_resource(struct memory_limit *limit, int resource, int64_t used)
{
    struct rlimit given;
    if (getrlimit(resource, &given) == 0 && given.rlim_cur <= (rlim_t)largest_real_limit)
        tighten(limit, (int64_t)given.rlim_cur, used);
}

static struct memory_limit machine_memory(const char *root)
{
    struct memory_limit limit = unlimited_memory().machine;
    char text[TEXT_BYTES];
    read_text(root, "proc/meminfo", text, sizeof text);
    const int64_t total = KIB * field(text, "MemTotal:");
    const int64_t available = strstr(text, "MemAvailable:") ? KIB * field(text, "MemAvailable:") : total;
    if (total)
        limit = (struct memory_limit){limit.name, total, available + KIB * field(text, "SwapFree:")};
    return limit;
}

struct system_memory read_system_memory(const char *root)
{
    struct system_memory memory = unlimited_memory();
    memory.machine = machine_memory(root);
    visit_cgroups(root, "memory", tighten_to_cgroup, &memory.cgroup);
    char text[TEXT_BYTES];
    read_text(root, "proc/self/status", text, sizeof text);
    const int64_t data = KIB * field(text, "VmData:");
    tighten_to_resource(&memory.mappings, RLIMIT_AS, KIB * field(text, "VmSize:"));
    tighten_to_resource(&memory.mappings, RLIMIT_DATA, data);
    /* Sandboxes such as gVisor give only the whole resident size. */
    memory.touched = KIB * (field(text, strstr(text, "RssAnon:") ? "RssAnon:" : "VmRSS:") + field(text, "VmSwap:"));
    memory.untouched = data ? max_i64(0, data - memory.touched) : INT64_MAX;
    return memory;
}
