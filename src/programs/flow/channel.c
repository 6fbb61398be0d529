/* A connection that carries JSON, a message a line. */
#include "programs/flow/channel.h"

#include <ctype.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/rpc/wire.h"

static void take_line(struct channel *channel, struct evbuffer *input, size_t length)
{
    const char *line = (const char *)evbuffer_pullup(input, (ssize_t)length);
    size_t blanks = 0;
    while (blanks < length && isspace((unsigned char)line[blanks]))
        blanks++;
    json_error_t problem;
    AUTO_JSON json_t *message = wire_parse(line, length, &problem);
    evbuffer_drain(input, length);
    channel->searched = 0;
    if (blanks < length)
        channel->received(channel->owner, message, problem.text);
}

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
    while (has_owner(stream) && channel->searched < evbuffer_get_length(input)) {
        struct evbuffer_ptr from;
        evbuffer_ptr_set(input, &from, channel->searched, EVBUFFER_PTR_SET);
        ssize_t end = evbuffer_search_eol(input, &from, NULL, EVBUFFER_EOL_LF).pos;
        channel->searched = end < 0 ? evbuffer_get_length(input) : (size_t)end;
        if (channel->line_max && channel->searched > channel->line_max) {
            channel->received(channel->owner, NULL, "the line is longer than 16 MiB");
            channel_finish(channel);
            return;
        }
        if (end >= 0)
            take_line(channel, input, (size_t)end + 1);
    }
}

static void on_written(struct bufferevent *stream, void *owner)
{
    struct channel *channel = owner;
    if (channel->closing && !evbuffer_get_length(bufferevent_get_output(stream)))
        channel->ended(channel->owner, true);
}

static void on_condition(struct bufferevent *stream, short what, void *owner)
{
    struct channel *channel = owner;
    struct evbuffer *input = bufferevent_get_input(stream);
    /* A request may lack its last newline. An answer that does was cut off. */
    if (what & BEV_EVENT_READING && channel->line_max && evbuffer_get_length(input))
        take_line(channel, input, evbuffer_get_length(input));
    if (has_owner(stream))
        channel->ended(channel->owner, !(what & BEV_EVENT_READING && what & BEV_EVENT_EOF));
}

void channel_open(struct channel *channel, struct event_base *base, int fd)
{
    evutil_make_socket_nonblocking(fd);
    channel->stream = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    channel->searched = 0;
    channel->closing = false;
    bufferevent_setcb(channel->stream, on_input, on_written, on_condition, channel);
    bufferevent_enable(channel->stream, EV_READ);
}

/* Not text_add_json_line, which rounds numbers: a recorded value must come back as it was given. */
void channel_send(struct channel *channel, json_t *message)
{
    AUTO_FREE char *line = channel->stream ? json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
    json_decref(message);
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
}

void channel_finish(struct channel *channel)
{
    if (!channel->stream)
        return;
    channel->closing = true;
    bufferevent_disable(channel->stream, EV_READ);
    bufferevent_trigger(channel->stream, EV_WRITE, BEV_TRIG_DEFER_CALLBACKS);
}
