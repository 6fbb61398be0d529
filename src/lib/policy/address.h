/* IP addresses and ranges as values, and which of them are public. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    ADDRESS_BITS = 128,
    ADDRESS_IPV4_OFFSET = 96, /* the bits before an IPv4 address */
    ADDRESS_TEXT_SIZE = INET6_ADDRSTRLEN
};

/* IPv4 is held in its mapped form, so 10.0.0.1 and ::ffff:10.0.0.1 are one value everywhere. */
struct address {
    uint8_t bytes[16];
};

struct range {
    struct address first;
    unsigned bits; /* of all 128, also for IPv4 */
};

struct endpoint {
    struct address address;
    uint16_t port;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

#define ADDRESS_IPV4(a, b, c, d) ((struct address){{[10] = 0xff, 0xff, (a), (b), (c), (d)}})
#define ADDRESS_LOOPBACK_IPV4 ADDRESS_IPV4(127, 0, 0, 1)
#define ADDRESS_LOOPBACK_IPV6 ((struct address){{[15] = 1}})

/* Takes only what inet_pton(3) does: no "127.1", octal, brackets or zone. */
bool address_parse(struct address *out, const char *text);
/* Returns OUT. */
const char *address_format(char out[ADDRESS_TEXT_SIZE], struct address address);

bool address_equal(struct address a, struct address b);
/* AF_INET or AF_INET6. */
int address_family(struct address address);
/* 0.0.0.0 or ::, by FAMILY. */
struct address address_any(int family);
bool address_is_any(struct address address);
bool address_is_loopback(struct address address);
/* The IPv4 address embedded in a NAT64 or 6to4 address; any other address is returned as it is. */
struct address address_unwrap(struct address address);
/* 0 for a public address. For any other, the `bits` of the reserved block that holds it. */
unsigned address_reserved_bits(struct address address);

/* The range of BITS that holds ADDRESS. */
struct range range_around(struct address address, unsigned bits);
/* An IPv6 range never holds an IPv4 address. */
bool range_contains(struct range range, struct address address);

/* ADDRESS must be AF_INET or AF_INET6. */
struct endpoint endpoint_from_socket(const struct sockaddr *address);
/* Returns the length of OUT. */
socklen_t endpoint_to_socket(union socket_address *out, struct endpoint endpoint);
