/* Which Landlock this kernel has, and the rights that each mount gets. Init applies them. */
#pragma once

#include "sandbox/plan/plan.h"

enum {
    LANDLOCK_ABI_NEEDED = 2, /* the first under which a file can be renamed from one directory to another */
    LANDLOCK_ABI_SOCKETS = 9 /* the first under which connecting to a host's socket file can be refused */
};

/* The kernel's version, or 0 where Landlock is absent or too old; then ERR says why, and the fix. */
int landlock_probe(struct error *err);
/* All the file rights that ABI knows, and its scopes. None for 0. */
uint64_t landlock_handled_rights(int abi);
uint64_t landlock_scopes(int abi);
uint64_t landlock_rights_of(const struct mount *mount);
