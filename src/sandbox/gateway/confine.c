/* What the gateway and its resolver give up before they see a byte from the jail. */
#include "sandbox/gateway/confine.h"

#include <errno.h>
#include <linux/sockios.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "lib/confine/confine.h"

enum {
    STREAM = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC
};

/* clang-format off */
static const struct confine_call gateway_calls[] = {
    {SCMP_SYS(socket), 3, {{0, SCMP_CMP_EQ, AF_INET, 0}, {1, SCMP_CMP_EQ, STREAM, 0}, {2, SCMP_CMP_EQ, 0, 0}}},
    {SCMP_SYS(socket), 3, {{0, SCMP_CMP_EQ, AF_INET6, 0}, {1, SCMP_CMP_EQ, STREAM, 0}, {2, SCMP_CMP_EQ, 0, 0}}},
    /* TCP Fast Open connects without Landlock's check of the port. */
    {SCMP_SYS(sendto), 1, {{3, SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, 0}}},
    {SCMP_SYS(ioctl), 1, {{1, SCMP_CMP_EQ, SIOCOUTQ, 0}}},
    {SCMP_SYS(ioctl), 1, {{1, SCMP_CMP_EQ, SIOCINQ, 0}}},
    /* sockets and pipes */
    ALLOW(accept4), ALLOW(connect), ALLOW(getsockname), ALLOW(getsockopt), ALLOW(setsockopt), ALLOW(shutdown),
    ALLOW(recvfrom), ALLOW(recvmsg), ALLOW(splice), ALLOW(pipe2), ALLOW(close),
    /* the event loop */
    ALLOW(epoll_ctl), ALLOW(epoll_wait), ALLOW(epoll_pwait), ALLOW(timerfd_settime), ALLOW(poll), ALLOW(ppoll),
    ALLOW(clock_gettime), ALLOW(gettimeofday),
    ALLOW(pwrite64), /* the table of names, and a recording */
    ALLOW(wait4),    /* the resolver */
};

static const struct confine_call inspector_calls[] = {
    /* A pair of stream sockets cannot be connected to anything else, as datagram sockets could. */
    {SCMP_SYS(socketpair), 2, {{0, SCMP_CMP_EQ, AF_UNIX, 0}, {1, SCMP_CMP_EQ, STREAM, 0}}},
    /* OpenSSL reads and writes its sockets, draws random bytes, watches for a fork, and has locks. */
    ALLOW(read), ALLOW(write), ALLOW(getrandom), ALLOW(getpid), ALLOW(futex), ALLOW(time),
};
/* clang-format on */

int confine_gateway(const struct network_policy *policy, struct port_list proxy_ports, bool inspects,
                    struct error *err)
{
    /* If the supervisor died before this, its socket has hung up, which also ends the gateway. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_set(err, errno, "set the parent-death signal");
    bool ports[UINT16_MAX + 1] = {false};
    const struct network_rule *rule;
    for (size_t i = 0; (rule = network_permit_rule(policy, i)); i++)
        for (uint16_t port = 0; (port = network_rule_next_port(rule, port));)
            ports[port] = true;
    for (size_t i = 0; i < proxy_ports.count; i++)
        ports[proxy_ports.items[i]] = true;
    for (size_t i = 0; i < policy->publish.count; i++)
        ports[policy->publish.items[i]] = true;
    /* No signal scope: it would also stop the resolver's parent-death signal. The filter refuses kill. */
    struct confinement kept = {.ports = ports, .calls = {{gateway_calls, COUNT(gateway_calls)}}};
    if (inspects)
        kept.calls[1] = (struct confine_calls){inspector_calls, COUNT(inspector_calls)};
    return confine_self(&kept, err);
}

int confine_resolver(struct error *err)
{
    const struct confinement kept = {
        .reads_all_files = true, .uses_all_ports = true, .signals_only_itself = true};
    return confine_self(&kept, err);
}
