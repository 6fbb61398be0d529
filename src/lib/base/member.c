/* Reads the members of JSON objects. */
#include "lib/base/member.h"

#include <inttypes.h>

const char *member_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *member_text(const json_t *object, const char *key)
{
    const char *text = member_string(object, key);
    return text ? text : "";
}

bool member_is(const json_t *object, const char *key, const char *text)
{
    return json_string_length(json_object_get(object, key)) == strlen(text) &&
           strcmp(member_text(object, key), text) == 0;
}

bool member_is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

uint64_t member_count(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

void member_add_bytes(struct buffer *out, const json_t *object)
{
    if (*member_text(object, "base64"))
        text_decode_base64(out, member_text(object, "base64"));
    else
        buffer_add(out, member_text(object, "text"), json_string_length(json_object_get(object, "text")));
}

void member_add_marked_bytes(struct buffer *out, const json_t *stream)
{
    AUTO_BUFFER struct buffer kept = {0};
    member_add_bytes(&kept, stream);
    size_t head = member_count(stream, "head_bytes");
    if (head > kept.length)
        head = kept.length;
    buffer_add(out, buffer_text(&kept), head);
    if (member_is_true(stream, "truncated"))
        buffer_printf(out, "\n[the middle is left out; there were %" PRIu64 " bytes in all]\n",
                      member_count(stream, "bytes"));
    buffer_add(out, buffer_text(&kept) + head, kept.length - head);
}

json_t *member_pack_bytes(const char *bytes, size_t length)
{
    bool exact;
    json_t *text = text_json_n(bytes, length, &exact);
    return json_pack("{so so*}", "text", text, "base64", exact ? NULL : text_base64(bytes, length));
}

void member_put(json_t **object, const char *key, json_t *value)
{
    if (!*object)
        *object = json_object();
    json_object_set_new_nocheck(*object, key, value);
}
