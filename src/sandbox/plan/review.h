/* The names of `workdir.review`. Each is planned as protected, and stays so until it has a copy. */
#pragma once

#include <limits.h>

#include "sandbox/plan/plan.h"

struct search;

/* Notes in PLAN what the rules for review have matched. Call it before the pins are planned. */
void plan_note_reviewed(struct plan *plan, struct search *search);
/* Whether the clean PATH is at or beneath a name that can have a copy. If so, OUT is that name's path. */
bool plan_reviewed_name(char out[PATH_MAX], const struct plan *plan, const char *path);
/* The rule, if any, other than one for review, that forbids making or changing PATH. */
const struct rule *plan_forbids_copy(const struct plan *plan, const char *path);
/* The same for replacing or removing PATH with all that is beneath it. */
const struct rule *plan_forbids_copied_tree(const struct plan *plan, const char *path);
/* Whether PATH has a name of `workdir.review_beneath`, in a subdirectory where that holds. */
bool plan_reviews_beneath(const struct plan *plan, const char *path);
