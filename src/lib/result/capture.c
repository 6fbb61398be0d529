/* Keeps the head and the tail of a stream, within a limit. */
#include "lib/result/capture.h"

#include <string.h>
#include <sys/param.h>

#include "lib/base/text.h"

const char *const output_names[OUTPUT_STREAMS] = {"stdout", "stderr"};

void capture_add(struct capture *capture, const char *bytes, size_t length)
{
    size_t fits = MIN(length, capture->limit - capture->kept.length);
    capture->total += length;
    buffer_add(&capture->kept, bytes, fits);
    size_t head = capture->limit / 2, ring = capture->limit - head;
    for (size_t done = fits, piece; ring && done < length; done += piece) {
        piece = MIN(length - done, ring - capture->oldest);
        memcpy(capture->kept.data + head + capture->oldest, bytes + done, piece);
        capture->oldest = (capture->oldest + piece) % ring;
    }
}

static bool is_continuation_byte(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Joins head and tail, and returns the head's length. A cut inside a character would spoil a valid stream. */
static size_t join(struct buffer *out, const struct capture *capture)
{
    const char *kept = capture->kept.data;
    size_t head = capture->limit / 2, ring = capture->limit - head, skipped = 0;
    size_t end = head - text_unfinished(kept, head);
    while (skipped < MIN(3, ring) && is_continuation_byte(kept[head + (capture->oldest + skipped) % ring]))
        skipped++;

    buffer_add(out, kept, end);
    for (size_t done = skipped, piece; done < ring; done += piece) {
        size_t at = (capture->oldest + done) % ring;
        piece = MIN(ring - done, ring - at);
        buffer_add(out, kept + head + at, piece);
    }
    return end;
}

json_t *capture_to_json(const struct capture *capture, bool text)
{
    bool truncated = capture->total > capture->kept.length, exact = true;
    AUTO_BUFFER struct buffer joined = {0};
    const struct buffer *bytes = truncated ? &joined : &capture->kept;
    size_t head = truncated && text ? join(&joined, capture) : 0;
    json_t *stream =
        json_pack("{so* sI sb}", "text", text ? text_json_n(bytes->data, bytes->length, &exact) : NULL,
                  "bytes", (json_int_t)capture->total, "truncated", truncated);
    if (truncated && text)
        json_object_set_new(stream, "head_bytes", json_integer((json_int_t)head));
    if (!exact)
        json_object_set_new(stream, "base64", text_base64(bytes->data, bytes->length));
    return stream;
}

void capture_free(struct capture *capture)
{
    buffer_free(&capture->kept);
}
