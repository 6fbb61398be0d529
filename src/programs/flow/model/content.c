/* The readable parts of a model request or reply, and the tokens that it used. */
#include "programs/flow/model/content.h"

#include <string.h>

#include "programs/flow/model/stream.h"

enum {
    BYTES_PER_TOKEN = 4,
    TOKENS_MAX = 1 << 30, /* so that no sum of counts overflows */
};

struct parts_reader {
    struct arena *arena;
    struct model_parts parts;
};

const char *model_value_text(struct arena *arena, const json_t *value)
{
    if (!json_is_string(value)) {
        AUTO_FREE char *encoded =
            json_is_null(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        return encoded ? arena_copy(arena, encoded) : "";
    }
    AUTO_BUFFER struct buffer text = {0};
    const char *at = json_string_value(value), *end = at + json_string_length(value);
    for (buffer_add_text(&text, at); (at += strlen(at)) < end; buffer_add_text(&text, ++at))
        buffer_add_text(&text, "\\x00");
    return arena_copy(arena, buffer_text(&text));
}

static void add(struct parts_reader *reader, enum model_part_kind kind, const char *role, const char *name,
                const char *text)
{
    if (*text || kind == MODEL_TOOL_CALL || kind == MODEL_TOOL_RESULT)
        LIST_ADD(reader->arena, &reader->parts,
                 (struct model_part){kind, arena_copy(reader->arena, role), arena_copy(reader->arena, name),
                                     text});
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* The value of the first of the keys that OBJECT has. */
#define FIRST_OF(object, ...) first_of(object, (const char *[]){__VA_ARGS__, NULL})
static const json_t *first_of(const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get(object, *keys))
            return json_object_get(object, *keys);
    return NULL;
}

static void add_call(struct parts_reader *reader, const json_t *call)
{
    const json_t *inner = FIRST_OF(call, "function", "custom");
    call = inner ? inner : call;
    const char *name = member_text(call, json_object_get(call, "name") ? "name" : "type");
    const json_t *arguments = FIRST_OF(call, "arguments", "input", "action", "operation");
    add(reader, MODEL_TOOL_CALL, "assistant", name, model_value_text(reader->arena, arguments));
}

/* Adds a string, or each block of a list, as a part of KIND unless the block says otherwise. */
static void add_content(struct parts_reader *reader, enum model_part_kind kind, const char *role,
                        const json_t *content);

/* One item of any of the three dialects: their names do not collide. jansson bounds the depth. */
static void add_item(struct parts_reader *reader, enum model_part_kind kind, const char *role,
                     const json_t *item)
{
    const char *type = member_text(item, "type");
    const json_t *text = FIRST_OF(item, "text", "refusal");
    size_t i;
    json_t *call;
    if (json_object_get(item, "role") || json_object_get(item, "tool_calls") ||
        strcmp(type, "message") == 0) {
        role = *member_text(item, "role") ? member_text(item, "role") : role;
        add_content(reader, MODEL_THINKING, role, json_object_get(item, "reasoning_content"));
        add_content(reader, strcmp(role, "tool") == 0 ? MODEL_TOOL_RESULT : kind, role,
                    json_object_get(item, "content"));
        add_content(reader, kind, role, json_object_get(item, "refusal"));
        json_array_foreach (json_object_get(item, "tool_calls"), i, call)
            add_call(reader, call);
    } else if (ends_with(type, "_call") || ends_with(type, "tool_use")) {
        add_call(reader, item);
    } else if (ends_with(type, "_call_output") || ends_with(type, "tool_result")) {
        add_content(reader, MODEL_TOOL_RESULT, "tool", FIRST_OF(item, "output", "content"));
    } else if (strcmp(type, "thinking") == 0 || strcmp(type, "reasoning") == 0) {
        add_content(reader, MODEL_THINKING, "assistant", FIRST_OF(item, "thinking", "summary"));
    } else if (text) {
        add(reader, kind, role, "", model_value_text(reader->arena, text));
    } else if (json_object_get(item, "content")) {
        add_content(reader, kind, role, json_object_get(item, "content"));
    } else if (*type && kind == MODEL_TEXT) {
        add(reader, MODEL_OTHER, role, "", arena_printf(reader->arena, "(%s)", type));
    } else {
        add(reader, kind, role, "", model_value_text(reader->arena, item));
    }
}

static void add_content(struct parts_reader *reader, enum model_part_kind kind, const char *role,
                        const json_t *content)
{
    const json_t *first = json_array_get(content, 0);
    if (json_is_object(content))
        add_item(reader, kind, role, content);
    else if (json_is_object(first) || json_is_string(first))
        for (size_t i = 0; i < json_array_size(content); i++)
            add_content(reader, kind, role, json_array_get(content, i));
    else if (first || json_is_string(content))
        add(reader, kind, role, "", model_value_text(reader->arena, content));
}

const char *model_request_model(const json_t *request)
{
    return member_text(json_object_get(request, "body"), "model");
}

struct model_parts model_request_parts(struct arena *arena, const json_t *request)
{
    struct parts_reader reader = {arena, {0}};
    const json_t *body = json_object_get(request, "body");
    add_content(&reader, MODEL_TEXT, "system", FIRST_OF(body, "system", "instructions"));
    add_content(&reader, MODEL_TEXT, "user", FIRST_OF(body, "messages", "input", "prompt"));
    if (!reader.parts.count)
        add(&reader, MODEL_OTHER, "user", "", model_value_text(arena, body));
    return reader.parts;
}

static void add_body(struct parts_reader *reader, const json_t *body)
{
    size_t i;
    json_t *choice;
    const json_t *data = json_object_get(body, "data"), *error = json_object_get(body, "error");
    json_array_foreach (json_object_get(body, "choices"), i, choice) {
        add_content(reader, MODEL_TEXT, "assistant", json_object_get(choice, "text"));
        if (json_object_size(json_object_get(choice, "message")))
            add_item(reader, MODEL_TEXT, "assistant", json_object_get(choice, "message"));
    }
    add_content(reader, MODEL_TEXT, "assistant", FIRST_OF(body, "output", "content"));
    if (json_object_get(json_array_get(data, 0), "embedding"))
        add(reader, MODEL_OTHER, "assistant", "",
            arena_printf(reader->arena, "(embeddings: %zu)", json_array_size(data)));
    const json_t *reason = json_object_get(error, "message");
    add(reader, MODEL_ERROR, "assistant", "", model_value_text(reader->arena, reason ? reason : error));
}

struct model_parts model_reply_parts(struct arena *arena, const json_t *reply)
{
    struct parts_reader reader = {arena, {0}};
    AUTO_JSON json_t *body = stream_to_json(reply);
    add_body(&reader, body);
    if (!reader.parts.count) {
        const json_t *raw = body ? body : json_object_get(reply, "body");
        add(&reader, json_integer_value(json_object_get(reply, "status")) < 300 ? MODEL_OTHER : MODEL_ERROR,
            "assistant", "",
            raw ? model_value_text(arena, raw)
                : arena_printf(arena, "(%s)", member_text(reply, "content_type")));
    }
    return reader.parts;
}

const char *model_reply_failure(struct arena *arena, const json_t *reply)
{
    struct model_parts parts = model_reply_parts(arena, reply);
    const struct model_part *last = parts.count ? &parts.items[parts.count - 1] : NULL;
    return last && last->kind == MODEL_ERROR ? last->text : "";
}

static int64_t token_count(const json_t *usage, const char *key)
{
    double value = json_number_value(json_object_get(usage, key));
    if (value < 0)
        return 0;
    return value > TOKENS_MAX ? TOKENS_MAX : (int64_t)value;
}

static int64_t estimate_tokens(const json_t *value)
{
    return (int64_t)json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) / BYTES_PER_TOKEN;
}

void model_reply_count(json_t *reply, const json_t *request)
{
    /* Fetching a stored response shows its usage again, but uses nothing. */
    if (!member_is(request, "method", "POST") || json_integer_value(json_object_get(reply, "status")) >= 300)
        return;
    AUTO_JSON json_t *body = stream_to_json(reply);
    const json_t *usage = json_object_get(body, "usage");
    int64_t input = token_count(usage, "prompt_tokens"), output = token_count(usage, "completion_tokens");
    if (!input && !output) {
        input = token_count(usage, "input_tokens") + token_count(usage, "cache_creation_input_tokens") +
                token_count(usage, "cache_read_input_tokens");
        output = token_count(usage, "output_tokens");
    }
    /* A chat stream reports usage only if asked to, and the token budget must apply even if it was not. */
    bool estimated = !json_is_object(usage) && message_dialect(request) != DIALECT_OTHER;
    if (estimated) {
        input = estimate_tokens(json_object_get(request, "body"));
        output = estimate_tokens(body);
    }
    json_object_set_new(reply, "usage",
                        json_pack("{s:I, s:I, s:o*}", "input_tokens", (json_int_t)input, "output_tokens",
                                  (json_int_t)output, "estimated", estimated ? json_true() : NULL));
}
