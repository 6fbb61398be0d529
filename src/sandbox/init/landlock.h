/* Landlock repeats the plan's grants as a second wall. It sets no network right: the namespace does that. */
#pragma once

#include "sandbox/plan/plan.h"

/* The first version under which a file can be renamed from one directory to another. */
enum {
    LANDLOCK_ABI_NEEDED = 2
};
/* The first under which connecting to a host's socket file can be refused. */
enum {
    LANDLOCK_ABI_SOCKETS = 9
};

/* The kernel's version, or 0 where Landlock is absent or too old; then ERR says why, and the fix. */
int landlock_probe(struct error *err);
/* A ruleset for the mounts of PLAN, which are in place beneath ROOT. */
int landlock_build(int *ruleset, int abi, const struct plan *plan, int root, struct error *err);
int landlock_enforce(int ruleset, struct error *err);
