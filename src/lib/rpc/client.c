/* A JSON-RPC client without an event loop. */
#include "lib/rpc/client.h"

#include <errno.h>
#include <sys/socket.h>

json_t *rpc_pack_request(json_t *id, const char *method, json_t *params)
{
    return json_pack("{ss so* ss so}", "jsonrpc", "2.0", "id", id, "method", method, "params", params);
}

json_t *rpc_parse(const char *line, size_t length, json_error_t *problem)
{
    return json_loadb(line, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, problem);
}

struct rpc_reply rpc_unpack_reply(const json_t *message)
{
    json_t *error = json_object_get(message, "error");
    return (struct rpc_reply){
        .id = member_count(message, "id"),
        .result = json_object_get(message, "result"),
        .error = error,
        .event = member_is(message, "method", "event") ? json_object_get(message, "params") : NULL,
        .code = json_integer_value(json_object_get(error, "code")),
        .reason = member_text(error, "message")};
}

bool rpc_send(int fd, int id, const char *method, json_t *params)
{
    AUTO_JSON json_t *request = rpc_pack_request(json_integer(id), method, params);
    if (text_write_json_line(fd, request) == 0)
        return true;
    shutdown(fd, SHUT_RDWR);
    return false;
}

static void on_line(void *messages, const char *line, size_t length)
{
    json_t *message = rpc_parse(line, length, NULL);
    json_array_append_new(messages, message ? message : json_null());
}

bool rpc_inbox_read(struct rpc_inbox *inbox, int fd)
{
    if (!inbox->messages) {
        inbox->messages = json_array();
        inbox->lines = (struct rpc_lines){.received = on_line, .owner = inbox->messages};
    }
    errno = 0;
    return rpc_lines_read(&inbox->lines, fd) > 0;
}

json_t *rpc_inbox_take(struct rpc_inbox *inbox)
{
    json_t *message = json_incref(json_array_get(inbox->messages, 0));
    json_array_remove(inbox->messages, 0);
    return message;
}

void rpc_inbox_clear(struct rpc_inbox *inbox)
{
    buffer_free(&inbox->lines.partial);
    json_decref(inbox->messages);
    *inbox = (struct rpc_inbox){0};
}

json_t *rpc_call(int fd, const char *method, json_t *params, bool (*await)(void *owner, int fd), void *owner)
{
    __attribute__((cleanup(rpc_inbox_clear))) struct rpc_inbox inbox = {0};
    rpc_send(fd, 1, method, json_incref(params));
    while (!json_array_size(inbox.messages) && (!await || await(owner, fd)) && rpc_inbox_read(&inbox, fd))
        continue;
    AUTO_JSON json_t *reply = rpc_inbox_take(&inbox);
    return json_is_null(reply) ? NULL : json_incref(reply);
}
