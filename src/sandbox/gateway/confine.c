/* What the gateway and its resolver give up before they see a byte from the jail. */
#include "sandbox/gateway/confine.h"

#include <errno.h>
#include <linux/landlock.h>
#include <linux/sockios.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"

/* Landlock's later additions, which the headers of Linux 6.1 lack. */
enum {
    PORTS_ABI = 4,
    PORT_RULE = 2,
    PORT_BIND = 1,
    PORT_CONNECT = 2,
    SCOPES_ABI = 6,
    SCOPE_SIGNALS = 2
};

struct ruleset {
    uint64_t files, ports, scopes;
};

static const int plain_calls[] = {
    /* sockets and pipes */
    SCMP_SYS(accept4),
    SCMP_SYS(connect),
    SCMP_SYS(getsockname),
    SCMP_SYS(getsockopt),
    SCMP_SYS(setsockopt),
    SCMP_SYS(shutdown),
    SCMP_SYS(recvfrom),
    SCMP_SYS(recvmsg),
    SCMP_SYS(splice),
    SCMP_SYS(pipe2),
    SCMP_SYS(close),
    /* the table of names */
    SCMP_SYS(pwrite64),
    /* waiting */
    SCMP_SYS(epoll_ctl),
    SCMP_SYS(epoll_wait),
    SCMP_SYS(epoll_pwait),
    SCMP_SYS(timerfd_settime),
    SCMP_SYS(poll),
    SCMP_SYS(ppoll),
    SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday),
    SCMP_SYS(restart_syscall),
    /* memory */
    SCMP_SYS(brk),
    SCMP_SYS(munmap),
    SCMP_SYS(mremap),
    SCMP_SYS(madvise),
    /* the end; AddressSanitizer calls sigaltstack ahead of it */
    SCMP_SYS(wait4),
    SCMP_SYS(sigaltstack),
    SCMP_SYS(exit_group),
};

/* OpenSSL reads and writes its sockets, draws random bytes, watches for a fork, and has locks. */
static const int tls_calls[] = {SCMP_SYS(read),   SCMP_SYS(write), SCMP_SYS(getrandom),
                                SCMP_SYS(getpid), SCMP_SYS(futex), SCMP_SYS(time)};

static int drop_privileges(struct error *err)
{
    cap_t none = cap_init();
    int result = none ? cap_set_proc(none) : -1;
    cap_free(none);
    if (result < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_set(err, errno, "drop privileges");
    /* A parent that died before this call has left a line that hangs up. */
    return prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? error_set(err, errno, "set the parent-death signal") : 0;
}

/* 0 or less without Landlock. */
static long landlock_abi(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

/* ABI 1 has 13 rights over files; 2, 3 and 5 each add one. */
static uint64_t file_rights(long abi)
{
    return (UINT64_C(1) << (13 + (abi >= 2) + (abi >= 3) + (abi >= 5))) - 1;
}

static int allow_ports(int ruleset, const uint16_t *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (syscall(SYS_landlock_add_rule, ruleset, PORT_RULE, (uint64_t[]){PORT_CONNECT, ports[i]}, 0) < 0)
            return -1;
    return 0;
}

static int allow_policy_ports(int ruleset, const struct network_policy *policy, struct port_list proxy_ports)
{
    const struct network_rule *rule;
    for (size_t i = 0; (rule = network_opening(policy, i)); i++)
        for (uint16_t port = 0; (port = network_rule_next_port(rule, port));)
            if (allow_ports(ruleset, &port, 1) < 0)
                return -1;
    if (allow_ports(ruleset, proxy_ports.items, proxy_ports.count) < 0)
        return -1;
    return allow_ports(ruleset, policy->publish.items, policy->publish.count);
}

/* Gives up what HANDLED names, but for POLICY's ports and PROXY_PORTS. */
static int restrict_self(struct ruleset handled, const struct network_policy *policy,
                         struct port_list proxy_ports, struct error *err)
{
    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0 || (handled.ports && allow_policy_ports(ruleset, policy, proxy_ports) < 0) ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_set(err, errno, "apply Landlock");
    return 0;
}

/* Returns 0, or a negated errno value. */
static int add_rules(scmp_filter_ctx filter)
{
    const scmp_datum_t tcp = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    const struct {
        int call;
        unsigned count;
        struct scmp_arg_cmp tests[3];
    } checked_calls[] = {
        {SCMP_SYS(socket),
         3,
         {SCMP_A0(SCMP_CMP_EQ, AF_INET, 0), SCMP_A1(SCMP_CMP_EQ, tcp, 0), SCMP_A2(SCMP_CMP_EQ, 0, 0)}},
        {SCMP_SYS(socket),
         3,
         {SCMP_A0(SCMP_CMP_EQ, AF_INET6, 0), SCMP_A1(SCMP_CMP_EQ, tcp, 0), SCMP_A2(SCMP_CMP_EQ, 0, 0)}},
        /* TCP Fast Open connects without Landlock's check of the port. */
        {SCMP_SYS(sendto), 1, {SCMP_A3(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, 0)}},
        {SCMP_SYS(ioctl), 1, {SCMP_A1(SCMP_CMP_EQ, SIOCOUTQ, 0)}},
        {SCMP_SYS(ioctl), 1, {SCMP_A1(SCMP_CMP_EQ, SIOCINQ, 0)}},
        {SCMP_SYS(mmap), 1, {SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)}},
    };
    int result = 0;
    for (size_t i = 0; result == 0 && i < COUNT(plain_calls); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
    for (size_t i = 0; result == 0 && i < COUNT(checked_calls); i++)
        result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, checked_calls[i].call, checked_calls[i].count,
                                        checked_calls[i].tests);
    return result;
}

/* A pair of stream sockets cannot be connected to anything else, as datagram sockets could. */
static int add_inspector_rules(scmp_filter_ctx filter)
{
    int result =
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socketpair), 2, SCMP_A0(SCMP_CMP_EQ, AF_UNIX, 0),
                         SCMP_A1(SCMP_CMP_EQ, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    for (size_t i = 0; result == 0 && i < COUNT(tls_calls); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, tls_calls[i], 0);
    return result;
}

static int load_filter(bool inspects, struct error *err)
{
    /* EPERM, not death: a newer libc may try a call that it can do without. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? add_rules(filter) : -ENOMEM;
    if (result == 0 && inspects)
        result = add_inspector_rules(filter);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result < 0 ? error_set(err, -result, "load the seccomp filter") : 0;
}

int confine_gateway(const struct network_policy *policy, struct port_list proxy_ports, bool inspects,
                    struct error *err)
{
    long abi = landlock_abi();
    /* No signal scope: it would also stop the resolver's parent-death signal. The filter refuses kill. */
    struct ruleset handled = {.files = file_rights(abi),
                              .ports = abi >= PORTS_ABI ? PORT_BIND | PORT_CONNECT : 0};
    if (drop_privileges(err) < 0 || (abi > 0 && restrict_self(handled, policy, proxy_ports, err) < 0))
        return -1;
    return load_filter(inspects, err);
}

int confine_resolver(struct error *err)
{
    long abi = landlock_abi();
    struct ruleset handled = {.files = file_rights(abi) &
                                       ~(LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR),
                              .scopes = abi >= SCOPES_ABI ? SCOPE_SIGNALS : 0};
    if (drop_privileges(err) < 0)
        return -1;
    return abi > 0 ? restrict_self(handled, &(struct network_policy){0}, (struct port_list){0}, err) : 0;
}
