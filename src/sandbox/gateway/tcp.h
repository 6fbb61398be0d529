/* What the kernel holds for a socket, and how to end one with a reset. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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
