/* One client's connection: who may connect, and the limits on what it makes the service buffer. */
#pragma once

#include <sys/queue.h>

#include "lib/rpc/lines.h"
#include "lib/rpc/server.h"

enum {
    CLIENTS_MAX = 512,
    CLIENT_HELD_MAX = 4096, /* requests that await their answer */
};

struct service_client {
    TAILQ_ENTRY(service_client) link;
    struct service *service;
    struct bufferevent *stream; /* NULL once closed; the struct stays while a request is held */
    uid_t uid;
    pid_t pid;
    struct rpc_connection rpc;
    struct rpc_lines lines;
    bool has_slot;  /* one of the few for long lines */
    bool finishing; /* no more requests: it closes once all are answered */
    bool dropped;
    struct event *line_deadline; /* pending while it has a slot */
    uint64_t turn;               /* of its latest call in the queue */
};

/* In methods.c. */
extern const struct rpc_protocol service_protocol;

static inline struct service_client *client_of(const struct rpc_request *rpc)
{
    return rpc->connection->owner;
}

/* Takes over FD, or refuses it with an error. */
void client_accept(struct service *service, int fd);
/* Neither closes the connection before it returns. */
void client_send(void *owner, const json_t *message);
void client_finish(struct service_client *client);
void client_close(struct service_client *client);
/* Whether it has so much unread that its requests and its tools' output should wait. */
bool client_is_behind(const struct service_client *client);
/* No request of this client is held any more. Frees the client if it is closed. */
void client_on_idle(void *owner);
