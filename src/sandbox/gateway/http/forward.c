/* Sends an admitted request to its host, and the response back. Both stream, and at the same time. */
#include "sandbox/gateway/http/session.h"

#include "lib/base/clock.h"

enum {
    INTERIM_HEADS_MAX = 32
};

static void offer_upgrade(struct head *head, struct arena *arena, const char *protocol)
{
    head_set(head, arena, "Connection", "Upgrade");
    head_set(head, arena, "Upgrade", protocol);
    head->last = false;
}

/* To many clients a 502 is a success, so the result says it too. */
static void fail(struct session *session, const char *why)
{
    failures_add_late(&session->connections->failures, session->host, session->to.port, why);
    /* A body that only the end of the connection ends must not look whole. */
    session->tool.resets = session->exchange.answering;
    answer_error(session, 502, NULL, why);
}

void forward_start(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    struct arena *arena = &exchange->arena;
    if (!session_reach(session)) {
        fail(session, "the gateway is out of descriptors or memory");
        return;
    }
    struct head head = head_for_next_hop(arena, exchange->head);
    if (!head_get(&head, "Host"))
        head_set(&head, arena, "Host", exchange->authority);
    if (exchange->request.upgrade)
        offer_upgrade(&head, arena, head_get(exchange->head, "Upgrade"));
    if (session->inspection->recorder.fd >= 0)
        head_set(&head, arena, "Accept-Encoding", "identity");
    secrets_fill(&exchange->swaps, arena, &head);
    /* With TLS, nothing of this is sent until the host's certificate has passed. */
    head_write(session->far.out, &head);
    reader_start(session->responses, head.method);
    uplink_set_answered(&session->uplink, false);
    session->phase = PHASE_FORWARDING;
}

static bool send_more(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    if (exchange->request_ended || !side_has_room(&session->far))
        return false;
    enum piece piece = exchange_read_body(session);
    if (piece == PIECE_BODY || piece == PIECE_END)
        body_write(session->far.out, session->part, exchange->head->chunked, piece == PIECE_END);
    return piece != PIECE_NONE;
}

/* The request may go on: a host can answer first and read afterwards. WHOLE: the response came to its end. */
static void end_response(struct session *session, bool whole)
{
    session->exchange.response_ended = true;
    session->exchange.whole = whole;
}

/* The host has closed or reset the connection too soon, and the tool is to see just that. */
static void pass_on_end(struct session *session)
{
    struct take *take = &session->exchange.take;
    session->tool.resets = take->reset = session->far.broken;
    session->tool.curt |= session->far.unannounced;
    /* Clients try again when a connection that they kept turns out closed, and a replay may keep others. */
    take->unanswered = !session->exchange.answering && !session->far_has_answered;
    end_response(session, false);
}

static void give_up(struct session *session, const char *fault)
{
    const struct side *far = &session->far;
    struct arena *arena = &session->exchange.arena;
    const char *distrust = far->tls ? tls_distrust(far->tls) : NULL;
    const char *tls_failure = far->failure;
    if (!tls_failure && far->tls && !far->broken && !SSL_is_init_finished(far->tls))
        tls_failure = "it closed the connection";
    if (distrust) {
        answer_refusal(session, 502, "network.ca_file",
                       arena_printf(arena,
                                    "the host's certificate was rejected (%s); name a private CA in "
                                    "network.ca_file, if the host has one",
                                    distrust));
    } else if (tls_failure && !session->exchange.answering) {
        failures_add_late(&session->connections->failures, session->host, session->to.port,
                          arena_printf(arena, "TLS with the host failed: %s", tls_failure));
        session->tool.resets = true;
        exchange_end(session, false);
    } else if (!reader_found_malformed(session->responses)) {
        pass_on_end(session);
    } else {
        fail(session, arena_printf(arena, "the host's response is malformed: %s", fault));
    }
}

