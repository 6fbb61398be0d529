/* Follows all that a client sends, to find each host that it names: in a TLS hello, or in any request. Pure.
 */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/gateway/claim.h"
#include "sandbox/gateway/framing.h"

#define SCREENING_ALL UINT64_MAX

/* What is to happen to the bytes that a filter was shown. */
struct screening {
    bool refused;
    size_t judged;   /* so many are sent on, and not shown again */
    size_t released; /* so many are sent on: those, and perhaps more that are shown again */
    uint64_t unseen; /* if all are judged, so many of the next pass without being shown; or SCREENING_ALL */
    const struct buffer
        *replacement; /* optional: sent in place of the judged bytes. No others are released */
};

enum screen_state {
    SCREEN_START, /* any protocol may follow */
    SCREEN_HEAD,  /* only a request may */
    SCREEN_BODY,
    SCREEN_CHUNK_SIZE,
    SCREEN_CHUNK,
    SCREEN_CHUNK_END,
    SCREEN_TRAILER,
    SCREEN_OPAQUE, /* another protocol, to the end */
    SCREEN_DONE    /* after the one request; nothing more is judged */
};

/* Set the first three fields; zero the rest. */
struct screen {
    /* Whether the client may name HOST, as the hello or the request's head in BYTES does. */
    bool (*allows)(void *owner, const char *host, const uint8_t *bytes, size_t length);
    /* The client has sent what servers could read differently. */
    void (*unreadable)(void *owner);
    void *owner;

    bool one_request; /* optional */
    enum screen_state state;
    struct framing framing; /* of the latest request */
    uint64_t left;          /* of its body, or of the chunk */
};

/*
 * BYTES are those that are not judged yet, up to CLAIM_LIMIT. ENDED: there will be no more. Each refusal
 * comes with a call of `allows` that returned false, or of `unreadable`.
 */
struct screening screen_read(struct screen *screen, const uint8_t *bytes, size_t length, bool ended);
