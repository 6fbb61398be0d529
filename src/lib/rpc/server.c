/* A JSON-RPC 2.0 server without I/O: parses a line, checks it, and calls its method's handler. */
#include "lib/rpc/server.h"

#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/rpc/client.h"

struct rpc_batch {
    json_t *answers;
    size_t references; /* its held requests, and one while it is being read */
};

/* Frees MESSAGE. */
static void send_message(const struct rpc_connection *connection, json_t *message)
{
    connection->protocol->send(connection->owner, message);
    json_decref(message);
}

void rpc_respond(const struct rpc_request *request, const char *member, json_t *value)
{
    json_t *id = json_is_null(request->id) && request->connection->omits_null_id ? NULL : request->id;
    json_t *message = json_pack("{ss sO* so}", "jsonrpc", "2.0", "id", id, member, value);
    if (!request->id)
        json_decref(message);
    else if (request->batch)
        json_array_append_new(request->batch->answers, message);
    else
        send_message(request->connection, message);
}

void rpc_answer(const struct rpc_request *request, json_t *result)
{
    rpc_respond(request, "result", result);
}

void rpc_refuse(const struct rpc_request *request, int code, json_t *data, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = memory_format(format, arguments);
    va_end(arguments);
    /* A code that is not negative is an errno value that nobody classified. */
    rpc_respond(request, "error",
                json_pack("{si so so*}", "code", code < 0 ? code : RPC_INTERNAL, "message",
                          text_json(message), "data", data));
}

void rpc_send_event(const struct rpc_request *request, json_t *event)
{
    json_object_set(event, "request", request->id ? request->id : json_null());
    send_message(request->connection, rpc_pack_request(NULL, "event", event));
}

static void release_batch(const struct rpc_connection *connection, struct rpc_batch *batch)
{
    if (!batch || --batch->references)
        return;
    if (json_array_size(batch->answers))
        connection->protocol->send(connection->owner, batch->answers);
    json_decref(batch->answers);
    free(batch);
}

struct rpc_request rpc_hold(const struct rpc_request *request)
{
    struct rpc_request held = *request;
    held.params = NULL;
    held.connection->held++;
    json_incref(held.id);
    if (held.batch)
        held.batch->references++;
    return held;
}

void rpc_release(struct rpc_request *request)
{
    struct rpc_connection *connection = request->connection;
    release_batch(connection, request->batch);
    json_decref(request->id);
    request->id = NULL;
    request->batch = NULL;
    if (--connection->held == 0 && connection->protocol->idle)
        connection->protocol->idle(connection->owner);
}

static bool is_id(const struct rpc_protocol *protocol, const json_t *id)
{
    if (protocol->strict_ids)
        return json_is_string(id) || json_is_integer(id);
    return (json_is_string(id) && json_string_length(id) <= RPC_NAME_MAX) || json_is_number(id) ||
           json_is_null(id);
}

/* Why MESSAGE is not a request, or NULL if it is one. */
static const char *check_envelope(const struct rpc_protocol *protocol, const json_t *message)
{
    const json_t *id = json_object_get(message, "id");
    if (!json_is_object(message))
        return "a request is one JSON object; send each of a batch on its own line";
    if (!protocol->version_optional && !member_is(message, "jsonrpc", "2.0"))
        return "a request needs \"jsonrpc\": \"2.0\"";
    if (!rpc_is_text(json_object_get(message, "method")))
        return "a request needs a method, as a string";
    if (!id || is_id(protocol, id))
        return NULL;
    return protocol->strict_ids ? "a request's id is an integer or a string"
                                : "a request's id is a number, or a string of up to 256 bytes";
}

static bool dispatch(struct rpc_request request, const char *name)
{
    const struct rpc_protocol *protocol = request.connection->protocol;
    const struct rpc_method *method =
        !request.id && protocol->notifications ? protocol->notifications : protocol->methods;
    while (method->name && strcmp(method->name, name) != 0)
        method++;
    request.method = method->name;
    if (protocol->admit && !protocol->admit(&request, method->name ? method : NULL))
        return false;
    AUTO_JSON json_t *checked = json_object();
    json_t *given = request.params;
    if (method->params)
        request.params = checked;
    struct error err;
    if (!method->name)
        (void)rpc_error(&err, RPC_UNKNOWN_METHOD, "there is no method '%.80s'; %s", name, protocol->hint);
    else if ((!method->params || rpc_check_params(checked, given, name, method->params, &err) == 0) &&
             method->handle(&request, &err) == 0)
        return true;
    rpc_refuse(&request, err.code, NULL, "%s", err.message);
    return false;
}

/* REQUEST has its connection, size and batch, and a null id. */
static bool receive_message(struct rpc_request request, const json_t *message)
{
    const struct rpc_protocol *protocol = request.connection->protocol;
    if (protocol->responded && !member_string(message, "method") &&
        (json_object_get(message, "result") || json_object_get(message, "error"))) {
        protocol->responded(request.connection->owner, message);
        return true;
    }
    json_t *id = json_object_get(message, "id");
    const char *fault = check_envelope(protocol, message);
    if (!fault || is_id(protocol, id))
        request.id = id;
    request.params = json_object_get(message, "params");
    if (!fault)
        return dispatch(request, member_string(message, "method"));
    rpc_refuse(&request, RPC_INVALID_REQUEST, NULL, "%s", fault);
    return false;
}

static bool receive_batch(struct rpc_request request, const json_t *messages)
{
    request.batch = memory_alloc(sizeof *request.batch);
    *request.batch = (struct rpc_batch){json_array(), 1};
    for (size_t i = 0; i < json_array_size(messages); i++)
        receive_message(request, json_array_get(messages, i));
    release_batch(request.connection, request.batch);
    return true;
}

/* Counted before parsing, since a parsed line of tiny values takes fifty times its size in memory. */
static size_t count_commas(const char *line, size_t length)
{
    size_t count = 0;
    bool in_string = false;
    for (size_t i = 0; i < length; i++) {
        if (line[i] == '\\')
            i++;
        else if (line[i] == '"')
            in_string = !in_string;
        else
            count += !in_string && line[i] == ',';
    }
    return count;
}

bool rpc_receive(struct rpc_connection *connection, const char *line, size_t length)
{
    struct rpc_request request = {.connection = connection, .id = json_null(), .size = length};
    size_t values_max = connection->protocol->values_max;
    json_error_t problem;
    AUTO_JSON json_t *message = NULL;
    if (!line)
        rpc_refuse(&request, RPC_INVALID_REQUEST, NULL,
                   "the line is longer than 16 MiB, and is skipped; send large input in parts");
    else if (values_max && count_commas(line, length) > values_max)
        rpc_refuse(&request, RPC_INVALID_REQUEST, NULL,
                   "the line has more than %zu values; pass bulk as stdin", values_max);
    else if (!(message = rpc_parse(line, length, &problem)))
        rpc_refuse(&request, RPC_PARSE_ERROR, NULL, "not JSON, at byte %d: %s", problem.position,
                   problem.text);
    else if (!connection->batch_max || !json_array_size(message))
        return receive_message(request, message);
    else if (json_array_size(message) <= connection->batch_max)
        return receive_batch(request, message);
    else
        rpc_refuse(&request, RPC_INVALID_REQUEST, NULL, "a batch has over %zu messages; send them in several",
                   connection->batch_max);
    return false;
}
