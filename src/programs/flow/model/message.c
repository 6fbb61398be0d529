/* The JSON forms of a request and a reply. */
#include "programs/flow/model/message.h"

#include <string.h>

enum model_dialect message_dialect(const json_t *request)
{
    static const char *const paths[] = {
        [DIALECT_CHAT] = "/chat/completions",
        [DIALECT_RESPONSES] = "/responses",
        [DIALECT_MESSAGES] = "/v1/messages",
    };
    const char *path = member_text(request, "path");
    size_t length = strcspn(path, "?");
    if (!member_is(request, "method", "POST"))
        return DIALECT_OTHER;
    for (size_t i = 0; i < COUNT(paths); i++)
        if (strlen(paths[i]) == length && strncmp(path, paths[i], length) == 0)
            return (enum model_dialect)i;
    return DIALECT_OTHER;
}

/* jansson refuses an integer past 63 bits, and a tool's schema may well have one as a maximum. */
json_t *message_parse(const char *bytes, size_t length, json_error_t *error)
{
    json_error_t own;
    error = error ? error : &own;
    json_t *value = json_loadb(bytes, length, JSON_ALLOW_NUL, error);
    if (value || json_error_code(error) != json_error_numeric_overflow)
        return value;
    return json_loadb(bytes, length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, error);
}

json_t *message_reply(int status, const char *content_type, const char *body, size_t length)
{
    json_t *text = json_stringn(length ? body : "", length);
    return json_pack("{s:i, s:o, s:o, s:{s:i, s:i}}", "status", status, "content_type",
                     text_json(content_type), text ? "body" : "body_base64",
                     text ? text : text_base64(body, length), "usage", "input_tokens", 0, "output_tokens", 0);
}

json_t *message_error_reply(int status, const char *text)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_JSON json_t *error =
        json_pack("{s:s, s:{s:s, s:o}}", "type", "error", "error", "type", "tooljail_flow_error", "message",
                  text_json(arena_printf(&arena, "tooljail-flow: %s", text)));
    AUTO_BUFFER struct buffer body = {0};
    text_add_json_line(&body, error);
    return message_reply(status, MODEL_JSON_TYPE, body.data, body.length);
}

void message_add_body(struct buffer *out, const json_t *reply)
{
    const json_t *text = json_object_get(reply, "body");
    if (json_is_string(text))
        buffer_add(out, json_string_value(text), json_string_length(text));
    else
        text_decode_base64(out, member_text(reply, "body_base64"));
}

bool message_is_stream(const char *content_type)
{
    return strncasecmp(content_type, MODEL_STREAM_TYPE, strlen(MODEL_STREAM_TYPE)) == 0;
}
