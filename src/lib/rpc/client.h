/* A JSON-RPC client without an event loop: sends requests, and reads their replies and events. */
#pragma once

#include "lib/base/member.h"
#include "lib/rpc/codes.h"
#include "lib/rpc/lines.h"

/* The parts of a message from a server, borrowed from it. What it lacks is NULL, 0 or "". */
struct rpc_reply {
    uint64_t id;
    json_t *result, *error;
    json_t *event; /* the params of the notification `event` */
    json_int_t code;
    const char *reason; /* the error's message */
};

/* The messages that were read and are not yet handled. A zeroed inbox is empty. */
struct rpc_inbox {
    struct rpc_lines lines;
    json_t *messages; /* an array, with null for a line that is not JSON */
};

/* A notification if ID is NULL. Frees ID and PARAMS. */
json_t *rpc_pack_request(json_t *id, const char *method, json_t *params);
/* Accepts any JSON value, since one that is not a message is still not a parse error. */
json_t *rpc_parse(const char *line, size_t length, json_error_t *problem);
struct rpc_reply rpc_unpack_reply(const json_t *message);

/* Frees PARAMS. False if the server has gone, which a read also shows, after the replies still in transit. */
bool rpc_send(int fd, int id, const char *method, json_t *params);
/* One read(2) of FD. False at the end of the stream, with errno 0, or on an error. */
bool rpc_inbox_read(struct rpc_inbox *inbox, int fd);
/* Removes and returns the oldest message, or NULL. */
json_t *rpc_inbox_take(struct rpc_inbox *inbox);
void rpc_inbox_clear(struct rpc_inbox *inbox);

/*
 * Sends one request and returns its reply, or NULL if none came. Borrows PARAMS. AWAIT, unless it is NULL, is
 * called before each read, and returns false to give up.
 */
json_t *rpc_call(int fd, const char *method, json_t *params, bool (*await)(void *owner, int fd), void *owner);
