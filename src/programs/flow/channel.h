/* A connection that carries JSON, a message a line, and never blocks. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "lib/base/text.h"

enum {
    CHANNEL_REQUEST_MAX = 16 << 20 /* the longest line that the service takes */
};

/* A zeroed channel is closed. Set the last four fields before opening it. */
struct channel {
    struct bufferevent *stream;
    size_t searched; /* how far the input is known to have no line's end */
    bool closing;
    size_t line_max; /* or 0 */
    /* MESSAGE is NULL for a line that is not JSON or is too long, and PROBLEM says which. May free it. */
    void (*received)(void *owner, json_t *message, const char *problem);
    /* The peer will say no more. Unless BROKEN, it may still be listening. */
    void (*ended)(void *owner, bool broken);
    void *owner;
};

/* Takes over FD. */
void channel_open(struct channel *channel, struct event_base *base, int fd);
/* Frees MESSAGE. These three do nothing to a closed channel. */
void channel_send(struct channel *channel, json_t *message);
void channel_close(struct channel *channel);
/* Closes it once all has been written. */
void channel_finish(struct channel *channel);
