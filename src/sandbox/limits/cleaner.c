/*
 * Removes the cgroups of a session or a service that was killed. A call leaves that to the next call, but
 * after those there may be none. The cleaner is a fork that only sleeps, so it shares its pages.
 */
#include "sandbox/limits/cleaner.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"

enum {
    OWNER_FD,
    SUBTREE_FD,
    RETRY_US = 100 * 1000,
    LEAST_ATTEMPTS = 20, /* for the owner's children to die, and so drop their locks */
    MOST_ATTEMPTS = 600, /* for the jails' processes to die */
};

/* It holds none of the owner's locks and sockets, and no signal to the owner's process group reaches it. */
static _Noreturn void clean_after(int owner, int subtree)
{
    sigset_t all;
    sigfillset(&all);
    if (setsid() < 0 || sigprocmask(SIG_SETMASK, &all, NULL) < 0 || chdir("/") < 0 ||
        prctl(PR_SET_NAME, "cgroup-cleaner") < 0 ||
        process_set_fds(&(struct process_fds){2, {[OWNER_FD] = owner, [SUBTREE_FD] = subtree}}) < 0)
        _exit(1);
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){OWNER_FD, POLLIN, 0}, 1, -1));
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (cgroup_remove_abandoned(SUBTREE_FD) && attempt >= LEAST_ATTEMPTS)
            break;
        usleep(RETRY_US);
    }
    _exit(0);
}

pid_t cleaner_start(int subtree, struct error *err)
{
    AUTO_FD int self = pidfd_open(getpid(), 0);
    pid_t cleaner = self < 0 ? -1 : fork();
    if (cleaner == 0)
        clean_after(self, subtree);
    return cleaner < 0 ? error_set(err, errno, "start the cgroup's cleaner") : cleaner;
}

void cleaner_stop(pid_t cleaner)
{
    /* It is our child and not yet reaped, so the number is still its own. */
    if (cleaner > 0 && kill(cleaner, SIGKILL) == 0)
        process_wait(cleaner);
}
