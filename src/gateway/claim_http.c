/*
 * The host of an HTTP/1 request, from its target and its Host header.
 *
 * Whatever a lenient server might take for a request counts as one, since what does not count goes unchecked.
 */
#include "gateway/claim.h"

#include <string.h>

enum {
    METHOD_LIMIT = 32
};

static const char blanks[] = " \t\v\f\r\n";
static const char token[] = "!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

struct span {
    const char *at;
    size_t length;
};

static bool is_in(char c, const char *set)
{
    return c && strchr(set, c);
}

/* Takes from the front of TEXT for as long as being in SET equals WANTED. */
static struct span take(struct span *text, const char *set, bool wanted)
{
    struct span part = {text->at, 0};
    while (part.length < text->length && is_in(text->at[part.length], set) == wanted)
        part.length++;
    *text = (struct span){text->at + part.length, text->length - part.length};
    return part;
}

/* Takes WORD, in any case, from the front of TEXT if it is there. */
static bool take_word(struct span *text, const char *word)
{
    size_t length = strlen(word);
    if (text->length < length || strncasecmp(text->at, word, length) != 0)
        return false;
    *text = (struct span){text->at + length, text->length - length};
    return true;
}

/* Returns whether the line is complete. OUT has no line end. */
static bool take_line(struct span *out, struct span *text)
{
    const char *end = memchr(text->at, '\n', text->length);
    *out = (struct span){text->at, end ? (size_t)(end - text->at) : text->length};
    *text = (struct span){text->at + out->length, text->length - out->length};
    if (out->length && out->at[out->length - 1] == '\r')
        out->length--;
    return take_word(text, "\n");
}

static struct span trim(struct span text)
{
    take(&text, blanks, true);
    while (text.length && is_in(text.at[text.length - 1], blanks))
        text.length--;
    return text;
}

static bool ends_in_version(struct span line)
{
    line = trim(line);
    size_t start = line.length;
    while (start && !is_in(line.at[start - 1], blanks))
        start--;
    return start && take_word(&(struct span){line.at + start, line.length - start}, "HTTP/");
}

/* HOST or [ADDRESS], and perhaps :PORT. */
static enum claim read_authority(char host[HOST_SIZE], struct span text)
{
    bool bracketed = take_word(&text, "[");
    struct span name = take(&text, bracketed ? "]" : ":", false);
    if (bracketed && !take_word(&text, "]"))
        return CLAIM_MALFORMED;
    if (take_word(&text, ":"))
        take(&text, "0123456789", true);
    return text.length ? CLAIM_MALFORMED : claim_host(host, name.at, name.length);
}

/* A target that is a whole URL, or CONNECT's HOST:PORT, beats the Host header at the server. */
static enum claim read_target(char host[HOST_SIZE], struct span target)
{
    if (target.at[0] == '/' || (target.at[0] == '*' && target.length == 1))
        return CLAIM_NONE;
    struct span url = target;
    take(&url, token, true);
    return read_authority(host, take_word(&url, "://") ? take(&url, "/?", false) : target);
}

/* Returns CLAIM, which the request line made, as the header lines in TEXT leave it. */
static enum claim read_headers(char host[HOST_SIZE], enum claim claim, struct span text)
{
    bool seen = false;
    for (struct span line; take_line(&line, &text);) {
        if (line.length == 0)
            return claim;
        /* A folded line, a blank before the colon or a bare CR could hide a Host from us but not the server.
         */
        struct span name = take(&line, token, true);
        if (name.length == 0 || !take_word(&line, ":") || memchr(line.at, '\r', line.length))
            return CLAIM_MALFORMED;
        if (!take_word(&name, "host") || name.length)
            continue;
        char named[HOST_SIZE];
        if (seen || read_authority(named, trim(line)) != CLAIM_HOST ||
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
    struct span text = {bytes, length}, line;
    take(&text, blanks, true);
    struct span method = take(&text, token, true);
    if (method.length > METHOD_LIMIT || (text.length && !is_in(text.at[0], blanks)))
        return CLAIM_NONE;
    bool complete = take_line(&line, &text);
    struct span after_return = line, before_return = take(&after_return, "\r", false);
    if (!ends_in_version(line) && !ends_in_version(before_return))
        return complete ? CLAIM_NONE : CLAIM_UNSURE;
    if (!complete)
        return CLAIM_INCOMPLETE;
    if (after_return.length)
        return CLAIM_MALFORMED;
    take(&line, blanks, true);
    enum claim claim = read_target(host, take(&line, blanks, false));
    return claim == CLAIM_MALFORMED ? claim : read_headers(host, claim, text);
}
