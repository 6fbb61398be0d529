/*
 * Follows all that a client sends, to find each host that it names.
 *
 * The server's answers are not read. So after a request that offers to switch protocols, the connection is
 * read as a new one: what passes then would have passed on a new one, whether or not the server agreed.
 */
#include "sandbox/gateway/screen.h"

#include <string.h>
#include <sys/param.h>

enum {
    METHOD_KEPT = 32 /* of a longer word, which may be a method, the rest is not shown again */
};

/* How far one step through the bytes got. */
enum step {
    STEP_ON,
    STEP_HOLD,    /* more bytes are needed */
    STEP_FORWARD, /* likewise, but these may be sent meanwhile */
    STEP_UNREADABLE,
    STEP_REFUSED
};

static const char http2_preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

static void end_request(struct screen *screen)
{
    if (screen->one_request)
        screen->state = SCREEN_DONE;
    else
        screen->state = screen->framing.may_switch ? SCREEN_START : SCREEN_HEAD;
}

/* Counts LENGTH bytes of a body or a chunk. */
static void pass_data(struct screen *screen, uint64_t length)
{
    screen->left -= length;
    if (screen->left)
        return;
    if (screen->state == SCREEN_CHUNK)
        screen->state = SCREEN_CHUNK_END;
    else
        end_request(screen);
}

/* Some servers take a method of any length, and another protocol may start with a word of any length. */
static void shorten_method(struct span *text)
{
    struct span rest = *text;
    span_take_while(&rest, SPAN_BLANKS);
    if (span_take_token(&rest).length > METHOD_KEPT)
        span_take(text, (size_t)(rest.at - text->at) - METHOD_KEPT);
}

/* TEXT starts with something whole, which made CLAIM. */
static enum step take_message(struct screen *screen, struct span *text, enum claim claim, const char *host)
{
    struct span rest = *text;
    struct request_line line;
    bool is_request = request_line_take(&line, &rest) == REQUEST_LINE_WHOLE;
    if (!is_request && screen->state != SCREEN_START)
        return STEP_UNREADABLE;
    if (is_request && !framing_take_headers(&screen->framing, &line, &rest))
        return STEP_UNREADABLE;
    struct span message = span_take(text, is_request ? (size_t)(rest.at - text->at) : text->length);
    if (claim == CLAIM_HOST &&
        !screen->allows(screen->owner, host, (const uint8_t *)message.at, message.length))
        return STEP_REFUSED;
    screen->left = screen->framing.length;
    if (!is_request)
        screen->state = SCREEN_OPAQUE;
    else if (screen->framing.chunked)
        screen->state = SCREEN_CHUNK_SIZE;
    else if (screen->left)
        screen->state = SCREEN_BODY;
    else
        end_request(screen);
    return STEP_ON;
}

static enum step take_head(struct screen *screen, struct span *text, bool ended)
{
    char host[HOST_SIZE];
    enum claim claim = claim_read(host, (const uint8_t *)text->at, text->length);
    if (claim == CLAIM_MALFORMED)
        return STEP_UNREADABLE;
    /* To hold these would hang a protocol whose first message is a bare word. They name no host yet. */
    if (claim == CLAIM_UNSURE && screen->state == SCREEN_START)
        return STEP_FORWARD;
    if (claim == CLAIM_UNSURE || claim == CLAIM_INCOMPLETE)
        return ended ? STEP_UNREADABLE : STEP_HOLD;
    return take_message(screen, text, claim, host);
}

static enum step take_start(struct screen *screen, struct span *text, bool ended)
{
    size_t shared = MIN(text->length, strlen(http2_preface));
    bool may_be_http2 = memcmp(text->at, http2_preface, shared) == 0;
    if (may_be_http2 && shared == strlen(http2_preface)) {
        screen->state = SCREEN_OPAQUE;
        return STEP_ON;
    }
    /* Its first part alone would be a whole request. */
    if (may_be_http2)
        return STEP_FORWARD;
    shorten_method(text);
    return take_head(screen, text, ended);
}

