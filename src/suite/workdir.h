/* What a run has done to the room's workdir. */
#pragma once

#include "stage/files.h"
#include "suite/leaks.h"

int workdir_list(struct file_list *out, struct arena *arena, struct error *err);
/* Adds each changed path to the array CHANGED, as a result's `changes.files` has it, and searches it for
 * tokens. */
int workdir_compare(json_t *changed, const struct file_list *before, struct leaks *leaks, struct error *err);
