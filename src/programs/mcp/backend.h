/* The private `tooljail serve` that does the work: it alone narrows requests, and touches files. */
#pragma once

#include <sys/types.h>

#include "lib/base/text.h"

/* The name under which the service offers the user's policies, combined. */
#define BACKEND_POLICY "mcp"

struct mcp_backend {
    const char *runner, *workdir, *state; /* absolute: tooljail itself, the root, and tooljail's state */
    const char *flow;   /* the socket of a tooljail-flow run, which then stands in for the service; or NULL */
    const char *policy; /* the name to ask for */
    json_t *extends;    /* shipped names and absolute paths */
    bool needs_approval; /* the policy has `approval: ask`; not known under a flow */
    int slot;            /* the locked directory; -1 until the first call */
    int handle;          /* O_PATH, of the socket; likewise */
    pid_t pid;           /* or 0 */
};

/* Starts the service if it is not running: a client may start a server only to list its tools. */
int backend_connect(struct mcp_backend *backend, struct error *err);
/* Waits for the service to end, so close every connection first. */
void backend_stop(struct mcp_backend *backend);
