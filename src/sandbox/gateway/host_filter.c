/*
 * Follows all that a client sends, to find each host that it names.
 *
 * The server's answers are not read. So after a request that offers to switch protocols, the connection is
 * read as a new one: what passes then would have passed on a new one, whether or not the server agreed.
 */
#include "sandbox/gateway/host_filter.h"

#include <string.h>
#include <sys/param.h>

enum {
    METHOD_KEPT = 32 /* of a longer word, which may be a method, the rest is not shown again */
};

/* How far one step through the bytes got. */
enum filter_step {
    STEP_ON,
    STEP_HOLD,    /* more bytes are needed */
    STEP_FORWARD, /* likewise, but these may be sent meanwhile */
    STEP_UNREADABLE,
    STEP_REFUSED
};

static const char http2_preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

static void end_request(struct host_filter *filter)
{
    if (filter->one_request)
        filter->state = FILTER_DONE;
    else
        filter->state = filter->framing.may_switch ? FILTER_START : FILTER_HEAD;
}

/* Counts LENGTH bytes of a body or a chunk. */
static void pass_data(struct host_filter *filter, uint64_t length)
{
    filter->left -= length;
    if (filter->left)
        return;
    if (filter->state == FILTER_CHUNK)
        filter->state = FILTER_CHUNK_END;
    else
        end_request(filter);
}

/* Some servers take a method of any length, and another protocol may start with a word of any length. */
static void shorten_method(struct span *text)
{
    struct span rest = *text;
    span_take_while(&rest, SPAN_BLANKS);
    if (span_take_token(&rest).length > METHOD_KEPT)
        span_take(text, (size_t)(rest.at - text->at) - METHOD_KEPT);
}

/* TEXT starts with something whole, with the result SNIFFED. */
static enum filter_step take_message(struct host_filter *filter, struct span *text, enum sniff_result sniffed,
                                     const char *host)
{
    struct span rest = *text;
    struct request_line line;
    bool is_request = request_line_take(&line, &rest) == REQUEST_LINE_WHOLE;
    if (!is_request && filter->state != FILTER_START)
        return STEP_UNREADABLE;
    if (is_request && !framing_take_headers(&filter->framing, &line, &rest))
        return STEP_UNREADABLE;
    struct span message = span_take(text, is_request ? (size_t)(rest.at - text->at) : text->length);
    if (sniffed == SNIFFED_HOST &&
        !filter->allows(filter->owner, host, (const uint8_t *)message.at, message.length))
        return STEP_REFUSED;
    filter->left = filter->framing.length;
    if (!is_request)
        filter->state = FILTER_OPAQUE;
    else if (filter->framing.chunked)
        filter->state = FILTER_CHUNK_SIZE;
    else if (filter->left)
        filter->state = FILTER_BODY;
    else
        end_request(filter);
    return STEP_ON;
}

static enum filter_step take_head(struct host_filter *filter, struct span *text, bool ended)
{
    char host[HOST_SIZE];
    enum sniff_result sniffed = sniffed_host_read(host, (const uint8_t *)text->at, text->length);
    if (sniffed == SNIFFED_MALFORMED)
        return STEP_UNREADABLE;
    /* To hold these would hang a protocol whose first message is a bare word. They name no host yet. */
    if (sniffed == SNIFFED_UNSURE && filter->state == FILTER_START)
        return STEP_FORWARD;
    if (sniffed == SNIFFED_UNSURE || sniffed == SNIFFED_INCOMPLETE)
        return ended ? STEP_UNREADABLE : STEP_HOLD;
    return take_message(filter, text, sniffed, host);
}

static enum filter_step take_start(struct host_filter *filter, struct span *text, bool ended)
{
    size_t shared = MIN(text->length, strlen(http2_preface));
    bool may_be_http2 = memcmp(text->at, http2_preface, shared) == 0;
    if (may_be_http2 && shared == strlen(http2_preface)) {
        filter->state = FILTER_OPAQUE;
        return STEP_ON;
    }
    /* Its first part alone would be a whole request. */
    if (may_be_http2)
        return STEP_FORWARD;
    shorten_method(text);
    return take_head(filter, text, ended);
}