/* BODY, as much of it as has come, must not start with a request line. */
static enum step check_body(struct screen *screen, struct span body)
{
    bool is_all = body.length == screen->left || body.length >= CLAIM_LIMIT;
    struct request_line line;
    enum request_line_state state = request_line_take(&line, &body);
    if ((state == REQUEST_LINE_UNSURE || state == REQUEST_LINE_INCOMPLETE) && !is_all)
        return STEP_FORWARD;
    if (state != REQUEST_LINE_UNSURE && state != REQUEST_LINE_NONE)
        return STEP_UNREADABLE;
    screen->framing.body_may_be_left = false;
    return STEP_ON;
}

static bool needs_body_check(const struct screen *screen)
{
    return screen->state == SCREEN_BODY && screen->framing.body_may_be_left;
}

static enum step take_data(struct screen *screen, struct span *text)
{
    size_t length = (size_t)MIN(screen->left, text->length);
    if (needs_body_check(screen))
        return check_body(screen, (struct span){text->at, length});
    pass_data(screen, span_take(text, length).length);
    return STEP_ON;
}

/* A line of the chunked coding, which must end in CR LF. */
static enum step take_chunk_line(struct screen *screen, struct span *text, bool ended)
{
    struct span rest = *text, line;
    if (!span_take_line(&line, &rest))
        return ended || text->length >= CLAIM_LIMIT ? STEP_UNREADABLE : STEP_HOLD;
    bool valid = line.at[line.length] == '\r';
    *text = rest;
    if (screen->state == SCREEN_CHUNK_SIZE) {
        valid = valid && framing_read_chunk_size(&screen->left, line);
        screen->state = screen->left ? SCREEN_CHUNK : SCREEN_TRAILER;
    } else if (screen->state == SCREEN_CHUNK_END) {
        valid = valid && line.length == 0;
        screen->state = SCREEN_CHUNK_SIZE;
    } else if (line.length) {
        valid = valid && framing_is_trailer(line);
    } else {
        end_request(screen);
    }
    return valid ? STEP_ON : STEP_UNREADABLE;
}

static enum step take_step(struct screen *screen, struct span *text, bool ended)
{
    switch (screen->state) {
    case SCREEN_START:
        return take_start(screen, text, ended);
    case SCREEN_HEAD:
        /* Old clients end a body with a line end that its length leaves out. */
        if (span_take_while(text, "\r\n").length)
            return STEP_ON;
        return take_head(screen, text, ended);
    case SCREEN_BODY:
    case SCREEN_CHUNK:
        return take_data(screen, text);
    case SCREEN_OPAQUE:
        span_take(text, text->length);
        return STEP_ON;
    case SCREEN_DONE:
        return STEP_HOLD;
    default:
        return take_chunk_line(screen, text, ended);
    }
}

/* How many of the next bytes need no look. They count as read. */
static uint64_t skip_ahead(struct screen *screen)
{
    if (screen->state == SCREEN_OPAQUE)
        return SCREENING_ALL;
    if ((screen->state != SCREEN_BODY && screen->state != SCREEN_CHUNK) || needs_body_check(screen))
        return 0;
    uint64_t length = screen->left;
    pass_data(screen, length);
    return length;
}

struct screening screen_read(struct screen *screen, const uint8_t *bytes, size_t length, bool ended)
{
    struct span text = {(const char *)bytes, length};
    enum step step = STEP_ON;
    while (text.length && step == STEP_ON)
        step = take_step(screen, &text, ended);
    if (step == STEP_UNREADABLE)
        screen->unreadable(screen->owner);
    if (step == STEP_UNREADABLE || step == STEP_REFUSED)
        return (struct screening){.refused = true};
    size_t judged = length - text.length;
    return (struct screening){.judged = judged,
                              .released = step == STEP_FORWARD ? length : judged,
                              .unseen = step == STEP_ON ? skip_ahead(screen) : 0};
}
