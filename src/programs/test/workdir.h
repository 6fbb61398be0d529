/* What a run has done to the test host's workdir. */
#pragma once

#include "programs/test/leaks.h"
#include "sandbox/staging/files.h"

int workdir_list(struct file_list *out, struct arena *arena, struct error *err);
/* Waits, so that a quick tool's change cannot get the ctime that the file has already. */
void workdir_await_clock(const struct file_list *before);
/* Adds each changed path to the array CHANGED, in the form of `changes.files`, and searches it for tokens. */
int workdir_compare(json_t *changed, struct file_list before, struct leaks *leaks, struct error *err);
/* Searches what outlasts the call elsewhere: a change that is pending, and the files that it left. */
int workdir_search_kept(struct leaks *leaks, struct error *err);
