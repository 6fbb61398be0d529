/* The jail's network namespace: loopback only, with sockets made inside it and served from outside. */
#pragma once

#include "lib/policy/network_plan.h"

/* In init, while it has CAP_NET_ADMIN: brings up the namespace, as every call has it. */
int network_raise(struct error *err);
/*
 * Then adds what PLAN says, and fills SOCKETS, close-on-exec, which init
 * hands to the supervisor in order and then closes. *SERVICE is -1, or a descriptor that init keeps and
 * gives to network_serve whenever it is readable. After a failure init must exit: nothing is undone.
 */
int network_enter(const struct network_plan *plan, int *sockets, int *service, struct error *err);
/*
 * Answers one request on SERVICE. Returns -1 when there will be no more. A request is one byte, AF_INET or
 * AF_INET6. The answer is that byte with a new TCP socket of the jail's namespace, or with none. For
 * AF_UNIX it has a connected pair.
 */
int network_serve(int service);
/*
 * From outside: a pair of Unix stream sockets that the tool may be given. A socket belongs for good to the
 * namespace that it was made in, and one of the host's would show the host's interfaces and abstract names.
 */
int network_ask_pair(int service, int ends[2]);
