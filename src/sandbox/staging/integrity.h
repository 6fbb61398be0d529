/*
 * Whether files that belong together would be consistent with one side of a change in place. The host may
 * have changed one that the change does not touch: pruned a git object, switched branch, or left a WAL.
 */
#pragma once

#include "sandbox/staging/store.h"

/* Fails if not, and adds the cause to CONFLICTS. The swaps are marked as repository_skip_swaps does. */
int integrity_check(struct stage *stage, int workdir, enum side to, struct string_list *conflicts,
                    struct error *err);
