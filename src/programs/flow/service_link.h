/* Connects to the service that runs the calls: the operator's, or a private one that starts on demand. */
#pragma once

#include <jansson.h>

#include "programs/flow/run_dir.h"
#include "programs/flow/subreaper.h"

/* A private service's stderr, in the run's directory. */
#define SERVICE_LOG "service.log"

struct service_link {
    const char *socket;          /* the operator's service, or NULL */
    const char *root, *policies; /* of a private one; POLICIES may be NULL */
    char **environment;          /* of a private one */
    const json_t *program_files; /* which a private one protects */
    const struct run_dir *run_dir;
    struct subreaper subreaper;
    int handle;          /* O_PATH: the only way to a private one's socket, or -1 */
    json_t *description; /* the result of `describe`, once it was needed */
};

/* Returns a descriptor. If the error's code is EAGAIN, the service is down and may come back. */
int service_link_connect(struct service_link *service, struct event_base *base, struct error *err);
/* Waits until a private service has ended. */
void service_link_close(struct service_link *service);
