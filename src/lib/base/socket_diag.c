/* Finds one TCP socket of a network namespace, through sock_diag(7). */
#include "lib/base/socket_diag.h"

#include <netinet/in.h>

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <stddef.h>
#include <string.h>

enum {
    LOOPBACK_INDEX = 1 /* in every namespace */
};

/* Returns the port, in network order. */
static in_port_t copy_address(uint32_t out[4], const struct sockaddr *address)
{
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)address;
        out[0] = ipv4->sin_addr.s_addr;
        return ipv4->sin_port;
    }
    const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)address;
    memcpy(out, &ipv6->sin6_addr, sizeof ipv6->sin6_addr);
    return ipv6->sin6_port;
}

struct answer {
    struct nlmsghdr header;
    struct inet_diag_msg body;
    uint8_t attributes[256];
};

/* Returns the length of the attributes, or -1. */
static ssize_t ask(struct answer *out, int diag, const struct sockaddr *local, const struct sockaddr *remote)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)local->sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_if = LOOPBACK_INDEX, .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    request.body.id.idiag_sport = copy_address(request.body.id.idiag_src, local);
    if (remote)
        request.body.id.idiag_dport = copy_address(request.body.id.idiag_dst, remote);
    if (send(diag, &request, sizeof request, 0) != sizeof request)
        return -1;
    /* The kernel has answered by the time that send returns. */
    ssize_t length =
        recv(diag, out, sizeof *out, MSG_DONTWAIT) - (ssize_t)offsetof(struct answer, attributes);
    return length >= 0 && out->header.nlmsg_type == SOCK_DIAG_BY_FAMILY ? length : -1;
}

bool socket_diag_find(int diag, const struct sockaddr *local, const struct sockaddr *remote,
                      struct inet_diag_msg *out)
{
    struct answer answer;
    if (ask(&answer, diag, local, remote) < 0)
        return false;
    *out = answer.body;
    return true;
}

uint32_t socket_diag_mark(int diag, const struct sockaddr *local, const struct sockaddr *remote)
{
    struct answer answer;
    struct {
        struct rtattr header;
        uint32_t value;
    } attribute;
    ssize_t length = ask(&answer, diag, local, remote);
    for (ssize_t at = 0; at + (ssize_t)sizeof attribute <= length;
         at += RTA_ALIGN(attribute.header.rta_len)) {
        memcpy(&attribute, answer.attributes + at, sizeof attribute);
        if (attribute.header.rta_len < sizeof attribute.header)
            break;
        if (attribute.header.rta_type == INET_DIAG_MARK)
            return attribute.value;
    }
    return 0;
}
