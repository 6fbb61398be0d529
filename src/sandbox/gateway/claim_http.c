/* The host of an HTTP/1 request, from its target and its Host header. */
#include "sandbox/gateway/claim.h"

#include <string.h>

#include "sandbox/gateway/request_line.h"

/* HOST or [ADDRESS], and perhaps :PORT. */
static enum claim read_authority(char host[HOST_SIZE], struct span text)
{
    bool bracketed = span_take_word(&text, "[");
    struct span name = span_take_until(&text, bracketed ? "]" : ":");
    if (bracketed && !span_take_word(&text, "]"))
        return CLAIM_MALFORMED;
    if (span_take_word(&text, ":"))
        span_take_while(&text, "0123456789");
    return text.length ? CLAIM_MALFORMED : claim_host(host, name.at, name.length);
}

/* A target that is a whole URL, or CONNECT's HOST:PORT, beats the Host header at the server. */
static enum claim read_target(char host[HOST_SIZE], struct span target)
{
    if (span_starts_in(target, "/") || span_is(target, "*"))
        return CLAIM_NONE;
    struct span url = target;
    span_take_token(&url);
    return read_authority(host, span_take_word(&url, "://") ? span_take_until(&url, "/?") : target);
}

/* Returns CLAIM, which the request line made, as the header lines in TEXT leave it. */
static enum claim read_headers(char host[HOST_SIZE], enum claim claim, struct span text)
{
    bool seen = false;
    for (struct span line, name, value; span_take_line(&line, &text);) {
        if (line.length == 0)
            return claim;
        if (!request_line_split_header(&name, &value, line))
            return CLAIM_MALFORMED;
        if (!span_is(name, "host"))
            continue;
        char named[HOST_SIZE];
        if (seen || read_authority(named, value) != CLAIM_HOST ||
            (claim == CLAIM_HOST && strcmp(named, host) != 0))
            return CLAIM_MALFORMED;
        memcpy(host, named, strlen(named) + 1);
        claim = CLAIM_HOST;
        seen = true;
    }
    return CLAIM_INCOMPLETE;
}

enum claim claim_read_http(char host[HOST_SIZE], const char *bytes, size_t length)
{
    static const enum claim claims[] = {[REQUEST_LINE_UNSURE] = CLAIM_UNSURE,
                                        [REQUEST_LINE_INCOMPLETE] = CLAIM_INCOMPLETE,
                                        [REQUEST_LINE_NONE] = CLAIM_NONE,
                                        [REQUEST_LINE_MALFORMED] = CLAIM_MALFORMED};
    struct span text = {bytes, length};
    struct request_line line;
    enum request_line_state state = request_line_take(&line, &text);
    if (state != REQUEST_LINE_WHOLE)
        return claims[state];
    enum claim claim = read_target(host, line.target);
    if (claim == CLAIM_MALFORMED || line.version.length == 0)
        return claim;
    return read_headers(host, claim, text);
}
