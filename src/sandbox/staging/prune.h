/* Removes garbage, old stages and those over the quota from the store. Never a pending change. */
#pragma once

#include "sandbox/staging/store.h"

/* Call these two with no lock held. This one checks for expired stages only once a minute. */
void prune_if_due(const char *state);
int prune_now(const char *state, struct error *err);
/* Removes the stage ID, whose workdir is locked if it is known. Needs no space. */
int prune_remove(const struct store *store, enum stage_phase phase, const char *id, struct error *err);
/* Records how much space a stage takes. */
void prune_save_size(const struct stage *stage, uint64_t bytes);
/* That size, or 0. */
uint64_t prune_size_of(const struct store *store, enum stage_phase phase, const char *id);
