/* One request to the service, sent again until it is answered. Only for requests that are safe to repeat. */
#pragma once

#include "programs/flow/channel.h"
#include "programs/flow/jails.h"

/* Set the fields up to `owner`, and zero the rest. Each callback may free it, or send the next request. */
struct exchange {
    struct jails *jails;
    struct event_base *base;
    void (*answered)(void *owner, json_t *message);
    void (*failed)(void *owner, const struct error *err);
    void (*notified)(void *owner, json_t *event); /* NULL if the request has none */
    void *owner;
    struct channel channel;
    struct event *retry;
    json_t *message;
    uint64_t sent_us, lost_us;
};

/* Frees PARAMS. No callback comes before it returns. */
void exchange_send(struct exchange *exchange, const char *method, json_t *params);
/* Sends a notification on the same connection. Frees PARAMS. */
void exchange_tell(struct exchange *exchange, const char *method, json_t *params);
void exchange_close(struct exchange *exchange);

/* Runs the idle loop BASE until METHOD, which has no params, is answered. Returns its result, or NULL. */
json_t *exchange_await(struct jails *jails, struct event_base *base, const char *method, struct error *err);
