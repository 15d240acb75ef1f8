#include "plugin_cpu/threads/topology.h"

#include "ir/base/sizes.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static int64_t quota_of_group(const char *folder, bool is_v2)
{
    char text[64], *rest;
    read_text(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", text, sizeof text);
    const int64_t quota = strtoll(text, &rest, 10);
    if (quota <= 0)
        return INT_MAX;
    if (!is_v2)
        read_text(folder, "cpu.cfs_period_us", text, sizeof text);
    const int64_t period = strtoll(is_v2 ? rest : text, NULL, 10);
    return period > 0 ? ceil_div(quota, period) : INT_MAX;
}

/* A parent's quota binds too, and inside a container only the top of the path may exist. */
static int64_t tightest_quota(const char *root, char *group, bool is_v2)
{
    int64_t tightest = INT_MAX;
    for (;;) {
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, is_v2 ? "" : "/cpu", group) < PATH_MAX)
            tightest = min_i64(tightest, quota_of_group(folder, is_v2));
        char *slash = strrchr(group, '/');
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

int cgroup_cpu_quota(const char *root)
{
    char text[8192];
    read_text(root, "proc/self/cgroup", text, sizeof text);
    int64_t tightest = INT_MAX;
    for (char *lines = text; lines;) {
        char *line = strsep(&lines, "\n"); /* number:controllers:group */
        (void)strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        const bool is_v2 = line && !*controllers;
        if (is_v2 || (line && lists_cpu(controllers)))
            tightest = min_i64(tightest, tightest_quota(root, line, is_v2));
    }
    return tightest == INT_MAX ? 0 : (int)tightest;
}
