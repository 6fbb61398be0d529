/* Runs a command so that none of its processes outlives the orchestrator. */
#include "programs/flow/subreaper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/rpc/private_service.h"

/* The subreaper's descriptors, after the standard three. */
enum {
    LISTENER_FD = PRIVATE_LISTENER_FD,
    CONTROL_FD,
    LOCK_FD,
    FD_COUNT
};

struct subreaper_report {
    int status, exec_error;
};

static _Noreturn void exit_with_errno(int control)
{
    struct subreaper_report report = {.exec_error = errno};
    send(control, &report, sizeof report, MSG_NOSIGNAL);
    _exit(1);
}

static _Noreturn void exec_command(const struct subreaper_plan *plan)
{
    unsigned inherited = plan->listener < 0 ? LISTENER_FD : LISTENER_FD + 1;
    environ = (char **)plan->environment;
    if (close_range(inherited, ~0U, CLOSE_RANGE_CLOEXEC) == 0 && chdir(plan->directory) == 0 &&
        process_reset_signals() == 0 && (plan->listener < 0 || private_service_set_listen_env()))
        execvp(plan->argv[0], plan->argv);
    exit_with_errno(CONTROL_FD);
}

/* Reaps orphans meanwhile. The orchestrator's end of the control socket closes however it dies. */
static int await_command(pid_t command, int signals, int ending_signal)
{
    struct pollfd fds[] = {{signals, POLLIN, 0}, {CONTROL_FD, POLLIN, 0}};
    for (;;) {
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == command)
                return status;
        struct signalfd_siginfo ignored;
        if (poll(fds, COUNT(fds), -1) < 0 || (fds[0].revents && read(signals, &ignored, sizeof ignored) < 0))
            continue;
        if (fds[1].revents) {
            kill(command, ending_signal);
            fds[1].fd = -1;
        }
    }
}

/* A child's pid is not reused before it is reaped. As each dies, its own children are reparented to us. */
static void kill_descendants(void)
{
    do {
        char list[4096], *end;
        if (fd_read_file(AT_FDCWD, "/proc/thread-self/children", list, sizeof list) < 0)
            return;
        for (char *next = list;; next = end) {
            long pid = strtol(next, &end, 10);
            if (pid <= 0 || *end != ' ')
                break;
            kill((pid_t)pid, SIGKILL);
        }
    } while (waitpid(-1, NULL, 0) > 0);
}

/* Calls setsid, so that a signal to the orchestrator's process group cannot kill it before it cleans up. */
static _Noreturn void subreaper_main(const struct subreaper_plan *plan, int control)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    /* Any other descriptor belongs to the orchestrator, and must close when that dies. */
    const int *streams = plan->streams;
    struct process_fds fds = {FD_COUNT,
                              {streams[0], streams[1], streams[2], plan->listener, control, plan->lock}};
    if (process_set_fds(&fds) < 0)
        exit_with_errno(control);
    int signals = signalfd(-1, &all, SFD_CLOEXEC);
    if (signals < 0 || setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        exit_with_errno(CONTROL_FD);
    pid_t command = process_fork();
    if (command == 0)
        exec_command(plan);
    if (command < 0)
        exit_with_errno(CONTROL_FD);
    prctl(PR_SET_NAME, "tooljail-keeper");
    close_range(0, LISTENER_FD, 0);
    struct subreaper_report report = {.status = await_command(command, signals, plan->signal)};
    kill_descendants();
    send(CONTROL_FD, &report, sizeof report, MSG_NOSIGNAL);
    _exit(0);
}

/* Reads one report, and returns whether the subreaper is gone. */
static bool read_report(struct subreaper *subreaper)
{
    struct subreaper_report report;
    int control = event_get_fd(subreaper->watch);
    if (TEMP_FAILURE_RETRY(recv(control, &report, sizeof report, 0)) == sizeof report) {
        subreaper->status = report.status;
        subreaper->exec_error = subreaper->exec_error ? subreaper->exec_error : report.exec_error;
        return false;
    }
    event_free(subreaper->watch);
    close(control);
    /* In case the subreaper itself was killed. Its process group id cannot be reused until it is reaped. */
    kill(-subreaper->pid, SIGKILL);
    process_wait(subreaper->pid);
    subreaper->pid = 0;
    return true;
}

static void on_report(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    struct subreaper *subreaper = owner;
    if (read_report(subreaper) && subreaper->ended)
        subreaper->ended(subreaper->owner);
}

int subreaper_start(struct subreaper *subreaper, struct event_base *base, const struct subreaper_plan *plan,
                    struct error *err)
{
    AUTO_FD int ours = -1, theirs = -1;
    if (fd_socket_pair(SOCK_SEQPACKET, &ours, &theirs) < 0)
        return error_set(err, errno, "start %s", plan->argv[0]);
    pid_t pid = fork(); /* not process_fork: it must outlive us, to end the command */
    if (pid == 0)
        subreaper_main(plan, theirs);
    if (pid < 0)
        return error_set(err, errno, "start %s", plan->argv[0]);
    subreaper->pid = pid;
    subreaper->status = W_EXITCODE(0, SIGKILL); /* if it dies without a report, so does the command */
    subreaper->exec_error = 0;
    subreaper->watch = event_new(base, fd_take(&ours), EV_READ | EV_PERSIST, on_report, subreaper);
    event_add(subreaper->watch, NULL);
    return 0;
}

void subreaper_stop(struct subreaper *subreaper)
{
    if (subreaper->pid)
        shutdown(event_get_fd(subreaper->watch), SHUT_WR);
}

void subreaper_stop_now(struct subreaper *subreaper)
{
    subreaper_stop(subreaper);
    while (subreaper->pid)
        read_report(subreaper);
}
