/* A reply that a person wrote, to stand in for a model's. */
#include "programs/flow/model/substitute.h"

#include <string.h>

#include "programs/flow/model/content.h"
#include "programs/flow/model/endpoint.h"
#include "programs/flow/model/stream.h"

/* Adds the DEFAULTS that OBJECT lacks, and frees them. SDKs require more than a person would write. */
static void fill(json_t *object, json_t *defaults)
{
    json_object_update_missing_new(object, defaults);
}

static json_t *chat_of_text(json_t *text)
{
    return json_pack("{s:[{s:{s:O}}]}", "choices", "message", "content", text);
}

static void complete_chat(json_t *body)
{
    size_t i, k;
    json_t *choice, *call;
    fill(body, json_pack("{s:s, s:i, s:{s:i, s:i, s:i}}", "object", "chat.completion", "created", 0, "usage",
                         "prompt_tokens", 0, "completion_tokens", 0, "total_tokens", 0));
    json_array_foreach (json_object_get(body, "choices"), i, choice) {
        json_t *message = json_object_get(choice, "message"), *calls = json_object_get(message, "tool_calls");
        fill(message, json_pack("{s:s, s:n}", "role", "assistant", "content"));
        fill(choice, json_pack("{s:i, s:s}", "index", (int)i, "finish_reason",
                               json_array_size(calls) ? "tool_calls" : "stop"));
        json_array_foreach (calls, k, call)
            fill(call,
                 json_pack("{s:s, s:o}", "type", "function", "id", json_sprintf("call_substitute_%zu", k)));
    }
}

static json_t *response_of_text(json_t *text)
{
    return json_pack("{s:[{s:s, s:s, s:[{s:s, s:O, s:[]}]}]}", "output", "type", "message", "role",
                     "assistant", "content", "type", "output_text", "text", text, "annotations");
}

static void complete_response(json_t *body)
{
    size_t i;
    json_t *item;
    fill(body, json_pack("{s:s, s:i, s:s, s:{s:i, s:i, s:i, s:{s:i}, s:{s:i}}}", "object", "response",
                         "created_at", 0, "status", "completed", "usage", "input_tokens", 0, "output_tokens",
                         0, "total_tokens", 0, "input_tokens_details", "cached_tokens", 0,
                         "output_tokens_details", "reasoning_tokens", 0));
    json_array_foreach (json_object_get(body, "output"), i, item) {
        bool is_call = member_is(item, "type", "function_call");
        if (is_call)
            fill(item, json_pack("{s:o}", "call_id", json_sprintf("call_substitute_%zu", i)));
        if (is_call || member_is(item, "type", "message"))
            fill(item, json_pack("{s:s, s:o}", "status", "completed", "id",
                                 json_sprintf("%s_substitute_%zu", is_call ? "fc" : "msg", i)));
    }
}

static json_t *message_of_text(json_t *text)
{
    return json_pack("{s:[{s:s, s:O}]}", "content", "type", "text", "text", text);
}

static void complete_message(json_t *body)
{
    size_t i;
    json_t *block;
    const char *reason = "end_turn";
    json_array_foreach (json_object_get(body, "content"), i, block) {
        if (member_is(block, "type", "tool_use")) {
            fill(block, json_pack("{s:{}, s:o}", "input", "id", json_sprintf("toolu_substitute_%zu", i)));
            reason = "tool_use";
        }
    }
    fill(body,
         json_pack("{s:s, s:s, s:s, s:n, s:{s:i, s:i}}", "type", "message", "role", "assistant",
                   "stop_reason", reason, "stop_sequence", "usage", "input_tokens", 0, "output_tokens", 0));
}

static const struct reply_format {
    const char *list; /* the key of the array that marks a body of this dialect */
    json_t *(*of_text)(json_t *text);
    void (*complete)(json_t *body);
} formats[] = {
    [DIALECT_CHAT] = {"choices", chat_of_text, complete_chat},
    [DIALECT_RESPONSES] = {"output", response_of_text, complete_response},
    [DIALECT_MESSAGES] = {"content", message_of_text, complete_message},
};

/* The file without a byte order mark, carriage returns before newlines, and newlines at the end. */
static void add_clean(struct buffer *out, const char *bytes, size_t length)
{
    size_t at = text_bom_length(bytes, length);
    while (length > at && (bytes[length - 1] == '\n' || bytes[length - 1] == '\r'))
        length--;
    for (; at < length; at++)
        if (bytes[at] != '\r' || bytes[at + 1] != '\n')
            buffer_add(out, bytes + at, 1);
}

