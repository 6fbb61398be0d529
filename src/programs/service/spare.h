/* Supervisors with no call: the spare, which has a jail prepared for the next, and those that are exiting. */
#pragma once

#include "programs/service/child.h"
#include "programs/service/supervise.h"

/* Set the first two fields; zero the rest. */
struct spares {
    struct event_base *events;
    struct worker_config worker;
    pid_t waiting; /* or 0 */
    int socket;
    pid_t *exiting;
    size_t exiting_count;
};

/* Gives TASK to the spare, which becomes CHILD, and starts the next one for another call under POLICY. */
int spares_assign(struct spares *spares, struct service_child *child, const struct policy *policy, int task,
                  struct error *err);
/* Makes the spare exit, if there is one. */
void spares_discard(struct spares *spares);
/* PID, unless it is 0, will exit by itself, and is reaped then. */
void spares_reap_later(struct spares *spares, pid_t pid);
/* Reaps those that are exiting. OPTIONS are for waitpid(2). */
void spares_reap(struct spares *spares, int options);
/* Waits for all of them to exit. */
void spares_end(struct spares *spares);