/* BODY, as much of it as has come, must not start with a request line. */
static enum filter_step check_body(struct host_filter *filter, struct span body)
{
    bool is_all = body.length == filter->left || body.length >= SNIFF_LIMIT;
    struct request_line line;
    enum request_line_state state = request_line_take(&line, &body);
    if ((state == REQUEST_LINE_UNSURE || state == REQUEST_LINE_INCOMPLETE) && !is_all)
        return STEP_FORWARD;
    if (state != REQUEST_LINE_UNSURE && state != REQUEST_LINE_NONE)
        return STEP_UNREADABLE;
    filter->framing.body_may_be_left = false;
    return STEP_ON;
}

static bool needs_body_check(const struct host_filter *filter)
{
    return filter->state == FILTER_BODY && filter->framing.body_may_be_left;
}

static enum filter_step take_data(struct host_filter *filter, struct span *text)
{
    size_t length = (size_t)MIN(filter->left, text->length);
    if (needs_body_check(filter))
        return check_body(filter, (struct span){text->at, length});
    pass_data(filter, span_take(text, length).length);
    return STEP_ON;
}

/* A line of the chunked coding, which must end in CR LF. */
static enum filter_step take_chunk_line(struct host_filter *filter, struct span *text, bool ended)
{
    struct span rest = *text, line;
    if (!span_take_line(&line, &rest))
        return ended || text->length >= SNIFF_LIMIT ? STEP_UNREADABLE : STEP_HOLD;
    bool valid = line.at[line.length] == '\r';
    *text = rest;
    if (filter->state == FILTER_CHUNK_SIZE) {
        valid = valid && framing_read_chunk_size(&filter->left, line);
        filter->state = filter->left ? FILTER_CHUNK : FILTER_TRAILER;
    } else if (filter->state == FILTER_CHUNK_END) {
        valid = valid && line.length == 0;
        filter->state = FILTER_CHUNK_SIZE;
    } else if (line.length) {
        valid = valid && framing_is_trailer(line);
    } else {
        end_request(filter);
    }
    return valid ? STEP_ON : STEP_UNREADABLE;
}

static enum filter_step take_step(struct host_filter *filter, struct span *text, bool ended)
{
    switch (filter->state) {
    case FILTER_START:
        return take_start(filter, text, ended);
    case FILTER_HEAD:
        /* Old clients end a body with a line end that its length leaves out. */
        if (span_take_while(text, "\r\n").length)
            return STEP_ON;
        return take_head(filter, text, ended);
    case FILTER_BODY:
    case FILTER_CHUNK:
        return take_data(filter, text);
    case FILTER_OPAQUE:
        span_take(text, text->length);
        return STEP_ON;
    case FILTER_DONE:
        return STEP_HOLD;
    default:
        return take_chunk_line(filter, text, ended);
    }
}

/* How many of the next bytes need no inspection. They count as read. */
static uint64_t skip_ahead(struct host_filter *filter)
{
    if (filter->state == FILTER_OPAQUE)
        return FILTER_SKIP_ALL;
    if ((filter->state != FILTER_BODY && filter->state != FILTER_CHUNK) || needs_body_check(filter))
        return 0;
    uint64_t length = filter->left;
    pass_data(filter, length);
    return length;
}

struct filter_result host_filter_read(struct host_filter *filter, const uint8_t *bytes, size_t length,
                                      bool ended)
{
    struct span text = {(const char *)bytes, length};
    enum filter_step step = STEP_ON;
    while (text.length && step == STEP_ON)
        step = take_step(filter, &text, ended);
    if (step == STEP_UNREADABLE)
        filter->unreadable(filter->owner);
    if (step == STEP_UNREADABLE || step == STEP_REFUSED)
        return (struct filter_result){.refused = true};
    size_t consumed = length - text.length;
    return (struct filter_result){.consumed = consumed,
                                  .released = step == STEP_FORWARD ? length : consumed,
                                  .skip = step == STEP_ON ? skip_ahead(filter) : 0};
}
