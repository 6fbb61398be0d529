/*
 * A later plan for a session's jail. The mounts and Landlock's rules cannot change, so it has those of the
 * plan before it, and its masks, pins, copies of settings and all else are planned anew for those mounts.
 */
#pragma once

#include "sandbox/plan/plan.h"

/*
 * PREVIOUS is of a request that `lasts`. OWN_FILES are protected besides that request's. The notices say what
 * a fresh jail would have and this one lacks. OUT needs plan_free or plan_replace.
 */
int plan_update(struct plan *out, const struct plan *previous, const struct string_list *own_files,
                struct error *err);
/* Moves NEXT, from plan_update, into PLAN. Only PLAN's `arena` and what is in it stay. */
void plan_replace(struct plan *plan, struct plan *next);
/* Whether the host has another file, or none, in the place of the one that MOUNT shows. */
bool mount_is_replaced(const struct mount *mount);

/* How a notice ends that is about something which a session cannot take up. */
#define PLAN_RESTART_HINT "stop the session, and the next call starts one that has it"
