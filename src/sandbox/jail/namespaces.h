/* Forks into new namespaces, and maps ids there. */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "sandbox/plan/caller.h"

/* Init makes the other four, so that the supervisor need not wait for them. */
#define NAMESPACES_AT_FORK (CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWCGROUP)

/*
 * As fork(2), into new namespaces of those KINDS, and into CGROUP unless that is -1. The parent gets *PIDFD.
 * One thread only.
 */
pid_t namespaces_fork(uint64_t kinds, int cgroup, int *pidfd, struct error *err);
/* Maps this process's own ids in the user namespace that it has just entered. Sets errno. */
int namespaces_map_ids(uid_t inner_uid, uid_t uid, gid_t inner_gid, gid_t gid);
/* The same for a jail's first process, whose ids are the CALLER's. */
int namespaces_map_caller(const struct caller *caller, struct error *err);
