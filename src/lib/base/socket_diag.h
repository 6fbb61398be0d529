/* Finds one TCP socket of a network namespace, through sock_diag(7). */
#pragma once

#include <linux/inet_diag.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/*
 * The socket that a packet from REMOTE to LOCAL would reach: a connection, or else a listener. With no
 * REMOTE, only a listener. The two are of one family. One thread at a time may use DIAG.
 */
bool socket_diag_find(int diag, const struct sockaddr *local, const struct sockaddr *remote,
                      struct inet_diag_msg *out);
/* That socket's SO_MARK, or 0. The kernel tells only the owner of the namespace. */
uint32_t socket_diag_mark(int diag, const struct sockaddr *local, const struct sockaddr *remote);
