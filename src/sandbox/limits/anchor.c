/*
 * A process that stays in the systemd unit which this one is about to leave, for two reasons. A login session
 * with no process is closed, and the user's manager then stops its scopes: a call under nohup would end at
 * logout. And stopping the unit must stop its calls, so SIGTERM is forwarded.
 */
#include "sandbox/limits/anchor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"

static _Noreturn void run_anchor(int owner, int terminations)
{
    struct pollfd events[] = {{owner, POLLIN, 0}, {terminations, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(events, 2, -1)) > 0 && events[1].revents)
        pidfd_send_signal(owner, SIGTERM, NULL, 0);
    _exit(0);
}

/* setsid(2) keeps the anchor from forwarding a signal that the caller's process group already got. */
static _Noreturn void detach(int owner)
{
    sigset_t termination;
    sigemptyset(&termination);
    sigaddset(&termination, SIGTERM);
    if (setsid() < 0 || sigprocmask(SIG_BLOCK, &termination, NULL) < 0 ||
        process_set_fds(&(struct process_fds){1, {owner}}) < 0)
        _exit(1);
    int terminations = signalfd(-1, &termination, 0);
    if (terminations < 0)
        _exit(1);
    pid_t anchor = fork();
    if (anchor == 0)
        run_anchor(0, terminations);
    _exit(anchor < 0);
}

int anchor_start(struct error *err)
{
    AUTO_FD int self = pidfd_open(getpid(), 0);
    if (self < 0)
        return error_set(err, errno, "pidfd_open");
    pid_t child = process_fork();
    if (child == 0)
        detach(self);
    int status;
    if (child < 0 || (status = process_wait(child)) < 0)
        return error_set(err, errno, "leave a process in this unit");
    if (status != 0)
        return error_set(err, 0, "could not leave a process in this unit");
    return 0;
}
