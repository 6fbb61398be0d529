/* The lines of an HTTP/1 request, and where it ends (RFC 9112, 6 and 7.1), if all servers agree. Pure. */
#include "sandbox/gateway/request_syntax.h"

#include <ctype.h>
#include <string.h>

/* The last word of LINE if it is a version, or else nothing. */
static struct span find_version(struct span line)
{
    line = span_trim(line, SPAN_BLANKS);
    size_t start = line.length;
    while (start && !span_starts_in((struct span){line.at + start - 1, 1}, SPAN_BLANKS))
        start--;
    span_take(&line, start);
    struct span word = line;
    if (!start || !span_take_word(&word, "HTTP/"))
        line.length = 0;
    return line;
}

/* HTTP/0.9 has one method, and no version. */
static bool is_simple_request(struct span method, struct span target)
{
    if (method.length != strlen("GET") || memcmp(method.at, "GET", method.length) != 0)
        return false;
    if (span_starts_in(target, "/"))
        return true;
    return span_take_token(&target).length && span_take_word(&target, "://");
}

/* Whatever a lenient server might take for a request counts as one, since the rest goes unchecked. */
enum request_line_state request_line_take(struct request_line *out, struct span *text)
{
    span_take_while(text, SPAN_BLANKS);
    struct span method = span_take_token(text), line;
    if (text->length && !span_starts_in(*text, SPAN_BLANKS))
        return REQUEST_LINE_NONE;
    bool complete = span_take_line(&line, text);
    struct span after_return = line, before_return = span_take_until(&after_return, "\r");
    struct span version = find_version(line);
    bool has_version = version.length || find_version(before_return).length;
    if (!complete)
        return has_version ? REQUEST_LINE_INCOMPLETE : REQUEST_LINE_UNSURE;
    if (!has_version && !is_simple_request(method, span_trim(line, SPAN_BLANKS)))
        return REQUEST_LINE_NONE;
    if (after_return.length)
        return REQUEST_LINE_MALFORMED;
    if (has_version)
        line.length = (size_t)(version.at - line.at);
    *out = (struct request_line){method, span_trim(line, SPAN_BLANKS), version};
    return REQUEST_LINE_WHOLE;
}

/* A folded line, a blank before the colon or a bare CR could hide a header from us but not the server. */
bool request_line_split_header(struct span *name, struct span *value, struct span line)
{
    *name = span_take_token(&line);
    if (name->length == 0 || !span_take_word(&line, ":") || memchr(line.at, '\r', line.length))
        return false;
    *value = span_trim(line, " \t");
    return true;
}

/* What a request's headers have said so far. */
struct headers {
    struct framing framing;
    bool has_length;
    bool has_lf, has_crlf; /* as the end of a line */
};

/* Takes all the digits, and fails without any. Past 2^60, a server's own arithmetic may wrap. */
static bool take_number(uint64_t *out, struct span *text, unsigned base)
{
    struct span digits = span_take_while(text, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    *out = 0;
    for (size_t i = 0; i < digits.length; i++) {
        int digit = tolower((unsigned char)digits.at[i]);
        if (*out >> 56)
            return false;
        *out = *out * base + (uint64_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return digits.length > 0;
}

/* As in Content_Length, which is the same to a CGI program, and Transfer-Encoding-X to some parsers. */
static bool resembles_framing(struct span name)
{
    struct span length = name, coding = name;
    if (span_take_word(&length, "content") && span_take_while(&length, "-_").length)
        return span_is(length, "length");
    return span_take_word(&coding, "transfer") && span_take_while(&coding, "-_").length &&
           span_take_word(&coding, "encoding");
}

static bool add_header(struct headers *headers, struct span name, struct span value)
{
    struct framing *framing = &headers->framing;
    if (span_is(name, "content-length")) {
        uint64_t length;
        /* Some read a leading zero as octal. */
        bool padded = value.length > 1 && value.at[0] == '0';
        if (padded || !take_number(&length, &value, 10) || value.length ||
            (headers->has_length && length != framing->length))
            return false;
        framing->length = length;
        headers->has_length = true;
        return true;
    }
    if (span_is(name, "transfer-encoding")) {
        bool is_first = !framing->chunked;
        framing->chunked = true;
        return is_first && span_is(value, "chunked");
    }
    framing->may_switch |= span_is(name, "upgrade");
    framing->body_may_be_left |= span_is(name, "expect") || span_is(name, "upgrade");
    return !resembles_framing(name);
}

/* REST starts right after a line. */
static void note_line_end(struct headers *headers, struct span rest)
{
    if (rest.at[-2] == '\r')
        headers->has_crlf = true;
    else
        headers->has_lf = true;
}

static bool is_unambiguous(const struct headers *headers, struct span version)
{
    const struct framing *framing = &headers->framing;
    if (framing->chunked && (headers->has_length || !span_is(version, "HTTP/1.1")))
        return false;
    /* To a server that ends lines only at CR LF, a length after a bare LF is part of another header. */
    return !(headers->has_lf && headers->has_crlf && (framing->chunked || framing->length));
}

/* A server that found another end would read a request that we did not check. */
bool framing_take_headers(struct framing *out, const struct request_line *line, struct span *text)
{
    struct span method = line->method, header, name, value;
    bool needs_body = span_is(method, "POST") || span_is(method, "PUT") || span_is(method, "PATCH");
    struct headers headers = {
        .framing = {.may_switch = span_is(method, "CONNECT"), .body_may_be_left = !needs_body}};
    note_line_end(&headers, *text);
    while (line->version.length) {
        if (!span_take_line(&header, text))
            return false;
        note_line_end(&headers, *text);
        if (header.length == 0)
            break;
        if (!request_line_split_header(&name, &value, header) || !add_header(&headers, name, value))
            return false;
    }
    *out = headers.framing;
    return is_unambiguous(&headers, line->version);
}

/* With a blank, the line could be a request's. Within quotes, some servers read on past its end. */
bool framing_read_chunk_size(uint64_t *out, struct span line)
{
    if (!take_number(out, &line, 16) || (line.length && line.at[0] != ';'))
        return false;
    bool quoted = false;
    for (size_t i = 0; i < line.length; i++) {
        if (!isgraph((unsigned char)line.at[i]) || line.at[i] == '\\')
            return false;
        quoted ^= line.at[i] == '"';
    }
    return !quoted;
}

/* Some servers merge trailers into the headers. */
bool framing_is_trailer(struct span line)
{
    struct span name, value;
    return request_line_split_header(&name, &value, line) && !span_is(name, "host") &&
           !resembles_framing(name);
}
