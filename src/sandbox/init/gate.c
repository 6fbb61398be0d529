/* In a session: what a command's first process does between its confinement and its exec. */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/init/control.h"
#include "sandbox/init/init.h"

/* The command is the longer of two messages, which come in either order. The other is the tracer's. */
static bool await_both(struct jail_request *request, int fds[CONTROL_REQUEST_FDS])
{
    ssize_t length = fd_receive(INIT_CONTROL_FD, request, sizeof *request, fds, CONTROL_REQUEST_FDS);
    if (length == sizeof *request)
        return fd_receive(INIT_CONTROL_FD, &(uint64_t){0}, sizeof(uint64_t), NULL, 0) > 0;
    return length > 0 && control_receive(request, fds);
}

static int set_soft_open_files(rlim_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return -1;
    limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit);
}

int gate_await_command(struct init *init, struct error *err)
{
    struct init_command *command = &init->command;
    struct jail_request request;
    int fds[CONTROL_REQUEST_FDS];
    size_t length;
    char *bytes;
    if (dup2(command->gate, INIT_CONTROL_FD) < 0 || close_range(INIT_CONTROL_FD + 1, ~0U, 0) < 0)
        return error_set(err, errno, "close init's descriptors");
    if (!await_both(&request, fds))
        return error_set(err, 0, "no command has come");
    if (control_read_message(&bytes, &length, &command->arena, fds[0], err) < 0 ||
        spec_decode_program(&command->spec, &command->arena, bytes, length, err) < 0 ||
        command_take_streams(&command->spec, fds, err) < 0)
        return -1;
    umask((mode_t)request.value);
    if (request.open_files && set_soft_open_files(request.open_files) < 0)
        return error_set(err, errno, "setrlimit");
    return close_range(INIT_CONTROL_FD, ~0U, 0) < 0 ? error_set(err, errno, "close_range") : 0;
}

/*
 * When a terminal's leader exits, the foreground group gets SIGHUP, which would kill the server of
 * `sh -c 'server &'`. So this process stays the leader, as a shell does, and returns only in its child.
 */
int gate_lead_terminal(struct init *init, struct error *err)
{
    struct tool_state *state = init->command.tool_state;
    if (!init->command.spec.terminal)
        return 0;
    sigset_t all, none;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &none);
    pid_t command = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (command < 0 || (command == 0 && (setpgid(0, 0) < 0 || tcsetpgrp(STDIN_FILENO, getpid()) < 0)))
        return error_set(err, errno, "start the command in the foreground");
    if (command == 0) {
        state->group = getpid();
        return sigprocmask(SIG_SETMASK, &none, NULL);
    }
    int status = SIGKILL;
    /* There is no prompt for Ctrl-Z to return to. */
    while (waitpid(command, &status, WUNTRACED) == command && WIFSTOPPED(status))
        if (WSTOPSIG(status) == SIGTSTP)
            kill(-command, SIGCONT);
    tcsetpgrp(STDIN_FILENO, getpid());
    state->status = status;
    if (state->progress == TOOL_CONFINED)
        state->progress = TOOL_EXITED;
    _exit(0);
}
