/* The jail's network namespace: loopback only, with sockets made inside it and served from outside. */
#include "sandbox/init/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <string.h>

#include "lib/base/fd.h"
#include "sandbox/init/syn_filter.h"

enum {
    LOOPBACK_INDEX = 1, /* in every namespace */
    SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK
};

static const struct route_spec own_ipv4 = {{AF_INET, {INIT_OWN_ADDRESS}}, INIT_OWN_PREFIX};
/* Like that one, it is from a range reserved for benchmarks. */
static const struct route_spec own_ipv6 = {{AF_INET6, {0x20, 0x01, 0, 2, [15] = 1}}, 128};

/* These return 0, or one of libnl's negative codes. */

static int request(struct nl_sock *netlink, int type, int flags, void *header, size_t size, int attribute,
                   const struct address_spec *address)
{
    struct nl_msg *message = nlmsg_alloc_simple(type, flags);
    if (!message)
        return -NLE_NOMEM;
    int result = nlmsg_append(message, header, size, NLMSG_ALIGNTO);
    if (result == 0 && address)
        result = nla_put(message, attribute, address->family == AF_INET ? 4 : 16, address->bytes);
    if (result == 0)
        return nl_send_sync(netlink, message); /* frees it */
    nlmsg_free(message);
    return result;
}

/* With AI_ADDRCONFIG, getaddrinfo returns nothing of a family that has only its loopback address. */
static int add_address(struct nl_sock *netlink, struct route_spec range)
{
    struct ifaddrmsg header = {.ifa_family = (uint8_t)range.address.family,
                               .ifa_prefixlen = range.prefix_length,
                               .ifa_flags = IFA_F_NODAD,
                               .ifa_index = LOOPBACK_INDEX};
    return request(netlink, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, &header, sizeof header, IFA_LOCAL,
                   &range.address);
}

/* `ip route replace local RANGE dev lo` */
static int add_route(struct nl_sock *netlink, struct route_spec range)
{
    struct {
        struct rtmsg route;
        struct rtattr device;
        uint32_t index;
    } header = {{.rtm_family = (uint8_t)range.address.family,
                 .rtm_dst_len = range.prefix_length,
                 .rtm_table = RT_TABLE_LOCAL,
                 .rtm_protocol = RTPROT_STATIC,
                 .rtm_scope = RT_SCOPE_HOST,
                 .rtm_type = RTN_LOCAL},
                {RTA_LENGTH(sizeof(uint32_t)), RTA_OIF},
                LOOPBACK_INDEX};
    return request(netlink, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &header, sizeof header, RTA_DST,
                   &range.address);
}

static int add_routes(struct nl_sock *netlink, const struct network_spec *spec, int family)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < spec->route_count; i++)
        if (spec->routes[i].address.family == family)
            result = add_route(netlink, spec->routes[i]);
    return result;
}

static bool is_listener(const struct socket_spec *socket, int family)
{
    return socket->kind == INIT_SOCKET_LISTENER && socket->address.family == family;
}

static bool wants_ipv6(const struct network_spec *spec)
{
    for (size_t i = 0; i < spec->socket_count; i++)
        if (is_listener(&spec->sockets[i], AF_INET6))
            return true;
    return false;
}

static int configure_routes(struct nl_sock *netlink, const struct network_spec *spec)
{
    int result = add_routes(netlink, spec, AF_INET);
    if (result || !wants_ipv6(spec))
        return result;
    result = add_address(netlink, own_ipv6);
    /* The kernel has no IPv6, or has it switched off. Then no IPv6 address can be reached from the jail. */
    if (result == -NLE_OPNOTSUPP || result == -NLE_NOACCESS)
        return 0;
    /* The kernel adds an IPv6 address's own route later, from a work queue; a quick tool would miss it. */
    if (result == 0)
        result = add_route(netlink, own_ipv6);
    return result ? result : add_routes(netlink, spec, AF_INET6);
}

