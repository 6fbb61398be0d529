/* The life of an inspected connection: its two sides, and when it ends. */
#include "gateway/http/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    TLS_HANDSHAKE_RECORD = 22,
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

static bool is_empty(const struct evbuffer *buffer)
{
    return !buffer || evbuffer_get_length(buffer) == 0;
}

/* To close before the tool does would reset the connection, and with it an answer that it has yet to read. */
static bool is_over(const struct session *session)
{
    const struct side *tool = &session->tool, *far = &session->far;
    if (session->phase == PHASE_CLOSING)
        return tool->ended && is_empty(tool->out);
    bool draining = session->connections->draining;
    /* A dead jail is sent nothing, so a handshake would never finish. */
    if (draining && far->tls && !tls_is_established(far->tls))
        return true;
    /* Without TLS, a client may stop sending and still wait for its answer. */
    bool gone = tool->ended && (tool->broken || tool->deaf || tool->tls || draining);
    bool more_to_send = session->phase == PHASE_FORWARDING && !session->exchange.request_ended;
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
        side_close(&session->far);
        evbuffer_drain(session->tool.in, evbuffer_get_length(session->tool.in));
        side_finish(&session->tool);
    }
    if (changed)
        session_wake(session);
    else if (is_over(session))
        session_close(session);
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

void session_start(struct inspection *inspection, struct connections *connections, int fd, struct endpoint to,
                   const char *host, bool may_leave)
{
    struct event_base *base = connections->relays.base;
    struct session *session = memory_alloc(sizeof *session);
    *session = (struct session){.inspection = inspection,
                                .connections = connections,
                                .to = to,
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
    session_wake(session);
}

bool session_reach(struct session *session)
{
    const char *name = session->exchange.named;
    if (session->far.in && strcmp(name, session->far_name) == 0)
        return true;
    side_close(&session->far);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    side_open(&session->far, session->connections->relays.base, ends[0], on_turn, session);
    connections_add_inspected(session->connections, ends[1], session->to);
    snprintf(session->far_name, sizeof session->far_name, "%s", name);
    session->far_has_answered = false;
    if (session->tool.tls)
        session->far.tls = tls_connect(&session->inspection->tls, ends[0], name);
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
    side_close(&session->tool);
    side_close(&session->far);
    reader_free(session->requests);
    reader_free(session->responses);
    evbuffer_free(session->part);
    LIST_REMOVE(session, link);
    session->connections->count--;
    free(session);
}
