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

/* The tool's process makes these between loading the filter and its exec. */
static int check_denials(const struct jail *jail, const struct entry_list *denied, struct error *err)
{
    const char *needed =
        jail->handles[JAIL_LAUNCHER] < 0
            ? " write prlimit64 exit_group "
            : " write prlimit64 exit_group close_range dup2 recvmsg newfstatat pread64 umask chdir ";
    for (size_t i = 0; i < denied->count; i++)
        if (syscalls_listed(needed, denied->items[i].text))
            return error_set(err, 0, "syscalls.deny (from %s): no program can start without %s; take it out",
                             denied->items[i].origin, denied->items[i].text);
    return 0;
}

bool jail_is_waiting(const struct jail *jail)
{
    return jail->control >= 0 && poll(&(struct pollfd){jail->control, POLLIN, 0}, 1, 0) == 0;
}

/* The kernel checks permission before the address, so EFAULT means yes. ESRCH: init has a report to make. */
static bool can_read_memory(pid_t init)
{
    char byte;
    return process_vm_readv(init, &(struct iovec){&byte, 1}, 1, &(struct iovec){NULL, 1}, 1, 0) == 1 ||
           errno == EFAULT || errno == ESRCH;
}

static int choose_level(struct jail *jail, const struct policy *policy, bool is_traced, struct error *err)
{
    static const enum watch_level levels[] = {
        [AUDIT_FULL] = WATCH_READS, [AUDIT_WRITES] = WATCH_WRITES, [AUDIT_OFF] = WATCH_NETWORK};
    jail->level = policy->audit.logs_stat ? WATCH_STATS : levels[policy->audit.level];
    /* Untraced, a watched call could fail for a signal. An init that has hung up has its own report. */
    if ((is_traced && can_read_memory(jail->pid)) || poll(&(struct pollfd){jail->control, 0, 0}, 1, 0) != 0)
        return 0;
    jail->level = WATCH_REFUSALS;
    const char *need = filter_listener_need(policy);
    if (!need)
        return 0;
    error_format(err, 0, "the policy %s, but the tool cannot be traced, or its memory read", need);
    return error_advise(err, "set kernel.yama.ptrace_scope below 3, allow ptrace and process_vm_readv, and "
                             "do not run tooljail under a tracer that follows forks");
}

/* MESSAGE goes in a file, as it can exceed a packet. STDIO is NULL, or three, of which any may be -1. */
static int send_message(int socket, struct jail_request request, const struct buffer *message,
                        const int *stdio, struct error *err)
{
    AUTO_FD int file = fd_from_bytes("message", message->data, message->length);
    int fds[4] = {file};
    size_t count = 1;
    for (size_t i = 0; stdio && i < 3; i++)
        if (stdio[i] >= 0)
            fds[count++] = stdio[i];
    /* An init that has failed already has left its report. */
    if (file < 0 ||
        (fd_send(socket, &request, sizeof request, fds, count) < 0 && errno != EPIPE && errno != ECONNRESET))
        return error_set(err, errno, "send the jail its plan");
    return 0;
}

int jail_build(struct jail *jail, const struct jail_config *config, int *sockets, struct error *err)
{
    AUTO_BUFFER struct buffer message = {0};
    message_encode_jail(&message, config);
    jail->sockets = sockets;
    jail->sockets_due = config->network->socket_count;
    jail->wants_tripwire = config->wants_tripwire;
    struct jail_request request = {.type = JAIL_BUILD, .value = config->wants_tripwire};
    return send_message(jail->control, request, &message, NULL, err);
}

static int await_report(const struct jail *jail, struct jail_report *report, int fds[FD_PASS_MAX],
                        const struct interruption *interruption, struct error *err)
{
    enum {
        CHECK_MS = 20
    };
    ssize_t length;
    /* An init that fails before it has read a request resets the connection; its report comes next. */
    do {
        while (poll(&(struct pollfd){jail->control, POLLIN, 0}, 1, CHECK_MS) == 0)
            if (interruption_check(interruption, err) < 0)
                return -1;
        length = fd_receive(jail->control, report, sizeof *report, fds, FD_PASS_MAX);
    } while (length < 0 && errno == ECONNRESET);
    if (length < 0)
        return error_set(err, errno, "hear from the jail");
    if (length == 0)
        return error_set(err, 0,
                         "the jail was killed while it was being built; if the host is short of memory, "
                         "dmesg says so");
    if (length != sizeof *report)
        return error_set(err, 0,
                         INIT_PROGRAM " is of another version; after an upgrade restart the service, or else "
                                      "install tooljail again");
    report->error.message[sizeof report->error.message - 1] = '\0';
    if (report->type == INIT_FAILED)
        *err = report->error;
    return report->type == INIT_FAILED ? -1 : 0;
}

static void take_handles(int handles[JAIL_HANDLES], const struct jail_report *report, const int *fds)
{
    for (size_t handle = 0; handle < JAIL_HANDLES; handle++)
        if (report->handles & 1U << handle)
            handles[handle] = *fds++;
}

