/* The seven namespaces: making them, and the first steps inside. */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "sandbox/plan/caller.h"

/* The child makes the others, so that its parent need not wait for them. */
#define NAMESPACES_AT_FORK (CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWCGROUP)

/*
 * As fork(2), into new namespaces of those KINDS, and into CGROUP unless that is -1. The parent gets *PIDFD.
 * One thread only.
 */
pid_t namespaces_fork(uint64_t kinds, int cgroup, int *pidfd, struct error *err);
/* Maps this process's own ids in the user namespace that it has just entered. Sets errno. */
int namespaces_map_ids(uid_t inner_uid, uid_t uid, gid_t inner_gid, gid_t gid);
/* In the child: maps the caller's ids, and enters the network, IPC and UTS namespaces. */
int namespaces_settle(const struct caller *caller, struct error *err);
/* Enters the mount namespace, and keeps mounts from spreading either way. */
int namespaces_copy_mounts(struct error *err);
/* Whether an unprivileged program needs an AppArmor profile for those, as on Ubuntu 24.04. */
bool namespaces_restricted_by_apparmor(void);
