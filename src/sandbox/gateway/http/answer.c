/* The responses that the gateway generates: errors, mocks and replays. */
#include "sandbox/gateway/http/http_connection.h"

#include <string.h>

#include "lib/base/text.h"

/* Writes the head that fits REPLY's body and the request, and returns whether the body is to follow. */
static bool send_head(struct http_connection *http, const struct local_response *reply, bool last)
{
    struct http_exchange *exchange = &http->exchange;
    const struct head *request = exchange->head;
    struct head head = head_for_next_hop(&exchange->arena, &reply->head);
    bool has_body = head_has_body(&head, request ? request->method : "GET");
    /* Without a reset, only a length or a coding can show that a body is cut. */
    bool is_unframed = reply->reset && !head.chunked && !head_get(&head, "Content-Length");
    head.chunked = exchange->chunked =
        has_body && request && !request->is_http10 && (head.chunked || (reply->cut && !reply->reset));
    head.last = exchange->last = last || is_unframed || !request || request->last;
    const char *length = arena_printf(&exchange->arena, "%zu", reply->length + reply->cut);
    const char *given = head_get(&head, "Content-Length");
    bool fits = head_count(&head, "Content-Length") == 1 && (!has_body || strcmp(given, length) == 0);
    if (head.chunked)
        head_remove(&head, "Content-Length");
    else if (!fits && !is_unframed && (has_body || reply->length))
        head_set(&head, &exchange->arena, "Content-Length", length);
    head_write(http->tool.out, &head);
    return has_body;
}

static void send_reply(struct http_connection *http, const struct local_response *reply)
{
    http->tool.resets = reply->reset;
    if (reply->head.status && send_head(http, reply, false)) {
        if (reply->length)
            evbuffer_add_reference(http->part, reply->body, reply->length, NULL, NULL);
        body_write(http->tool.out, http->part, http->exchange.chunked, !reply->cut);
    }
    exchange_end(http, !reply->cut);
}

static const char *label_of(const struct http_connection *http)
{
    return http->exchange.label ? http->exchange.label : http->target;
}

void answer_error(struct http_connection *http, unsigned status, const char *rule, const char *why)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "tooljail: %s ", rule ? "refused" : "could not pass on");
    text_add_printable(&text, label_of(http));
    if (rule)
        buffer_printf(&text, " (%s)", rule);
    buffer_printf(&text, ": %s\n", why);
    struct variable type = {"Content-Type", "text/plain; charset=utf-8"};
    struct local_response reply = {
        .head = {.status = status, .reason = head_usual_reason(status), .headers = {&type, 1}},
        .length = text.length};
    if (!http->exchange.answering && send_head(http, &reply, true))
        evbuffer_add(http->tool.out, text.data, text.length);
    exchange_end(http, false);
}

void answer_refusal(struct http_connection *http, unsigned status, const char *rule, const char *hint)
{
    reporter_request(&http->account->reporter, rule, label_of(http), hint);
    answer_error(http, status, rule, hint);
}

static void answer_from_mock(struct http_connection *http, const struct mock_reply *mock)
{
    const struct inspection *inspection = http->inspection;
    unsigned status = mock->status ? (unsigned)mock->status : 200;
    struct local_response reply = {
        .head = {.status = status, .reason = head_usual_reason(status), .headers = mock->headers},
        .body = mock->body,
        .length = mock->body ? strlen(mock->body) : 0};
    for (size_t i = 0; mock->file && i < inspection->bodies.count; i++) {
        if (strcmp(inspection->bodies.items[i].file, mock->file) == 0) {
            reply.body = inspection->bodies.items[i].bytes.data;
            reply.length = inspection->bodies.items[i].bytes.length;
        }
    }
    if (mock->drop)
        exchange_end(http, false);
    else
        send_reply(http, &reply);
}

void answer_locally(struct http_connection *http)
{
    const struct http_exchange *exchange = &http->exchange;
    if (exchange->mock) {
        answer_from_mock(http, exchange->mock);
        return;
    }
    const char *why;
    const struct local_response *reply =
        replay_find(&http->inspection->replay, exchange->head, exchange->url, exchange->sha256, &why);
    if (reply)
        send_reply(http, reply);
    else
        answer_refusal(http, 403, "--replay", why);
}
