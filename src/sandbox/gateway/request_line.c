/*
 * The lines of an HTTP/1 request.
 *
 * Whatever a lenient server might take for a request counts as one, since what does not count goes unchecked.
 */
#include "sandbox/gateway/request_line.h"

#include <string.h>

/* The last word of LINE if it is a version, or else nothing. */
static struct span find_version(struct span line)
{
    line = span_trim(line);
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
    if (!has_version && !is_simple_request(method, span_trim(line)))
        return REQUEST_LINE_NONE;
    if (after_return.length)
        return REQUEST_LINE_MALFORMED;
    if (has_version)
        line.length = (size_t)(version.at - line.at);
    *out = (struct request_line){method, span_trim(line), version};
    return REQUEST_LINE_WHOLE;
}

/* A folded line, a blank before the colon or a bare CR could hide a header from us but not the server. */
bool request_line_split_header(struct span *name, struct span *value, struct span line)
{
    *name = span_take_token(&line);
    if (name->length == 0 || !span_take_word(&line, ":") || memchr(line.at, '\r', line.length))
        return false;
    span_take_while(&line, " \t");
    while (line.length && (line.at[line.length - 1] == ' ' || line.at[line.length - 1] == '\t'))
        line.length--;
    *value = line;
    return true;
}
