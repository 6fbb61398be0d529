/* Removes from the store what is rubbish, too old or too much. Never a pending change. */
#pragma once

#include "sandbox/staging/store.h"

/* These two want no lock held. This one looks for what has expired only once a minute. */
void prune_if_due(const char *state);
int prune_now(const char *state, struct error *err);
/* Removes the stage ID, whose workdir is locked if it is known. Needs no space. */
int prune_remove(const struct store *store, enum phase phase, const char *id, struct error *err);
/* Notes how much space a stage takes. */
void prune_note_size(const struct stage *stage, uint64_t bytes);
/* That size, or 0. */
uint64_t prune_size_of(const struct store *store, enum phase phase, const char *id);
