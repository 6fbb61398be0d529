/* Init's life once the jail is built: it reaps, relays signals, mends covers, and takes all others with it.
 */
#include "sandbox/init/init.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/init/copy_up.h"
#include "sandbox/init/mask.h"
#include "sandbox/init/review_mounts.h"

/* How often to look for a covered file that the host has removed: its return makes no event. */
enum {
    ABSENT_MASK_MS = 10
};

/* When PID 1 exits, the kernel kills every other process in the namespace. */
static _Noreturn void fail(const struct init *init, const struct error *err)
{
    struct jail_report report = {.type = INIT_FAILED, .error = *err};
    kill(-1, SIGKILL);
    fd_send(init->control, &report, sizeof report, NULL, 0);
    _exit(1);
}

static void send_report(const struct init *init, const struct jail_report *report, const int *fds,
                        size_t count)
{
    if (fd_send(init->control, report, sizeof *report, fds, count) < 0)
        _exit(1);
}

/* Init reaps them itself, because the kernel's own sweep would throw away what they used. */
static _Noreturn void finish(const struct init *init)
{
    struct jail_report report = {.type = INIT_DONE};
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
    getrusage(RUSAGE_CHILDREN, &report.usage);
    close_range(0, 2, 0);
    send_report(init, &report, NULL, 0);
    _exit(0);
}

/* Waits until the tool's process is confined, or has died trying. */
static int hand_over(struct init *init, struct error *err)
{
    struct pollfd fds[] = {{init->confined, POLLIN, 0}, {init->children, POLLIN, 0}, {init->control, 0, 0}};
    if (TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), -1)) < 0)
        return error_set(err, errno, "poll");
    if (init->tool_state->progress == TOOL_CONFINING) {
        *err = init->tool_state->error;
        return err->message[0] ? -1
                               : error_set(err, 0, "the tool's process was killed before it was confined");
    }

    struct jail_report report = {.type = INIT_STARTED};
    int attached[JAIL_HANDLES];
    size_t count = 0;
    init->handles[JAIL_LISTENER] = init->tool_state->listener;
    for (size_t i = 0; i < JAIL_HANDLES; i++) {
        if (init->handles[i] >= 0) {
            report.handles |= 1U << i;
            attached[count++] = init->handles[i];
        }
    }
    send_report(init, &report, attached, count);
    /* With the supervisor as their only holder, its end is seen: watched calls fail, the terminal hangs up.
     */
    fd_close(&init->handles[JAIL_LISTENER]);
    fd_close(&init->handles[JAIL_TERMINAL]);
    return 0;
}

/* Reaps orphans. The tool itself stays a zombie, for the supervisor's last look at the limits. */
static void reap(struct init *init)
{
    struct signalfd_siginfo signal;
    if (read(init->children, &signal, sizeof signal) < 0)
        return;
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || !info.si_pid)
            return;
        if (info.si_pid == init->tool && info.si_code != CLD_TRAPPED) {
            struct jail_report report = {.type = INIT_EXITED, .code = info.si_code, .status = info.si_status};
            if (init->tool_state->progress == TOOL_NO_EXEC)
                report = (struct jail_report){.type = INIT_NO_EXEC, .error = init->tool_state->error};
            send_report(init, &report, NULL, 0);
            fd_close(&init->children);
            return;
        }
        waitpid(info.si_pid, NULL, __WALL | WNOHANG);
        /* PTRACE_TRACEME has made init its tracer. Init is none: let it go, with the signal that stopped it.
         */
        if (info.si_code == CLD_TRAPPED)
            ptrace(PTRACE_DETACH, info.si_pid, NULL, (long)(info.si_status == SIGTRAP ? 0 : info.si_status));
    }
}

/* Returns 1 if the covers need a look. */
static int obey(const struct init *init, struct error *err)
{
    struct jail_order order;
    AUTO_FD int point = -1;
    /* The end of the stream is the supervisor's death. */
    if (fd_receive(init->control, &order, sizeof order, &point, 1) != sizeof order ||
        order.type == JAIL_FINISH)
        finish(init);
    if (order.type == JAIL_MASK)
        return mask_late(&init->root, point, order.value, err);
    if (order.type != JAIL_REPAIR)
        kill(order.type == JAIL_SIGNAL_TOOL ? -init->tool : -1, order.value);
    return order.type == JAIL_REPAIR;
}

static int serve(struct init *init, struct error *err)
{
    enum {
        CONTROL,
        CHILDREN,
        MOUNTS,
        OVERLAY,
        NETWORK,
        PAIRS,
        REVIEW
    };
    for (int absent = 0;;) {
        struct pollfd fds[] = {
            [CONTROL] = {init->control, POLLIN, 0},         [CHILDREN] = {init->children, POLLIN, 0},
            [MOUNTS] = {init->mount_table, POLLPRI, 0},     [NETWORK] = {init->network_service, POLLIN, 0},
            [OVERLAY] = {init->overlay_service, POLLIN, 0}, [PAIRS] = {init->pair_service, POLLIN, 0},
            [REVIEW] = {init->review_service, POLLIN, 0},
        };
        if (poll(fds, COUNT(fds), absent ? ABSENT_MASK_MS : -1) < 0 && errno != EINTR)
            return error_set(err, errno, "init: poll");
        int ordered = fds[CONTROL].revents ? obey(init, err) : 0;
        if (ordered >= 0 && (ordered || fds[MOUNTS].revents || absent))
            absent = mask_repair(&init->root, init->spec->plan, err);
        if (ordered < 0 || absent < 0)
            return -1;
        if (fds[CHILDREN].revents)
            reap(init);
        if (fds[OVERLAY].revents &&
            copy_up_serve(init->overlay_service, init->root.tree, init->spec->plan->workdir) < 0)
            fd_close(&init->overlay_service);
        if (fds[NETWORK].revents && network_serve(init->network_service) < 0)
            fd_close(&init->network_service);
        if (fds[PAIRS].revents && network_serve(init->pair_service) < 0)
            fd_close(&init->pair_service);
        if (fds[REVIEW].revents &&
            review_mounts_serve(init->review_service, &init->root, init->spec->plan) < 0)
            fd_close(&init->review_service);
    }
}

void init_main(const struct caller *caller, bool standard_allowlist, int control)
{
    struct init init = {.caller = caller,
                        .standard_allowlist = standard_allowlist,
                        .control = control,
                        .network_service = -1,
                        .ruleset = -1};
    init.pair_service = -1;
    init.review_service = -1;
    for (size_t i = 0; i < JAIL_HANDLES; i++)
        init.handles[i] = -1;
    struct error err;
    if (setup_jail(&init, &err) == 0 && hand_over(&init, &err) == 0)
        serve(&init, &err);
    fail(&init, &err);
}
