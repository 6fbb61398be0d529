/* The socket of a run's program: the service's protocol without approvals, and the flow's own methods. */
#pragma once

#include <event2/listener.h>
#include <sys/queue.h>

#include "lib/rpc/server.h"

struct run;

/* A request that waits for a step's reply. */
struct step_waiter {
    struct step_waiter *next;
    struct rpc_request request;
    bool wants_events, wants_status;
    bool is_repeat; /* of a key that the program has sent before */
};

/* Zeroed, it is closed. */
struct program_socket {
    struct evconnlistener *listener;
    const char *name, *path;
    LIST_HEAD(, program_connection) connections;
    json_t *keys; /* the program's own, as indexes into `keyed` */
    LIST(struct keyed_step) keyed;
};

/* In methods.c. */
extern const struct rpc_method flow_methods[];

/* The run whose program sent REQUEST. */
struct run *program_socket_run_of(const struct rpc_request *request);
int program_socket_open(struct run *run, struct error *err);
/* No waiter may be left. */
void program_socket_close(struct program_socket *server);
/* Answers and frees each of *WAITERS from a `reply` record. Without REPLY, it only frees them. */
void program_socket_answer(struct step_waiter **waiters, const json_t *reply);
