/* Forwards one model call to its server: retries, redacts keys, and delays the end of a stream. */
#pragma once

#include <jansson.h>

#include "programs/flow/model/transfers.h"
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

/* The `finished` of the transfers that forwards run on. */
void forward_transferred(void *owner, CURLcode result);
/* Calls no hook before the loop's next turn. */
struct forward *forward_start(struct transfers *transfers, const struct forward_config *config);
/* NULL is fine. */
void forward_free(struct forward *forward);
