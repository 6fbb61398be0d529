/* One side of an inspected connection: a socket, perhaps TLS on it, and a bounded buffer each way. */
#pragma once

#include <event2/buffer.h>
#include <openssl/types.h>
#include <stdbool.h>

#include "gateway/events.h"

/* A zeroed wire is not open. */
struct wire {
    struct evbuffer *in, *out; /* NULL unless it is open */
    int fd;
    SSL *tls; /* optional; the wire's to free */
    struct event readable, writable;
    bool ended;          /* `in` will get no more */
    bool broken;         /* and the end was not a proper one */
    bool deaf;           /* what is put in `out` is dropped */
    const char *failure; /* why TLS failed, or NULL */
};

/* Takes over FD. READY is called when wire_read or wire_write can get further than it did. */
void wire_open(struct wire *out, struct event_base *base, int fd, event_callback_fn ready, void *owner);
/* These two return whether anything has changed. */
bool wire_read(struct wire *wire);
bool wire_write(struct wire *wire);
/* Whether to put more in `out`. */
bool wire_has_room(const struct wire *wire);
/* Once `out` is empty: tells the peer that nothing more will come. */
void wire_finish(struct wire *wire);
/* Takes a wire that is not open, too. */
void wire_close(struct wire *wire);
