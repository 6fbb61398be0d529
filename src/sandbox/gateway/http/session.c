/* The life of an inspected connection: its two sides, and when it ends. */
#include "sandbox/gateway/http/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/fd.h"

enum {
    TLS_HANDSHAKE_RECORD = 22,
    SETTLE_MS = 20,
    SILENCE_LIMIT_MS = 30000 /* a client that waits for the server to speak first would wait for ever */
};

void session_wake(struct session *session)
{
    /* A timer lets the other connections have their turn first, which an active event would not. */
    events_add_for(&session->turn, 0);
}

static void report(const struct session *session, const char *hint)
{
    char target[HOST_PORT_SIZE];
    reporter_request(session->connections->reporter, "network.http",
                     host_with_port(target, session->host, session->to.port), hint);
}

static void sniff(struct session *session)
{
    uint8_t first = 0;
    if (recv(session->tool.fd, &first, sizeof first, MSG_PEEK) < 0 && errno == EAGAIN) {
        event_add(&session->tool.readable, NULL);
        return;
    }
    event_del(&session->timer);
    if (first == TLS_HANDSHAKE_RECORD)
        session->tool.tls = tls_accept(&session->inspection->tls, session->tool.fd, session->host);
    session->phase = first == TLS_HANDSHAKE_RECORD && !session->tool.tls ? PHASE_CLOSING : PHASE_IDLE;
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
static bool has_more_requests(const struct session *session)
{
    return length_of(session->tool.in) > strlen("\r\n");
}

static uint64_t count_unsent(const void *owner)
{
    const struct session *session = owner;
    uint64_t unread = length_of(session->tool.in) + tcp_unread(session->tool.fd);
    if (session->phase != PHASE_FORWARDING && session->phase != PHASE_TUNNEL)
        unread = 0;
    if (session->exchange.request_ended && unread <= strlen("\r\n"))
        unread = 0;
    return unread + length_of(session->far.out);
}

static bool is_over(const struct session *session)
{
    const struct side *tool = &session->tool, *far = &session->far;
    if (session->phase == PHASE_CLOSING) {
        if (!is_empty(tool->out) || !is_empty(far->out))
            return false;
        /* A reset drops what the tool has yet to acknowledge. */
        if (tool->resets)
            return tcp_is_settled(tool->fd, tool->deaf);
        /* To close before the tool does would cause one. */
        return tool->ended;
    }
    /* Without TLS, a client may stop sending and still wait for its answer. */
    bool gone = tool->ended && (tool->broken || tool->deaf || tool->tls);
    bool more_to_send = session->phase == PHASE_FORWARDING &&
                        (!session->exchange.request_ended || has_more_requests(session));
    return gone && !more_to_send && is_empty(far->out);
}

static void on_turn(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct session *session = owner;
    if (session->phase == PHASE_OPENING)
        sniff(session);
    if (session->phase == PHASE_OPENING)
        return;
    bool changed = side_read(&session->tool);
    changed |= side_read(&session->far);
    while (exchange_step(session))
        changed = true;
    changed |= side_write(&session->far);
    changed |= side_write(&session->tool);
    if (session->phase == PHASE_CLOSING) {
        /* A tool that broke off its request has still sent that much. */
        if (!session->tool.ended || is_empty(session->far.out))
            session_close_far(session);
        evbuffer_drain(session->tool.in, evbuffer_get_length(session->tool.in));
        side_finish(&session->tool);
    }
    if (changed)
        session_wake(session);
    else if (is_over(session))
        session_close(session);
    else if (session->tool.resets && is_empty(session->tool.out))
        events_add_for(&session->turn, SETTLE_MS);
}

static void on_timer(int fd, short events, void *owner)
{
    (void)fd, (void)events;
    struct session *session = owner;
    if (session->phase == PHASE_DELAYING) {
        answer_locally(session);
        session_wake(session);
        return;
    }
    report(session,
           "the tool sent nothing, but here the gateway takes only HTTP, in which the client begins");
    session_close(session);
}

void session_start(struct inspection *inspection, struct connections *connections, int fd,
                   const struct tool_socket *socket, const char *host, bool may_leave)
{
    struct event_base *base = connections->relays.base;
    struct session *session = memory_alloc(sizeof *session);
    *session = (struct session){.inspection = inspection,
                                .connections = connections,
                                .socket = *socket,
                                .to = socket->remote,
                                .uplink = {.unsent = count_unsent, .owner = session},
                                .dialled = -1,
                                .may_leave = may_leave,
                                .requests = reader_create(),
                                .responses = reader_create(),
                                .part = evbuffer_new()};
    snprintf(session->host, sizeof session->host, "%s", host);
    side_open(&session->tool, base, fd, on_turn, session);
    evtimer_assign(&session->turn, base, on_turn, session);
    evtimer_assign(&session->timer, base, on_timer, session);
    events_add_for(&session->timer, SILENCE_LIMIT_MS);
    LIST_INSERT_HEAD(&inspection->sessions, session, link);
    connections->count++;
    if (connections_await(connections, socket))
        session->dialled = uplink_open(&session->uplink, connections, socket);
    session_wake(session);
}

void session_sweep(struct session *session)
{
    struct connections *connections = session->connections;
    /* A request that waits for a yes is still sent after its tool has closed the connection. */
    if (session->tool_closed || (session->phase == PHASE_HELD && !connections->draining) ||
        !connections_tool_has_closed(connections, &session->socket))
        return;
    session->tool_closed = true;
    connections->closed++;
    /* Any byte would make the tool's kernel reset the connection, and drop what it has yet to send. */
    session->tool.deaf = true;
    session_wake(session);
}

void session_close_far(struct session *session)
{
    uplink_close(&session->uplink, session->tool.broken || session->tool.unwritable);
    fd_close(&session->dialled);
    side_close(&session->far);
}

/* Servers close a connection that stays silent, as this one has while the tool's TLS or a question took its
 * time. */
static int take_uplink(struct session *session)
{
    char byte;
    bool is_usable = session->dialled >= 0 &&
                     (session->uplink.was_reset || recv(session->dialled, &byte, 1, MSG_PEEK) != 0);
    if (is_usable)
        return fd_take(&session->dialled);
    session_close_far(session);
    return uplink_open(&session->uplink, session->connections, &session->socket);
}

bool session_reach(struct session *session)
{
    const char *name = session->exchange.named;
    if (session->far.in && strcmp(name, session->far_name) == 0)
        return true;
    int fd = take_uplink(session);
    if (fd < 0)
        return false;
    side_open(&session->far, session->connections->relays.base, fd, on_turn, session);
    session->far.was_reset = &session->uplink.was_reset;
    snprintf(session->far_name, sizeof session->far_name, "%s", name);
    session->far_has_answered = false;
    if (session->tool.tls)
        session->far.tls = tls_connect(&session->inspection->tls, fd, name);
    return !session->tool.tls || session->far.tls;
}

void session_close(struct session *session)
{
    if (session->tool.failure) {
        AUTO_ARENA struct arena arena = {0};
        report(session, arena_printf(&arena,
                                     "TLS with the tool failed (%s); it must speak HTTP/1, and trust the "
                                     "certificates in $SSL_CERT_FILE",
                                     session->tool.failure));
    }
    exchange_end(session, false);
    hold_cancel(&session->hold);
    event_del(&session->turn);
    event_del(&session->timer);
    session_close_far(session);
    side_close(&session->tool);
    reader_free(session->requests);
    reader_free(session->responses);
    evbuffer_free(session->part);
    LIST_REMOVE(session, link);
    session->connections->count--;
    session->connections->closed -= session->tool_closed;
    free(session);
}
