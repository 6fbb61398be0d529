/* What a supervisor does, in the process that the service has forked for one call. */
#pragma once

#include "service/request.h"

struct assignment {
    const struct remit *remit;
    const struct request *request;
    const char *id;
    uid_t uid; /* the client's */
    bool allow_approve;
    bool streams; /* pass the tool's output on, as it comes */
};

/* A child's body, for a struct assignment. It reports each event, and last {"type": "result", "result",
 * "commit_due"}. */
int supervise(void *argument);
