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

/*
 * A child's body, for a struct worker_config. Its task is a file of JSON: the request's `method` and
 * `params`, the call's `id`, the client's `uid`, and `streams`, to pass the tool's output on as it comes. It
 * reports each event, and last {"type": "result", "result", "commit_due"}. Then it closes its channels,
 * destroys the jail and exits.
 */
int supervise(void *argument);
