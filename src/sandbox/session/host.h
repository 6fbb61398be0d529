/* What a session keeps so that its jail follows the host. */
#pragma once

#include "lib/base/loop.h"
#include "lib/result/violations.h"
#include "sandbox/jail/filter.h"
#include "sandbox/plan/call_plan.h"

struct session;

/* Where the findings go, and for whom. */
struct host_report {
    struct notices *notices;
    struct violations *log;
    char *const *argv; /* labels what is held */
};

struct session_host {
    bool has_run;    /* a process may have run since the last search */
    bool needs_plan; /* even though the plan's stamps hold */
    bool keeps_stale_mask;
    json_t *own_files; /* as keys: those of calls, which the plan protects */
    json_t *told;      /* as keys: the messages of the plans' notices that a call has had */
    struct caller_plan *caller;
    struct filter_request filter; /* what the session's filter was chosen for */
    struct watch timer;           /* starts the mask watch, and lets it rest */
    /* What was found while no call was there to be told. */
    struct notices unsent_notices;
    struct violations unsent_log;
};

/* host_plan.c. Whether a new plan could differ from the one in force. */
bool host_plan_is_stale(const struct session *session, bool has_processes);
/* Plans again, and brings the jail up to date. The mask watch must be stopped. */
int host_plan_renew(struct session *session, bool has_processes, struct notices *notices, struct error *err);
/* Adds to OUT those of NOTICES that no call has had. */
void host_plan_tell_once(struct session_host *host, struct notices *out, const struct notices *notices);

/* host_search.c. Whether the tool may have changed a file since it last had no process. */
bool host_search_may_find(const struct session *session);
/* Whether that could be one which the plan's stamps say nothing of. */
bool host_search_is_beyond_stamps(struct session *session);
/* As at a fresh call's end: sweeps, takes out, holds and marks. The mask watch must be stopped. */
int host_search(struct session *session, const struct host_report *report, struct error *err);
/* The tool has no process, and all that it did has been dealt with. From here on, a change is the host's. */
int host_search_settle(struct session *session, bool has_searched, struct error *err);
