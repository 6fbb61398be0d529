/*
 * HTTP/1 framing: a stream gives the same messages however it is cut, and what the gateway writes of them
 * reads as the same again. Each input is taken for requests, and for responses to GET and to HEAD.
 */
#include "fuzz.h"

#include <string.h>

#include "lib/base/buffer.h"
#include "sandbox/gateway/http/message.h"

static void write_message(struct buffer *out, const struct head *head, struct evbuffer *body,
                          const char *answers)
{
    AUTO_ARENA struct arena arena = {0};
    struct head next = head_for_next_hop(&arena, head);
    struct evbuffer *text = evbuffer_new();
    head_write(text, &next);
    if (!answers || head_has_body(head, answers))
        body_write(text, body, head->chunked, true);
    CHECK(evbuffer_get_length(body) == 0);
    buffer_add(out, evbuffer_pullup(text, -1), evbuffer_get_length(text));
    evbuffer_free(text);
}

/* Writes the whole messages in BYTES anew, which arrive STEP at a time. */
static void pass_on(struct buffer *out, const char *bytes, size_t length, size_t step, const char *answers)
{
    struct http_reader *reader = http_reader_create();
    struct evbuffer *in = evbuffer_new(), *body = evbuffer_new();
    http_reader_start(reader, answers);
    for (enum read_result result; (result = http_reader_next(reader, in, length == 0, body)) != READ_ERROR;) {
        if (result == READ_NONE) {
            size_t size = step < length ? step : length;
            CHECK(size > 0 && evbuffer_add(in, bytes, size) == 0);
            bytes += size;
            length -= size;
        } else if (result == READ_END) {
            write_message(out, http_reader_head(reader), body, answers);
            if (http_reader_head(reader)->last)
                break;
            http_reader_start(reader, answers);
        }
    }
    evbuffer_free(in);
    evbuffer_free(body);
    http_reader_free(reader);
}

static void check_same(const struct buffer *a, const struct buffer *b)
{
    fuzz_check_same(buffer_text(a), buffer_text(b));
    CHECK(a->length == b->length && memcmp(buffer_text(a), buffer_text(b), a->length) == 0);
}

bool fuzz_one(const char *bytes, size_t length)
{
    static const char *const answered[] = {NULL, "GET", "HEAD"};
    bool taken = false;
    for (size_t i = 0; i < COUNT(answered); i++) {
        AUTO_BUFFER struct buffer whole = {0}, cut = {0}, again = {0};
        pass_on(&whole, bytes, length, SIZE_MAX, answered[i]);
        pass_on(&cut, bytes, length, 1 + length % 7, answered[i]);
        check_same(&whole, &cut);
        pass_on(&again, buffer_text(&whole), whole.length, SIZE_MAX, answered[i]);
        check_same(&whole, &again);
        taken |= whole.length > 0;
    }
    return taken;
}
