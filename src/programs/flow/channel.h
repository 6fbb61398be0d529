/* A connection that carries JSON, a message a line, and never blocks. */
#pragma once

#include <event2/event.h>

#include "lib/rpc/client.h"

/* A zeroed channel is closed. Set `lines` and `ended` before opening it. Either callback may free it. */
struct channel {
    struct rpc_lines lines;
    /* No more input will come. Unless BROKEN, the other side may still be reading. */
    void (*ended)(void *owner, bool broken);
    struct bufferevent *stream;
    bool closing;
};

/* Takes over FD. */
void channel_open(struct channel *channel, struct event_base *base, int fd);
/* These three do nothing to a closed channel. */
void channel_send(struct channel *channel, const json_t *message);
void channel_close(struct channel *channel);
/* Closes it once all has been written. */
void channel_finish(struct channel *channel);
