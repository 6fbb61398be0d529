/* One side of an inspected connection: a socket, perhaps TLS on it, and a bounded buffer each way. */
#pragma once

#include <event2/buffer.h>
#include <openssl/types.h>
#include <stdbool.h>

#include "sandbox/gateway/events.h"

/* A zeroed side is not open. */
struct side {
    struct evbuffer *in, *out; /* NULL unless it is open */
    int fd;
    SSL *tls;       /* optional; the side's to free */
    size_t retried; /* the size of a write that has to wait: OpenSSL wants the same one again */
    struct event readable, writable;
    bool ended;            /* `in` will get no more */
    bool broken;           /* and the end was not a proper one */
    bool unannounced;      /* or it came without TLS's notice, so that anyone on the way may have caused it */
    bool curt;             /* side_finish is to send no such notice */
    bool resets;           /* the connection is to end in a reset, once the peer has all of `out` */
    bool deaf;             /* what is put in `out` is dropped */
    bool unwritable;       /* because a write has failed */
    const bool *was_reset; /* optional: whether the end of the stream stands for a reset */
    const char *failure;   /* why TLS failed, or NULL */
};

/* Takes over FD. READY is called when side_read or side_write can get further than it did. */
void side_open(struct side *out, struct event_base *base, int fd, event_callback_fn ready, void *owner);
/* These two return whether anything has changed. */
bool side_read(struct side *side);
bool side_write(struct side *side);
/* Whether to put more in `out`. */
bool side_has_room(const struct side *side);
/* Once `out` is empty: tells the peer that nothing more will come. */
void side_finish(struct side *side);
/* Takes a side that is not open, too. */
void side_close(struct side *side);