static void pass_head(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    struct arena *arena = &exchange->arena;
    const struct head *given = reader_head(session->responses);
    struct head head = head_for_next_hop(arena, given);
    bool has_body = head_has_body(given, exchange->head->method);
    head.chunked = given->chunked && has_body && !exchange->head->old;
    head.last = given->status >= 200 && (given->last || exchange->head->last);
    const char *protocol = head_get(given, "Upgrade");
    if (given->status == 101 && !(exchange->request.upgrade && protocol)) {
        fail(session, "the host switched protocols unasked");
        return;
    }
    if (given->status < 200 && ++exchange->interim_heads > INTERIM_HEADS_MAX) {
        fail(session, "the host sends interim responses without end");
        return;
    }
    if (given->status == 101)
        offer_upgrade(&head, arena, protocol);
    if (!secrets_mask(&exchange->swaps, arena, &head) && has_body) {
        answer_refusal(session, 502, "secrets",
                       "the host compressed its response, which could hide a secret");
        return;
    }
    if (given->status >= 200 || !exchange->head->old)
        head_write(session->tool.out, &head);
    if (given->status < 200)
        return;
    /* Where only the end of the connection ends the body, TLS's notice is what vouches for it (RFC
     * 9112, 9.8). */
    session->tool.curt = has_body && !head.chunked && !head_get(&head, "Content-Length");
    exchange->answering = true;
    uplink_set_answered(&session->uplink, !session->tool_closed);
    exchange->chunked = head.chunked;
    exchange->last = head.last;
    exchange->take.response = head;
    exchange->take.answered_us = clock_now_us();
}

static void pass_body(struct session *session, bool end)
{
    struct exchange *exchange = &session->exchange;
    unsigned status = reader_head(session->responses)->status;
    if (status == 101) {
        session->phase = PHASE_TUNNEL;
    } else if (status < 200) {
        reader_start(session->responses, exchange->head->method);
    } else {
        swap_stream(&exchange->swaps.mask, session->part, end);
        exchange_record(session, &exchange->take.received);
        body_write(session->tool.out, session->part, exchange->chunked, end);
        session->far_has_answered |= end;
        session->tool.curt &= !end || (session->far.unannounced && !reader_head(session->responses)->chunked);
        if (end)
            end_response(session, true);
    }
}

static bool receive_more(struct session *session)
{
    struct side *far = &session->far;
    if (!side_has_room(&session->tool))
        return false;
    enum piece piece = reader_next(session->responses, far->in, far->ended && !far->broken, session->part);
    if (piece == PIECE_HEAD)
        pass_head(session);
    else if (piece == PIECE_BODY || piece == PIECE_END)
        pass_body(session, piece == PIECE_END);
    else if (piece == PIECE_BAD || far->ended)
        give_up(session, reader_fault(session->responses));
    else
        return false;
    return true;
}

/* The response has ended. So does the exchange, once the host has the whole request or will take no more. */
static bool finish_request(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    struct side *tool = &session->tool, *far = &session->far;
    bool is_sent = exchange->request_ended && evbuffer_get_length(far->out) == 0;
    if (is_sent || far->deaf || far->broken) {
        /* The tool must not go on writing as if someone were reading. */
        tool->resets |= !is_sent;
        exchange->last |= !is_sent;
        exchange_end(session, exchange->whole);
        return true;
    }
    if (far->ended || exchange->head->old)
        side_finish(tool);
    return false;
}

/* Without TLS, a client may close its half after its last request. */
static void pass_on_half_close(struct session *session)
{
    const struct side *tool = &session->tool;
    if (!tool->tls && tool->ended && !tool->broken && session->exchange.request_ended &&
        evbuffer_get_length(tool->in) == 0)
        side_finish(&session->far);
}

bool forward_step(struct session *session)
{
    /* Once the host takes no more, the rest of the request stays with the tool, who will get a reset. */
    if (!session->far.deaf && send_more(session))
        return true;
    if (session->exchange.response_ended)
        return finish_request(session);
    pass_on_half_close(session);
    return receive_more(session);
}

/* PART is scratch. What may be the start of a secret is held back, even if the peer is waiting for it. */
static bool pass_raw(struct side *from, struct side *to, struct swap *swap, struct evbuffer *part)
{
    bool waiting = evbuffer_get_length(from->in) > 0;
    if ((waiting && !side_has_room(to)) || (!waiting && !from->ended))
        return false;
    evbuffer_add_buffer(part, from->in);
    swap_stream(swap, part, !waiting);
    body_write(to->out, part, false, false);
    to->curt = from->unannounced;
    if (!waiting && !from->broken)
        side_finish(to);
    return waiting;
}

bool forward_tunnel_step(struct session *session)
{
    struct side *tool = &session->tool, *far = &session->far;
    if (pass_raw(tool, far, &(struct swap){0}, session->part) ||
        pass_raw(far, tool, &session->exchange.swaps.mask, session->part))
        return true;
    if (!far->ended || evbuffer_get_length(far->in) || !(far->broken || far->unwritable))
        return false;
    tool->resets = true;
    exchange_end(session, false);
    return true;
}
