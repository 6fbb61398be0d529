/* Finds one TCP socket of a network namespace, through sock_diag(7). */
#include "lib/base/socket_diag.h"

#include <netinet/in.h>

#include <linux/netlink.h>
#include <linux/sock_diag.h>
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

bool socket_diag_find(int diag, const struct sockaddr *local, const struct sockaddr *remote,
                      struct inet_diag_msg *out)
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
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    /* The kernel has answered by the time that send returns. */
    if (send(diag, &request, sizeof request, 0) != sizeof request ||
        recv(diag, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;
    *out = answer.body;
    return true;
}
