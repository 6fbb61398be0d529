/* Commit, undo and discard: each whole or not at all, and safe to repeat. Call owner_become first. */
#pragma once

#include "stage/store.h"

/* Opens the store, and finishes there what a crash cut off. */
int transaction_open_store(struct store *out, const char *state, struct error *err);
/* Only the finishing, if there is any to do, in a child: for a process that has yet to make a jail.
 * Fails if WORKDIR is left part way. */
int transaction_recover(const char *state, const char *workdir, struct error *err);

/* The record's workdir, if that is still the same directory. */
int transaction_open_workdir(const struct record *record, struct error *err);

/* Where these fail because the workdir has changed, they add those paths to CONFLICTS. */
int transaction_commit(struct stage *stage, const struct store *store, struct string_list *conflicts,
                       struct error *err);
int transaction_undo(struct stage *stage, const struct store *store, struct string_list *conflicts,
                     struct error *err);
int transaction_discard(struct stage *stage, const struct store *store, struct string_list *conflicts,
                        struct error *err);
