/* What the kernel knows of a TCP connection: of our end, and through sock_diag of the tool's. */
#include "sandbox/gateway/tcp.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/socket_diag.h"
#include "lib/policy/network_plan.h"

void tcp_reset(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(fd);
}

static uint64_t queued(int fd, unsigned long request)
{
    int count;
    return ioctl(fd, request, &count) < 0 ? 0 : (uint64_t)count;
}

uint64_t tcp_unread(int fd)
{
    return queued(fd, SIOCINQ);
}

/* The kernel counts the FIN as a byte. */
uint64_t tcp_unacknowledged(int fd, bool has_fin)
{
    uint64_t count = queued(fd, SIOCOUTQ);
    return count && has_fin ? count - 1 : count;
}

bool tcp_is_closed(int fd)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(fd, SOL_TCP, TCP_INFO, &info, &size) < 0 || info.tcpi_state == TCP_CLOSE;
}

/* What is written to a socket pair, which has no TCP_INFO, is its peer's at once. */
bool tcp_is_flushed(int fd, bool has_fin)
{
    return tcp_unacknowledged(fd, has_fin) == 0 || tcp_is_closed(fd);
}

void tcp_discard(int fd)
{
    char bytes[64 << 10];
    ssize_t left = (ssize_t)tcp_unread(fd);
    for (ssize_t count; left > 0 && (count = recv(fd, bytes, sizeof bytes, MSG_TRUNC)) > 0;)
        left -= count;
}

bool tool_socket_has_diag(int diag)
{
    union socket_address name_server;
    struct inet_diag_msg found;
    endpoint_to_socket(&name_server, (struct endpoint){NETWORK_RESOLVER_ADDRESS, NETWORK_DNS_PORT});
    return socket_diag_find(diag, &name_server.any, NULL, &found);
}

enum tool_socket_state tool_socket_state(int diag, const struct tool_socket *socket)
{
    if (diag < 0)
        return TOOL_SOCKET_UNKNOWN;
    union socket_address local, remote;
    struct inet_diag_msg found;
    endpoint_to_socket(&local, socket->local);
    endpoint_to_socket(&remote, socket->remote);
    if (!socket_diag_find(diag, &local.any, &remote.any, &found))
        return TOOL_SOCKET_CLOSED;
    /* A listener that has answered with a SYN cookie has no socket for the connection yet. */
    if (found.idiag_state == TCP_LISTEN)
        return TOOL_SOCKET_UNKNOWN;
    if (found.idiag_state == TCP_SYN_SENT)
        return TOOL_SOCKET_CONNECTING;
    /* A socket that the tool has yet to accept has no inode either. */
    bool has_sent_no_fin = found.idiag_state == TCP_SYN_RECV || found.idiag_state == TCP_ESTABLISHED ||
                           found.idiag_state == TCP_CLOSE_WAIT;
    return found.idiag_inode || has_sent_no_fin ? TOOL_SOCKET_OPEN : TOOL_SOCKET_CLOSED;
}

uint32_t tool_socket_call(int diag, const struct tool_socket *socket)
{
    union socket_address local, remote;
    endpoint_to_socket(&local, socket->local);
    endpoint_to_socket(&remote, socket->remote);
    return socket_diag_mark(diag, &local.any, &remote.any);
}

uint32_t tool_socket_listener_call(int diag, uint16_t port)
{
    union socket_address ipv4, ipv6;
    endpoint_to_socket(&ipv4, (struct endpoint){ADDRESS_LOOPBACK_IPV4, port});
    endpoint_to_socket(&ipv6, (struct endpoint){ADDRESS_LOOPBACK_IPV6, port});
    uint32_t call = socket_diag_mark(diag, &ipv4.any, NULL);
    return call ? call : socket_diag_mark(diag, &ipv6.any, NULL);
}

uint32_t tool_socket_sender_call(struct msghdr *message)
{
    uint32_t call = 0;
    for (struct cmsghdr *each = CMSG_FIRSTHDR(message); each; each = CMSG_NXTHDR(message, each))
        if (each->cmsg_level == SOL_SOCKET && each->cmsg_type == SO_MARK)
            memcpy(&call, CMSG_DATA(each), sizeof call);
    return call;
}

static bool endpoint_equal(struct endpoint a, struct endpoint b)
{
    return a.port == b.port && address_equal(a.address, b.address);
}

bool tool_socket_equal(const struct tool_socket *a, const struct tool_socket *b)
{
    return endpoint_equal(a->local, b->local) && endpoint_equal(a->remote, b->remote);
}

bool tool_socket_find_remote(struct tool_socket *socket, int fd)
{
    union socket_address own = {.any.sa_family = AF_UNSPEC};
    socklen_t length = sizeof own;
    if (getsockname(fd, &own.any, &length) < 0)
        return false;
    socket->remote = endpoint_from_socket(&own.any);
    return true;
}
