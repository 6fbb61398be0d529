/* One client's connection: who may have one, its lines, and what it may make the service hold. */
#pragma once

#include <sys/queue.h>

#include "lib/rpc/lines.h"
#include "lib/rpc/server.h"

enum {
    PEERS_MAX = 512,
    PEER_HELD_MAX = 4096, /* requests that await their answer */
};

struct peer {
    TAILQ_ENTRY(peer) link;
    struct service *service;
    struct bufferevent *stream; /* NULL once closed; the rest stays while a ticket is held */
    uid_t uid;
    pid_t pid;
    struct rpc_connection rpc;
    struct rpc_lines lines;
    bool has_place; /* for a long line */
    bool finishing; /* no more requests: it closes once all are answered */
    bool dropped;
    struct event *line_deadline; /* pending while it has a place */
    uint64_t turn;               /* of its latest call in the queue */
};

/* In methods.c. */
extern const struct rpc_protocol service_protocol;

static inline struct peer *peer_of(const struct rpc_request *rpc)
{
    return rpc->connection->owner;
}

/* Takes over FD, or turns it away with an error. */
void peer_accept(struct service *service, int fd);
/* Neither closes the connection under its caller. */
void peer_send(void *owner, const json_t *message);
void peer_finish(struct peer *peer);
void peer_close(struct peer *peer);
/* Closes those that had half-closed and have now gone. For when `hangups` is readable. */
void peer_reap(struct service *service);
/* Whether it has so much to read that nothing more should be made for it. */
bool peer_is_behind(const struct peer *peer);
/* No request of this client is held any more. Frees the client if it is closed. */
void peer_on_idle(void *owner);
