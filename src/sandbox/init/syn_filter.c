/* The socket filters that send each SYN of the tool's to the gateway before a listener. */
#include "sandbox/init/syn_filter.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "lib/base/fd.h"
#include "lib/base/memory.h"

enum {
    GATEWAY_MARK = 1, /* the tool lacks the capability to set one, and a session's marks are higher */
    TCP_FLAGS_OFFSET = 13,
    RAW_BUFFER_BYTES = 2 << 20 /* for a burst of SYNs, each of which takes about 1 KiB of it */
};

static const uint32_t keep = UINT32_MAX, drop = 0;

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value);
}

/* A filter that gives TOOLS_SYN for a SYN without that mark, and OTHER for any other packet. */
static int attach(int fd, bool has_ipv4_header, uint32_t tools_syn, uint32_t other)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LDX | BPF_IMM, 0), /* X is where TCP's header starts */
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, TCP_FLAGS_OFFSET),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK | TH_RST),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_MARK)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, GATEWAY_MARK, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, tools_syn),
        BPF_STMT(BPF_RET | BPF_K, other),
    };
    if (has_ipv4_header)
        program[0] = (struct sock_filter)BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0);
    struct sock_fprog filter = {COUNT(program), program};
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}

static int include_headers(int fd, int family)
{
    if (family == AF_INET)
        return set_option(fd, SOL_IP, IP_HDRINCL, 1);
    if (set_option(fd, SOL_IPV6, IPV6_HDRINCL, 1) < 0)
        return -1;
    return set_option(fd, SOL_IPV6, IPV6_RECVPKTINFO, 1);
}

int syn_filter_open_raw(int family)
{
    AUTO_FD int fd = socket(family, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP);
    /* Locked, or the gateway could read all traffic between the tool's processes. */
    if (fd < 0 || attach(fd, family == AF_INET, keep, drop) < 0 ||
        set_option(fd, SOL_SOCKET, SO_LOCK_FILTER, 1) < 0 ||
        set_option(fd, SOL_SOCKET, SO_MARK, GATEWAY_MARK) < 0 ||
        set_option(fd, SOL_SOCKET, SO_RCVMARK, 1) < 0 ||
        set_option(fd, SOL_SOCKET, SO_RCVBUF, RAW_BUFFER_BYTES) < 0 || include_headers(fd, family) < 0)
        return -1;
    return fd_take(&fd);
}

int syn_filter_attach(int listener)
{
    return attach(listener, false, drop, keep);
}
