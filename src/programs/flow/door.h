/* The socket that a run's program is given: the service's protocol and the flow's own methods, less
 * approvals. */
#pragma once

#include <event2/listener.h>
#include <sys/queue.h>

#include "lib/rpc/server.h"

struct run;

/* A request that awaits its answer. */
struct ticket {
    struct ticket *next;
    struct rpc_request request;
    bool wants_events, wants_status;
    bool is_repeat; /* of a key that the program has sent before */
};

/* A zeroed door is closed. */
struct door {
    struct evconnlistener *listener;
    const char *name, *path;
    LIST_HEAD(, visitor) visitors;
    json_t *keys; /* the program's own, as places in `keyed` */
    struct {
        struct keyed_step *items;
        size_t count;
    } keyed;
};

/* In methods.c. */
extern const struct rpc_method flow_methods[];

/* The run whose program sent REQUEST. */
struct run *door_run_of(const struct rpc_request *request);
int door_open(struct run *run, struct error *err);
/* Every ticket must have been answered. */
void door_close(struct door *door);
/* Answers and frees each of *TICKETS from a `reply` record. Without REPLY, it only frees them. */
void door_answer(struct ticket **tickets, const json_t *reply);
