/*
 * Bounds what a connection costs until it has shown the token. Any local user can connect, and libevent 2.1
 * reads a whole request before it lets anyone see the headers.
 */
#pragma once

#include <event2/bufferevent.h>
#include <sys/queue.h>

enum {
    GATE_HEAD_MAX = 64 << 10, /* a request's line and headers */
    GATE_STRANGERS_MAX = 256  /* one more ends the oldest */
};

/* Set `token`, and zero the rest. */
struct gate {
    const char *token;
    LIST_HEAD(, stranger) strangers; /* latest first */
};

/* For evhttp_set_bevcb. The server hears nothing of the stream until a request's head holds the token. */
struct bufferevent *gate_make_stream(struct event_base *base, void *gate);
void gate_close(struct gate *gate);
