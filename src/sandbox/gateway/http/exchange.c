/* Takes the requests of a connection one at a time, each from its head to the end of its response. */
#include "sandbox/gateway/http/http_connection.h"

#include <openssl/evp.h>

#include "lib/base/clock.h"

/* A recording with a gap would pass for a whole one, so a failure to record ends the call. */
void exchange_record(struct http_connection *http, struct buffer *body)
{
    struct recorder *recorder = &http->inspection->recorder;
    struct error err;
    if (recorder->fd >= 0 && recorder_keep(recorder, body, http->part, &err) < 0)
        reporter_end(&http->account->reporter, &err);
}

void exchange_end(struct http_connection *http, bool whole)
{
    struct http_exchange *exchange = &http->exchange;
    struct recorder *recorder = &http->inspection->recorder;
    struct error err;
    if (recorder->fd >= 0 && recorder_finish(recorder, &exchange->capture, whole, &err) < 0)
        reporter_end(&http->account->reporter, &err);
    http->phase = whole && exchange->request_ended && !exchange->last ? HTTP_PHASE_IDLE : HTTP_PHASE_CLOSING;
    evbuffer_drain(http->part, evbuffer_get_length(http->part));
    EVP_MD_CTX_free(exchange->digest);
    arena_free(&exchange->arena);
    *exchange = (struct http_exchange){0};
    http_reader_start(http->requests, NULL);
}

static void digest_body(struct http_connection *http)
{
    struct http_exchange *exchange = &http->exchange;
    size_t length = evbuffer_get_length(http->part);
    EVP_DigestUpdate(exchange->digest, evbuffer_pullup(http->part, -1), length);
    exchange->capture.sent_length += length;
    if (exchange->capture.sent_length <= HAR_REQUEST_TEXT_LIMIT)
        exchange_record(http, &exchange->capture.sent);
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (exchange->request_ended && EVP_DigestFinal_ex(exchange->digest, digest, NULL)) {
        har_format_hash(exchange->sha256, digest);
        exchange->capture.sent_sha256 = exchange->sha256;
    }
}

/* A truncated request means that the tool gave up, which is no violation. */
static enum read_result read_request(struct http_connection *http)
{
    struct http_socket *tool = &http->tool;
    enum read_result result = http_reader_next(http->requests, tool->in, false, http->part);
    if (result == READ_NONE && tool->ended) {
        exchange_end(http, false);
        return READ_ERROR;
    }
    if (result == READ_ERROR)
        answer_refusal(http, 400, "network.http",
                       arena_printf(&http->exchange.arena,
                                    "here the gateway takes only well-formed HTTP/1 requests, and found: %s",
                                    http_reader_error(http->requests)));
    return result;
}

enum read_result exchange_read_body(struct http_connection *http)
{
    struct http_exchange *exchange = &http->exchange;
    enum read_result result = read_request(http);
    if (result == READ_NONE || result == READ_ERROR)
        return result;
    exchange->request_ended = result == READ_END;
    replacer_stream(&exchange->replacers.detect, http->part, exchange->request_ended);
    if (exchange->replacers.detect.found) {
        answer_refusal(http, 403, "secrets",
                       secrets_hint(&exchange->arena, exchange->replacers.detect.found));
        return READ_ERROR;
    }
    if (exchange->digest)
        digest_body(http);
    return result;
}

static void begin_capture(struct http_exchange *exchange)
{
    exchange->capture = (struct har_capture){.started_unix_ms = clock_unix_ms(),
                                             .started_us = clock_now_us(),
                                             .url = exchange->url,
                                             .request = exchange->head};
    exchange->digest = EVP_MD_CTX_new();
    if (exchange->digest)
        EVP_DigestInit_ex(exchange->digest, EVP_sha256(), NULL);
}

/* The request has been admitted. A mock comes first, then a replay, and only then the network. */
static void dispatch(struct http_connection *http)
{
    struct inspection *inspection = http->inspection;
    struct http_exchange *exchange = &http->exchange;
    const struct network_policy *policy = &inspection->policy.network;
    const struct mock *mock = http_find_mock(policy, &exchange->request);
    if (!mock && !http->may_leave) {
        answer_refusal(http, 403, "network.mocks", "no mock matches it, and network.allow lacks its host");
        return;
    }
    if (mock)
        exchange->mock = http_mock_reply(mock, inspection->mock_turns[mock - policy->mocks.items]++);
    else if (inspection->inspector.offline || inspection->recorder.fd >= 0)
        begin_capture(exchange);
    if (!mock && !inspection->inspector.offline) {
        forward_start(http);
        return;
    }
    if (head_get(exchange->head, "Expect") && !exchange->head->is_http10)
        head_write(http->tool.out, &(struct head){.status = 100, .reason = "Continue"});
    http->phase = HTTP_PHASE_DISCARDING;
}

static void on_answer(void *owner, bool allow)
{
    struct http_connection *http = owner;
    if (allow)
        dispatch(http);
    else
        answer_error(http, 403, "network.http", "it needs a yes, and got none");
    http_connection_wake(http);
}

static bool await_request(struct http_connection *http)
{
    /* The tool then sees what it would without the gateway: an idle connection that the host has closed. */
    if (http->remote.in && (http->remote.ended || evbuffer_get_length(http->remote.in))) {
        bool was_reset = http->remote.broken;
        http_connection_close_remote(http);
        if (evbuffer_get_length(http->tool.in) == 0) {
            http->tool.resets = was_reset;
            exchange_end(http, false);
            return true;
        }
    }
    if (!http_socket_has_room(&http->tool))
        return false;
    enum read_result result = read_request(http);
    if (result == READ_HEAD && admit_request(http, on_answer))
        dispatch(http);
    return result != READ_NONE;
}

static bool discard_body(struct http_connection *http)
{
    enum read_result result = exchange_read_body(http);
    const struct mock_reply *mock = http->exchange.mock;
    evbuffer_drain(http->part, evbuffer_get_length(http->part));
    if (result == READ_END && mock && mock->delay_ms) {
        http->phase = HTTP_PHASE_DELAYING;
        events_add_for(&http->timer, (long)mock->delay_ms);
    } else if (result == READ_END) {
        answer_locally(http);
    }
    return result != READ_NONE;
}

bool exchange_step(struct http_connection *http)
{
    switch (http->phase) {
    case HTTP_PHASE_IDLE:
        return await_request(http);
    case HTTP_PHASE_FORWARDING:
        return forward_step(http);
    case HTTP_PHASE_DISCARDING:
        return discard_body(http);
    case HTTP_PHASE_TUNNEL:
        return forward_tunnel_step(http);
    default:
        return false;
    }
}
