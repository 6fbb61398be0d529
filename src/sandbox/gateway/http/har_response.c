/* The response of a recording's entry: its head made fit to send, and whether its body is all there. */
#include "sandbox/gateway/http/har_reader.h"

#include <stdlib.h>

#include "lib/policy/http.h"

enum {
    SIZE_SLACK = 256,            /* for a text that was edited by hand */
    FIREFOX_BODY_LIMIT = 1000000 /* it keeps about this much of a body, and no mark says so */
};

static const char missing[] = "the recording lacks the body of this response; save it with its content";

static void add_header(struct head *head, struct arena *arena, const char *name, const char *text,
                       size_t length)
{
    for (; length && strchr(" \t", *text); length--)
        text++;
    const char *value = arena_copy_n(arena, text, length);
    if (http_is_header_value(value))
        LIST_ADD(arena, &head->headers, (struct variable){name, value});
}

/* Safari joins cookies with commas, which an Expires has too. Only a cookie's name is followed by "=". */
static size_t cookie_length(const char *text)
{
    const char *comma = text;
    while ((comma = strstr(comma, ", ")) && comma[2 + strcspn(comma + 2, "=;, ")] != '=')
        comma++;
    return comma ? (size_t)(comma - text) : strlen(text);
}

/* Browsers join the values of a repeated header with newlines. Each line stays a value of that NAME. */
static void add_values(struct head *head, struct har_reader *reader, const char *name, const char *text)
{
    bool by_commas = strcasecmp(name, "Set-Cookie") == 0 && strstr(reader->creator, "WebKit");
    do {
        size_t length = by_commas ? cookie_length(text) : strcspn(text, "\r\n");
        add_header(head, reader->arena, name, text, length);
        text += length;
        text += strspn(text, by_commas ? "," : "\r\n");
    } while (*text);
}

/* What cannot be a header is left out, such as HTTP/2's :status. */
static void read_headers(struct head *head, struct har_reader *reader, const json_t *headers)
{
    for (size_t i = 0; i < json_array_size(headers); i++) {
        const json_t *header = json_array_get(headers, i), *value = json_object_get(header, "value");
        if (!http_is_token(har_text(header, "name")))
            continue;
        const char *name = arena_copy(reader->arena, har_text(header, "name"));
        if (json_is_number(value))
            add_values(head, reader, name, arena_printf(reader->arena, "%.15g", json_number_value(value)));
        else if (json_is_string(value))
            add_values(head, reader, name, har_text(header, "value"));
    }
    head->chunked = head_get(head, "Transfer-Encoding") != NULL;
}

static void supply_header(struct head *head, struct arena *arena, const char *name, const char *value)
{
    if (*value && !head_get(head, name))
        add_header(head, arena, name, value, strlen(value));
}

/* HAR holds a body decompressed, but some programs keep it as it came. */
static bool is_compressed(const struct local_response *reply, const json_t *content)
{
    const char *coding = head_get(&reply->head, "Content-Encoding");
    if (json_is_true(json_object_get(content, "_compressed")))
        return true;
    if (coding && strcasecmp(coding, "zstd") == 0)
        return strncmp(reply->body, "\x28\xb5\x2f\xfd", 4) == 0;
    return coding && strcasestr(coding, "gzip") && strncmp(reply->body, "\x1f\x8b\x08", 3) == 0;
}

/* HAR holds text as Unicode, whatever the charset that it came in. */
static void relabel_as_utf8(struct head *head, struct arena *arena)
{
    const char *type = head_get(head, "Content-Type"), *charset = type ? strcasestr(type, "charset=") : NULL;
    if (charset && !strcasestr(charset, "utf-8"))
        head_set(
            head, arena, "Content-Type",
            arena_printf(arena, "%.*scharset=utf-8%s", (int)(charset - type), type, strchrnul(charset, ';')));
}

static bool is_ascii(const struct local_response *reply)
{
    for (size_t i = 0; i < reply->length; i++)
        if (reply->body[i] & 0x80)
            return false;
    return true;
}

static bool is_text_type(const char *type)
{
    return strcasestr(type, "text") || strcasestr(type, "json") || strcasestr(type, "xml") ||
           strcasestr(type, "script");
}

