/* Sends an admitted request to its host, and the response back. Both stream, and at the same time. */
#include "sandbox/gateway/http/http_connection.h"

#include <openssl/ssl.h>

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

/* Many clients treat a 502 as a success, so the call's result gets a notice too. */
static void fail(struct http_connection *http, const char *why)
{
    failures_add_late(&http->account->failures, http->host, http->to.port, why);
    /* A body that only the end of the connection ends must not look whole. */
    http->tool.resets = http->exchange.answering;
    answer_error(http, 502, NULL, why);
}

void forward_start(struct http_connection *http)
{
    struct http_exchange *exchange = &http->exchange;
    struct arena *arena = &exchange->arena;
    if (!http_connection_open_remote(http)) {
        fail(http, "the gateway is out of descriptors or memory");
        return;
    }
    struct head head = head_for_next_hop(arena, exchange->head);
    if (!head_get(&head, "Host"))
        head_set(&head, arena, "Host", exchange->authority);
    if (exchange->request.upgrade)
        offer_upgrade(&head, arena, head_get(exchange->head, "Upgrade"));
    if (http->inspection->recorder.fd >= 0)
        head_set(&head, arena, "Accept-Encoding", "identity");
    secrets_inject(&exchange->replacers, arena, &head);
    /* With TLS, nothing of this is sent until the host's certificate has passed. */
    head_write(http->remote.out, &head);
    http_reader_start(http->responses, head.method);
    uplink_set_answered(&http->uplink, false);
    http->phase = HTTP_PHASE_FORWARDING;
}

static bool send_more(struct http_connection *http)
{
    struct http_exchange *exchange = &http->exchange;
    if (exchange->request_ended || !http_socket_has_room(&http->remote))
        return false;
    enum read_result result = exchange_read_body(http);
    if (result == READ_BODY || result == READ_END)
        body_write(http->remote.out, http->part, exchange->head->chunked, result == READ_END);
    return result != READ_NONE;
}

/* The request may go on: a host can answer first and read afterwards. WHOLE: the response came to its end. */
static void end_response(struct http_connection *http, bool whole)
{
    http->exchange.response_ended = true;
    http->exchange.whole = whole;
}

/* The host has closed or reset the connection too soon, and the tool is to see just that. */
static void pass_on_end(struct http_connection *http)
{
    struct har_capture *capture = &http->exchange.capture;
    http->tool.resets = capture->reset = http->remote.broken;
    http->tool.omits_close_notify |= http->remote.truncated;
    /* Clients try again when a connection that they kept turns out closed, and a replay may keep others. */
    capture->unanswered = !http->exchange.answering && !http->remote_has_answered;
    end_response(http, false);
}

static void give_up(struct http_connection *http)
{
    const struct http_socket *remote = &http->remote;
    struct arena *arena = &http->exchange.arena;
    const char *verify_error = remote->tls ? tls_verify_error(remote->tls) : NULL;
    const char *tls_failure = remote->failure;
    if (!tls_failure && remote->tls && !remote->broken && !SSL_is_init_finished(remote->tls))
        tls_failure = "it closed the connection";
    if (verify_error) {
        answer_refusal(http, 502, "network.ca_file",
                       arena_printf(arena,
                                    "the host's certificate was rejected (%s); name a private CA in "
                                    "network.ca_file, if the host has one",
                                    verify_error));
    } else if (tls_failure && !http->exchange.answering) {
        failures_add_late(&http->account->failures, http->host, http->to.port,
                          arena_printf(arena, "TLS with the host failed: %s", tls_failure));
        http->tool.resets = true;
        exchange_end(http, false);
    } else if (!http_reader_found_malformed(http->responses)) {
        pass_on_end(http);
    } else {
        fail(http,
             arena_printf(arena, "the host's response is malformed: %s", http_reader_error(http->responses)));
    }
}

