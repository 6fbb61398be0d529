/* The jail's network namespace: loopback only, with sockets made inside it and served from outside. */
#pragma once

#include "sandbox/init/spec.h"

/* Brings up loopback as every jail has it. This and the next need CAP_NET_ADMIN. */
int network_start_loopback(struct error *err);
/*
 * Adds the routes of SPEC, and opens its SOCKETS, close-on-exec. If one is a line to init, *SERVICE is
 * set to its other end, for network_serve_line. After a failure init must exit: nothing is undone.
 */
int network_configure(const struct network_spec *spec, int *sockets, int *service, struct error *err);
/*
 * Answers one request on SERVICE. Returns -1 when there will be no more. A request is one byte, AF_INET or
 * AF_INET6. The answer is that byte with a new TCP socket of the jail's namespace, or with none. For
 * AF_UNIX it has a connected pair.
 */
int network_serve(int service);
/* The same for the line that SPEC has: INIT_SOCKET_PUBLISH, or INIT_SOCKET_SESSION. */
int network_serve_line(const struct network_spec *spec, int service);
/* Whether it has the second. Init then needs CAP_NET_ADMIN, CAP_NET_BIND_SERVICE and CAP_NET_RAW for good. */
bool network_grows(const struct network_spec *spec);
