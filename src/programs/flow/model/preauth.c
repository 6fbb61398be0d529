/* Keeps each new connection from the HTTP server until it has sent the token. */
#include "programs/flow/model/preauth.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "programs/flow/model/request.h"
#include "programs/flow/model/stream.h"

/* It holds a reference to its stream, since libevent does not tell when a connection ends. */
struct preauth_connection {
    LIST_ENTRY(preauth_connection) link;
    const struct preauth *preauth;
    struct bufferevent *stream;
    bool refused;
};

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *owner);

static void release(struct preauth_connection *client)
{
    LIST_REMOVE(client, link);
    evbuffer_remove_cb(bufferevent_get_input(client->stream), on_input, client);
    bufferevent_decref(client->stream);
    free(client);
}

/* The connection stays open, and its input is dropped: a close could send a RST that discards the 401. */
static void refuse(struct preauth_connection *client)
{
    AUTO_JSON json_t *reply = message_error_reply(401, REQUEST_WRONG_TOKEN);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text,
                  "HTTP/1.1 401 Unauthorized\r\nConnection: close\r\nContent-Type: " MODEL_JSON_TYPE
                  "\r\nContent-Length: %zu\r\n\r\n%s",
                  json_string_length(json_object_get(reply, "body")), member_text(reply, "body"));
    send(bufferevent_getfd(client->stream), text.data, text.length, MSG_NOSIGNAL);
    shutdown(bufferevent_getfd(client->stream), SHUT_WR);
    client->refused = true;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *owner)
{
    struct preauth_connection *client = owner;
    size_t length = evbuffer_get_length(input);
    if (!change->n_added)
        return;
    if (!client->refused) {
        /* A head ends at an empty line, as an event does. */
        const char *bytes = (const char *)evbuffer_pullup(input, -1);
        size_t searched = change->orig_size > 2 ? change->orig_size - 2 : 0;
        size_t rest = stream_event_length(bytes + searched, length - searched);
        if (!rest && length <= PREAUTH_HEAD_MAX)
            return;
        if (request_has_token(bytes, rest ? searched + rest : length, client->preauth->token)) {
            bufferevent_setwatermark(client->stream, EV_READ, 0, 0);
            release(client);
            return;
        }
        refuse(client);
    }
    evbuffer_drain(input, length);
}

static void evict_oldest(struct preauth *preauth)
{
    struct preauth_connection *oldest = LIST_FIRST(&preauth->connections);
    for (size_t count = 1; oldest && count < PREAUTH_CONNECTIONS_MAX; count++)
        oldest = LIST_NEXT(oldest, link);
    if (!oldest)
        return;
    bufferevent_trigger_event(oldest->stream, BEV_EVENT_READING | BEV_EVENT_EOF, 0);
    release(oldest);
}

struct bufferevent *preauth_make_stream(struct event_base *base, void *preauth)
{
    evict_oldest(preauth);
    struct preauth_connection *client = memory_alloc(sizeof *client);
    struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    *client = (struct preauth_connection){.preauth = preauth, .stream = stream};
    LIST_INSERT_HEAD(&((struct preauth *)preauth)->connections, client, link);
    bufferevent_incref(stream);
    bufferevent_setwatermark(stream, EV_READ, SIZE_MAX, 0);
    evbuffer_add_cb(bufferevent_get_input(stream), on_input, client);
    return stream;
}

void preauth_close(struct preauth *preauth)
{
    for (struct preauth_connection *client = LIST_FIRST(&preauth->connections), *next; client;
         client = next) {
        next = LIST_NEXT(client, link);
        release(client);
    }
}
