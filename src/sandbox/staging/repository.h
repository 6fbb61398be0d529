/*
 * What a change to a git repository needs, beyond the files that it touches being as they were. Anything made
 * later can name an object, here or in another repository, so an undo or a redo removes none: those swaps are
 * skipped, and it only adds the objects that it has in its slots. A refresh of the index is skipped likewise,
 * and in a commit if the host has changed its own.
 */
#pragma once

#include "sandbox/staging/store.h"

/* Sets `is_skipped`. It comes to the same at every step of an exchange. IS_COMMIT: not an undo or a redo. */
void repository_skip_swaps(struct stage *stage, int workdir, bool is_commit);
/* Before that, in a commit that has yet to begin: takes out each refresh that the host has overtaken. */
int repository_drop_refreshes(const struct stage *stage, int workdir, struct error *err);
/* For a diff: sets `is_skipped` for each refresh. */
void repository_skip_refreshes(struct record *record);
/* Adds the files that git on the host has locked, after a short wait. */
void repository_find_locked(struct string_list *out, struct record *record, int workdir);
/* For an undo or a redo: adds the objects of the side TO to the workdir. */
int repository_add_objects(const struct stage *stage, int workdir, enum side to, struct error *err);
