/* The tool's end of a connection, of which only sock_diag tells whether it is closed or half closed. */
#include "sandbox/gateway/tool_socket.h"

#include <netinet/tcp.h>

#include "lib/base/socket_diag.h"
#include "lib/policy/network_plan.h"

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
