/* A refused lookup or connection, as the gateway and the observer both describe it. */
#pragma once

#include "lib/policy/network.h"

enum refusal_cause {
    REFUSAL_UNLISTED,
    REFUSAL_DENIED,     /* `detail`, if any, is the resolved address that `deny` holds */
    REFUSAL_PRIVATE,    /* `detail` is the resolved address */
    REFUSAL_BAD_NAME,   /* `host` is no host name */
    REFUSAL_NAME_LIMIT, /* every slot is taken */
    REFUSAL_OTHER_HOST, /* `host` is from an SNI or a Host header, and `detail` is the host connected to */
    REFUSAL_UNREADABLE, /* a ClientHello or a request that names no single host */
    REFUSAL_UPLOAD,     /* past `max_upload` */
    REFUSAL_PROXY,      /* `detail` is what the proxy did */
    REFUSAL_NOT_TCP,
    REFUSAL_CAUSE_COUNT
};

/* It holds no pointer, so that it can cross from the gateway. */
struct refusal {
    uint16_t cause; /* an enum refusal_cause */
    uint16_t port;  /* 0 for a lookup */
    char host[HOST_SIZE];
    char detail[HOST_SIZE];
};

static inline enum refusal_cause refusal_cause_of(enum network_verdict verdict)
{
    if (verdict == NETWORK_DENIED)
        return REFUSAL_DENIED;
    return verdict == NETWORK_PRIVATE ? REFUSAL_PRIVATE : REFUSAL_UNLISTED;
}
