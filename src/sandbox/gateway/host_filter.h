/* Checks each host that a client names: in a TLS hello, or in any request of its stream. Pure. */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/gateway/request_syntax.h"
#include "sandbox/gateway/sniffed_host.h"

#define FILTER_SKIP_ALL UINT64_MAX

/* What is to happen to the bytes that a filter was shown. */
struct filter_result {
    bool refused;
    size_t consumed; /* so many are sent on, and not shown again */
    size_t released; /* so many are sent on: those, and perhaps more that are shown again */
    uint64_t skip; /* if all are consumed, so many of the next pass without being shown; or FILTER_SKIP_ALL */
    const struct buffer *replacement; /* optional: sent in place of the consumed bytes, alone */
};

enum filter_state {
    FILTER_START, /* any protocol may follow */
    FILTER_HEAD,  /* only a request may */
    FILTER_BODY,
    FILTER_CHUNK_SIZE,
    FILTER_CHUNK,
    FILTER_CHUNK_END,
    FILTER_TRAILER,
    FILTER_OPAQUE, /* another protocol, to the end */
    FILTER_DONE    /* after the one request; nothing more is consumed */
};

/* Set the first three fields; zero the rest. */
struct host_filter {
    /* Whether the client may name HOST, as the hello or the request's head in BYTES does. */
    bool (*allows)(void *owner, const char *host, const uint8_t *bytes, size_t length);
    /* The client has sent what servers could read differently. */
    void (*unreadable)(void *owner);
    void *owner;

    bool one_request; /* optional */
    enum filter_state state;
    struct framing framing; /* of the latest request */
    uint64_t left;          /* of its body, or of the chunk */
};

/*
 * BYTES are those that are not consumed yet, up to SNIFF_LIMIT. ENDED: there will be no more. Each refusal
 * comes with a call of `allows` that returned false, or of `unreadable`.
 */
struct filter_result host_filter_read(struct host_filter *filter, const uint8_t *bytes, size_t length,
                                      bool ended);
