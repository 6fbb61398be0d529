/* The part of a plan that each call of a session has for itself: its environment, and its notices. */
#pragma once

#include "sandbox/plan/plan.h"

struct call_plan_request {
    char *const *argv;
    const char *cwd;               /* absolute, as the jail sees it */
    struct string_list env;        /* NAME=VALUE, for this call alone */
    struct string_list caller_env; /* with none, that of the session's start */
    bool is_caller_trusted;
};

struct call_plan {
    struct arena arena;
    const char *cwd;
    struct string_list environment, withheld_variables; /* these and the next: as in struct plan */
    struct notices notices, notices_on_failure;
    bool may_run_scripts;
    struct notices lacking; /* what the environment would have given a fresh jail, and this one lacks */
};

/* What follows from the caller's environment and directory, kept for the next call. NULL is empty. */
struct caller_plan;

/* PLAN is a session's. Whether or not this succeeds, OUT needs call_plan_free, and *CACHE caller_plan_free.
 */
int call_plan_build(struct call_plan *out, struct caller_plan **cache, struct plan *plan,
                    const struct call_plan_request *request, struct error *err);
/* PLAN as it would be for a fresh jail of that call. It owns nothing, and lasts until either changes. */
struct plan call_plan_view(const struct call_plan *call, const struct plan *plan);
void call_plan_free(struct call_plan *call);
/* Call it also before the plan is replaced. */
void caller_plan_free(struct caller_plan **cache);
