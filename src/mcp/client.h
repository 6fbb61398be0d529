/* What is said to the MCP client, in whichever era of the protocol its request belongs to. */
#pragma once

#include "wire/wire.h"

#define MCP_MODERN_VERSION "2026-07-28"

enum {
    MCP_PARSE_ERROR = -32700,
    MCP_INVALID_REQUEST = -32600,
    MCP_NO_SUCH_METHOD = -32601,
    MCP_INVALID_PARAMS = -32602,
    MCP_UNSUPPORTED_VERSION = -32022
};

struct client {
    int fd;
    int error; /* why it could not be written to */
};

/* One request of the client's. */
struct client_request {
    json_t *id;     /* NULL: there is nobody to answer */
    json_t *params; /* or NULL */
    bool modern;    /* it has its version in `_meta`, and needed no handshake */
    bool can_elicit;
};

/* Each of these frees its last argument, where that is JSON. */
void client_reply(struct client *client, const struct client_request *request, json_t *result);
void client_refuse(struct client *client, json_t *id, int code, const char *message, json_t *data);
/* A NULL ID makes it a notification. */
void client_send(struct client *client, const char *id, const char *method, json_t *params);

json_t *client_server_info(void);
