/* What is said to the MCP client. */
#include "programs/mcp/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

static void write_message(struct client *client, json_t *message)
{
    if (!client->error && text_write_json_line(client->fd, message) < 0)
        client->error = errno;
    json_decref(message);
}

json_t *client_server_info(void)
{
    return json_pack("{ss ss}", "name", "tooljail", "version", TOOLJAIL_VERSION);
}

void client_settle(struct client *client, struct batch *batch)
{
    if (!batch || --batch->open)
        return;
    if (json_array_size(batch->answers))
        write_message(client, json_incref(batch->answers));
    json_decref(batch->answers);
    free(batch);
}

static void answer(struct client *client, const struct client_request *request, json_t *message)
{
    if (request->batch)
        json_array_append_new(request->batch->answers, message);
    else
        write_message(client, message);
    client_settle(client, request->batch);
}

void client_reply(struct client *client, const struct client_request *request, json_t *result)
{
    if (request->modern) {
        json_object_update_missing_new(result, json_pack("{ss s{}}", "resultType", "complete", "_meta"));
        json_object_set_new(json_object_get(result, "_meta"), "io.modelcontextprotocol/serverInfo",
                            client_server_info());
    }
    answer(client, request, json_pack("{ss sO so}", "jsonrpc", "2.0", "id", request->id, "result", result));
}

void client_refuse(struct client *client, const struct client_request *request, int code, const char *message,
                   json_t *data)
{
    /* For an id that could not be read JSON-RPC has null, which MCP's schema forbids from this revision on.
     */
    json_t *unread = client->version && strcmp(client->version, "2025-11-25") < 0 ? json_null() : NULL;
    answer(client, request, wire_error(request->id ? request->id : unread, code, message, data));
}

void client_send(struct client *client, const char *id, const char *method, json_t *params)
{
    write_message(
        client, json_pack("{ss ss* ss so}", "jsonrpc", "2.0", "id", id, "method", method, "params", params));
}
