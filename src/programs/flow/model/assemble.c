/* Puts a streamed reply together into the body that it would have had without streaming. */
#include "programs/flow/model/stream.h"

#include <string.h>

enum {
    INDEX_MAX = 4096
};

struct assembly {
    json_t *body;
    json_t *pending; /* [object, key] of each text that is still in pieces: joining once takes linear time */
};

/* The container at KEY; FRESH, which it takes, is put there unless one of its type is. */
static json_t *member(json_t *object, const char *key, json_t *fresh)
{
    json_t *found = json_object_get(object, key);
    if (found && json_typeof(found) == json_typeof(fresh))
        json_decref(fresh);
    else
        json_object_set_new(object, key, fresh);
    return json_object_get(object, key);
}

/* The object in ARRAY that DELTA's "index" names, made if need be. */
static json_t *indexed(json_t *array, const json_t *delta)
{
    size_t index = (size_t)json_integer_value(json_object_get(delta, "index"));
    while (array && index < INDEX_MAX && json_array_size(array) <= index)
        json_array_append_new(array, json_object());
    return json_array_get(array, index);
}

/* Adds the text that FROM has at KEY to the text that TO has there. */
static void extend(struct assembly *assembly, json_t *to, const json_t *from, const char *key)
{
    json_t *piece = json_object_get(from, key);
    if (!json_is_object(to) || !json_is_string(piece))
        return;
    if (!json_is_array(json_object_get(to, key))) {
        json_object_set_new(to, key, json_pack("[s]", wire_text(to, key)));
        json_array_append_new(assembly->pending, json_pack("[O, s]", to, key));
    }
    json_array_append(json_object_get(to, key), piece);
}

static void join_pending(struct assembly *assembly)
{
    size_t i, k;
    json_t *place, *piece;
    json_array_foreach (assembly->pending, i, place) {
        json_t *object = json_array_get(place, 0);
        const char *key = json_string_value(json_array_get(place, 1));
        AUTO_BUFFER struct buffer text = {0};
        json_array_foreach (json_object_get(object, key), k, piece)
            if (json_string_length(piece))
                buffer_add(&text, json_string_value(piece), json_string_length(piece));
        json_object_set_new(object, key, text_json_n(text.data, text.length, NULL));
    }
}

static void copy_present(json_t *to, const json_t *from, const char *key)
{
    json_t *value = json_object_get(from, key);
    if (value && !json_is_null(value))
        json_object_set(to, key, value);
}

static void add_chat_delta(struct assembly *assembly, json_t *message, const json_t *delta)
{
    size_t i;
    json_t *piece;
    copy_present(message, delta, "role");
    extend(assembly, message, delta, "content");
    extend(assembly, message, delta, "refusal");
    extend(assembly, message, delta, "reasoning_content");
    json_array_foreach (json_object_get(delta, "tool_calls"), i, piece) {
        json_t *call = indexed(member(message, "tool_calls", json_array()), piece);
        json_t *function = member(call, "function", json_object());
        copy_present(call, piece, "id");
        copy_present(call, piece, "type");
        extend(assembly, function, json_object_get(piece, "function"), "name");
        extend(assembly, function, json_object_get(piece, "function"), "arguments");
    }
}

static void add_chat_chunk(struct assembly *assembly, const json_t *chunk)
{
    size_t i;
    json_t *piece;
    copy_present(assembly->body, chunk, "id");
    copy_present(assembly->body, chunk, "model");
    copy_present(assembly->body, chunk, "usage");
    json_array_foreach (json_object_get(chunk, "choices"), i, piece) {
        json_t *choice = indexed(member(assembly->body, "choices", json_array()), piece);
        copy_present(choice, piece, "index");
        copy_present(choice, piece, "finish_reason");
        extend(assembly, choice, piece, "text");
        add_chat_delta(assembly, member(choice, "message", json_object()), json_object_get(piece, "delta"));
    }
}

static void add_response_event(struct assembly *assembly, const json_t *event)
{
    json_t *response = json_object_get(event, "response");
    /* Some servers leave the output out of the last event, having sent each item by itself. */
    if (json_array_size(json_object_get(response, "output")) == 0)
        json_object_del(response, "output");
    json_object_update(assembly->body, response);
    if (wire_text_is(event, "type", "response.output_item.done"))
        json_array_append(member(assembly->body, "output", json_array()), json_object_get(event, "item"));
}

static void add_message_event(struct assembly *assembly, const json_t *event)
{
    static const char *const texts[] = {"text", "thinking", "signature", "partial_json"};
    json_t *delta = json_object_get(event, "delta"), *count;
    const char *key;
    if (wire_text_is(event, "type", "message_start")) {
        json_object_update(assembly->body, json_object_get(event, "message"));
    } else if (wire_text_is(event, "type", "message_delta")) {
        json_object_update(assembly->body, delta);
        json_object_foreach (json_object_get(event, "usage"), key, count)
            copy_present(member(assembly->body, "usage", json_object()), json_object_get(event, "usage"),
                         key);
    } else if (json_object_get(event, "index")) {
        json_t *block = indexed(member(assembly->body, "content", json_array()), event);
        json_object_update(block, json_object_get(event, "content_block"));
        for (size_t i = 0; i < COUNT(texts); i++)
            extend(assembly, block, delta, texts[i]);
    }
}

static void parse_tool_inputs(json_t *body)
{
    size_t i;
    json_t *block;
    json_array_foreach (json_object_get(body, "content"), i, block) {
        json_t *input = json_loads(wire_text(block, "partial_json"), JSON_ALLOW_NUL, NULL);
        if (input)
            json_object_set_new(block, "input", input);
        json_object_del(block, "partial_json");
    }
}

static void add_event(struct assembly *assembly, json_t *event)
{
    if (wire_text_is(event, "type", "error") && !json_object_get(event, "error"))
        json_object_set(assembly->body, "error", event);
    copy_present(assembly->body, event, "error");
    if (json_object_get(event, "choices"))
        add_chat_chunk(assembly, event);
    else if (strncmp(wire_text(event, "type"), "response.", strlen("response.")) == 0)
        add_response_event(assembly, event);
    else
        add_message_event(assembly, event);
}

json_t *stream_assemble(const json_t *reply)
{
    AUTO_ARENA struct arena arena = {0};
    size_t length;
    const char *bytes = message_reply_bytes(&arena, reply, &length);
    if (!message_is_stream(wire_text(reply, "content_type")))
        return message_parse(bytes, length, NULL);

    AUTO_JSON json_t *pending = json_array();
    struct assembly assembly = {json_object(), pending};
    for (size_t at = 0, size; at < length; at += size) {
        size = stream_event_length(bytes + at, length - at);
        size = size ? size : length - at;
        AUTO_JSON json_t *event = stream_event_data(bytes + at, size);
        add_event(&assembly, event);
    }
    join_pending(&assembly);
    parse_tool_inputs(assembly.body);
    return assembly.body;
}
