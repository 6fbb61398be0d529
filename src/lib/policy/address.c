/* IP addresses and ranges as values, and which of them are public. */
#include "lib/policy/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "lib/base/memory.h"

/* clang-format off */
#define IPV4_RANGE(a, b, c, d, bits) {{{[10] = 0xff, 0xff, (a), (b), (c), (d)}}, ADDRESS_IPV4_OFFSET + (bits)}
/* clang-format on */

enum {
    IPV4_AT = ADDRESS_IPV4_OFFSET / 8
};

/* The first match counts. The documentation ranges are left out: they are not routed, and tests use them. */
static const struct range reserved[] = {
    IPV4_RANGE(0, 0, 0, 0, 8),           /* "this network": Linux takes 0.0.0.0 for loopback */
    IPV4_RANGE(10, 0, 0, 0, 8),          /* private */
    IPV4_RANGE(100, 64, 0, 0, 10),       /* shared: carriers, overlay networks, Alibaba's metadata */
    IPV4_RANGE(127, 0, 0, 0, 8),         /* loopback */
    IPV4_RANGE(168, 63, 129, 16, 32),    /* Azure's host agent */
    IPV4_RANGE(169, 254, 0, 0, 16),      /* link-local: most clouds' metadata */
    IPV4_RANGE(172, 16, 0, 0, 12),       /* private */
    IPV4_RANGE(192, 0, 0, 0, 24),        /* protocol assignments: Oracle's metadata */
    IPV4_RANGE(192, 168, 0, 0, 16),      /* private */
    IPV4_RANGE(198, 18, 0, 0, 15),       /* benchmarking: the jail's own range */
    IPV4_RANGE(224, 0, 0, 0, 4),         /* multicast */
    IPV4_RANGE(240, 0, 0, 0, 4),         /* reserved, and broadcast */
    {{{0x20, 0x01}}, 23},                /* protocol assignments: Teredo, benchmarking */
    {{{0, 0x64, 0xff, 0x9b, 0, 1}}, 48}, /* a site's own NAT64 */
    {{{0xfc}}, 7},                       /* unique local */
    {{{0xfe, 0x80}}, 10},                /* link-local */
    {{{0xfe, 0xc0}}, 10},                /* site-local */
    {{{0xff}}, 8},                       /* multicast */
};

static const struct range ipv6_global = {{{0x20}}, 3};
static const struct range nat64 = {{{0, 0x64, 0xff, 0x9b}}, 96};
static const struct range six_to_four = {{{0x20, 0x02}}, 16};

static struct address from_ipv4(const void *bytes)
{
    struct address address = address_any(AF_INET);
    memcpy(address.bytes + IPV4_AT, bytes, 4);
    return address;
}

bool address_parse(struct address *out, const char *text)
{
    *out = address_any(AF_INET);
    return inet_pton(AF_INET, text, out->bytes + IPV4_AT) == 1 || inet_pton(AF_INET6, text, out->bytes) == 1;
}

const char *address_format(char out[ADDRESS_TEXT_SIZE], struct address address)
{
    int family = address_family(address);
    inet_ntop(family, address.bytes + (family == AF_INET ? IPV4_AT : 0), out, ADDRESS_TEXT_SIZE);
    return out;
}

bool address_equal(struct address a, struct address b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

int address_family(struct address address)
{
    return memcmp(address.bytes, address_any(AF_INET).bytes, IPV4_AT) == 0 ? AF_INET : AF_INET6;
}

struct address address_any(int family)
{
    return family == AF_INET ? ADDRESS_IPV4(0, 0, 0, 0) : (struct address){{0}};
}

bool address_is_any(struct address address)
{
    return address_equal(address, address_any(address_family(address)));
}

bool address_is_loopback(struct address address)
{
    if (address_family(address) == AF_INET)
        return address.bytes[IPV4_AT] == 127;
    return address_equal(address, ADDRESS_LOOPBACK_IPV6);
}

struct address address_unwrap(struct address address)
{
    if (range_contains(nat64, address))
        return from_ipv4(address.bytes + nat64.bits / 8);
    if (range_contains(six_to_four, address))
        return from_ipv4(address.bytes + six_to_four.bits / 8);
    return address;
}

unsigned address_reserved_bits(struct address address)
{
    struct address inner = address_unwrap(address);
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (range_contains(reserved[i], inner))
            return address_equal(inner, address) ? reserved[i].bits : ADDRESS_BITS;
    return address_family(inner) == AF_INET || range_contains(ipv6_global, inner) ? 0 : ADDRESS_BITS;
}

struct range range_around(struct address address, unsigned bits)
{
    struct range range = {.bits = bits};
    memcpy(range.first.bytes, address.bytes, bits / 8);
    if (bits % 8)
        range.first.bytes[bits / 8] = address.bytes[bits / 8] & (uint8_t)(0xff00 >> (bits % 8));
    return range;
}

bool range_contains(struct range range, struct address address)
{
    return address_family(range.first) == address_family(address) &&
           address_equal(range_around(address, range.bits).first, range.first);
}

struct endpoint endpoint_from_socket(const struct sockaddr *address)
{
    union socket_address copy;
    memcpy(&copy, address, address->sa_family == AF_INET ? sizeof copy.ipv4 : sizeof copy.ipv6);
    if (address->sa_family == AF_INET)
        return (struct endpoint){from_ipv4(&copy.ipv4.sin_addr), ntohs(copy.ipv4.sin_port)};
    struct endpoint endpoint = {.port = ntohs(copy.ipv6.sin6_port)};
    memcpy(endpoint.address.bytes, &copy.ipv6.sin6_addr, sizeof endpoint.address.bytes);
    return endpoint;
}

socklen_t endpoint_to_socket(union socket_address *out, struct endpoint endpoint)
{
    if (address_family(endpoint.address) == AF_INET) {
        out->ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
        memcpy(&out->ipv4.sin_addr, endpoint.address.bytes + IPV4_AT, sizeof out->ipv4.sin_addr);
        return sizeof out->ipv4;
    }
    out->ipv6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    memcpy(&out->ipv6.sin6_addr, endpoint.address.bytes, sizeof out->ipv6.sin6_addr);
    return sizeof out->ipv6;
}
