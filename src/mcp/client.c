/* What is said to the MCP client. */
#include "mcp/client.h"

#include <errno.h>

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

void client_reply(struct client *client, const struct client_request *request, json_t *result)
{
    if (request->modern)
        json_object_update_missing_new(result,
                                       json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                                 "io.modelcontextprotocol/serverInfo", client_server_info()));
    write_message(client, json_pack("{ss sO so}", "jsonrpc", "2.0", "id", request->id, "result", result));
}

void client_refuse(struct client *client, json_t *id, int code, const char *message, json_t *data)
{
    write_message(client, json_pack("{ss sO? s{si so so*}}", "jsonrpc", "2.0", "id", id, "error", "code",
                                    code, "message", text_json(message), "data", data));
}

void client_send(struct client *client, const char *id, const char *method, json_t *params)
{
    write_message(
        client, json_pack("{ss ss* ss so}", "jsonrpc", "2.0", "id", id, "method", method, "params", params));
}