/* Sets *OUT to the JSON object that the file holds or streams, or to NULL if it is plain text. */
static int read_object(json_t **out, const struct buffer *file, struct error *err)
{
    const char *text = buffer_text(file), *start = text + strspn(text, " \t\n");
    json_error_t error;
    *out = NULL;
    if (strncmp(start, "data:", 5) == 0 || strncmp(start, "event:", 6) == 0) {
        AUTO_JSON json_t *reply = message_reply(200, MODEL_STREAM_TYPE, text, file->length);
        *out = stream_to_json(reply);
    } else if (*start == '{' && !(*out = message_parse(text, file->length, &error))) {
        return error_set(err, 0, "line %d: %s; a file that starts with { must be JSON", error.line,
                         error.text);
    }
    return 0;
}

static bool is_stored_reply(const json_t *object)
{
    return json_is_integer(json_object_get(object, "status")) && *member_text(object, "content_type") &&
           (json_is_string(json_object_get(object, "body")) || *member_text(object, "body_base64"));
}

static bool is_list_of_objects(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_object(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

/* Whether OBJECT was meant as a body. Other JSON is the assistant's text, as with structured output. */
static bool resembles_body(const json_t *object)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (is_list_of_objects(json_object_get(object, formats[i].list)))
            return true;
    return json_object_get(object, "role") || json_object_get(object, "tool_calls");
}

static json_t *reply_of_body(const json_t *request, json_t *body)
{
    AUTO_BUFFER struct buffer bytes = {0};
    bool streams = json_is_true(json_object_get(json_object_get(request, "body"), "stream"));
    if (streams)
        stream_from_json(&bytes, request, body);
    else
        text_add_json_line(&bytes, body);
    return message_reply(200, streams ? MODEL_STREAM_TYPE : MODEL_JSON_TYPE, bytes.data, bytes.length);
}

static int make_reply(json_t **out, const json_t *request, json_t *object, json_t *text, struct error *err)
{
    enum model_dialect dialect = message_dialect(request);
    if (dialect == DIALECT_OTHER) {
        if (!object)
            return error_set(err, 0, "a reply to %s must be a response body in JSON",
                             member_text(request, "path"));
        *out = reply_of_body(request, object);
        return 0;
    }
    const struct reply_format *format = &formats[dialect];
    AUTO_JSON json_t *body = resembles_body(object) || !text ? json_incref(object) : format->of_text(text);
    if (!is_list_of_objects(json_object_get(body, format->list)))
        return error_set(err, 0, "a response to %s has a list \"%s\"; give such a body, or plain text",
                         member_text(request, "path"), format->list);
    fill(body, json_pack("{s:s, s:s}", "id", "substitute", "model", model_request_model(request)));
    format->complete(body);
    *out = reply_of_body(request, body);
    return 0;
}

static int convert_stored_reply(json_t **out, const json_t *request, const json_t *stored, struct error *err)
{
    json_int_t status = json_integer_value(json_object_get(stored, "status"));
    if (status < 200 || status > 599)
        return error_set(err, 0, "\"status\" must be from 200 to 599");
    AUTO_JSON json_t *body = status == 200 ? stream_to_json(stored) : NULL;
    if (body && message_dialect(request) != DIALECT_OTHER)
        return make_reply(out, request, body, NULL, err);
    AUTO_BUFFER struct buffer bytes = {0};
    message_add_body(&bytes, stored);
    *out = message_reply((int)status, member_text(stored, "content_type"), bytes.data, bytes.length);
    return 0;
}

int model_reply_from_file(json_t **out, const json_t *request, const char *bytes, size_t length,
                          struct error *err)
{
    if (length > MODEL_REPLY_MAX)
        return error_set(err, 0, "a reply may be %d MiB at most", MODEL_REPLY_MAX >> 20);
    AUTO_BUFFER struct buffer file = {0};
    add_clean(&file, bytes, length);
    AUTO_JSON json_t *text = json_stringn(buffer_text(&file), file.length), *object = NULL;
    if (!text)
        return error_set(err, 0, "the reply is not UTF-8; save it so");
    if (read_object(&object, &file, err) < 0)
        return -1;
    if (is_stored_reply(object))
        return convert_stored_reply(out, request, object, err);
    return make_reply(out, request, object, text, err);
}
