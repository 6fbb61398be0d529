/* The addresses and listeners that a network policy needs in the jail's namespace. All of it is pure. */
#pragma once

#include "lib/policy/network.h"

/* The jail's only name server, for its resolv.conf. */
#define NETWORK_RESOLVER "198.18.0.1"
#define NETWORK_RESOLVER_ADDRESS ADDRESS_IPV4(198, 18, 0, 1)
/* Local in every jail. After the name server come the stand-in addresses of allowed names, one per slot. */
#define NETWORK_OWN_RANGE ((struct range){ADDRESS_IPV4(198, 18, 0, 0), ADDRESS_IPV4_OFFSET + 15})

enum {
    NETWORK_DNS_PORT = 53,
    NETWORK_SLOT_LIMIT = 16384,
    NETWORK_LISTENER_LIMIT = 512,
    NETWORK_EXACT_RULE_LIMIT = 64 /* in a longer `allow`, the names at a port share one listener */
};

/* The order of the jail's sockets. With `publish` or in a session, the socket to init comes last. */
enum {
    NETWORK_SOCKET_DNS,  /* UDP */
    NETWORK_SOCKET_DIAG, /* sock_diag(7) */
    NETWORK_SOCKET_FIRST_LISTENER
};

/* These follow the listeners, if the plan `relays`. */
enum {
    NETWORK_RAW_SOCKETS = 2,                  /* for IPv4 and IPv6; see gateway/syn.h */
    NETWORK_RELAY_DIAG = NETWORK_RAW_SOCKETS, /* the gateway's own sock_diag socket */
    NETWORK_RELAY_SOCKETS
};

struct endpoint_list {
    struct endpoint *items;
    size_t count;
};

struct range_list {
    struct range *items;
    size_t count;
};

struct network_plan {
    size_t socket_count;            /* how many descriptors init makes */
    struct endpoint_list listeners; /* TCP, the name server's among them */
    struct range_list routes;       /* made local, beside loopback and NETWORK_OWN_RANGE */
    struct string_list names;       /* the first slots; the gateway fills later ones as names are asked for */
    bool more_names;                /* whether names beyond these can be allowed */
    bool publishes;
    bool grows;  /* it is a session's */
    bool relays; /* any connection, in or out */
};

/* OUT points into ARENA and POLICY. */
int network_plan_build(struct network_plan *out, struct arena *arena, const struct network_policy *policy,
                       struct error *err);
/* Makes it a session's, for which init stays ready to add routes and listeners. */
void network_plan_let_grow(struct network_plan *plan);
/* Appends what one more RULE of `allow` needs. A copy of PLAN that was made before stays as it was. */
int network_plan_extend(struct network_plan *plan, struct arena *arena, const struct network_rule *rule,
                        struct error *err);
/* Whether a listener has PORT on loopback. The tool cannot listen there, so it cannot be published. */
bool network_plan_takes_port(const struct network_plan *plan, uint16_t port);
/* Whether one of the listeners accepts connections to TO, given that the address is local. */
bool network_plan_listens(const struct network_plan *plan, struct endpoint to);
/* Whether a TCP connection to TO, made in the jail, arrives at one of the listeners. */
bool network_plan_catches(const struct network_plan *plan, struct endpoint to);

struct address network_slot_address(size_t slot);
/* NETWORK_SLOT_LIMIT if ADDRESS is no slot's. */
size_t network_address_slot(struct address address);