static int configure_common(struct nl_sock *netlink)
{
    struct ifinfomsg link = {.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    int result = request(netlink, RTM_NEWLINK, 0, &link, sizeof link, 0, NULL);
    /* On a loopback device, an IPv4 address makes its whole prefix local. */
    return result ? result : add_address(netlink, own_ipv4);
}

/* What SPEC adds, or with none what every jail has. */
static int configure(const struct network_spec *spec, struct error *err)
{
    struct nl_sock *netlink = nl_socket_alloc();
    int result = netlink ? nl_connect(netlink, NETLINK_ROUTE) : -NLE_NOMEM;
    if (result == 0) {
        nl_socket_disable_msg_peek(netlink);
        if (spec)
            result = configure_routes(netlink, spec);
        else
            result = configure_common(netlink);
    }
    nl_socket_free(netlink);
    return result < 0 ? error_set(err, 0, "set up the jail's loopback device: %s", nl_geterror(result)) : 0;
}

int network_start_loopback(struct error *err)
{
    return configure(NULL, err);
}

/* A socket that never becomes readable, to fill the place of one that cannot be made. */
static int open_placeholder(void)
{
    return socket(AF_INET, SOCK_DGRAM | SOCKET_FLAGS, 0);
}

static int bind_to(int fd, const struct socket_spec *at)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(at->port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(at->port)};
    memcpy(&ipv4.sin_addr, at->address.bytes, sizeof ipv4.sin_addr);
    memcpy(&ipv6.sin6_addr, at->address.bytes, sizeof ipv6.sin6_addr);
    if (at->address.family == AF_INET)
        return bind(fd, (struct sockaddr *)&ipv4, sizeof ipv4);
    return bind(fd, (struct sockaddr *)&ipv6, sizeof ipv6);
}