static int await_until(struct jail *jail, unsigned last, const struct interruption *interruption,
                       struct error *err)
{
    struct jail_report report;
    do {
        int fds[FD_PASS_MAX];
        if (await_report(jail, &report, fds, interruption, err) < 0)
            return -1;
        for (size_t i = 0; report.type == INIT_SOCKETS && i < FD_PASS_MAX && jail->sockets_due; i++) {
            *jail->sockets++ = fds[i];
            jail->sockets_due--;
        }
        take_handles(jail->handles, &report, fds);
        if (report.type == INIT_BUILT) {
            jail->has_tripwire = report.code;
            jail->empty_device = report.empty_device;
        }
    } while (report.type != last);
    return 0;
}

int jail_choose_filter(struct jail *jail, struct filter_programs *out, const struct filter_request *request,
                       bool is_traced, struct error *err)
{
    const struct policy *policy = request->policy;
    if (check_denials(jail, &policy->syscalls.deny, err) < 0 ||
        choose_level(jail, policy, is_traced, err) < 0)
        return -1;
    return filter_choose(out, request, jail->level, err) < 0 ? error_context(err, "seccomp") : 0;
}

int jail_exec(struct jail *jail, const struct jail_command *command, bool is_traced,
              const struct interruption *interruption, struct error *err)
{
    AUTO_FILTER struct filter_programs filter = {0};
    AUTO_BUFFER struct buffer message = {0};
    if (jail_choose_filter(jail, &filter, &command->filter, is_traced, err) < 0)
        return -1;
    message_encode_command(&message, command, &filter);
    if (interruption_check(interruption, err) < 0 ||
        send_message(jail->control, (struct jail_request){.type = JAIL_EXEC}, &message, command->stdio, err) <
            0 ||
        await_until(jail, INIT_STARTED, interruption, err) < 0)
        return -1;
    if (jail->handles[JAIL_LISTENER] < 0)
        jail->level = WATCH_NOTHING;
    return 0;
}

int jail_await_tripwire(struct jail *jail, const struct interruption *interruption, struct error *err)
{
    return await_until(jail, INIT_TRIPWIRE, interruption, err);
}

int jail_await_built(struct jail *jail, const struct interruption *interruption, struct error *err)
{
    return jail->handles[JAIL_ROOT] >= 0 ? 0 : await_until(jail, INIT_BUILT, interruption, err);
}

int jail_fork(const struct jail *jail, const struct jail_terminal *terminal, const struct policy *policy,
              const struct filter_programs *filter, struct error *err)
{
    AUTO_BUFFER struct buffer message = {0};
    message_encode_confinement(&message, terminal, policy, filter);
    return send_message(jail->handles[JAIL_LAUNCHER], (struct jail_request){.type = JAIL_FORK}, &message,
                        NULL, err);
}

int jail_open_gate(int gate, const struct jail_command *command, struct error *err)
{
    AUTO_BUFFER struct buffer message = {0};
    message_encode_program(&message, command);
    struct jail_request request = {
        .type = JAIL_EXEC, .value = (int)command->umask, .open_files = command->soft_open_files};
    return send_message(gate, request, &message, command->stdio, err);
}

bool jail_receive_launched(const struct jail *jail, struct jail_report *report, int handles[JAIL_HANDLES])
{
    int fds[FD_PASS_MAX];
    for (size_t handle = 0; handle < JAIL_HANDLES; handle++)
        handles[handle] = -1;
    if (fd_receive(jail->handles[JAIL_LAUNCHER], report, sizeof *report, fds, FD_PASS_MAX) != sizeof *report)
        return false;
    report->error.message[sizeof report->error.message - 1] = '\0';
    take_handles(handles, report, fds);
    return true;
}

void jail_signal_launched(const struct jail *jail, pid_t tool, int number)
{
    struct jail_request request = {.type = JAIL_SIGNAL_TOOL, .value = number, .tool = tool};
    send(jail->handles[JAIL_LAUNCHER], &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool jail_receive(struct jail *jail, struct jail_report *report)
{
    ssize_t length = recv(jail->control, report, sizeof *report, MSG_DONTWAIT);
    if (length < 0 && errno == ECONNRESET)
        length = recv(jail->control, report, sizeof *report, MSG_DONTWAIT);
    report->error.message[sizeof report->error.message - 1] = '\0';
    return length == sizeof *report;
}

void jail_send(const struct jail *jail, enum jail_request_type type, int value)
{
    struct jail_request request = {.type = type, .value = value};
    /* An init whose queue is full is not doing its job, so the jail is killed. */
    if (send(jail->control, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == EAGAIN)
        pidfd_send_signal(jail->pidfd, SIGKILL, NULL, 0);
}

void jail_send_mask(const struct jail *jail, int point, bool hides)
{
    struct jail_request request = {.type = JAIL_MASK, .value = hides};
    if (fd_send(jail->control, &request, sizeof request, &point, 1) < 0 && errno != EPIPE &&
        errno != ECONNRESET)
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
