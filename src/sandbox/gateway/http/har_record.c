/* Writes a recording, one entry at a time, without credentials. */
#include "sandbox/gateway/http/har.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "sandbox/gateway/http/redact.h"

static const char opening[] = "{\"log\": {\"version\": \"1.2\", \"creator\": {\"name\": \"tooljail\", "
                              "\"version\": \"" TOOLJAIL_VERSION "\"}, \"entries\": [\n";
static const char closing[] = "]}}\n";

static int too_large(struct error *err)
{
    return error_set(err, 0, "--record: a recording holds at most %d MiB; record less in one call",
                     HAR_LIMIT >> 20);
}

static int write_at(int fd, const char *bytes, size_t length, size_t offset)
{
    for (ssize_t count; length; bytes += count, length -= (size_t)count, offset += (size_t)count)
        if ((count = pwrite(fd, bytes, length, (off_t)offset)) < 0)
            return -1;
    return 0;
}

/* TEXT goes over the closing brackets, and brings new ones. */
static int append(struct recorder *recorder, struct buffer *text, struct error *err)
{
    size_t length = text->length;
    buffer_add_text(text, closing);
    if (recorder->end + text->length > HAR_LIMIT)
        return too_large(err);
    if (write_at(recorder->fd, text->data, text->length, recorder->end) < 0)
        return error_set(err, errno, "--record: write the recording");
    recorder->end += length;
    return 0;
}

int recorder_start(struct recorder *recorder, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, opening);
    if (ftruncate(recorder->fd, 0) < 0)
        return error_set(err, errno, "--record: empty the recording");
    return append(recorder, &text, err);
}

int recorder_keep(struct recorder *recorder, struct buffer *body, struct evbuffer *part, struct error *err)
{
    size_t length = evbuffer_get_length(part);
    if (recorder->held + length > HAR_LIMIT)
        return too_large(err);
    recorder->held += length;
    buffer_add(body, evbuffer_pullup(part, -1), length);
    return 0;
}

static json_t *pair_json(json_t *name, json_t *value)
{
    return json_pack("{so so}", "name", name, "value", value);
}

static json_t *headers_json(const struct head *head)
{
    json_t *list = json_array();
    for (size_t i = 0; i < head->headers.count; i++)
        json_array_append_new(
            list, pair_json(text_json(head->headers.items[i].name), text_json(head->headers.items[i].value)));
    if (head->chunked && !head_get(head, "Transfer-Encoding"))
        json_array_append_new(list, pair_json(json_string("Transfer-Encoding"), json_string("chunked")));
    return list;
}

static json_t *query_json(const char *url)
{
    json_t *list = json_array();
    for (const char *at = strchrnul(url, '?'); *at && *++at; at += strcspn(at, "&")) {
        size_t name = strcspn(at, "=&");
        const char *value = at + name + (at[name] == '=');
        json_array_append_new(
            list, pair_json(text_json_n(at, name, NULL), text_json_n(value, strcspn(value, "&"), NULL)));
    }
    return list;
}

static json_t *header_json(const struct head *head, const char *name)
{
    const char *value = head_get(head, name);
    return text_json(value ? value : "");
}

/* ENCODING_KEY says that the text is base64. HAR has one only for responses. */
static json_t *body_json(const struct head *head, const struct buffer *body, const char *encoding_key)
{
    bool is_text = strlen(buffer_text(body)) == body->length;
    json_t *text = is_text ? text_json_n(buffer_text(body), body->length, &is_text) : NULL;
    if (!is_text) {
        json_decref(text);
        text = text_base64(body->data, body->length);
    }
    return json_pack("{so so ss*}", "mimeType", header_json(head, "Content-Type"), "text", text, encoding_key,
                     is_text ? NULL : "base64");
}

static struct head redacted_head(struct arena *arena, const struct head *head)
{
    struct head copy = *head;
    copy.headers = (struct variable_list){0};
    for (size_t i = 0; i < head->headers.count; i++) {
        struct variable header = head->headers.items[i];
        if (head->method)
            header.value = redact_request_header(arena, header.name, header.value);
        else
            header.value = redact_response_header(arena, header.name, header.value);
        LIST_ADD(arena, &copy.headers, header);
    }
    return copy;
}

static json_t *request_json(const struct har_capture *capture)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer sent = {0};
    const struct head redacted = redacted_head(&arena, capture->request), *head = &redacted;
    const char *url = redact_url(&arena, capture->url);
    redact_request_body(&sent, &capture->sent, head_get(head, "Content-Type"));
    bool has_text = capture->sent.length && capture->sent.length == capture->sent_length;
    return json_pack("{ss so ss s[] so so si sI so* ss*}", "method", head->method, "url", text_json(url),
                     "httpVersion", head->is_http10 ? "HTTP/1.0" : "HTTP/1.1", "cookies", "headers",
                     headers_json(head), "queryString", query_json(url), "headersSize", -1, "bodySize",
                     (json_int_t)capture->sent_length, "postData",
                     has_text ? body_json(head, &sent, "_encoding") : NULL, "_sha256", capture->sent_sha256);
}

static json_t *response_json(const struct har_capture *capture, bool whole)
{
    AUTO_ARENA struct arena arena = {0};
    const struct head redacted = redacted_head(&arena, &capture->response), *head = &redacted;
    json_int_t size = (json_int_t)capture->received.length;
    json_t *content = body_json(head, &capture->received, "encoding");
    json_object_set_new(content, "size", json_integer(size));
    /* HAR holds bodies decompressed. This one is as a server sent it that was asked not to compress. */
    if (head_get(head, "Content-Encoding"))
        json_object_set_new(content, "_compressed", json_true());
    return json_pack("{si so ss s[] so so so si sI so* so*}", "status", (int)head->status, "statusText",
                     text_json(head->reason), "httpVersion", "HTTP/1.1", "cookies", "headers",
                     headers_json(head), "content", content, "redirectURL", header_json(head, "Location"),
                     "headersSize", -1, "bodySize", size, "_cut", whole ? NULL : json_true(), "_reset",
                     capture->reset ? json_true() : NULL);
}

static int write_entry(struct recorder *recorder, const struct har_capture *capture, bool whole,
                       struct error *err)
{
    char started[TIMESTAMP_SIZE];
    json_int_t wait = (json_int_t)(capture->answered_us - capture->started_us) / 1000;
    json_int_t receive = (json_int_t)(clock_now_us() - capture->answered_us) / 1000;
    AUTO_JSON json_t *entry = json_pack(
        "{ss sI so so s{} s{si sI sI}}", "startedDateTime", clock_format(started, capture->started_unix_ms),
        "time", wait + receive, "request", request_json(capture), "response", response_json(capture, whole),
        "cache", "timings", "send", 0, "wait", wait, "receive", receive);
    if (!entry)
        return error_set(err, ENOMEM, "--record");
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, recorder->end > strlen(opening) ? "," : "");
    text_add_json_line(&text, entry);
    return append(recorder, &text, err);
}

int recorder_finish(struct recorder *recorder, struct har_capture *capture, bool whole, struct error *err)
{
    if (capture->unanswered) {
        capture->response.reason = "";
        capture->answered_us = clock_now_us();
    }
    int result =
        capture->response.status || capture->unanswered ? write_entry(recorder, capture, whole, err) : 0;
    recorder->held -= capture->sent.length + capture->received.length;
    buffer_free(&capture->sent);
    buffer_free(&capture->received);
    *capture = (struct har_capture){0};
    return result;
}
