/* What the kernel holds for a socket, and how to end one with a reset. */
#include "sandbox/gateway/tcp.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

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
