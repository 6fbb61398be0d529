/* A process that the service forks. */
#include "programs/service/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "lib/result/result.h"

enum {
    CHUNK = 64 << 10
};

static void close_pipe(struct service_child *child, enum child_channel channel)
{
    if (!child->pipes[channel])
        return;
    int fd = event_get_fd(child->pipes[channel]);
    event_free(child->pipes[channel]);
    child->pipes[channel] = NULL;
    close(fd);
}

int child_reap(struct service_child *child)
{
    int status = process_wait(child->pid);
    child->pid = 0;
    return MAX(status, 0);
}

bool child_is_open(const struct service_child *child)
{
    return child->pipes[CHANNEL_STDOUT] || child->pipes[CHANNEL_STDERR] || child->pipes[CHANNEL_REPORTS];
}

void child_drain(struct service_child *child)
{
    char chunk[CHUNK];
    for (enum child_channel each = CHANNEL_STDOUT; each <= CHANNEL_STDERR; each++) {
        int left = 0, fd = child->pipes[each] ? event_get_fd(child->pipes[each]) : -1;
        if (fd >= 0)
            ioctl(fd, FIONREAD, &left);
        for (ssize_t length; left > 0 && (length = read(fd, chunk, sizeof chunk)) > 0; left -= (int)length)
            child->received(child->owner, each, chunk, (size_t)length);
    }
}

static void on_readable(int fd, short what, void *owner)
{
    (void)what;
    struct service_child *child = owner;
    enum child_channel channel = CHANNEL_STDOUT;
    while (channel < CHANNEL_REPORTS && (!child->pipes[channel] || event_get_fd(child->pipes[channel]) != fd))
        channel++;
    char chunk[CHUNK];
    ssize_t length = read(fd, chunk, sizeof chunk);
    if (length > 0) {
        child->received(child->owner, channel, chunk, (size_t)length);
    } else if (length == 0 || errno != EAGAIN) {
        close_pipe(child, channel);
        if (!child_is_open(child))
            child->ended(child->owner);
    }
}

/* Takes FD, even if it fails. */
static int watch_pipe(struct service_child *child, struct event_base *events, enum child_channel channel,
                      int fd)
{
    child->pipes[channel] = event_new(events, fd, EV_READ | EV_PERSIST, on_readable, child);
    if (!child->pipes[channel]) {
        close(fd);
        return -1;
    }
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return -1;
    return event_add(child->pipes[channel], NULL);
}

int child_follow(struct service_child *child, struct event_base *events, const int ends[CHANNEL_END],
                 struct error *err)
{
    int status = 0;
    for (enum child_channel each = CHANNEL_STDOUT; each < CHANNEL_END; each++)
        if (ends[each] >= 0 && watch_pipe(child, events, each, ends[each]) < 0)
            status = error_set(err, errno, "watch the session's answer");
    if (status < 0)
        child_destroy(child);
    return status;
}

static int open_pipe(struct service_child *child, struct event_base *events, enum child_channel channel,
                     int *child_end)
{
    int ours;
    if (fd_pipe(&ours, child_end) < 0)
        return -1;
    return watch_pipe(child, events, channel, ours);
}

/* A session of its own keeps the operator's Ctrl-C from the child. Its socket must not survive an exec. */
static bool detach(int control)
{
    sigset_t blocked = SIGNAL_SET(SIGTERM);
    return setsid() >= 0 && sigprocmask(SIG_SETMASK, &blocked, NULL) == 0 &&
           dup3(control, CHANNEL_REPORTS, O_CLOEXEC) >= 0 && close_range(CHANNEL_END, ~0U, 0) == 0;
}

pid_t child_fork(int (*body)(void *argument), void *argument, int *control, struct error *err)
{
    AUTO_FD int ours = -1, theirs = -1;
    if (fd_socket_pair(SOCK_STREAM, &ours, &theirs) < 0)
        return error_set(err, errno, "socketpair");
    /* The service has one thread, so the child dies exactly when it does, and a jail with its supervisor. */
    pid_t pid = process_fork();
    if (pid == 0 && !detach(theirs))
        _exit(STATUS_REFUSED);
    if (pid == 0)
        _exit(body(argument));
    if (pid < 0)
        return error_set(err, errno, "fork");
    *control = fd_take(&ours);
    return pid;
}

/* Which standard streams come with the message. They are in their order, and before the task. */
struct adopt_message {
    bool has_stream[3];
};

int child_adopt(struct service_child *child, struct event_base *events, pid_t pid, int control, int task,
                struct error *err)
{
    AUTO_FD int output = -1, errors = -1;
    child->pid = pid;
    bool ready = watch_pipe(child, events, CHANNEL_REPORTS, control) == 0 &&
                 (!child->streams || (open_pipe(child, events, CHANNEL_STDOUT, &output) == 0 &&
                                      open_pipe(child, events, CHANNEL_STDERR, &errors) == 0));
    const int offered[] = {child->input ? *child->input : -1, output, errors, task};
    struct adopt_message message = {{child->input != NULL, child->streams, child->streams}};
    int fds[COUNT(offered)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT(offered); i++)
        if (offered[i] >= 0)
            fds[count++] = offered[i];
    if (ready && fd_send(control, &message, sizeof message, fds, count) == 0)
        return 0;
    error_format(err, errno, "start a process for the call");
    child_destroy(child);
    return -1;
}

/* A SIGTERM before the task ends this process. A later one stays pending, and cancels the call. */
static bool is_terminated_first(void)
{
    sigset_t termination = SIGNAL_SET(SIGTERM);
    AUTO_FD int signals = signalfd(-1, &termination, SFD_CLOEXEC);
    struct pollfd fds[] = {{signals, POLLIN, 0}, {CHANNEL_REPORTS, POLLIN, 0}};
    return TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), -1)) > 0 && !fds[1].revents;
}

bool child_await(int *task)
{
    struct adopt_message message;
    int fds[COUNT(message.has_stream) + 1];
    if (is_terminated_first() ||
        fd_receive(CHANNEL_REPORTS, &message, sizeof message, fds, COUNT(fds)) != sizeof message)
        return false;
    size_t next = 0;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (!message.has_stream[stream])
            continue;
        if (dup2(fds[next], stream) < 0)
            return false;
        close(fds[next++]);
    }
    *task = fds[next];
    return true;
}

void child_send(const struct service_child *child, const void *record, size_t size)
{
    if (child->pipes[CHANNEL_REPORTS])
        send(event_get_fd(child->pipes[CHANNEL_REPORTS]), record, size, MSG_NOSIGNAL);
}

void child_pause(struct service_child *child, bool paused)
{
    for (enum child_channel each = CHANNEL_STDOUT; each <= CHANNEL_STDERR; each++) {
        if (child->pipes[each] && paused)
            event_del(child->pipes[each]);
        else if (child->pipes[each])
            event_add(child->pipes[each], NULL);
    }
}

void child_destroy(struct service_child *child)
{
    for (enum child_channel each = CHANNEL_STDOUT; each < CHANNEL_END; each++)
        close_pipe(child, each);
    if (child->pid) {
        kill(child->pid, SIGKILL);
        child_reap(child);
    }
}
