/* Messages to the MCP client, in the form of the protocol revision that its request uses. */
#pragma once

#include "lib/rpc/client.h"
#include "lib/rpc/server.h"

#define MCP_META "io.modelcontextprotocol/"

/* The member NAME of the request's `_meta`, or NULL. */
json_t *message_meta(const struct rpc_request *request, const char *name);
/* Whether REQUEST is of a revision that has no handshake, and carries its version in `_meta`. */
bool message_is_modern(const struct rpc_request *request);
json_t *message_server_info(void);
/* Frees RESULT. Returns 0, for a handler to return. */
int message_reply(const struct rpc_request *request, json_t *result);
/* A NULL ID makes it a notification. Frees PARAMS. */
void message_send(const struct rpc_connection *client, const char *id, const char *method, json_t *params);
