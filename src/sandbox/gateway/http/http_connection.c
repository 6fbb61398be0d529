/* The life of an inspected connection: its two sockets, and when it ends. */
#include "sandbox/gateway/http/http_connection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"

enum {
    LINGER_MS = 20,
    FIRST_BYTE_TIMEOUT_MS = 30000 /* a client that waits for the server to speak first would wait for ever */
};

void http_connection_wake(struct http_connection *http)
{
    /* A timer lets the other connections have their turn first, which an active event would not. */
    events_add_for(&http->turn, 0);
}

static void sniff(struct http_connection *http)
{
    uint8_t first = 0;
    if (recv(http->tool.fd, &first, sizeof first, MSG_PEEK) < 0 && errno == EAGAIN) {
        event_add(&http->tool.readable, NULL);
        return;
    }
    event_del(&http->timer);
    if (first == TLS_HANDSHAKE_RECORD)
        http->tool.tls = tls_accept(&http->inspection->tls, http->tool.fd, http->host);
    http->phase = first == TLS_HANDSHAKE_RECORD && !http->tool.tls ? HTTP_PHASE_CLOSING : HTTP_PHASE_IDLE;
}

static uint64_t length_of(const struct evbuffer *buffer)
{
    return buffer ? evbuffer_get_length(buffer) : 0;
}

static bool is_empty(const struct evbuffer *buffer)
{
    return length_of(buffer) == 0;
}

/* Old clients end a body with a line end that its length leaves out. */
static bool has_more_requests(const struct http_connection *http)
{
    return length_of(http->tool.in) > strlen("\r\n");
}

static uint64_t count_unsent(const void *owner)
{
    const struct http_connection *http = owner;
    uint64_t unread = length_of(http->tool.in) + tcp_unread(http->tool.fd);
    if (http->phase != HTTP_PHASE_FORWARDING && http->phase != HTTP_PHASE_TUNNEL)
        unread = 0;
    if (http->exchange.request_ended && unread <= strlen("\r\n"))
        unread = 0;
    return unread + length_of(http->remote.out);
}

static bool is_over(const struct http_connection *http)
{
    const struct http_socket *tool = &http->tool, *remote = &http->remote;
    if (http->phase == HTTP_PHASE_CLOSING) {
        if (!is_empty(tool->out) || !is_empty(remote->out))
            return false;
        /* A reset drops what the tool has yet to acknowledge. */
        if (tool->resets)
            return tcp_is_flushed(tool->fd, tool->drops_output);
        /* To close before the tool does would cause one. */
        return tool->ended;
    }
    /* Without TLS, a client may stop sending and still wait for its answer. */
    bool gone = tool->ended && (tool->broken || tool->drops_output || tool->tls);
    bool more_to_send =
        http->phase == HTTP_PHASE_FORWARDING && (!http->exchange.request_ended || has_more_requests(http));
    return gone && !more_to_send && is_empty(remote->out);
}

static void on_turn(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct http_connection *http = owner;
    if (http->phase == HTTP_PHASE_OPENING)
        sniff(http);
    if (http->phase == HTTP_PHASE_OPENING)
        return;
    bool changed = http_socket_read(&http->tool);
    changed |= http_socket_read(&http->remote);
    while (exchange_step(http))
        changed = true;
    changed |= http_socket_write(&http->remote);
    changed |= http_socket_write(&http->tool);
    if (http->phase == HTTP_PHASE_CLOSING) {
        /* A tool that broke off its request has still sent that much. */
        if (!http->tool.ended || is_empty(http->remote.out))
            http_connection_close_remote(http);
        evbuffer_drain(http->tool.in, evbuffer_get_length(http->tool.in));
        http_socket_finish(&http->tool);
    }
    if (changed)
        http_connection_wake(http);
    else if (is_over(http))
        http_connection_close(http);
    else if (http->tool.resets && is_empty(http->tool.out))
        events_add_for(&http->turn, LINGER_MS);
}

static void on_timer(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct http_connection *http = owner;
    if (http->phase == HTTP_PHASE_DELAYING) {
        answer_locally(http);
        http_connection_wake(http);
        return;
    }
    reporter_request(
        &http->account->reporter, "network.http", http->target,
        "the tool sent nothing, but here the gateway takes only HTTP, in which the client begins");
    http_connection_close(http);
}

