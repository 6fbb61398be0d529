/* The tool's standard streams. */
#include "sandbox/supervisor/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/fd.h"

/* A job in the background, or in a pipeline, must not change the terminal's modes. */
static bool owns_terminal(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && (foreground < 0 || foreground == getpgrp());
}

static int open_pipe(struct streams *streams, int fd, struct error *err)
{
    int *tool = &streams->tool[fd], *ours = &streams->pumps[fd].jail;
    int *reading = fd == STDIN_FILENO ? tool : ours, *writing = fd == STDIN_FILENO ? ours : tool;
    return fd_pipe(reading, writing) < 0 ? error_set(err, errno, "pipe") : 0;
}

static void open_display(struct streams *streams, const struct message_source *message_source)
{
    display_open(&streams->display);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (display_is_terminal(&streams->display, fd))
            streams->pumps[fd].display = &streams->display;
        streams->pumps[fd].display_lock = &streams->display_lock;
    }
    struct pump *out = &streams->pumps[STDOUT_FILENO], *errors = &streams->pumps[STDERR_FILENO];
    errors->message_source = message_source;
    if (!fd_same_file(STDOUT_FILENO, STDERR_FILENO))
        return;
    out->message_source = message_source;
    out->is_raw = streams->interactive;
    out->peer = errors;
    errors->peer = out;
}

int streams_open(struct streams *out, const struct sandbox_command *command, struct capture captures[2],
                 struct error *err)
{
    bool pass_through = command->pass_through;
    *out = (struct streams){.tool = {-1, -1, -1}, .master = -1, .stop = eventfd(0, EFD_CLOEXEC)};
    for (int fd = 0; fd < 3; fd++)
        out->pumps[fd] =
            (struct pump){.caller = pass_through || fd == STDIN_FILENO ? fd : -1,
                          .jail = -1,
                          .stop = out->stop,
                          .capture = command->capture && captures && fd ? &captures[fd - 1] : NULL,
                          .unread = -1};
    if (out->stop < 0)
        return error_set(err, errno, "eventfd");
    out->interactive = pass_through && owns_terminal() &&
                       tcgetattr(STDIN_FILENO, &out->terminal.modes) == 0 &&
                       ioctl(STDOUT_FILENO, TIOCGWINSZ, &out->terminal.size) == 0;
    if (pass_through)
        open_display(out, command->message_source);
    if (out->interactive)
        return isatty(STDERR_FILENO) ? 0 : open_pipe(out, STDERR_FILENO, err);

    /* An empty pipe is not the same: given a pipe, ripgrep searches that, and not the current directory. */
    if ((!fd_is_dev_null(STDIN_FILENO) && open_pipe(out, STDIN_FILENO, err) < 0) ||
        open_pipe(out, STDOUT_FILENO, err) < 0)
        return -1;
    out->pumps[STDIN_FILENO].unread = out->tool[STDIN_FILENO];
    /* Two streams that end in one place keep their order only in one pipe. */
    if (!command->join_stderr && (command->capture || !fd_same_file(STDOUT_FILENO, STDERR_FILENO)))
        return open_pipe(out, STDERR_FILENO, err);
    out->tool[STDERR_FILENO] = fcntl(out->tool[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
    return out->tool[STDERR_FILENO] < 0 ? error_set(err, errno, "dup") : 0;
}

int streams_open_relayed(struct streams *out, const struct sandbox_command *command, struct error *err)
{
    if (streams_open(out, command, NULL, err) < 0)
        return -1;
    if (out->interactive)
        return open_pipe(out, STDIN_FILENO, err) < 0 ? -1 : open_pipe(out, STDOUT_FILENO, err);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (!command->pass_through)
            fd_close(&out->pumps[fd].jail);
        if (out->pumps[fd].jail < 0)
            fd_close(&out->tool[fd]);
    }
    return 0;
}

int streams_start(struct streams *streams, int master, struct error *err)
{
    fd_close(&streams->tool[STDOUT_FILENO]);
    fd_close(&streams->tool[STDERR_FILENO]);
    streams->master = master;
    for (int fd = 0; fd < 2 && streams->interactive && master >= 0; fd++)
        if ((streams->pumps[fd].jail = fcntl(master, F_DUPFD_CLOEXEC, 0)) < 0)
            return error_set(err, errno, "dup");
    streams_resume(streams);
    for (int fd = 0; fd < 3; fd++) {
        struct pump *pump = &streams->pumps[fd];
        if (pump->jail < 0)
            continue;
        if (fcntl(pump->jail, F_SETFL, O_NONBLOCK) < 0)
            return error_set(err, errno, "fcntl");
        if ((fd == STDIN_FILENO || !streams->starts_output_late) && streams_start_pump(streams, fd, err) < 0)
            return -1;
    }
    return 0;
}

int streams_start_pump(struct streams *streams, int fd, struct error *err)
{
    struct pump *pump = &streams->pumps[fd];
    return thread_start(&pump->thread, fd == STDIN_FILENO ? pump_input : pump_output, pump, err);
}

void streams_restore_terminal(struct streams *streams)
{
    /* The flush drops the terminal's replies to the tool's queries, which the shell would otherwise read. */
    if (streams->raw)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &streams->terminal.modes);
    streams->raw = false;
}

void streams_resume(struct streams *streams)
{
    struct termios modes = streams->terminal.modes;
    cfmakeraw(&modes);
    streams->raw = streams->interactive && owns_terminal() && tcsetattr(STDIN_FILENO, TCSADRAIN, &modes) == 0;
    streams_resize(streams);
}

bool streams_pause(struct streams *streams, bool paused)
{
    bool busy = false;
    for (int fd = 0; fd < 3; fd++) {
        streams->pumps[fd].paused = paused;
        busy |= streams->pumps[fd].busy;
    }
    return !busy;
}

void streams_resize(const struct streams *streams)
{
    struct winsize size;
    if (streams->interactive && streams->master >= 0 && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(streams->master, TIOCSWINSZ, &size);
}

int streams_finish(struct streams *streams, bool (*should_abandon)(void *owner), void *owner,
                   struct error *err)
{
    int status = 0;
    eventfd_write(streams->stop, 1);
    for (int fd = 0; fd < 3; fd++) {
        struct pump *pump = &streams->pumps[fd];
        while (!thread_join_within(&pump->thread, streams->abandoned ? 10 : 1000)) {
            /* Input has nothing to deliver: it is stuck only if another reader took what it was woken for. */
            if (fd == STDIN_FILENO || should_abandon(owner)) {
                streams->abandoned |= fd != STDIN_FILENO;
                pump->abandoned = true;
                thread_interrupt(&pump->thread);
            }
        }
        fd_close(&pump->jail);
        fd_close(&streams->tool[fd]);
        if (pump->error && pump->error != EPIPE)
            status =
                error_set(err, pump->error, fd == STDIN_FILENO ? "read stdin" : "write the tool's output");
    }
    streams->display.is_cut |= streams->abandoned;
    fd_close(&streams->stop);
    streams_restore_terminal(streams);
    return status;
}
