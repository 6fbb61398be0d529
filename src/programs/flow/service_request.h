/* One request to the service, sent again until it is answered. Only for requests that are safe to repeat. */
#pragma once

#include "lib/rpc/client.h"
#include "programs/flow/channel.h"
#include "programs/flow/service_link.h"

/* Set the fields up to `owner`, and zero the rest. Each callback may free it, or send the next request. */
struct service_request {
    struct service_link *service;
    struct event_base *base;
    /* REPLY is NULL if none will come. ERR says why there is no result. */
    void (*answered)(void *owner, const struct rpc_reply *reply, const struct error *err);
    void (*notified)(void *owner, json_t *event); /* NULL if the request has none */
    void *owner;
    struct channel channel;
    struct event *retry;
    json_t *message;
    uint64_t sent_us, lost_us;
};

/* Frees PARAMS. No callback comes before it returns. */
void service_request_send(struct service_request *request, const char *method, json_t *params);
/* Sends a notification on the same connection. Frees PARAMS. */
void service_request_notify(struct service_request *request, const char *method, json_t *params);
void service_request_close(struct service_request *request);

/* Runs the idle loop BASE until METHOD, which has no params, is answered. Returns its result, or NULL. */
json_t *service_request_await(struct service_link *service, struct event_base *base, const char *method,
                              struct error *err);
