/*
 * The process that looks names up for the gateway. getaddrinfo blocks, and needs files, UDP and whatever the
 * host's NSS modules use; the gateway has none of those. The resolver sees no byte from the jail but names.
 */
#pragma once

#include "lib/policy/address.h"
#include "lib/policy/host.h"

enum {
    RESOLVER_FD = 3, /* a SOCK_SEQPACKET socket to the gateway */
    RESOLVER_THREADS = 8,
    RESOLVER_ADDRESS_LIMIT = 32
};

struct resolver_request {
    uint64_t id;
    uint64_t searches;    /* the host's search domains too, for a proxy's name */
    char host[HOST_SIZE]; /* a name, or an address, which resolves to itself */
};

struct resolved_address {
    struct address address;
    bool own; /* one of the host's interfaces has it */
};

struct resolver_reply {
    uint64_t id;
    uint64_t count; /* 0 if the lookup failed */
    struct resolved_address items[RESOLVER_ADDRESS_LIMIT];
};

/* Answers requests on RESOLVER_FD until it hangs up. The caller must then exit. */
int resolver_serve(void);
