/* Starts a session's supervisor, as a fork of the calling process. */
#pragma once

#include <sys/resource.h>

#include "lib/result/result.h"
#include "sandbox/supervisor/call.h"

struct session_config {
    const char *name;        /* as it is registered, in `request->caller->state` */
    char id[RESULT_ID_SIZE]; /* a new one, from result_make_id */
    /* As for call_run. Only the members up to `client_environment` count, and `argv` only labels changes. */
    const struct call_request *request;
    const char *policy_sha256;       /* or NULL: what results are to have, if that is not the policy's own */
    bool has_options;                /* for the record: a later start without any would get another policy */
    uint64_t memory;                 /* or 0: for the record, a limit that a later start is to keep */
    bool outlives_starter;           /* otherwise it is the starter's child, and is killed when that dies */
    const struct rlimit *open_files; /* or NULL: for the tools, if the starter has raised its own */
    int log;                         /* or -1: a regular file, for the session's own events */
};

struct session_started {
    pid_t pid;        /* unless it `outlives_starter`, reap it. SIGTERM stops it as SESSION_STOP does */
    int connection;   /* made before the fork, so it gets a failure to build the jail as its call's result */
    json_t *previous; /* as in struct session_claim; the caller's to free */
};

/* Does not wait for the jail. The process must have one thread. Fails with EEXIST as session_claim does. */
int session_start(struct session_started *out, const struct session_config *config, struct error *err);
