/* Connects to the first of a host's addresses that answers, trying them in turn as RFC 8305 does. */
#pragma once

#include <event2/event.h>

#include "sandbox/gateway/proxy.h"

struct dial;

struct dial_result {
    int fd; /* the callee's, or -1 if no address answered */
    struct address address;
    int code; /* why none did, as an errno value and in words */
    char cause[FAILURE_CAUSE_SIZE];
};

/* Where sockets come from that the gateway cannot make or connect itself. Either may be -1. */
struct dial_helpers {
    int init_socket; /* see network_serve */
    int connector;   /* see struct connect_order */
};

struct dial_request {
    struct address addresses[RESOLVER_ADDRESS_LIMIT];
    size_t count;
    uint16_t port;
    bool in_jail; /* or else from the host */
    struct dial_helpers helpers;
    struct reporter *reporter;
    /* Optional. Then `addresses` play no part: the proxy is dialled, and asked for `host` at `port`. */
    const struct proxy *proxy;
    char host[HOST_SIZE];
    bool is_tunnel; /* or else the proxy is only dialled */
    /* Called once, from the loop, with the dial already freed. */
    void (*done)(void *owner, const struct dial_result *result);
    void *owner;
};

struct dial *dial_start(struct event_base *base, const struct dial_request *request);
/* Gives up, without a call of `done`. Takes NULL. */
void dial_free(struct dial *dial);
