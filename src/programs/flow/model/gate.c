/* Holds each new connection back until it has shown the token. */
#include "programs/flow/model/gate.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "programs/flow/model/request.h"
#include "programs/flow/model/stream.h"

/* It holds a reference to its stream, since libevent does not tell when a connection ends. */
struct stranger {
    LIST_ENTRY(stranger) link;
    const struct gate *gate;
    struct bufferevent *stream;
    bool refused;
};

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *owner);

static void forget(struct stranger *stranger)
{
    LIST_REMOVE(stranger, link);
    evbuffer_remove_cb(bufferevent_get_input(stranger->stream), on_input, stranger);
    bufferevent_decref(stranger->stream);
    free(stranger);
}

/* The connection stays, and its input is dropped: closing it now could lose the answer to a reset. */
static void refuse(struct stranger *stranger)
{
    AUTO_JSON json_t *reply = message_error_reply(401, REQUEST_WRONG_TOKEN);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text,
                  "HTTP/1.1 401 Unauthorized\r\nConnection: close\r\nContent-Type: " MODEL_JSON_TYPE
                  "\r\nContent-Length: %zu\r\n\r\n%s",
                  json_string_length(json_object_get(reply, "body")), wire_text(reply, "body"));
    send(bufferevent_getfd(stranger->stream), text.data, text.length, MSG_NOSIGNAL);
    shutdown(bufferevent_getfd(stranger->stream), SHUT_WR);
    stranger->refused = true;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *owner)
{
    struct stranger *stranger = owner;
    size_t length = evbuffer_get_length(input);
    if (!change->n_added)
        return;
    if (!stranger->refused) {
        /* A head ends at an empty line, as an event does. */
        const char *bytes = (const char *)evbuffer_pullup(input, -1);
        size_t searched = change->orig_size > 2 ? change->orig_size - 2 : 0;
        size_t rest = stream_event_length(bytes + searched, length - searched);
        if (!rest && length <= GATE_HEAD_MAX)
            return;
        if (request_holds_token(bytes, rest ? searched + rest : length, stranger->gate->token)) {
            bufferevent_setwatermark(stranger->stream, EV_READ, 0, 0);
            forget(stranger);
            return;
        }
        refuse(stranger);
    }
    evbuffer_drain(input, length);
}

static void make_room(struct gate *gate)
{
    struct stranger *oldest = LIST_FIRST(&gate->strangers);
    for (size_t count = 1; oldest && count < GATE_STRANGERS_MAX; count++)
        oldest = LIST_NEXT(oldest, link);
    if (!oldest)
        return;
    bufferevent_trigger_event(oldest->stream, BEV_EVENT_READING | BEV_EVENT_EOF, 0);
    forget(oldest);
}

struct bufferevent *gate_make_stream(struct event_base *base, void *gate)
{
    make_room(gate);
    struct stranger *stranger = memory_alloc(sizeof *stranger);
    struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    *stranger = (struct stranger){.gate = gate, .stream = stream};
    LIST_INSERT_HEAD(&((struct gate *)gate)->strangers, stranger, link);
    bufferevent_incref(stream);
    bufferevent_setwatermark(stream, EV_READ, SIZE_MAX, 0);
    evbuffer_add_cb(bufferevent_get_input(stream), on_input, stranger);
    return stream;
}

void gate_close(struct gate *gate)
{
    for (struct stranger *stranger = LIST_FIRST(&gate->strangers), *next; stranger; stranger = next) {
        next = LIST_NEXT(stranger, link);
        forget(stranger);
    }
}