static void pass_head(struct http_connection *http)
{
    struct http_exchange *exchange = &http->exchange;
    struct arena *arena = &exchange->arena;
    const struct head *given = http_reader_head(http->responses);
    struct head head = head_for_next_hop(arena, given);
    bool has_body = head_has_body(given, exchange->head->method);
    head.chunked = given->chunked && has_body && !exchange->head->is_http10;
    head.last = given->status >= 200 && (given->last || exchange->head->last);
    const char *protocol = head_get(given, "Upgrade");
    if (given->status == 101 && !(exchange->request.upgrade && protocol)) {
        fail(http, "the host switched protocols unasked");
        return;
    }
    if (given->status < 200 && ++exchange->interim_heads > INTERIM_HEADS_MAX) {
        fail(http, "the host sends interim responses without end");
        return;
    }
    if (given->status == 101)
        offer_upgrade(&head, arena, protocol);
    if (!secrets_mask(&exchange->replacers, arena, &head) && has_body) {
        answer_refusal(http, 502, "secrets", "the host compressed its response, which could hide a secret");
        return;
    }
    if (given->status >= 200 || !exchange->head->is_http10)
        head_write(http->tool.out, &head);
    if (given->status < 200)
        return;
    /* If the connection's end delimits the body, only close_notify proves it whole (RFC 9112, 9.8). */
    http->tool.omits_close_notify = has_body && !head.chunked && !head_get(&head, "Content-Length");
    exchange->answering = true;
    uplink_set_answered(&http->uplink, !http->tool_closed);
    exchange->chunked = head.chunked;
    exchange->last = head.last;
    exchange->capture.response = head;
    exchange->capture.answered_us = clock_now_us();
}

static void pass_body(struct http_connection *http, bool end)
{
    struct http_exchange *exchange = &http->exchange;
    unsigned status = http_reader_head(http->responses)->status;
    if (status == 101) {
        http->phase = HTTP_PHASE_TUNNEL;
    } else if (status < 200) {
        http_reader_start(http->responses, exchange->head->method);
    } else {
        replacer_stream(&exchange->replacers.mask, http->part, end);
        exchange_record(http, &exchange->capture.received);
        body_write(http->tool.out, http->part, exchange->chunked, end);
        http->remote_has_answered |= end;
        http->tool.omits_close_notify &=
            !end || (http->remote.truncated && !http_reader_head(http->responses)->chunked);
        if (end)
            end_response(http, true);
    }
}

static bool receive_more(struct http_connection *http)
{
    struct http_socket *remote = &http->remote;
    if (!http_socket_has_room(&http->tool))
        return false;
    enum read_result result =
        http_reader_next(http->responses, remote->in, remote->ended && !remote->broken, http->part);
    if (result == READ_HEAD)
        pass_head(http);
    else if (result == READ_BODY || result == READ_END)
        pass_body(http, result == READ_END);
    else if (result == READ_ERROR || remote->ended)
        give_up(http);
    else
        return false;
    return true;
}

/* The response has ended. So does the exchange, once the host has the whole request or will take no more. */
static bool finish_request(struct http_connection *http)
{
    struct http_exchange *exchange = &http->exchange;
    struct http_socket *tool = &http->tool, *remote = &http->remote;
    bool is_sent = exchange->request_ended && evbuffer_get_length(remote->out) == 0;
    if (is_sent || remote->drops_output || remote->broken) {
        /* The tool must not go on writing as if someone were reading. */
        tool->resets |= !is_sent;
        exchange->last |= !is_sent;
        exchange_end(http, exchange->whole);
        return true;
    }
    if (remote->ended || exchange->head->is_http10)
        http_socket_finish(tool);
    return false;
}

/* Without TLS, a client may close its half after its last request. */
static void pass_on_half_close(struct http_connection *http)
{
    const struct http_socket *tool = &http->tool;
    if (!tool->tls && tool->ended && !tool->broken && http->exchange.request_ended &&
        evbuffer_get_length(tool->in) == 0)
        http_socket_finish(&http->remote);
}

bool forward_step(struct http_connection *http)
{
    /* Once the host takes no more, the rest of the request stays with the tool, who will get a reset. */
    if (!http->remote.drops_output && send_more(http))
        return true;
    if (http->exchange.response_ended)
        return finish_request(http);
    pass_on_half_close(http);
    return receive_more(http);
}

/* PART is scratch. What may be the start of a secret is held back, even if the peer is waiting for it. */
static bool pass_raw(struct http_socket *from, struct http_socket *to, struct replacer *replacer,
                     struct evbuffer *part)
{
    bool waiting = evbuffer_get_length(from->in) > 0;
    if ((waiting && !http_socket_has_room(to)) || (!waiting && !from->ended))
        return false;
    evbuffer_add_buffer(part, from->in);
    replacer_stream(replacer, part, !waiting);
    body_write(to->out, part, false, false);
    to->omits_close_notify = from->truncated;
    if (!waiting && !from->broken)
        http_socket_finish(to);
    return waiting;
}

bool forward_tunnel_step(struct http_connection *http)
{
    struct http_socket *tool = &http->tool, *remote = &http->remote;
    if (pass_raw(tool, remote, &(struct replacer){0}, http->part) ||
        pass_raw(remote, tool, &http->exchange.replacers.mask, http->part))
        return true;
    if (!remote->ended || evbuffer_get_length(remote->in) || !(remote->broken || remote->unwritable))
        return false;
    tool->resets = true;
    exchange_end(http, false);
    return true;
}
