/* The service: one thread and one event loop, from the first connection to the last answer. */
#pragma once

#include "programs/service/call_store.h"
#include "programs/service/listener.h"
#include "programs/service/queue.h"
#include "programs/service/request.h"
#include "programs/service/retention.h"
#include "programs/service/sessions.h"
#include "programs/service/spare.h"
#include "programs/service/stats.h"

struct service {
    /* Set by the operator. */
    struct service_config config;
    const char *policies_dir; /* or NULL */
    LIST(uid_t) uids;
    bool allow_approve, has_cgroup, until_stdin_closes;
    pid_t cleaner;              /* of its cgroups, or 0 */
    uint64_t client_timeout_ms; /* --patience: for a client that stalls */
    struct retention keep;
    PRINTF(1) void (*log)(const char *format, ...);

    struct listener listener;
    struct call_store call_store;
    struct queue queue;
    struct spares spares;
    struct sessions sessions;
    TAILQ_HEAD(, service_client) clients;
    size_t client_count, long_lines, change_commands;
    struct stats stats;

    struct event_base *events;
    struct event *accepting, *scheduled, *stdin_watch;
    int hangups; /* an epoll set of the clients that have half-closed */
    uint64_t started_us, pruned_us, pruned_calls;
    bool draining;
};

/* Blocks the signals that the loop will take, so that none is fatal in the meantime. */
void service_block_signals(void);
/* Returns when it has drained. The listener and the store are open, and the queue has its bounds. */
int service_run(struct service *service, struct error *err);
/* After the current callback, the loop starts the jobs that can run, and checks whether it has drained. */
void service_schedule(struct service *service);
