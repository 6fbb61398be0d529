/* Plain HTTP through an HTTP proxy, without a tunnel. */
#include "sandbox/gateway/proxied_http.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "sandbox/gateway/tunnel.h"

enum {
    METHOD_LIMIT = 20,
    STATUS_AT = sizeof "HTTP/1.1",
    ESCAPE_LENGTH = 3 /* %2B */
};

static bool is_visible(struct span text)
{
    for (size_t i = 0; i < text.length; i++)
        if ((unsigned char)text.at[i] <= ' ' || text.at[i] == '\177')
            return false;
    return true;
}

bool proxied_http_fits(const uint8_t *bytes, size_t length)
{
    struct span text = {(const char *)bytes, length}, header, name, value;
    struct request_line line;
    if (request_line_take(&line, &text) != REQUEST_LINE_WHOLE || line.method.at != (const char *)bytes ||
        line.method.length > METHOD_LIMIT || !span_starts_in(line.target, "/") || !is_visible(line.target) ||
        !(span_is(line.version, "HTTP/1.1") || span_is(line.version, "HTTP/1.0")))
        return false;
    /* A proxy may answer TRACE itself, with the request and its password. */
    if (span_is(line.method, "TRACE") || span_is(line.method, "TRACK") || span_is(line.method, "CONNECT"))
        return false;
    while (span_take_line(&header, &text)) {
        if (!header.length)
            return true;
        /* h2c is only an offer, which Java makes unasked. */
        if (!request_line_split_header(&name, &value, header) ||
            (span_is(name, "upgrade") && !span_is(value, "h2c")))
            return false;
    }
    return false;
}

/* Takes the header lines from TEXT, which has them all, and appends them as the last of a connection. */
static void add_headers(struct buffer *out, struct span *text)
{
    static const char *const of_one_hop[] = {"connection", "keep-alive",     "proxy-connection",
                                             "upgrade",    "http2-settings", "proxy-authorization"};
    for (struct span line; span_take_line(&line, text) && line.length;) {
        struct span rest = line, name = span_take_token(&rest);
        bool is_kept = true;
        for (size_t i = 0; i < COUNT(of_one_hop); i++)
            is_kept &= !span_is(name, of_one_hop[i]);
        buffer_add(out, line.at, is_kept ? line.length : 0);
        buffer_add_text(out, is_kept ? "\r\n" : "");
    }
    buffer_add_text(out, "Connection: close\r\n\r\n");
}

static void add_request_head(struct proxied_http *exchange, struct span *text)
{
    struct buffer *out = &exchange->replacement;
    struct request_line line;
    char authority[HOST_PORT_SIZE];
    request_line_take(&line, text);
    host_with_port(authority, exchange->host, exchange->port);
    if (exchange->port == 80)
        *strrchr(authority, ':') = '\0';
    buffer_printf(out, "%.*s http://%s%.*s %.*s\r\n", (int)line.method.length, line.method.at, authority,
                  (int)line.target.length, line.target.at, (int)line.version.length, line.version.at);
    tunnel_add_authorization(out, exchange->server);
    add_headers(out, text);
}

static struct filter_result replaced(const struct proxied_http *exchange, size_t consumed, uint64_t skip)
{
    return (struct filter_result){
        .consumed = consumed, .released = consumed, .skip = skip, .replacement = &exchange->replacement};
}

struct filter_result proxied_http_request(struct proxied_http *exchange, const uint8_t *bytes, size_t length,
                                          bool ended)
{
    exchange->filter->one_request = true;
    exchange->tool_ended = ended;
    exchange->replacement.length = 0;
    struct filter_result result = host_filter_read(exchange->filter, bytes, length, ended);
    struct span text = {(const char *)bytes, result.consumed};
    if (result.refused)
        return result;
    if (text.length && !exchange->asked) {
        if (!proxied_http_fits(bytes, text.length)) {
            exchange->filter->unreadable(exchange->filter->owner);
            return (struct filter_result){.refused = true};
        }
        add_request_head(exchange, &text);
        exchange->asked = true;
    }
    buffer_add(&exchange->replacement, text.at, text.length);
    /* A client that has sent the next request already sends it again, once it sees "Connection: close". */
    return replaced(exchange, exchange->filter->state == FILTER_DONE ? length : result.consumed, result.skip);
}

