/*
 * A process that stays in the systemd unit which this one is about to leave, for two reasons. A login session
 * with no process is closed, and the user's manager then stops its scopes: a call under nohup would end at
 * logout. And whoever stops the unit means to stop its calls, so SIGTERM is passed on.
 */
#include "sandbox/limits/anchor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"

static _Noreturn void stay(int owner, int terminations)
{
    struct pollfd events[] = {{owner, POLLIN, 0}, {terminations, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0 && events[1].revents)
        pidfd_send_signal(owner, SIGTERM, NULL, 0);
    _exit(0);
}

/* In a session of its own, so that it does not repeat a signal that the caller's process group got. */
static _Noreturn void detach(int owner)
{
    sigset_t termination;
    sigemptyset(&termination);
    sigaddset(&termination, SIGTERM);
    if (setsid() < 0 || sigprocmask(SIG_BLOCK, &termination, NULL) < 0 || dup2(owner, 0) < 0 ||
        close_range(1, ~0U, 0) < 0)
        _exit(1);
    int terminations = signalfd(-1, &termination, 0);
    if (terminations < 0)
        _exit(1);
    pid_t anchor = fork();
    if (anchor == 0)
        stay(0, terminations);
    _exit(anchor < 0);
}

int anchor_start(struct error *err)
{
    AUTO_FD int self = pidfd_open(getpid(), 0);
    if (self < 0)
        return error_set(err, errno, "pidfd_open");
    pid_t child = fork();
    if (child == 0)
        detach(self);
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return error_set(err, errno, "leave a process in this unit");
    if (status != 0)
        return error_set(err, 0, "could not leave a process in this unit");
    return 0;
}
