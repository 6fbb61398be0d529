/*
 * A JSON-RPC 2.0 server without I/O: from a line to its method's handler, and from the handler's answer to a
 * message. The service, tooljail-flow and tooljail-mcp each describe themselves in a struct rpc_protocol.
 */
#pragma once

#include "lib/rpc/codes.h"
#include "lib/rpc/params.h"

enum {
    RPC_LINE_MAX = 16 << 20
};

struct rpc_request {
    struct rpc_connection *connection;
    json_t *id;         /* NULL for a notification, which gets no answer */
    const char *method; /* the name in its row */
    json_t *params;
    size_t size;             /* of its line */
    struct rpc_batch *batch; /* or NULL */
};

struct rpc_method {
    const char *name;
    const struct rpc_param *params; /* NULL passes them on unchecked */
    /* Answers REQUEST, or holds it to answer later; or fails with an rpc_code, which is then the answer. */
    int (*handle)(const struct rpc_request *request, struct error *err);
    bool is_approval; /* gives a person's yes; only `admit` reads this */
};

struct rpc_protocol {
    const struct rpc_method *methods; /* ends with a NULL name */
    const char *hint;                 /* ends the error for an unknown method */
    size_t values_max;                /* in one line; 0 for no limit */
    void (*send)(void *owner, const json_t *message);
    /* Or NULL. Returns false if it has refused REQUEST. METHOD is NULL for an unknown one. */
    bool (*admit)(const struct rpc_request *request, const struct rpc_method *method);
    void (*idle)(void *owner); /* or NULL: the last held request was released. May free the connection */

    /* For MCP. The other servers leave these zero. */
    const struct rpc_method *notifications;                /* have a table of their own */
    void (*responded)(void *owner, const json_t *message); /* the client answers the server's requests */
    bool version_optional;                                 /* a message may lack "jsonrpc" */
    bool strict_ids;                                       /* any string or an integer, and never null */
};

struct rpc_connection {
    const struct rpc_protocol *protocol;
    void *owner;
    size_t held;        /* requests that await their answer */
    size_t batch_max;   /* 0 refuses batches. In MCP, this and the next depend on the revision */
    bool omits_null_id; /* in an error, where the request's id could not be read */
};

/* Handles what a struct rpc_lines delivers. False if it was refused, or its handler failed. */
bool rpc_receive(struct rpc_connection *connection, const char *line, size_t length);
/* A copy, without the params, that outlives the handler. Its batch is not sent until it is released. */
struct rpc_request rpc_hold(const struct rpc_request *request);
/* Leaves `id` NULL. */
void rpc_release(struct rpc_request *request);

/* Each frees the JSON that it is given. MEMBER is "result" or "error", and DATA may be NULL. */
void rpc_respond(const struct rpc_request *request, const char *member, json_t *value);
void rpc_answer(const struct rpc_request *request, json_t *result);
PRINTF(4) void rpc_refuse(const struct rpc_request *request, int code, json_t *data, const char *format, ...);
/* Sends the notification `event`, marked with the id of REQUEST. */
void rpc_send_event(const struct rpc_request *request, json_t *event);
