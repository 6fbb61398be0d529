/* Server-sent events, one at a time. */
#include "programs/flow/model/stream.h"

#include <string.h>

size_t stream_event_length(const char *bytes, size_t length)
{
    const char *end = bytes + length;
    for (const char *at = bytes; (at = memchr(at, '\n', (size_t)(end - at)));) {
        at++;
        if (at < end && *at == '\r')
            at++;
        if (at < end && *at == '\n')
            return (size_t)(at + 1 - bytes);
    }
    return 0;
}

json_t *stream_event_data(const char *bytes, size_t length)
{
    static const char field[] = "data:", done[] = "[DONE]";
    AUTO_BUFFER struct buffer data = {0};
    for (const char *line = bytes, *end = bytes + length, *next; line < end; line = next) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        next = newline ? newline + 1 : end;
        size_t size = (size_t)(next - line);
        if (size >= strlen(field) && memcmp(line, field, strlen(field)) == 0)
            buffer_add(&data, line + strlen(field), size - strlen(field));
    }
    const char *text = buffer_text(&data);
    if (strncmp(text + strspn(text, " "), done, strlen(done)) == 0)
        return json_true();
    return message_parse(text, data.length, NULL);
}

static bool is_last(const json_t *data)
{
    const json_t *choice = json_array_get(json_object_get(data, "choices"), 0);
    return json_is_true(data) || *member_text(choice, "finish_reason") ||
           member_is(data, "type", "message_stop") || member_is(data, "type", "response.completed") ||
           member_is(data, "type", "response.incomplete");
}

enum stream_state stream_advance(enum stream_state state, const json_t *data)
{
    const json_t *error = json_object_get(data, "error");
    if ((error && !json_is_null(error)) || member_is(data, "type", "error") ||
        member_is(data, "type", "response.failed"))
        return STREAM_FAILED;
    return state == STREAM_OPEN && is_last(data) ? STREAM_ENDED : state;
}

void stream_add_event(struct buffer *out, json_t *data)
{
    if (*member_text(data, "type"))
        buffer_printf(out, "event: %s\n", member_text(data, "type"));
    buffer_add_text(out, "data: ");
    text_add_json_line(out, data);
    buffer_add_text(out, "\n");
    json_decref(data);
}