/* Programs also write a size of 0 for a body that they did not keep, so all else must agree with it. */
static bool is_surely_empty(const struct head *head, const struct har_body *body, const json_t *response)
{
    const char *length = head_get(head, "Content-Length");
    double size = har_number(json_object_get(response, "content"), "size");
    if (size > 0)
        return false;
    if (length && !head_get(head, "Content-Encoding"))
        return strtoull(length, NULL, 10) == 0;
    if (*har_text(response, "_error") || *har_text(response, "_failureText"))
        return false;
    if (!body->bytes && (length || head->chunked || head_get(head, "Content-Encoding")))
        return false;
    return (body->bytes || size == 0 || head->status == 205) && har_number(response, "bodySize") <= 0;
}

/* Why BODY is not the one that the response had, or NULL. Sizes are inexact: a charset can halve them. */
static const char *body_error(const struct har_reader *reader, const struct head *head,
                              const struct har_body *body, const json_t *response)
{
    const json_t *content = json_object_get(response, "content");
    double size = har_number(content, "size"), length = (double)body->length;
    if (body->error)
        return body->error;
    if (reader->is_own)
        return !body->bytes || (!body->length && size > 0) ? missing : NULL;
    if (!body->bytes || !body->length)
        return is_surely_empty(head, body, response) ? NULL : missing;
    if (*har_text(content, "_file"))
        return NULL;
    if (size > 2 * length + SIZE_SLACK ||
        (size > length + SIZE_SLACK && length >= FIREFOX_BODY_LIMIT && strstr(reader->creator, "Firefox")))
        return "the recording has only the start of this body, by its content.size";
    if (body->is_text && size != length && !is_text_type(har_text(content, "mimeType")) &&
        memmem(body->bytes, body->length, "\xef\xbf\xbd", 3))
        return "the recording has this binary body as text, which has lost bytes";
    return NULL;
}

static void read_body(struct replay_entry *out, struct har_reader *reader, const json_t *response)
{
    const json_t *content = json_object_get(response, "content");
    struct head *head = &out->reply.head;
    struct har_body body = har_read_body(reader, content);
    out->reply.body = body.bytes ? body.bytes : "";
    out->reply.length = body.length;
    /* Browsers do not read the body of a redirect. */
    bool redirects = head->status / 100 == 3 && head_get(head, "Location");
    if (!out->error && out->revalidates && !body.length)
        out->error = missing;
    if (!out->error && (out->revalidates || (head_has_body(head, out->method) && !redirects)))
        out->error = body_error(reader, head, &body, response);
    if (!is_compressed(&out->reply, content))
        head_remove(head, "Content-Encoding");
    if (reader->is_own)
        return;
    if (body.length && strchr(har_text(content, "mimeType"), '/'))
        supply_header(head, reader->arena, "Content-Type", har_text(content, "mimeType"));
    if (body.is_text && !is_ascii(&out->reply))
        relabel_as_utf8(head, reader->arena);
}

static const char *range_of(struct har_reader *reader, const json_t *request)
{
    struct head head = {0};
    read_headers(&head, reader, json_object_get(request, "headers"));
    const char *range = head_get(&head, "Range");
    return range ? range : "";
}

void har_read_response(struct replay_entry *out, struct har_reader *reader, const json_t *entry)
{
    const json_t *response = json_object_get(entry, "response");
    struct head *head = &out->reply.head;
    double status = har_number(response, "status");
    out->reply.cut = json_is_true(json_object_get(response, "_cut"));
    out->reply.reset = out->reply.cut && json_is_true(json_object_get(response, "_reset"));
    if (status == 0 && out->reply.cut) {
        head->reason = out->reply.body = "";
        return;
    }
    /* Browsers list a request that failed with the status 0 or -1, and an upgrade with 101. */
    if (status < 200 || status > 999) {
        out->unanswered = true;
        out->error = "the recording has this request, but it got no response";
        return;
    }
    const char *reason = har_text(response, "statusText");
    head->status = (unsigned)status;
    head->reason = http_is_header_value(reason) ? arena_copy(reader->arena, reason) : "";
    read_headers(head, reader, json_object_get(response, "headers"));
    /* These two answer what a browser had in its cache, which the tool may not have. */
    out->revalidates = head->status == 304 && !reader->is_own;
    if (head->status == 206 && !reader->is_own)
        out->range = range_of(reader, json_object_get(entry, "request"));
    if (head->status / 100 == 3)
        supply_header(head, reader->arena, "Location", har_text(response, "redirectURL"));
    read_body(out, reader, response);
}
