/* Opens the store for a command or a call, after finishing what a crash has interrupted. */
#pragma once

#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"

/*
 * Calls dac_override_acquire, and finishes every stage whose lock is free. If ID is not NULL and names a
 * stage, OUT has its workdir locked. WRITERS starts zeroed. OUT starts closed.
 */
int recovery_open_store(struct store *out, struct writers *writers, const char *state, const char *id,
                        struct error *err);
/* After that, opens the stage ID, as stage_find does. */
int recovery_find_stage(struct stage *out, const struct store *store, const char *id, struct error *err);
/*
 * Only the finishing, if there is any to do. It runs in a child, since the caller has yet to make a jail.
 * Waits for a transaction in, above or beneath WORKDIR, and fails if one stays unfinished.
 */
int recovery_finish(const char *state, const char *workdir, struct error *err);
