/* The workers of one stream. The caller is thread 0. */
#ifndef PLUGIN_CPU_THREADS_TEAM_H
#define PLUGIN_CPU_THREADS_TEAM_H

#include "base/status.h"
#include "plugin_cpu/threads/placement.h"

struct team;

restride_status team_create(const struct place *place, struct team **created);
void team_destroy(struct team *team);

/* Runs that are under way at once divide the workers evenly. This gives the threads that the crew has for its next job.
 * It never waits for a worker that another crew has yet to give up. */
int team_muster(struct team *team, struct crew *crew);

/* The job has at most that many shares. */
void team_run(struct team *team, const struct crew *crew, const struct job *job);

void team_dismiss(struct team *team, struct crew *crew);

#endif
