/* A connection that carries JSON, a message a line. */
#include "programs/flow/channel.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "lib/base/memory.h"

/* An owner may free its channel in a callback. The stream lasts until that returns, without its owner. */
static bool has_owner(struct bufferevent *stream)
{
    void *owner;
    bufferevent_getcb(stream, NULL, NULL, NULL, &owner);
    return owner;
}

static void on_input(struct bufferevent *stream, void *owner)
{
    struct channel *channel = owner;
    struct evbuffer *input = bufferevent_get_input(stream);
    while (has_owner(stream) && evbuffer_get_length(input)) {
        const char *bytes = (const char *)evbuffer_pullup(input, -1);
        evbuffer_drain(input, rpc_lines_add(&channel->lines, bytes, evbuffer_get_length(input)));
    }
}

static void on_written(struct bufferevent *stream, void *owner)
{
    struct channel *channel = owner;
    if (channel->closing && !evbuffer_get_length(bufferevent_get_output(stream)))
        channel->ended(channel->lines.owner, true);
}

static void on_condition(struct bufferevent *stream, short what, void *owner)
{
    struct channel *channel = owner;
    /* Only servers set `max`. A last request may lack its newline, but a reply without one was cut off. */
    if (what & BEV_EVENT_READING && channel->lines.max)
        rpc_lines_end(&channel->lines);
    if (has_owner(stream))
        channel->ended(channel->lines.owner, !(what & BEV_EVENT_READING && what & BEV_EVENT_EOF));
}

void channel_open(struct channel *channel, struct event_base *base, int fd)
{
    evutil_make_socket_nonblocking(fd);
    channel->stream = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(channel->stream, on_input, on_written, on_condition, channel);
    bufferevent_enable(channel->stream, EV_READ);
}

/* Not text_add_json_line, which rounds numbers: a recorded value must come back as it was given. */
void channel_send(struct channel *channel, const json_t *message)
{
    AUTO_FREE char *line = channel->stream ? json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
    if (!line)
        return;
    bufferevent_write(channel->stream, line, strlen(line));
    bufferevent_write(channel->stream, "\n", 1);
}

void channel_close(struct channel *channel)
{
    if (channel->stream)
        bufferevent_free(channel->stream);
    channel->stream = NULL;
    buffer_free(&channel->lines.partial);
}

void channel_finish(struct channel *channel)
{
    if (!channel->stream)
        return;
    channel->closing = true;
    bufferevent_disable(channel->stream, EV_READ);
    bufferevent_trigger(channel->stream, EV_WRITE, BEV_TRIG_DEFER_CALLBACKS);
}
