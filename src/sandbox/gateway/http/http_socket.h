/* One socket of an inspected connection, with optional TLS and a bounded buffer each way. */
#pragma once

#include <event2/buffer.h>
#include <openssl/types.h>
#include <stdbool.h>

#include "sandbox/gateway/events.h"

/* A zeroed one is not open. */
struct http_socket {
    struct evbuffer *in, *out; /* NULL unless it is open */
    int fd;
    SSL *tls;       /* optional; freed with the socket */
    size_t retried; /* the size of a write that has to wait: OpenSSL wants the same one again */
    struct event readable, writable;
    bool ended;              /* `in` will get no more */
    bool broken;             /* and the end was not a proper one */
    bool truncated;          /* or it came without close_notify, so anyone on the path may have caused it */
    bool omits_close_notify; /* http_socket_finish is to send no close_notify */
    bool resets;             /* the connection is to end in a reset, once the peer has all of `out` */
    bool drops_output;       /* what is put in `out` is dropped */
    bool unwritable;         /* because a write has failed */
    const bool *was_reset;   /* optional: whether the end of the stream stands for a reset */
    const char *failure;     /* why TLS failed, or NULL */
};

/* Takes over FD. READY is called when http_socket_read or http_socket_write can get further than it did. */
void http_socket_open(struct http_socket *out, struct event_base *base, int fd, event_callback_fn ready,
                      void *owner);
/* These two return whether anything has changed. */
bool http_socket_read(struct http_socket *socket);
bool http_socket_write(struct http_socket *socket);
/* Whether to put more in `out`. */
bool http_socket_has_room(const struct http_socket *socket);
/* Once `out` is empty: tells the peer that nothing more will come. */
void http_socket_finish(struct http_socket *socket);
/* It need not be open. */
void http_socket_close(struct http_socket *socket);
