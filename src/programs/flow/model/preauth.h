/* Bounds what an unauthenticated connection can cost. Any local user can connect, and libevent 2.1
 * reads a whole request before it lets anyone see the headers.
 */
#pragma once

#include <event2/bufferevent.h>
#include <sys/queue.h>

enum {
    PREAUTH_HEAD_MAX = 64 << 10,  /* a request's line and headers */
    PREAUTH_CONNECTIONS_MAX = 256 /* one more closes the oldest */
};

/* Set `token`, and zero the rest. */
struct preauth {
    const char *token;
    LIST_HEAD(, preauth_connection) connections; /* latest first */
};

/* For evhttp_set_bevcb. The HTTP server gets no input until a request's head has the token. */
struct bufferevent *preauth_make_stream(struct event_base *base, void *preauth);
void preauth_close(struct preauth *preauth);
