/* The tool's end of a connection, of which only sock_diag tells whether it is closed or half closed. */
#pragma once

#include "lib/policy/address.h"

/* As the tool sees it. */
struct tool_socket {
    struct endpoint local, remote;
};

enum tool_socket_state {
    TOOL_SOCKET_UNKNOWN,
    TOOL_SOCKET_CONNECTING,
    TOOL_SOCKET_OPEN,
    TOOL_SOCKET_CLOSED /* the tool can learn nothing more from it, though the kernel may still be sending */
};

/* Whether DIAG can find sockets. A kernel without tcp_diag answers as if there were none. */
bool tool_socket_has_diag(int diag);
/* DIAG is a sock_diag socket of the jail's namespace, or -1. */
enum tool_socket_state tool_socket_state(int diag, const struct tool_socket *socket);
bool tool_socket_equal(const struct tool_socket *a, const struct tool_socket *b);
/* The gateway's own address on FD, a TCP socket of the jail's namespace. */
bool tool_socket_find_remote(struct tool_socket *socket, int fd);
