/* What a supervisor does, in the process that the service has forked for one call. */
#pragma once

#include "programs/service/request.h"
#include "sandbox/supervisor/prepared_jail.h"

/* What a supervisor knows from its start. */
struct worker_config {
    const struct service_config *config;
    bool allow_approve;
    struct prepared_jail_settings expected; /* what it prepares for */
};

/* What it receives when its call comes. */
struct worker_job {
    const char *method;
    json_t *params;
    const char *id;
    uid_t uid;    /* the client's */
    bool streams; /* pass the tool's output on, as it comes */
};

/* Returns the task for child_adopt. Sets errno. */
int supervise_describe(const struct worker_job *job);
/*
 * A child's body, for a struct worker_config. It reports each event, and last {"type": "result", "result",
 * "commit_due"}. Then it closes its channels, destroys the jail and exits.
 */
int supervise(void *argument);
