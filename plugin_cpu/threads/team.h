/* The workers of one stream. The caller is thread 0. */
#ifndef PLUGIN_CPU_THREADS_TEAM_H
#define PLUGIN_CPU_THREADS_TEAM_H

#include "base/status.h"
#include "plugin_cpu/threads/placement.h"

struct team;

restride_status team_create(const struct place *place, struct team **created);
void team_destroy(struct team *team);

/* There are at most as many shares as threads. While the team serves another call, the caller runs all items itself. */
void team_run(struct team *team, const struct job *job);

#endif
