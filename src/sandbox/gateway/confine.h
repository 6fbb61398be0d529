/* What the gateway and its resolver give up before they see a byte from the jail. */
#pragma once

#include "lib/policy/network.h"

/*
 * Leaves the gateway with the descriptors it has and new TCP connections: no file, process, signal or
 * capability. Where Landlock can, also no port but those of POLICY and PROXY_PORTS. One that INSPECTS also
 * keeps what OpenSSL needs, and new pairs of connected sockets.
 */
int confine_gateway(const struct network_policy *policy, struct port_list proxy_ports, bool inspects,
                    struct error *err);
/* Leaves the resolver no capability and, with Landlock, no way to change or execute a file. */
int confine_resolver(struct error *err);
