/* A child that removes this process's cgroups, and its children's, if this process is killed. */
#pragma once

#include "sandbox/limits/cgroup.h"

/* They are in SUBTREE. Returns the child's PID. One thread only. */
pid_t cleaner_start(int subtree, struct error *err);
/* Ends and reaps it. Accepts 0 and -1. */
void cleaner_stop(pid_t cleaner);
