/* One call's cgroup: creation, limits, counters and removal. */
#pragma once

#include "lib/policy/policy.h"

struct cgroup {
    int subtree, dir;
    int memory_events, pids_events; /* each signals POLLPRI when it changes, until it is read again */
    char name[48];
};

/* Init's threads, which are not the tool's. A session's has one more, which starts the commands. */
static inline uint64_t cgroup_init_tasks(bool is_shared)
{
    return is_shared ? 2 : 1;
}

#define CGROUP_NONE ((struct cgroup){.subtree = -1, .dir = -1, .memory_events = -1, .pids_events = -1})

/*
 * Makes a cgroup in SUBTREE, which it owns from then on. If it IS_SHARED by a session's calls, then past
 * `memory` the kernel at first only slows it down. OUT is CGROUP_NONE after a failure.
 */
int cgroup_create(struct cgroup *out, int subtree, const struct limits *limits, bool is_shared,
                  struct error *err);
/* Tests CLONE_INTO_CGROUP, which needs write access to the common ancestor of it and our own cgroup. */
int cgroup_try_entry(const struct cgroup *cgroup, struct error *err);
/* Removes those that no supervisor holds. Returns false if one still has a process. */
bool cgroup_remove_abandoned(int subtree);
/* Call it when no process is left. Accepts CGROUP_NONE. */
void cgroup_destroy(struct cgroup *cgroup);

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);
/* Whether it has more than BYTES of memory that the kernel cannot reclaim. */
bool cgroup_holds_more_than(const struct cgroup *cgroup, uint64_t bytes);
uint64_t cgroup_refused_forks(const struct cgroup *cgroup);
uint64_t cgroup_cpu_us(const struct cgroup *cgroup);
uint64_t cgroup_peak_memory(const struct cgroup *cgroup);