void http_connection_start(struct inspection *inspection, struct connections *connections, int fd,
                           const struct tool_socket *socket, const char *host, bool may_leave)
{
    struct event_base *base = connections->relays.base;
    struct http_connection *http = memory_alloc(sizeof *http);
    *http = (struct http_connection){
        .inspection = inspection,
        .connections = connections,
        .account = accounts_use(&connections->accounts, socket->call),
        .socket = *socket,
        .to = socket->remote,
        .uplink = {.unsent = count_unsent, .owner = http, .started_us = clock_now_us()},
        .dialled = -1,
        .may_leave = may_leave,
        .requests = http_reader_create(),
        .responses = http_reader_create(),
        .part = evbuffer_new()};
    snprintf(http->host, sizeof http->host, "%s", host);
    host_with_port(http->target, host, http->to.port);
    http_socket_open(&http->tool, base, fd, on_turn, http);
    evtimer_assign(&http->turn, base, on_turn, http);
    evtimer_assign(&http->timer, base, on_timer, http);
    events_add_for(&http->timer, FIRST_BYTE_TIMEOUT_MS);
    LIST_INSERT_HEAD(&inspection->connections, http, link);
    connections->count++;
    if (connections_await(connections, socket))
        http->dialled = uplink_open(&http->uplink, connections, socket);
    http_connection_wake(http);
}

void http_connection_sweep(struct http_connection *http)
{
    struct connections *connections = http->connections;
    if (!http->tool_closed && !connections_tool_has_closed(connections, &http->socket))
        return;
    account_note_owing(http->account, http->uplink.started_us);
    /* A request that waits for a yes is still sent after its tool has closed the connection. */
    if (http->tool_closed || (http->phase == HTTP_PHASE_PENDING && !connections->draining))
        return;
    http->tool_closed = true;
    connections->closed++;
    /* Any byte would make the tool's kernel reset the connection, and drop what it has yet to send. */
    http->tool.drops_output = true;
    http_connection_wake(http);
}

void http_connection_close_remote(struct http_connection *http)
{
    uplink_close(&http->uplink, http->tool.broken || http->tool.unwritable);
    fd_close(&http->dialled);
    http_socket_close(&http->remote);
}

/* The server may have closed the idle connection during the tool's TLS handshake or an approval. */
static int take_uplink(struct http_connection *http)
{
    char byte;
    bool is_usable =
        http->dialled >= 0 && (http->uplink.was_reset || recv(http->dialled, &byte, 1, MSG_PEEK) != 0);
    if (is_usable)
        return fd_take(&http->dialled);
    http_connection_close_remote(http);
    return uplink_open(&http->uplink, http->connections, &http->socket);
}

bool http_connection_open_remote(struct http_connection *http)
{
    const char *name = http->exchange.named;
    if (http->remote.in && strcmp(name, http->remote_name) == 0)
        return true;
    int fd = take_uplink(http);
    if (fd < 0)
        return false;
    http_socket_open(&http->remote, http->connections->relays.base, fd, on_turn, http);
    http->remote.was_reset = &http->uplink.was_reset;
    snprintf(http->remote_name, sizeof http->remote_name, "%s", name);
    http->remote_has_answered = false;
    if (http->tool.tls)
        http->remote.tls = tls_connect(&http->inspection->tls, fd, name);
    return !http->tool.tls || http->remote.tls;
}

void http_connection_close(struct http_connection *http)
{
    if (http->tool.failure) {
        AUTO_ARENA struct arena arena = {0};
        reporter_request(&http->account->reporter, "network.http", http->target,
                         arena_printf(&arena,
                                      "TLS with the tool failed (%s); it must speak HTTP/1, and trust the "
                                      "certificates in $SSL_CERT_FILE",
                                      http->tool.failure));
    }
    exchange_end(http, false);
    pending_approval_cancel(&http->approval);
    event_del(&http->turn);
    event_del(&http->timer);
    http_connection_close_remote(http);
    http_socket_close(&http->tool);
    http_reader_free(http->requests);
    http_reader_free(http->responses);
    evbuffer_free(http->part);
    account_release(http->account);
    LIST_REMOVE(http, link);
    http->connections->count--;
    http->connections->closed -= http->tool_closed;
    free(http);
}
