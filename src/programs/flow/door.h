/* The socket of a run's program: the service's protocol without approvals, and the flow's own methods. */
#pragma once

#include <event2/listener.h>
#include <sys/queue.h>

#include "lib/rpc/server.h"

struct run;

/* A request that waits for a step's reply. */
struct ticket {
    struct ticket *next;
    struct rpc_request request;
    bool wants_events, wants_status;
    bool is_repeat; /* of a key that the program has sent before */
};

/* Zeroed, it is closed. */
struct door {
    struct evconnlistener *listener;
    const char *name, *path;
    LIST_HEAD(, program_connection) connections;
    json_t *keys; /* the program's own, as indexes into `keyed` */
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
/* No waiter may be left. */
void door_close(struct door *door);
/* Answers and frees each of *WAITERS from a `reply` record. Without REPLY, it only frees them. */
void door_answer(struct ticket **tickets, const json_t *reply);
