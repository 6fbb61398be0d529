/* Turns a reply's server-sent events into the JSON body that it would have had without streaming. */
#include "programs/flow/model/stream.h"

#include <string.h>

enum {
    INDEX_MAX = 4096
};

struct body_builder {
    json_t *body;
    json_t *pending; /* [object, key] of each text that is still in pieces: joining once takes linear time */
};

/* The container at KEY; EMPTY, which it takes, is put there unless one of its type is. */
static json_t *member(json_t *object, const char *key, json_t *empty)
{
    json_t *found = json_object_get(object, key);
    if (found && json_typeof(found) == json_typeof(empty))
        json_decref(empty);
    else
        json_object_set_new(object, key, empty);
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
static void extend(struct body_builder *builder, json_t *to, const json_t *from, const char *key)
{
    json_t *piece = json_object_get(from, key);
    if (!json_is_object(to) || !json_is_string(piece))
        return;
    if (!json_is_array(json_object_get(to, key))) {
        json_object_set_new(to, key, json_pack("[s]", member_text(to, key)));
        json_array_append_new(builder->pending, json_pack("[O, s]", to, key));
    }
    json_array_append(json_object_get(to, key), piece);
}

static void join_pending(struct body_builder *builder)
{
    size_t i, k;
    json_t *position, *piece;
    json_array_foreach (builder->pending, i, position) {
        json_t *object = json_array_get(position, 0);
        const char *key = json_string_value(json_array_get(position, 1));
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

static void add_chat_delta(struct body_builder *builder, json_t *message, const json_t *delta)
{
    size_t i;
    json_t *piece;
    copy_present(message, delta, "role");
    extend(builder, message, delta, "content");
    extend(builder, message, delta, "refusal");
    extend(builder, message, delta, "reasoning_content");
    json_array_foreach (json_object_get(delta, "tool_calls"), i, piece) {
        json_t *call = indexed(member(message, "tool_calls", json_array()), piece);
        json_t *function = member(call, "function", json_object());
        copy_present(call, piece, "id");
        copy_present(call, piece, "type");
        extend(builder, function, json_object_get(piece, "function"), "name");
        extend(builder, function, json_object_get(piece, "function"), "arguments");
    }
}

static void add_chat_chunk(struct body_builder *builder, const json_t *chunk)
{
    size_t i;
    json_t *piece;
    copy_present(builder->body, chunk, "id");
    copy_present(builder->body, chunk, "model");
    copy_present(builder->body, chunk, "usage");
    json_array_foreach (json_object_get(chunk, "choices"), i, piece) {
        json_t *choice = indexed(member(builder->body, "choices", json_array()), piece);
        copy_present(choice, piece, "index");
        copy_present(choice, piece, "finish_reason");
        extend(builder, choice, piece, "text");
        add_chat_delta(builder, member(choice, "message", json_object()), json_object_get(piece, "delta"));
    }
}

static void add_response_event(struct body_builder *builder, const json_t *event)
{
    json_t *response = json_object_get(event, "response");
    /* Some servers leave the output out of the last event, having sent each item by itself. */
    if (json_array_size(json_object_get(response, "output")) == 0)
        json_object_del(response, "output");
    json_object_update(builder->body, response);
    if (member_is(event, "type", "response.output_item.done"))
        json_array_append(member(builder->body, "output", json_array()), json_object_get(event, "item"));
}

static void add_message_event(struct body_builder *builder, const json_t *event)
{
    static const char *const texts[] = {"text", "thinking", "signature", "partial_json"};
    json_t *delta = json_object_get(event, "delta"), *count;
    const char *key;
    if (member_is(event, "type", "message_start")) {
        json_object_update(builder->body, json_object_get(event, "message"));
    } else if (member_is(event, "type", "message_delta")) {
        json_object_update(builder->body, delta);
        json_object_foreach (json_object_get(event, "usage"), key, count)
            copy_present(member(builder->body, "usage", json_object()), json_object_get(event, "usage"), key);
    } else if (json_object_get(event, "index")) {
        json_t *block = indexed(member(builder->body, "content", json_array()), event);
        json_object_update(block, json_object_get(event, "content_block"));
        for (size_t i = 0; i < COUNT(texts); i++)
            extend(builder, block, delta, texts[i]);
    }
}

static void parse_tool_inputs(json_t *body)
{
    size_t i;
    json_t *block;
    json_array_foreach (json_object_get(body, "content"), i, block) {
        json_t *input = json_loads(member_text(block, "partial_json"), JSON_ALLOW_NUL, NULL);
        if (input)
            json_object_set_new(block, "input", input);
        json_object_del(block, "partial_json");
    }
}

static void add_event(struct body_builder *builder, json_t *event)
{
    if (member_is(event, "type", "error") && !json_object_get(event, "error"))
        json_object_set(builder->body, "error", event);
    copy_present(builder->body, event, "error");
    if (json_object_get(event, "choices"))
        add_chat_chunk(builder, event);
    else if (strncmp(member_text(event, "type"), "response.", strlen("response.")) == 0)
        add_response_event(builder, event);
    else
        add_message_event(builder, event);
}

json_t *stream_to_json(const json_t *reply)
{
    AUTO_BUFFER struct buffer body = {0};
    message_add_body(&body, reply);
    if (!message_is_stream(member_text(reply, "content_type")))
        return message_parse(buffer_text(&body), body.length, NULL);

    AUTO_JSON json_t *pending = json_array();
    struct body_builder builder = {json_object(), pending};
    for (size_t at = 0, size; at < body.length; at += size) {
        size = stream_event_length(body.data + at, body.length - at);
        size = size ? size : body.length - at;
        AUTO_JSON json_t *event = stream_event_data(body.data + at, size);
        add_event(&builder, event);
    }
    join_pending(&builder);
    parse_tool_inputs(builder.body);
    return builder.body;
}
