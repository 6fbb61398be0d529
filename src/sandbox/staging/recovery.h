/* Opens the store for a command or a call, and first finishes there what a crash has cut off. */
#pragma once

#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"

/*
 * Calls owner_become, and finishes all that needs no wait. If ID is not NULL, and there is such a stage, OUT
 * has its workdir locked. WRITERS starts zeroed. OUT starts closed.
 */
int recovery_open_store(struct store *out, struct writers *writers, const char *state, const char *id,
                        struct error *err);
/* Then the stage ID, as stage_find. */
int recovery_find_stage(struct stage *out, const struct store *store, const char *id, struct error *err);
/*
 * Only the finishing, if there is any to do, in a child: for a process that has yet to make a jail. Waits for
 * an exchange in or around WORKDIR, and fails if one is left part way.
 */
int recovery_finish(const char *state, const char *workdir, struct error *err);
