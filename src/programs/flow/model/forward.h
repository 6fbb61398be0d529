/* Forwards one model call to its server: retries, redacts keys, and delays the end of a stream. */
#pragma once

#include <curl/curl.h>
#include <event2/event.h>
#include <jansson.h>

#include "programs/flow/model/upstream.h"

/* All that it points to outlives the forward. */
struct forward_config {
    const struct upstreams *upstreams;
    const struct upstream *upstream;
    const json_t *request;
    struct string_list headers;
    const char *body; /* the program's own bytes, since the order of a schema's keys matters to a model */
    size_t length;
    /* Whole events of a stream, as they come, but never its last ones. */
    void (*streamed)(void *owner, const char *bytes, size_t length);
    /* Called once. If REPLY is a stream, it starts with all that was streamed. May free the forward. */
    void (*finished)(void *owner, json_t *reply, bool is_final);
    void *owner;
};

struct forward;

/* libcurl's transfers, driven by libevent. All the forwards of an endpoint share one. */
struct transfers {
    struct event_base *base;
    CURLM *multi;
    struct event *timer;
};

/* TRANSFERS must not move afterwards. Returns -1 if libcurl cannot start. */
int transfers_open(struct transfers *transfers, struct event_base *base);
/* After every forward has been freed. A zeroed one is fine. */
void transfers_close(struct transfers *transfers);

/* Calls no hook before the loop's next turn. */
struct forward *forward_start(struct transfers *transfers, const struct forward_config *config);
/* NULL is fine. */
void forward_free(struct forward *forward);
