/* Messages to the MCP client. */
#include "programs/mcp/message.h"

#include "config.h"

json_t *message_meta(const struct rpc_request *request, const char *name)
{
    return json_object_get(json_object_get(request->params, "_meta"), name);
}

bool message_is_modern(const struct rpc_request *request)
{
    return message_meta(request, MCP_META "protocolVersion") ||
           strcmp(request->method, "server/discover") == 0;
}

json_t *message_server_info(void)
{
    return json_pack("{ss ss}", "name", "tooljail", "version", TOOLJAIL_VERSION);
}

int message_reply(const struct rpc_request *request, json_t *result)
{
    if (message_is_modern(request)) {
        json_object_update_missing_new(result, json_pack("{ss s{}}", "resultType", "complete", "_meta"));
        json_object_set_new(json_object_get(result, "_meta"), MCP_META "serverInfo", message_server_info());
    }
    rpc_answer(request, result);
    return 0;
}

void message_send(const struct rpc_connection *client, const char *id, const char *method, json_t *params)
{
    AUTO_JSON json_t *message = rpc_pack_request(json_string(id), method, params);
    client->protocol->send(client->owner, message);
}
