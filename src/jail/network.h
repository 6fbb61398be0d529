/* The jail's network namespace: loopback only, with sockets made inside it and served from outside. */
#pragma once

#include "policy/network.h"

/* The jail's only name server, for its resolv.conf. */
#define NETWORK_RESOLVER "198.18.0.1"

struct network_plan {
    size_t socket_count; /* how many descriptors network_enter makes */
};

/* Pure. */
int network_plan_build(struct network_plan *out, struct arena *arena, const struct network_policy *policy,
                       struct error *err);

/*
 * In init, while it has CAP_NET_ADMIN: brings up the namespace and fills SOCKETS, close-on-exec, which init
 * hands to the supervisor in order and then closes. *SERVICE is -1, or a descriptor that init keeps and
 * gives to network_serve whenever it is readable.
 */
int network_enter(const struct network_plan *plan, int *sockets, int *service, struct error *err);
/* Answers one request on SERVICE. Returns -1 when there will be no more. */
int network_serve(int service);
