/* A jail as its supervisor sees it. */
#include "sandbox/jail/jail.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/init/init.h"
#include "sandbox/init/namespaces.h"

/* The tool's process makes these between loading the filter and handing over its listener. */
static int check_denials(const struct entry_list *denied, struct error *err)
{
    for (size_t i = 0; i < denied->count; i++)
        if (syscalls_listed(" write prlimit64 exit_group ", denied->items[i].text))
            return error_set(err, 0, "syscalls.deny (from %s): no program can start without %s; take it out",
                             denied->items[i].origin, denied->items[i].text);
    return 0;
}

int jail_spawn(struct jail *jail, const struct caller *caller, int cgroup, bool standard_allowlist,
               struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(err, errno, "socketpair");
    AUTO_FD int ours = ends[0], theirs = ends[1];
    jail->pid = namespaces_fork(NAMESPACES_AT_FORK, cgroup, &jail->pidfd, err);
    if (jail->pid == 0)
        init_main(caller, standard_allowlist, theirs);
    jail->control = fd_take(&ours);
    return jail->pid < 0 ? -1 : 0;
}

bool jail_is_waiting(const struct jail *jail)
{
    return jail->control >= 0 && poll(&(struct pollfd){jail->control, POLLIN, 0}, 1, 0) == 0;
}

/* Init is a copy of this process and stays dumpable until told to start, so it is a fair trial. */
static bool can_read_memory(pid_t init)
{
    static const char original = 1;
    char copy;
    return process_vm_readv(init, &(struct iovec){&copy, 1}, 1, &(struct iovec){(char *)&original, 1}, 1,
                            0) == 1 ||
           errno == ESRCH;
}

static int choose_level(struct jail *jail, const struct policy *policy, struct error *err)
{
    static const enum watch_level levels[] = {
        [AUDIT_FULL] = WATCH_READS, [AUDIT_WRITES] = WATCH_WRITES, [AUDIT_OFF] = WATCH_NETWORK};
    jail->level = policy->audit.looks ? WATCH_LOOKS : levels[policy->audit.level];
    /* Untraced, a watched call could fail for a signal. An init that has failed has its own report. */
    if ((jail->is_traced && can_read_memory(jail->pid)) || !jail_is_waiting(jail))
        return 0;
    jail->level = WATCH_REFUSALS;
    if (!(policy->require & REQUIRE_AUDIT) && !policy->seed.given)
        return 0;
    error_format(err, 0, "the policy %s, but the tool cannot be traced, or its memory read",
                 policy->seed.given ? "has a seed" : "requires audit");
    return error_advise(err, "set kernel.yama.ptrace_scope below 3, allow ptrace and process_vm_readv, and "
                             "do not run tooljail under a tracer that follows forks");
}

static int send_spec(const struct jail *jail, const struct jail_spec *spec, struct error *err)
{
    AUTO_FD int parcel = spec_pack(spec);
    int fds[1 + COUNT(spec->stdio)] = {parcel};
    size_t count = 1;
    for (size_t i = 0; i < COUNT(spec->stdio); i++)
        if (spec->stdio[i] >= 0)
            fds[count++] = spec->stdio[i];
    /* An init that has failed already has left its report. */
    if (parcel < 0 || (fd_send(jail->control, &(struct jail_order){JAIL_START, 0}, sizeof(struct jail_order),
                               fds, count) < 0 &&
                       errno != EPIPE && errno != ECONNRESET))
        return error_set(err, errno, "send the jail its plan");
    return 0;
}

static int await_report(const struct jail *jail, const struct interruption *interruption, struct error *err)
{
    enum {
        CHECK_MS = 20
    };
    while (poll(&(struct pollfd){jail->control, POLLIN, 0}, 1, CHECK_MS) == 0)
        if (interruption_check(interruption, err) < 0)
            return -1;
    return 0;
}

int jail_start(struct jail *jail, const struct policy *policy, struct jail_spec spec, int *sockets,
               const struct interruption *interruption, struct error *err)
{
    if (check_denials(&policy->syscalls.deny, err) < 0 || choose_level(jail, policy, err) < 0)
        return -1;
    spec.level = jail->level;
    spec.syscalls = policy->syscalls;
    spec.open_files = policy->limits.open_files == UNLIMITED ? RLIM_INFINITY : policy->limits.open_files;
    spec.seeded = policy->seed.given;
    spec.needs_listener = policy->require & REQUIRE_AUDIT;
    if (interruption_check(interruption, err) < 0 || send_spec(jail, &spec, err) < 0)
        return -1;
    for (size_t socket_count = 0;;) {
        struct jail_report report;
        int fds[FD_PASS_MAX];
        if (await_report(jail, interruption, err) < 0)
            return -1;
        ssize_t length = fd_receive(jail->control, &report, sizeof report, fds, FD_PASS_MAX);
        /* An init that fails before it has read the order resets the connection; its report comes next. */
        if (length < 0 && errno == ECONNRESET)
            continue;
        if (length < 0)
            return error_set(err, errno, "hear from the jail");
        if (length == 0)
            return error_set(err, 0,
                             "the jail was killed while it was being built; if the host is short of memory, "
                             "dmesg says so");
        if (report.type == INIT_FAILED) {
            *err = report.error;
            return -1;
        }
        if (report.type == INIT_STARTED) {
            for (size_t handle = 0, next = 0; handle < JAIL_HANDLES; handle++)
                jail->handles[handle] = report.handles & 1U << handle ? fds[next++] : -1;
            if (jail->handles[JAIL_LISTENER] < 0)
                jail->level = WATCH_NOTHING;
            return 0;
        }
        for (size_t i = 0; i < FD_PASS_MAX && socket_count < spec.network->socket_count; i++)
            sockets[socket_count++] = fds[i];
    }
}

bool jail_receive(struct jail *jail, struct jail_report *report)
{
    ssize_t length = recv(jail->control, report, sizeof *report, MSG_DONTWAIT);
    if (length < 0 && errno == ECONNRESET)
        length = recv(jail->control, report, sizeof *report, MSG_DONTWAIT);
    return length == sizeof *report;
}

void jail_order(const struct jail *jail, enum jail_order_type type, int value)
{
    struct jail_order order = {type, value};
    /* An init that is too far behind to take an order cannot be left in charge. */
    if (send(jail->control, &order, sizeof order, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == EAGAIN)
        pidfd_send_signal(jail->pidfd, SIGKILL, NULL, 0);
}

void jail_order_mask(const struct jail *jail, int point, bool hides)
{
    struct jail_order order = {JAIL_MASK, hides};
    if (fd_send(jail->control, &order, sizeof order, &point, 1) < 0 && errno != EPIPE && errno != ECONNRESET)
        pidfd_send_signal(jail->pidfd, SIGKILL, NULL, 0);
}

void jail_kill(struct jail *jail)
{
    siginfo_t info;
    if (pidfd_send_signal(jail->pidfd, SIGKILL, NULL, 0) == 0)
        TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)jail->pidfd, &info, WEXITED));
}

void jail_destroy(struct jail *jail)
{
    for (size_t i = 0; i < JAIL_HANDLES; i++)
        fd_close(&jail->handles[i]);
    jail_kill(jail);
    fd_close(&jail->control);
    fd_close(&jail->pidfd);
}
