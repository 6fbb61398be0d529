/* Which protocol a connection carries, by its port or else by the client's first bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sandbox/gateway/events.h"

enum client_protocol {
    CLIENT_UNKNOWN,
    CLIENT_HTTP,       /* a request that proxied_http can pass on */
    CLIENT_OTHER_HTTP, /* such as a WebSocket's */
    CLIENT_TLS,
    CLIENT_OTHER
};

/* A zeroed one is idle. */
struct sniff {
    struct event event;
    int fd;
    uint64_t deadline_us; /* or 0 */
    long pause_ms;
    void (*done)(void *owner, enum client_protocol protocol);
    void *owner;
};

/* CLIENT_UNKNOWN if the port does not tell. */
enum client_protocol sniff_port(uint16_t port);
/* Takes no byte from FD. Calls DONE once, from the loop, and never with CLIENT_UNKNOWN. */
void sniff_start(struct sniff *sniff, struct event_base *base, int fd, uint16_t port,
                 void (*done)(void *owner, enum client_protocol protocol), void *owner);
void sniff_cancel(struct sniff *sniff);