static bool window_ends_with_scheme(const struct proxied_http *exchange)
{
    static const char header[] = "proxy-authorization", scheme[] = "basic";
    return memcmp(exchange->window + PROXIED_WINDOW - strlen(scheme), scheme, strlen(scheme)) == 0 &&
           memmem(exchange->window, PROXIED_WINDOW, header, strlen(header));
}

/*
 * Squid's error pages have quoted the request, escaped as in a URL. The credentials are found by the header's
 * name: a search for their value would tell a server of the tool's whether it had guessed right.
 */
static void mask_credentials(struct proxied_http *exchange)
{
    size_t pair = strlen(exchange->server->user) + strlen(":") + strlen(exchange->server->password);
    for (size_t i = 0; i < exchange->replacement.length; i++) {
        char *at = &exchange->replacement.data[i];
        memmove(exchange->window, exchange->window + 1, PROXIED_WINDOW - 1);
        exchange->window[PROXIED_WINDOW - 1] = (char)tolower((unsigned char)*at);
        if (strchr("\r\n\"<", *at) || (*at == ' ' && exchange->masked))
            exchange->to_mask = 0;
        if (exchange->to_mask) {
            exchange->to_mask--;
            exchange->masked += *at != ' ';
            *at = '*';
        }
        if (window_ends_with_scheme(exchange)) {
            exchange->to_mask = ESCAPE_LENGTH * (strlen(" ") + (pair + 2) / 3 * 4);
            exchange->masked = 0;
        }
    }
}

static struct filter_result fail(struct proxied_http *exchange, const char *failure)
{
    exchange->failure = failure;
    return (struct filter_result){.refused = true};
}

/* Takes a whole head from TEXT, or nothing. */
static struct span take_head(struct span *text)
{
    struct span rest = *text;
    for (struct span line; span_take_line(&line, &rest);)
        if (!line.length)
            return span_take(text, (size_t)(rest.at - text->at));
    return (struct span){0};
}

struct filter_result proxied_http_response(struct proxied_http *exchange, const uint8_t *bytes, size_t length,
                                           bool ended)
{
    struct span text = {(const char *)bytes, length};
    struct buffer *out = &exchange->replacement;
    bool may_quote = exchange->answered;
    out->length = 0;
    for (struct span head, line; !exchange->answered && (head = take_head(&text)).length;) {
        char start[STATUS_AT + sizeof "200"] = "";
        memcpy(start, head.at, head.length < sizeof start ? 0 : sizeof start - 1);
        if (fnmatch("HTTP/1.[01] [1-9][0-9][0-9]", start, 0) != 0)
            return fail(exchange, "did not answer in HTTP");
        if (strcmp(start + STATUS_AT, "407") == 0)
            return fail(exchange, tunnel_explain_407(exchange->server));
        exchange->answered = start[STATUS_AT] != '1';
        exchange->is_server_error = start[STATUS_AT] == '5';
        may_quote = exchange->server->user && start[STATUS_AT] >= '4';
        if (exchange->answered && span_take_line(&line, &head)) {
            buffer_add(out, line.at, (size_t)(head.at - line.at));
            add_headers(out, &head);
        } else {
            buffer_add(out, head.at, head.length);
        }
    }
    if (!exchange->answered && ended && (!exchange->tool_ended || exchange->filter->state == FILTER_DONE))
        return fail(exchange, "hung up");
    if (!exchange->answered && text.length >= SNIFF_LIMIT)
        return fail(exchange, "sent too long an answer");
    if (!exchange->answered)
        return replaced(exchange, length - text.length, 0);
    buffer_add(out, text.at, text.length);
    if (may_quote)
        mask_credentials(exchange);
    return replaced(exchange, length, may_quote ? 0 : FILTER_SKIP_ALL);
}
