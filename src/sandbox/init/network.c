/* The jail's network namespace: loopback only, with sockets made inside it and served from outside. */
#include "sandbox/init/network.h"

#include <errno.h>
#include <net/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "lib/base/fd.h"
#include "sandbox/init/syn_filter.h"

enum {
    LOOPBACK_INDEX = 1, /* in every namespace */
    SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK
};

/* The IPv6 twin of the name server's address: also from a range kept for benchmarks. */
static const struct range own_ipv6 = {{{0x20, 0x01, 0, 2, [15] = 1}}, ADDRESS_BITS};

/* These return 0, or one of libnl's negative codes. */

static int request(struct nl_sock *netlink, int type, int flags, void *header, size_t size, int attribute,
                   const struct address *address)
{
    struct nl_msg *message = nlmsg_alloc_simple(type, flags);
    if (!message)
        return -NLE_NOMEM;
    int result = nlmsg_append(message, header, size, NLMSG_ALIGNTO);
    if (result == 0 && address) {
        int skipped = address_family(*address) == AF_INET ? ADDRESS_IPV4_OFFSET / 8 : 0;
        result = nla_put(message, attribute, (int)sizeof address->bytes - skipped, address->bytes + skipped);
    }
    if (result == 0)
        return nl_send_sync(netlink, message); /* frees it */
    nlmsg_free(message);
    return result;
}

static uint8_t prefix_length(struct range range)
{
    return (uint8_t)(range.bits - (address_family(range.first) == AF_INET ? ADDRESS_IPV4_OFFSET : 0));
}

static int raise_loopback(struct nl_sock *netlink)
{
    struct ifinfomsg link = {.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    return request(netlink, RTM_NEWLINK, 0, &link, sizeof link, 0, NULL);
}

/* With AI_ADDRCONFIG, getaddrinfo returns nothing of a family that has only its loopback address. */
static int add_address(struct nl_sock *netlink, struct range range)
{
    struct ifaddrmsg header = {.ifa_family = (uint8_t)address_family(range.first),
                               .ifa_prefixlen = prefix_length(range),
                               .ifa_flags = IFA_F_NODAD,
                               .ifa_index = LOOPBACK_INDEX};
    return request(netlink, RTM_NEWADDR, NLM_F_CREATE, &header, sizeof header, IFA_LOCAL, &range.first);
}

/* `ip route replace local RANGE dev lo` */
static int add_route(struct nl_sock *netlink, struct range range)
{
    struct {
        struct rtmsg route;
        struct rtattr device;
        uint32_t index;
    } header = {{.rtm_family = (uint8_t)address_family(range.first),
                 .rtm_dst_len = prefix_length(range),
                 .rtm_table = RT_TABLE_LOCAL,
                 .rtm_protocol = RTPROT_STATIC,
                 .rtm_scope = RT_SCOPE_HOST,
                 .rtm_type = RTN_LOCAL},
                {RTA_LENGTH(sizeof(uint32_t)), RTA_OIF},
                LOOPBACK_INDEX};
    return request(netlink, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &header, sizeof header, RTA_DST,
                   &range.first);
}

static int add_routes(struct nl_sock *netlink, const struct network_plan *plan, int family)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < plan->routes.count; i++)
        if (address_family(plan->routes.items[i].first) == family)
            result = add_route(netlink, plan->routes.items[i]);
    return result;
}

static bool wants_ipv6(const struct network_plan *plan)
{
    for (size_t i = 0; i < plan->listeners.count; i++)
        if (address_family(plan->listeners.items[i].address) == AF_INET6)
            return true;
    return false;
}

static int configure_ipv6(struct nl_sock *netlink, const struct network_plan *plan)
{
    int result = add_address(netlink, own_ipv6);
    /* The kernel has no IPv6, or has it switched off. Then no IPv6 address can be reached from the jail. */
    if (result == -NLE_OPNOTSUPP || result == -NLE_NOACCESS)
        return 0;
    /* The kernel adds an IPv6 address's own route later, from a work queue; a quick tool would miss it. */
    if (result == 0)
        result = add_route(netlink, own_ipv6);
    return result ? result : add_routes(netlink, plan, AF_INET6);
}

static int configure_common(struct nl_sock *netlink)
{
    int result = raise_loopback(netlink);
    /* On a loopback device, an IPv4 address makes its whole prefix local. */
    return result ? result
                  : add_address(netlink, (struct range){NETWORK_RESOLVER_ADDRESS, NETWORK_OWN_RANGE.bits});
}

static int configure_planned(struct nl_sock *netlink, const struct network_plan *plan)
{
    int result = add_routes(netlink, plan, AF_INET);
    return result == 0 && wants_ipv6(plan) ? configure_ipv6(netlink, plan) : result;
}

/* What PLAN adds, or with none what every jail has. */
static int configure(const struct network_plan *plan, struct error *err)
{
    struct nl_sock *netlink = nl_socket_alloc();
    int result = netlink ? nl_connect(netlink, NETLINK_ROUTE) : -NLE_NOMEM;
    if (result == 0) {
        nl_socket_disable_msg_peek(netlink);
        result = plan ? configure_planned(netlink, plan) : configure_common(netlink);
    }
    nl_socket_free(netlink);
    return result < 0 ? error_set(err, 0, "set up the jail's loopback device: %s", nl_geterror(result)) : 0;
}

int network_raise(struct error *err)
{
    return configure(NULL, err);
}

