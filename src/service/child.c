/* A process that the service forks. */
#include "service/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "call/result.h"

enum {
    CHUNK = 64 << 10
};

static void close_pipe(struct child *child, enum channel channel)
{
    if (!child->pipes[channel])
        return;
    int fd = event_get_fd(child->pipes[channel]);
    event_free(child->pipes[channel]);
    child->pipes[channel] = NULL;
    close(fd);
}

static int reap(struct child *child)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    child->pid = 0;
    return status;
}

static void on_readable(int fd, short what, void *owner)
{
    (void)what;
    struct child *child = owner;
    enum channel channel = CHANNEL_STDOUT;
    while (channel < CHANNEL_REPORTS && (!child->pipes[channel] || event_get_fd(child->pipes[channel]) != fd))
        channel++;
    char chunk[CHUNK];
    ssize_t length = read(fd, chunk, sizeof chunk);
    if (length > 0) {
        child->heard(child->owner, channel, chunk, (size_t)length);
    } else if (length == 0 || errno != EAGAIN) {
        close_pipe(child, channel);
        /* A child closes none of them but by its exit, so the wait is short. */
        if (!child->pipes[CHANNEL_STDOUT] && !child->pipes[CHANNEL_STDERR] && !child->pipes[CHANNEL_REPORTS])
            child->ended(child->owner, reap(child));
    }
}

static int open_pipe(struct child *child, struct event_base *events, enum channel channel, int *far_end)
{
    int ends[2];
    if (channel == CHANNEL_REPORTS ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                                   : pipe2(ends, O_CLOEXEC))
        return -1;
    *far_end = ends[1];
    child->pipes[channel] = event_new(events, ends[0], EV_READ | EV_PERSIST, on_readable, child);
    if (!child->pipes[channel]) {
        close(ends[0]);
        return -1;
    }
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ? -1 : event_add(child->pipes[channel], NULL);
}

/* The service has one thread, so the parent-death signal is exact. A jail in turn dies with its supervisor.
 */
static bool detach(pid_t service, const int far_ends[CHANNEL_END])
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    /* A session of its own keeps the operator's Ctrl-C for the service. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != service || setsid() < 0 ||
        sigprocmask(SIG_SETMASK, &blocked, NULL) < 0)
        return false;
    for (int fd = CHANNEL_STDOUT; fd < CHANNEL_END; fd++)
        if (far_ends[fd] >= 0 && dup3(far_ends[fd], fd, fd == CHANNEL_REPORTS ? O_CLOEXEC : 0) < 0)
            return false;
    return close_range(CHANNEL_END, ~0U, 0) == 0;
}

int child_start(struct child *child, struct event_base *events, int (*body)(void *argument), void *argument,
                struct error *err)
{
    int far_ends[CHANNEL_END] = {-1, -1, -1, -1}, status = 0;
    for (enum channel each = child->streams ? CHANNEL_STDOUT : CHANNEL_REPORTS; each < CHANNEL_END; each++)
        if (status == 0 && open_pipe(child, events, each, &far_ends[each]) < 0)
            status = error_set(err, errno, "open a pipe");
    pid_t service = getpid(), pid = status < 0 ? -1 : fork();
    if (pid == 0)
        _exit(detach(service, far_ends) ? body(argument) : STATUS_REFUSED);
    if (pid < 0 && status == 0)
        status = error_set(err, errno, "fork");
    for (size_t i = 0; i < CHANNEL_END; i++)
        fd_close(&far_ends[i]);
    if (status < 0)
        child_destroy(child);
    else
        child->pid = pid;
    return status;
}

void child_tell(const struct child *child, const void *record, size_t size)
{
    if (child->pipes[CHANNEL_REPORTS])
        send(event_get_fd(child->pipes[CHANNEL_REPORTS]), record, size, MSG_NOSIGNAL);
}

void child_pause(struct child *child, bool paused)
{
    for (enum channel each = CHANNEL_STDOUT; each <= CHANNEL_STDERR; each++) {
        if (child->pipes[each] && paused)
            event_del(child->pipes[each]);
        else if (child->pipes[each])
            event_add(child->pipes[each], NULL);
    }
}

void child_destroy(struct child *child)
{
    for (enum channel each = CHANNEL_STDOUT; each < CHANNEL_END; each++)
        close_pipe(child, each);
    if (child->pid) {
        kill(child->pid, SIGKILL);
        reap(child);
    }
}
