/* JSON-RPC 2.0: reading a request, checking its params, and answering it. */
#include "programs/service/rpc.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/spelling.h"
#include "lib/rpc/wire.h"
#include "programs/service/methods.h"
#include "programs/service/service.h"

enum {
    NAME_MAX_BYTES = 256,
    MAP_MAX_MEMBERS = 1024,
    VALUES_MAX = 100000
};

const char *rpc_string(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* A NUL would make the C string say less than the JSON that is recorded. */
static bool is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool is_words(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_text(json_array_get(value, i)))
            return false;
    return json_array_size(value) > 0;
}

static bool is_map(json_t *value, bool numbers)
{
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!is_text(json_object_iter_value(at)) && !(numbers && json_is_number(json_object_iter_value(at))))
            return false;
    return json_is_object(value) && json_object_size(value) <= MAP_MAX_MEMBERS;
}

/* What VALUE should have been, or NULL if it is that. */
static const char *misfit(json_t *value, enum param_kind kind)
{
    size_t length = json_string_length(value);
    switch (kind) {
    case PARAM_TEXT:
        return is_text(value) ? NULL : "a string with no NUL";
    case PARAM_NAME:
        return is_text(value) && length && length <= NAME_MAX_BYTES
                   ? NULL
                   : "a string of 1 to 256 bytes with no NUL";
    case PARAM_BYTES:
        return json_is_string(value) ? NULL : "a string";
    case PARAM_SWITCH:
        return json_is_boolean(value) ? NULL : "true or false";
    case PARAM_COUNT:
        return json_is_integer(value) && json_integer_value(value) >= 0 ? NULL : "a whole number, 0 or more";
    case PARAM_WORDS:
        return is_words(value) ? NULL : "an array of one string or more, with no NUL";
    case PARAM_TEXTS:
        return is_map(value, false) ? NULL : "an object of up to 1024 strings with no NUL";
    case PARAM_VALUES:
        break;
    }
    return is_map(value, true) ? NULL : "an object of strings and numbers";
}

/* Fills PARAMS with the members of GIVEN that are not null. */
static int check_params(json_t *params, json_t *given, const struct method *method, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list names = {0};
    if (given && !json_is_object(given) && !json_is_null(given) &&
        !(json_is_array(given) && !json_array_size(given)))
        return error_set(err, 0, "params must be an object");
    for (const struct param *param = method->params; param->name; param++) {
        json_t *value = json_object_get(given, param->name);
        LIST_ADD(&arena, &names, param->name);
        if (value && !json_is_null(value)) {
            const char *expected = misfit(value, param->kind);
            if (expected)
                return error_set(err, 0, "%s: expected %s", param->name, expected);
            json_object_set(params, param->name, value);
        } else if (param->required) {
            return error_set(err, 0, "%s needs the param '%s'", method->name, param->name);
        }
        json_object_del(given, param->name);
    }
    const char *unknown = json_object_iter_key(json_object_iter(given));
    if (!unknown)
        return 0;
    error_format(err, 0, "%s has no param '%.80s'", method->name, unknown);
    if (names.count)
        spelling_suggest(err, unknown, &names);
    return -1;
}

static int dispatch(struct service *service, const struct ticket *ticket, json_t *message, struct error *err)
{
    const char *name = rpc_string(message, "method");
    const struct method *method = methods;
    while (method->name && strcmp(method->name, name) != 0)
        method++;
    if (!method->name)
        return rpc_error(err, RPC_UNKNOWN_METHOD, "there is no method '%.80s'; see tooljail-protocol(7)",
                         name);
    if (method->is_approval && !service->allow_approve)
        return rpc_error(err, RPC_NOT_PERMITTED, "%s needs a service started with --allow-approve", name);
    if (ticket->peer->held >= PEER_HELD_MAX)
        return rpc_error(err, RPC_BUSY,
                         "busy: %d requests of this connection await their answers; read some first",
                         PEER_HELD_MAX);
    AUTO_JSON json_t *params = json_object();
    if (check_params(params, json_object_get(message, "params"), method, err) < 0)
        return rpc_classify(err, RPC_INVALID_PARAMS);
    return method->take(service, ticket, params, err);
}

static bool is_id(const json_t *id)
{
    return (json_is_string(id) && json_string_length(id) <= NAME_MAX_BYTES) || json_is_number(id) ||
           json_is_null(id);
}

static int check_envelope(const json_t *message, struct error *err)
{
    const json_t *id = json_object_get(message, "id");
    if (!json_is_object(message))
        return error_set(err, 0, "a request is one JSON object; send each of a batch on its own line");
    if (!wire_text_is(message, "jsonrpc", "2.0"))
        return error_set(err, 0, "a request needs \"jsonrpc\": \"2.0\"");
    if (!is_text(json_object_get(message, "method")))
        return error_set(err, 0, "a request needs a method, as a string");
    return id && !is_id(id) ? error_set(err, 0, "a request's id is a number, or a string of up to 256 bytes")
                            : 0;
}

/* Parsed, a line of tiny values takes fifty times its size. */
static bool has_too_many_values(const char *line, size_t length)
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
    return count > VALUES_MAX;
}

void rpc_receive(struct service *service, struct peer *peer, const char *line, size_t length)
{
    json_error_t where = {0};
    bool too_many = has_too_many_values(line, length);
    AUTO_JSON json_t *message = too_many ? NULL : wire_parse(line, length, &where);
    json_t *id = json_object_get(message, "id");
    struct ticket ticket = {peer, is_id(id) ? id : json_null(), length};
    struct error err;
    if (too_many) {
        (void)rpc_error(&err, RPC_INVALID_REQUEST, "the line has more than %d values; pass bulk as stdin",
                        VALUES_MAX);
    } else if (!message) {
        (void)rpc_error(&err, RPC_PARSE_ERROR, "not JSON, at byte %d: %s", where.position, where.text);
    } else if (check_envelope(message, &err) < 0) {
        err.code = RPC_INVALID_REQUEST;
    } else {
        ticket.id = id;
        if (dispatch(service, &ticket, message, &err) == 0)
            return;
    }
    service->stats.refused++;
    rpc_refuse(&ticket, &err, NULL);
}

struct ticket rpc_hold(const struct ticket *ticket)
{
    peer_hold(ticket->peer);
    return (struct ticket){ticket->peer, json_incref(ticket->id), ticket->size};
}

void rpc_release(struct ticket *ticket)
{
    json_decref(ticket->id);
    peer_release(ticket->peer);
    *ticket = (struct ticket){0};
}

/* Frees MESSAGE. */
static void respond(const struct ticket *ticket, json_t *message)
{
    if (ticket->id)
        peer_send(ticket->peer, message);
    json_decref(message);
}

void rpc_answer(const struct ticket *ticket, json_t *result)
{
    respond(ticket, json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", ticket->id, "result", result));
}

void rpc_refuse(const struct ticket *ticket, const struct error *err, json_t *data)
{
    respond(ticket, wire_error(ticket->id, err->code < 0 ? err->code : RPC_INTERNAL, err->message, data));
}

void rpc_notify(const struct ticket *ticket, json_t *event)
{
    json_object_set(event, "request", ticket->id ? ticket->id : json_null());
    AUTO_JSON json_t *message = json_pack("{ss ss so}", "jsonrpc", "2.0", "method", "event", "params", event);
    peer_send(ticket->peer, message);
}
