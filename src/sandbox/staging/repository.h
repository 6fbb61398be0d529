/*
 * What a change to a git repository needs, beyond its own files being unchanged. Anything made later can name
 * an object, here or in another repository, so an undo or a redo removes none: it skips those swaps, and only
 * adds the objects in its slots. A refresh (an index that differs only in cached stat data) is skipped
 * likewise, and also in a commit if the host has changed its own index.
 */
#pragma once

#include "sandbox/staging/store.h"

/* Sets `is_skipped`, the same way however far the renames have got. IS_COMMIT: not an undo or a redo. */
void repository_skip_swaps(struct stage *stage, int workdir, bool is_commit);
/* Call before that, in a commit that has not begun: drops the refresh of an index that has changed since. */
int repository_drop_refreshes(const struct stage *stage, int workdir, struct error *err);
/* For a diff: sets `is_skipped` for each refresh. */
void repository_skip_refreshes(struct record *record);
/* Adds the files that git on the host has locked, after a short wait. */
void repository_find_locked(struct string_list *out, struct record *record, int workdir);
/* For an undo or a redo: adds the objects of the side TO to the workdir. */
int repository_add_objects(const struct stage *stage, int workdir, enum side to, struct error *err);
