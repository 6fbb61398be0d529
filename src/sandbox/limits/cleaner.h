/* A child that removes a cgroup if this process is killed. */
#pragma once

#include "sandbox/limits/cgroup.h"

/* Returns the child's PID. One thread only. */
pid_t cleaner_start(const struct cgroup *cgroup, struct error *err);
/* Ends and reaps it. Accepts 0. */
void cleaner_stop(pid_t cleaner);