/* OPTIONS are those of SOL_SOCKET to switch on before the bind, and end with 0. */
static int open_bound(const struct socket_spec *at, int type, const int *options)
{
    const int on = 1;
    AUTO_FD int fd = socket(at->address.family, type | SOCKET_FLAGS, 0);
    if (fd < 0 && errno == EAFNOSUPPORT)
        return open_placeholder();
    if (fd < 0)
        return -1;
    for (; *options; options++)
        if (setsockopt(fd, SOL_SOCKET, *options, &on, sizeof on) < 0)
            return -1;
    /* In IPv6, unlike IPv4, a local route is not enough for an address to be bound. */
    if (at->address.family == AF_INET6 && (setsockopt(fd, SOL_IP, IP_FREEBIND, &on, sizeof on) < 0 ||
                                           setsockopt(fd, SOL_IPV6, IPV6_V6ONLY, &on, sizeof on) < 0))
        return -1;
    if (bind_to(fd, at) < 0 || (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        return -1;
    return fd_take(&fd);
}

static int open_listener(const struct socket_spec *at, const int *options, struct error *err)
{
    char text[INET6_ADDRSTRLEN];
    inet_ntop(at->address.family, at->address.bytes, text, sizeof text);
    int fd = open_bound(at, SOCK_STREAM, options);
    return fd < 0 ? error_set(err, errno, "listen on %s, port %u, in the jail", text, at->port) : fd;
}

static bool forbids_raw_sockets(int code)
{
    return code == EPERM || code == EACCES || code == EAFNOSUPPORT || code == ENOPROTOOPT;
}

/*
 * Returns the raw socket that gets the SYNs for the listeners of FAMILY among the first COUNT SOCKETS. Where
 * the host forbids one, they accept each connection at once, and the gateway can only reset it.
 */
static int divert_syns(const struct network_spec *spec, const int *sockets, size_t count, int family)
{
    if (family == AF_INET6 && !wants_ipv6(spec))
        return open_placeholder();
    AUTO_FD int raw = syn_filter_open_raw(family);
    if (raw < 0 && forbids_raw_sockets(errno))
        return open_placeholder();
    for (size_t i = 0; raw >= 0 && i < count; i++)
        if (is_listener(&spec->sockets[i], family) && syn_filter_attach(sockets[i]) < 0)
            return -1;
    return fd_take(&raw);
}

static int open_diag(struct error *err)
{
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCKET_FLAGS, NETLINK_SOCK_DIAG);
    return fd < 0 ? error_set(err, errno, "open a sock_diag socket in the jail") : fd;
}

bool network_grows(const struct network_spec *spec)
{
    return spec->socket_count && spec->sockets[spec->socket_count - 1].kind == INIT_SOCKET_SESSION;
}

/* The SOCKETS before INDEX are open. */
static int open_socket(const struct network_spec *spec, const int *sockets, size_t index, int *service,
                       struct error *err)
{
    const struct socket_spec *wanted = &spec->sockets[index];
    int fd;
    switch (wanted->kind) {
    case INIT_SOCKET_DNS:
        fd = open_bound(wanted, SOCK_DGRAM, (int[]){SO_RCVMARK, 0});
        return fd < 0 ? error_set(err, errno, "open the jail's name server") : fd;
    case INIT_SOCKET_DIAG:
        return open_diag(err);
    case INIT_SOCKET_LISTENER:
        /* Its connections inherit the option, and then are not in the way of a later listener. */
        return open_listener(wanted, (int[]){network_grows(spec) ? SO_REUSEADDR : 0, 0}, err);
    case INIT_SOCKET_SYNS:
        fd = divert_syns(spec, sockets, index, wanted->address.family);
        return fd < 0 ? error_set(err, errno, "filter the jail's listeners") : fd;
    default: /* INIT_SOCKET_PUBLISH or INIT_SOCKET_SESSION */
        if (fd_socket_pair(SOCK_SEQPACKET | SOCK_NONBLOCK, service, &fd) < 0)
            return error_set(err, errno, "open the line for network.publish");
        return fd;
    }
}

int network_configure(const struct network_spec *spec, int *sockets, int *service, struct error *err)
{
    if (configure(spec, err) < 0)
        return -1;
    for (size_t i = 0; i < spec->socket_count; i++)
        if ((sockets[i] = open_socket(spec, sockets, i, service, err)) < 0)
            return -1;
    return 0;
}

static int serve_pair(int service)
{
    AUTO_FD int first = -1, second = -1;
    bool made = fd_socket_pair(SOCK_STREAM, &first, &second) == 0;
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

/* The supervisor has set SO_REUSEPORT on the port's listeners, so that one on every address can join them. */
static int add_listener(const struct socket_spec *at, int sockets[2], struct error *err)
{
    if ((sockets[0] = open_listener(at, (int[]){SO_REUSEADDR, SO_REUSEPORT, 0}, err)) < 0)
        return -1;
    sockets[1] = syn_filter_open_raw(at->address.family);
    if (sockets[1] < 0 && forbids_raw_sockets(errno))
        return 0;
    if (sockets[1] < 0 || syn_filter_attach(sockets[0]) < 0)
        return error_set(err, errno, "filter the jail's listener");
    return 0;
}

static int carry_out(const struct network_request *request, int sockets[2], struct error *err)
{
    struct socket_spec at = {INIT_SOCKET_LISTENER, {.family = request->family}, request->port};
    memcpy(at.address.bytes, request->address, sizeof at.address.bytes);
    struct route_spec route = {at.address, (uint8_t)request->prefix_length};
    /* With a listener of IPv6 in it, the jail also gets its own address of that family. */
    struct network_spec spec = {&route, request->action == NETWORK_ADD_ROUTE, &at, 1};
    if ((request->family != AF_INET && request->family != AF_INET6) ||
        request->prefix_length > (request->family == AF_INET ? 32 : 128))
        return error_set(err, EINVAL, "init: read a request for the network");
    switch (request->action) {
    case NETWORK_OPEN_TCP:
        sockets[0] = socket(request->family, SOCK_STREAM | SOCKET_FLAGS, 0);
        return sockets[0] < 0 ? error_set(err, errno, "open a socket in the jail") : 0;
    case NETWORK_OPEN_DIAG:
        sockets[0] = open_diag(err);
        return sockets[0] < 0 ? -1 : 0;
    case NETWORK_LISTEN:
        return configure(&spec, err) < 0 ? -1 : add_listener(&at, sockets, err);
    case NETWORK_ADD_ROUTE:
        return configure(&spec, err);
    }
    return error_set(err, EINVAL, "init: read a request for the network");
}

int network_serve_line(const struct network_spec *spec, int service)
{
    if (!network_grows(spec))
        return network_serve(service);
    struct network_request request;
    ssize_t length = recv(service, &request, sizeof request, MSG_TRUNC);
    if (length != sizeof request)
        return length < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
    struct error err = {0};
    int sockets[2] = {-1, -1};
    size_t count = 0;
    if (carry_out(&request, sockets, &err) == 0)
        count = (size_t)(sockets[0] >= 0) + (sockets[1] >= 0);
    int result = fd_send(service, &err, sizeof err, sockets, count);
    fd_close(&sockets[0]);
    fd_close(&sockets[1]);
    return result;
}