/* A socket that never becomes readable, and keeps the place in the order of one that cannot be made. */
static int open_placeholder(void)
{
    return socket(AF_INET, SOCK_DGRAM | SOCKET_FLAGS, 0);
}

static int open_bound(struct endpoint at, int type)
{
    const int on = 1;
    union socket_address address;
    socklen_t length = endpoint_to_socket(&address, at);
    AUTO_FD int fd = socket(address.any.sa_family, type | SOCKET_FLAGS, 0);
    if (fd < 0 && errno == EAFNOSUPPORT)
        return open_placeholder();
    if (fd < 0)
        return -1;
    /* IPv6, unlike IPv4, takes a local route as no reason to let an address be bound. */
    if (address.any.sa_family == AF_INET6 && (setsockopt(fd, SOL_IP, IP_FREEBIND, &on, sizeof on) < 0 ||
                                              setsockopt(fd, SOL_IPV6, IPV6_V6ONLY, &on, sizeof on) < 0))
        return -1;
    if (bind(fd, &address.any, length) < 0 || (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return -1;
    return fd_take(&fd);
}

static int open_diag(struct error *err)
{
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCKET_FLAGS, NETLINK_SOCK_DIAG);
    return fd < 0 ? error_set(err, errno, "open a sock_diag socket in the jail") : fd;
}

static int open_sockets(const struct network_plan *plan, int *sockets, struct error *err)
{
    sockets[NETWORK_SOCKET_DNS] =
        open_bound((struct endpoint){NETWORK_RESOLVER_ADDRESS, NETWORK_DNS_PORT}, SOCK_DGRAM);
    if (sockets[NETWORK_SOCKET_DNS] < 0)
        return error_set(err, errno, "open the jail's name server");
    sockets[NETWORK_SOCKET_DIAG] = open_diag(err);
    if (sockets[NETWORK_SOCKET_DIAG] < 0)
        return -1;
    for (size_t i = 0; i < plan->listeners.count; i++) {
        struct endpoint at = plan->listeners.items[i];
        char text[ADDRESS_TEXT_SIZE];
        address_format(text, at.address);
        sockets[NETWORK_SOCKET_FIRST_LISTENER + i] = open_bound(at, SOCK_STREAM);
        if (sockets[NETWORK_SOCKET_FIRST_LISTENER + i] < 0)
            return error_set(err, errno, "listen on %s, port %u, in the jail", text, at.port);
    }
    return 0;
}

/*
 * Returns the raw socket that gets the SYNs for the LISTENERS of FAMILY. Where the host forbids one, they
 * take each connection at once, and the gateway can only reset it.
 */
static int hold_syns(const struct network_plan *plan, const int *listeners, int family)
{
    if (family == AF_INET6 && !wants_ipv6(plan))
        return open_placeholder();
    AUTO_FD int raw = syn_filter_open_raw(family);
    if (raw < 0 && (errno == EPERM || errno == EACCES || errno == EAFNOSUPPORT || errno == ENOPROTOOPT))
        return open_placeholder();
    for (size_t i = 0; raw >= 0 && i < plan->listeners.count; i++)
        if (address_family(plan->listeners.items[i].address) == family && syn_filter_attach(listeners[i]) < 0)
            return -1;
    return fd_take(&raw);
}

static int open_relay_sockets(const struct network_plan *plan, int *listeners, struct error *err)
{
    static const int families[NETWORK_RAW_SOCKETS] = {AF_INET, AF_INET6};
    int *sockets = listeners + plan->listeners.count;
    for (size_t i = 0; i < NETWORK_RAW_SOCKETS; i++)
        if ((sockets[i] = hold_syns(plan, listeners, families[i])) < 0)
            return error_set(err, errno, "filter the jail's listeners");
    sockets[NETWORK_RELAY_DIAG] = open_diag(err);
    return sockets[NETWORK_RELAY_DIAG] < 0 ? -1 : 0;
}

int network_enter(const struct network_plan *plan, int *sockets, int *service, struct error *err)
{
    *service = -1;
    if (configure(plan, err) < 0 || open_sockets(plan, sockets, err) < 0)
        return -1;
    if (plan->relays && open_relay_sockets(plan, sockets + NETWORK_SOCKET_FIRST_LISTENER, err) < 0)
        return -1;
    if (plan->publishes) {
        int line[2];
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0, line) < 0)
            return error_set(err, errno, "open the line for network.publish");
        *service = line[0];
        sockets[plan->socket_count - 1] = line[1];
    }
    return 0;
}

static int serve_pair(int service)
{
    int ends[2] = {-1, -1};
    bool made = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    AUTO_FD int first = ends[0], second = ends[1];
    return fd_send(service, &(uint8_t){AF_UNIX}, 1, (int[]){first, second}, made ? 2 : 0);
}

int network_serve(int service)
{
    uint8_t family;
    ssize_t length = recv(service, &family, sizeof family, 0);
    if (length <= 0)
        return length < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
    if (family == AF_UNIX)
        return serve_pair(service);
    AUTO_FD int fd = socket(family == AF_INET6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCKET_FLAGS, 0);
    return fd_send(service, &family, sizeof family, &fd, fd >= 0);
}

int network_ask_pair(int service, int ends[2])
{
    uint8_t family = AF_UNIX;
    ends[0] = ends[1] = -1;
    if (fd_send(service, &family, sizeof family, NULL, 0) == 0)
        fd_receive(service, &family, sizeof family, ends, 2);
    return ends[1] < 0 ? -1 : 0;
}
