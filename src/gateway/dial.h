/* Connects to the first of a host's addresses that answers, trying them in turn as RFC 8305 does. */
#pragma once

#include <event2/event.h>

#include "gateway/proxy.h"

struct dial;

struct dial_request {
    struct address addresses[RESOLVER_ADDRESS_LIMIT];
    size_t count;
    uint16_t port;
    int service; /* -1 to connect from the host; else init's line, to connect within the jail */
    /* Optional. Then `addresses` play no part: the proxy is dialled, and asked for `host` at `port`. */
    const struct proxy *proxy;
    char host[HOST_SIZE];
    /* Called once, from the loop, with the dial already freed. FD is the callee's, or -1 if none answered. */
    void (*done)(void *owner, int fd, struct address address);
    void *owner;
};

struct dial *dial_start(struct event_base *base, const struct dial_request *request);
/* Gives up, without a call of `done`. Takes NULL. */
void dial_free(struct dial *dial);
