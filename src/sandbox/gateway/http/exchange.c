/* Takes the requests of a connection one at a time, each from its head to the end of its response. */
#include "sandbox/gateway/http/session.h"

#include <openssl/evp.h>

#include "lib/base/clock.h"

/* A recording with a gap would pass for a whole one, so a failure to record ends the call. */
void exchange_record(struct session *session, struct buffer *body)
{
    struct recorder *recorder = &session->inspection->recorder;
    struct error err;
    if (recorder->fd >= 0 && recorder_keep(recorder, body, session->part, &err) < 0)
        reporter_end(session->connections->reporter, &err);
}

void exchange_end(struct session *session, bool whole)
{
    struct exchange *exchange = &session->exchange;
    struct recorder *recorder = &session->inspection->recorder;
    struct error err;
    if (recorder->fd >= 0 && recorder_finish(recorder, &exchange->take, whole, &err) < 0)
        reporter_end(session->connections->reporter, &err);
    session->phase = whole && exchange->request_ended && !exchange->last ? PHASE_IDLE : PHASE_CLOSING;
    evbuffer_drain(session->part, evbuffer_get_length(session->part));
    EVP_MD_CTX_free(exchange->digest);
    arena_free(&exchange->arena);
    *exchange = (struct exchange){0};
    reader_start(session->requests, NULL);
}

static void digest_body(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    size_t length = evbuffer_get_length(session->part);
    EVP_DigestUpdate(exchange->digest, evbuffer_pullup(session->part, -1), length);
    exchange->take.sent_length += length;
    if (exchange->take.sent_length <= HAR_REQUEST_TEXT_LIMIT)
        exchange_record(session, &exchange->take.sent);
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (exchange->request_ended && EVP_DigestFinal_ex(exchange->digest, digest, NULL)) {
        har_format_hash(exchange->sha256, digest);
        exchange->take.sent_sha256 = exchange->sha256;
    }
}

/* Bytes that stop short are a tool that gave up, which is no violation. */
static enum piece read_request(struct session *session)
{
    struct side *tool = &session->tool;
    enum piece piece = reader_next(session->requests, tool->in, false, session->part);
    if (piece == PIECE_NONE && tool->ended) {
        exchange_end(session, false);
        return PIECE_BAD;
    }
    if (piece == PIECE_BAD)
        answer_refusal(session, 400, "network.http",
                       arena_printf(&session->exchange.arena,
                                    "here the gateway takes only well-formed HTTP/1 requests, and found: %s",
                                    reader_fault(session->requests)));
    return piece;
}

enum piece exchange_read_body(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    enum piece piece = read_request(session);
    if (piece == PIECE_NONE || piece == PIECE_BAD)
        return piece;
    exchange->request_ended = piece == PIECE_END;
    swap_stream(&exchange->swaps.watch, session->part, exchange->request_ended);
    if (exchange->swaps.watch.found) {
        answer_refusal(session, 403, "secrets", secrets_hint(&exchange->arena, exchange->swaps.watch.found));
        return PIECE_BAD;
    }
    if (exchange->digest)
        digest_body(session);
    return piece;
}

static void begin_take(struct exchange *exchange)
{
    exchange->take = (struct take){.started_unix_ms = clock_unix_ms(),
                                   .started_us = clock_now_us(),
                                   .url = exchange->url,
                                   .request = exchange->head};
    exchange->digest = EVP_MD_CTX_new();
    if (exchange->digest)
        EVP_DigestInit_ex(exchange->digest, EVP_sha256(), NULL);
}

/* The request has been admitted. A mock comes first, then a replay, and only then the network. */
static void dispatch(struct session *session)
{
    struct inspection *inspection = session->inspection;
    struct exchange *exchange = &session->exchange;
    const struct network_policy *policy = &inspection->policy.network;
    const struct mock *mock = http_find_mock(policy, &exchange->request);
    if (!mock && !session->may_leave) {
        answer_refusal(session, 403, "network.mocks", "no mock matches it, and network.allow lacks its host");
        return;
    }
    if (mock)
        exchange->mock = http_mock_reply(mock, inspection->mock_turns[mock - policy->mocks.items]++);
    else if (inspection->inspector.offline || inspection->recorder.fd >= 0)
        begin_take(exchange);
    if (!mock && !inspection->inspector.offline) {
        forward_start(session);
        return;
    }
    if (head_get(exchange->head, "Expect") && !exchange->head->old)
        head_write(session->tool.out, &(struct head){.status = 100, .reason = "Continue"});
    session->phase = PHASE_ABSORBING;
}

static void on_answer(void *owner, bool allow)
{
    struct session *session = owner;
    if (allow)
        dispatch(session);
    else
        answer_error(session, 403, "network.http", "it needs a yes, and got none");
    session_wake(session);
}

static bool await_request(struct session *session)
{
    /* The tool then sees what it would without the gateway: an idle connection that the host has closed. */
    if (session->far.in && (session->far.ended || evbuffer_get_length(session->far.in))) {
        bool was_reset = session->far.broken;
        session_close_far(session);
        if (evbuffer_get_length(session->tool.in) == 0) {
            session->tool.resets = was_reset;
            exchange_end(session, false);
            return true;
        }
    }
    if (!side_has_room(&session->tool))
        return false;
    enum piece piece = read_request(session);
    if (piece == PIECE_HEAD && admit_request(session, on_answer))
        dispatch(session);
    return piece != PIECE_NONE;
}

static bool absorb(struct session *session)
{
    enum piece piece = exchange_read_body(session);
    const struct mock_reply *mock = session->exchange.mock;
    evbuffer_drain(session->part, evbuffer_get_length(session->part));
    if (piece == PIECE_END && mock && mock->delay_ms) {
        session->phase = PHASE_DELAYING;
        events_add_for(&session->timer, (long)mock->delay_ms);
    } else if (piece == PIECE_END) {
        answer_locally(session);
    }
    return piece != PIECE_NONE;
}

bool exchange_step(struct session *session)
{
    switch (session->phase) {
    case PHASE_IDLE:
        return await_request(session);
    case PHASE_FORWARDING:
        return forward_step(session);
    case PHASE_ABSORBING:
        return absorb(session);
    case PHASE_TUNNEL:
        return forward_tunnel_step(session);
    default:
        return false;
    }
}
