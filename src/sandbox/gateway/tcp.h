/* What the kernel knows of a TCP connection: of our end, and through sock_diag of the tool's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/policy/address.h"

/* Closes FD with a reset, so that its peer cannot take the end for a proper one. */
void tcp_reset(int fd);
/* How many bytes FD has received that are not read yet. */
uint64_t tcp_unread(int fd);
/* Drops those. */
void tcp_discard(int fd);
/* How many bytes written to FD its peer has not acknowledged. HAS_FIN: FD is shut down for writing. */
uint64_t tcp_unacknowledged(int fd, bool has_fin);
/* Whether both sides have sent their FIN, or one a reset. */
bool tcp_is_closed(int fd);
/* Whether the peer has acknowledged every byte, or never will. */
bool tcp_is_flushed(int fd, bool has_fin);

/* The tool's end, as the tool sees it. Only sock_diag shows whether that is closed or half closed. */
struct tool_socket {
    struct endpoint local, remote;
    uint32_t call; /* see protocol.h */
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
/* The call that has marked SOCKET, or the one that listens at PORT on loopback; or 0. */
uint32_t tool_socket_call(int diag, const struct tool_socket *socket);
uint32_t tool_socket_listener_call(int diag, uint16_t port);
/* The call that has sent a packet, from the control messages of a socket with SO_RCVMARK; or 0. */
uint32_t tool_socket_sender_call(struct msghdr *message);
bool tool_socket_equal(const struct tool_socket *a, const struct tool_socket *b);
/* The gateway's own address on FD, a TCP socket of the jail's namespace. */
bool tool_socket_find_remote(struct tool_socket *socket, int fd);
