/* Turns a JSON response body into server-sent events, for a request that asked for a stream. */
#include "programs/flow/model/stream.h"

/* A shallow copy of OBJECT with VALUE, which it takes, at KEY. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
    json_t *copy = json_copy(object);
    json_object_set_new(copy, key, value);
    return copy;
}

static void add_chunk(struct buffer *out, json_t *body, json_t *choices, bool with_usage)
{
    json_t *chunk = with(body, "choices", choices);
    json_object_set_new(chunk, "object", json_string("chat.completion.chunk"));
    if (!with_usage)
        json_object_del(chunk, "usage");
    stream_add_event(out, chunk);
}

static void stream_chat(struct buffer *out, const json_t *request, json_t *body)
{
    size_t i, k;
    json_t *choice, *call;
    json_array_foreach (json_object_get(body, "choices"), i, choice) {
        json_t *delta = json_deep_copy(json_object_get(choice, "message"));
        json_array_foreach (json_object_get(delta, "tool_calls"), k, call)
            json_object_set_new(call, "index", json_integer((json_int_t)k));
        add_chunk(out, body,
                  json_pack("[{s:i, s:o?, s:n}]", "index", (int)i, "delta", delta, "finish_reason"), false);
        add_chunk(out, body,
                  json_pack("[{s:i, s:{}, s:O?}]", "index", (int)i, "delta", "finish_reason",
                            json_object_get(choice, "finish_reason")),
                  false);
    }
    const json_t *options = json_object_get(json_object_get(request, "body"), "stream_options");
    if (member_is_true(options, "include_usage"))
        add_chunk(out, body, json_array(), true);
    buffer_add_text(out, "data: [DONE]\n\n");
}

struct numbered_events {
    struct buffer *out;
    json_int_t next;
};

/* An event of TYPE at POSITION, with VALUE, which it takes, at KEY. */
static void add_numbered(struct numbered_events *events, const char *type, json_t *position, const char *key,
                         json_t *value)
{
    json_t *event =
        json_pack("{s:s, s:I, s:o?}", "type", type, "sequence_number", events->next++, key, value);
    json_object_update(event, position);
    stream_add_event(events->out, event);
}

static void add_content_part(struct numbered_events *events, json_t *item_position, size_t index,
                             json_t *part)
{
    AUTO_JSON json_t *position = with(item_position, "content_index", json_integer((json_int_t)index));
    json_t *text = json_object_get(part, "text");
    add_numbered(events, "response.content_part.added", position, "part",
                 text ? with(part, "text", json_string("")) : json_incref(part));
    if (text) {
        AUTO_JSON json_t *text_position = with(position, "logprobs", json_array());
        add_numbered(events, "response.output_text.delta", text_position, "delta", json_incref(text));
        add_numbered(events, "response.output_text.done", text_position, "text", json_incref(text));
    }
    add_numbered(events, "response.content_part.done", position, "part", json_incref(part));
}

static void add_item(struct numbered_events *events, size_t index, json_t *item)
{
    AUTO_JSON json_t *position =
        json_pack("{s:i, s:s}", "output_index", (int)index, "item_id", member_text(item, "id"));
    size_t i;
    json_t *part, *arguments = json_object_get(item, "arguments");
    if (member_is(item, "type", "message")) {
        add_numbered(events, "response.output_item.added", position, "item",
                     with(item, "content", json_array()));
        json_array_foreach (json_object_get(item, "content"), i, part)
            add_content_part(events, position, i, part);
    } else if (member_is(item, "type", "function_call")) {
        add_numbered(events, "response.output_item.added", position, "item",
                     with(item, "arguments", json_string("")));
        add_numbered(events, "response.function_call_arguments.delta", position, "delta",
                     json_incref(arguments));
        add_numbered(events, "response.function_call_arguments.done", position, "arguments",
                     json_incref(arguments));
    } else {
        add_numbered(events, "response.output_item.added", position, "item", json_incref(item));
    }
    add_numbered(events, "response.output_item.done", position, "item", json_incref(item));
}

static void stream_response(struct buffer *out, json_t *body)
{
    struct numbered_events events = {out, 0};
    size_t i;
    json_t *item, *start = with(body, "output", json_array());
    json_object_set_new(start, "status", json_string("in_progress"));
    add_numbered(&events, "response.created", NULL, "response", start);
    json_array_foreach (json_object_get(body, "output"), i, item)
        add_item(&events, i, item);
    add_numbered(&events,
                 member_is(body, "status", "incomplete") ? "response.incomplete" : "response.completed", NULL,
                 "response", json_incref(body));
}

static void add_block(struct buffer *out, int index, json_t *block)
{
    json_t *start = json_copy(block), *delta = NULL;
    json_t *text = json_object_get(block, "text"), *input = json_object_get(block, "input");
    if (text) {
        json_object_set_new(start, "text", json_string(""));
        delta = json_pack("{s:s, s:O}", "type", "text_delta", "text", text);
    } else if (input) {
        AUTO_FREE char *encoded = json_dumps(input, JSON_COMPACT | JSON_ENCODE_ANY);
        json_object_set_new(start, "input", json_object());
        delta = json_pack("{s:s, s:s}", "type", "input_json_delta", "partial_json", encoded);
    }
    stream_add_event(out, json_pack("{s:s, s:i, s:o}", "type", "content_block_start", "index", index,
                                    "content_block", start));
    if (delta)
        stream_add_event(
            out, json_pack("{s:s, s:i, s:o}", "type", "content_block_delta", "index", index, "delta", delta));
    stream_add_event(out, json_pack("{s:s, s:i}", "type", "content_block_stop", "index", index));
}

static void stream_message(struct buffer *out, json_t *body)
{
    size_t i;
    json_t *block, *start = with(body, "content", json_array());
    json_object_set_new(start, "stop_reason", json_null());
    stream_add_event(out, json_pack("{s:s, s:o}", "type", "message_start", "message", start));
    json_array_foreach (json_object_get(body, "content"), i, block)
        add_block(out, (int)i, block);
    stream_add_event(out, json_pack("{s:s, s:{s:O?, s:O?}, s:O?}", "type", "message_delta", "delta",
                                    "stop_reason", json_object_get(body, "stop_reason"), "stop_sequence",
                                    json_object_get(body, "stop_sequence"), "usage",
                                    json_object_get(body, "usage")));
    stream_add_event(out, json_pack("{s:s}", "type", "message_stop"));
}

void stream_from_json(struct buffer *out, const json_t *request, json_t *body)
{
    enum model_dialect dialect = message_dialect(request);
    if (dialect == DIALECT_RESPONSES)
        stream_response(out, body);
    else if (dialect == DIALECT_MESSAGES)
        stream_message(out, body);
    else
        stream_chat(out, request, body);
}
