/* The state of `tooljail run`, which run.c shares with run_session.c. */
#pragma once

#include "sandbox/session/request.h"
#include "sandbox/supervisor/call.h"

struct run_command_options {
    struct policy_request policy;
    const char *session, *workdir, *cwd, *cgroup, *result, *log, *record, *replay;
    bool repo, json, quiet, approve;
};

/* For --session. */
struct run_session {
    struct session_request request;
    json_t *record;    /* as the registry last had it, or NULL */
    bool was_canceled; /* and not by us */
    bool names_policy; /* by -p, or by an override that is not the one call's */
};

struct run_command {
    struct arena arena;
    struct run_command_options settings;
    struct caller caller;
    struct policy policy;
    struct call_request request;
    struct run_session session;
    struct message_source message_source;
    struct events events;
    struct prepared_jail prepared;
    int result_file;
    struct result result;
    json_t *session_result; /* or NULL. Of `result`, only what is about our terminal counts beside it */
};

/* Checks the options against the session. Loads the policy if they name one, or if the session must start. */
int run_session_prepare(struct run_command *run, struct error *err);
/* Makes the call of `request` in the session, and sets `session_result`, or else `result`. */
void run_session_call(struct run_command *run);
