/* Host names, in the canonical form that is matched, logged and resolved: lower case, no trailing dot. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HOST_SIZE = 256,
    HOST_PORT_SIZE = HOST_SIZE + 8
};

/* Canonicalizes the LENGTH bytes of TEXT. Returns NULL, or why they are not a host name. */
const char *host_parse(char out[HOST_SIZE], const char *text, size_t length);
/* Whether NAME is one or more labels, a dot, and DOMAIN. */
bool host_beneath(const char *name, const char *domain);
/* "localhost" and the names beneath it, which RFC 6761 keeps for loopback. */
bool host_is_local(const char *name);
/* HOST:PORT, with brackets if HOST is an IPv6 address. Returns OUT. */
const char *host_with_port(char out[HOST_PORT_SIZE], const char *host, uint16_t port);
