/* What is said to the MCP client, in whichever era of the protocol its request belongs to. */
#pragma once

#include "lib/rpc/codes.h"
#include "lib/rpc/wire.h"

#define MCP_MODERN_VERSION "2026-07-28"

/* Beside those of JSON-RPC. */
enum {
    MCP_UNSUPPORTED_VERSION = -32022
};

struct client {
    int fd;
    int error;           /* why it could not be written to */
    const char *version; /* that `initialize` settled on, or NULL */
};

/* The answers to a batch, which go out together. */
struct batch {
    json_t *answers;
    size_t open; /* its requests that are not settled, and one more while it is being read */
};

/* One request of the client's. */
struct client_request {
    json_t *id;          /* NULL: there is nobody to answer, or the id could not be read */
    json_t *params;      /* or NULL */
    struct batch *batch; /* or NULL */
    bool modern;         /* it has its version in `_meta`, and needed no handshake */
    bool can_elicit;
};

/* One of these three settles each request. They free their last argument, where that is JSON. */
void client_reply(struct client *client, const struct client_request *request, json_t *result);
void client_refuse(struct client *client, const struct client_request *request, int code, const char *message,
                   json_t *data);
/* With no answer. The last one of a batch sends its answers, and frees it. */
void client_settle(struct client *client, struct batch *batch);

/* A NULL ID makes it a notification. Frees PARAMS. */
void client_send(struct client *client, const char *id, const char *method, json_t *params);

json_t *client_server_info(void);
