/*
 * The launcher: in a session, the thread of init's that starts each command, and reports its exit.
 *
 * Landlock keeps a process from signaling or inspecting one in another domain, and each ruleset that is
 * enforced makes a new domain. So that a later call can stop a server, this thread enters the domain once,
 * and every command inherits it. The main thread stays outside, and so can still mount. No tool can kill or
 * trace this thread, for the reasons that hold for the rest of init. The tracer does not follow its forks
 * either, as a traced thread would get a tool's SIGSTOP, and stop all of init.
 *
 * It has a descriptor table of its own, without init's mounts and control socket. A command's streams never
 * pass through it, but for a terminal, which it has only until the fork is reported.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/init/control.h"
#include "sandbox/init/init.h"

enum {
    CHILDREN_FD = INIT_CONTROL_FD + 1, /* a signalfd; the last that outlasts a start */
    STACK_SIZE = 512 << 10
};

struct launched {
    struct launched *next;
    pid_t tool;
    struct tool_state *state;
};

struct launcher_start {
    struct init *init;
    int socket;
    sem_t done;
    int status;
    struct error *err;
};

static int drop_start_descriptors(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (dup3(CHILDREN_FD, fd, O_CLOEXEC) < 0)
            return -1;
    return close_range(CHILDREN_FD + 1, ~0U, 0);
}

static int isolate(const struct launcher_start *start, struct error *err)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    if (landlock_enforce(start->init, err) < 0)
        return -1;
    if (close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) < 0 ||
        dup3(start->socket, INIT_CONTROL_FD, O_CLOEXEC) < 0 || close_range(CHILDREN_FD, ~0U, 0) < 0 ||
        signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK) != CHILDREN_FD || drop_start_descriptors() < 0)
        return error_set(err, errno, "set its descriptors apart");
    return 0;
}

/* A command that cannot start is that call's failure, and not the session's. */
static void start_command(struct launched **list, const char *workdir, const int *fds)
{
    struct init own = {.spec = {.workdir = workdir, .is_session = true}, .command.terminal = -1};
    struct init_command *command = &own.command;
    struct jail_report failure = {.type = INIT_NOT_STARTED};
    if (command_start(&own, fds, &failure.error) == 0) {
        struct launched *launched = memory_alloc(sizeof *launched);
        *launched = (struct launched){*list, command->tool, command->tool_state};
        *list = launched;
    } else {
        /* It may still share the descriptor table. */
        if (command->tool > 0 && kill(command->tool, SIGKILL) == 0)
            waitpid(command->tool, NULL, __WALL);
        if (command->tool_state)
            munmap(command->tool_state, sizeof *command->tool_state);
        control_report(failure, NULL);
    }
    arena_free(&command->arena);
}

static struct launched **find(struct launched **link, pid_t tool)
{
    while (*link && (*link)->tool != tool)
        link = &(*link)->next;
    return link;
}

static void serve_request(struct launched **list, const char *workdir)
{
    struct jail_request request;
    int fds[CONTROL_REQUEST_FDS];
    /* The main thread sees the supervisor's end too, and ends the jail. */
    while (!control_receive(&request, fds))
        pause();
    const struct launched *launched = *find(list, request.tool);
    if (request.type == JAIL_FORK)
        start_command(list, workdir, fds);
    else if (request.type == JAIL_SIGNAL_TOOL && launched)
        kill(launched->state->group > 1 ? -launched->state->group : -launched->tool, request.value);
    if (drop_start_descriptors() < 0)
        _exit(1);
}

static void report_exit(struct launched **link, int status, const struct rusage *usage)
{
    struct launched *launched = *link;
    struct tool_state *state = launched->state;
    if (state->progress == TOOL_EXITED)
        status = state->status;
    struct jail_report report = {.type = INIT_EXITED,
                                 .tool = launched->tool,
                                 .code = WIFEXITED(status) ? CLD_EXITED : CLD_KILLED,
                                 .status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                                 .usage = *usage,
                                 .error = state->error};
    if (state->progress == TOOL_NO_EXEC)
        report.type = INIT_NO_EXEC;
    else if (state->progress == TOOL_NOT_STARTED)
        report.type = INIT_NOT_STARTED;
    control_report(report, NULL);
    munmap(state, sizeof *state);
    *link = launched->next;
    free(launched);
}

/* A bounded number, so that a stream of orphans cannot keep a request waiting. Returns whether more wait. */
static bool reap(struct launched **list)
{
    enum {
        MOST_AT_ONCE = 64
    };
    struct signalfd_siginfo signal;
    struct rusage usage;
    if (read(CHILDREN_FD, &signal, sizeof signal) < 0 && errno != EAGAIN)
        _exit(1);
    for (int status, count = 0; count < MOST_AT_ONCE; count++) {
        pid_t pid = wait4(-1, &status, WNOHANG | __WALL, &usage);
        if (pid <= 0)
            return false;
        /* As in command_reap: PTRACE_TRACEME has made this thread the tracer. */
        if (WIFSTOPPED(status))
            ptrace(PTRACE_DETACH, pid, NULL, (long)(WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status)));
        else if (*find(list, pid))
            report_exit(find(list, pid), status, &usage);
    }
    return true;
}

static void *launch(void *argument)
{
    struct launcher_start *start = argument;
    const char *workdir = start->init->spec.workdir;
    int status = start->status = isolate(start, start->err);
    sem_post(&start->done);
    if (status < 0)
        return NULL;
    struct launched *list = NULL;
    for (bool has_more = false;;) {
        struct pollfd fds[] = {{INIT_CONTROL_FD, POLLIN, 0}, {CHILDREN_FD, POLLIN, 0}};
        if (poll(fds, COUNT(fds), has_more ? 0 : -1) < 0 && errno != EINTR)
            _exit(1);
        if (fds[1].revents || has_more)
            has_more = reap(&list);
        if (fds[0].revents)
            serve_request(&list, workdir);
    }
}

int launcher_start(struct init *init, struct error *err)
{
    if (!init->spec.is_session)
        return 0;
    AUTO_FD int socket = -1;
    if (fd_socket_pair(SOCK_SEQPACKET, &socket, &init->handles[JAIL_LAUNCHER]) < 0)
        return error_set(err, errno, "socketpair");
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);

    struct launcher_start start = {.init = init, .socket = socket, .err = err};
    pthread_attr_t attributes;
    pthread_t thread;
    sem_init(&start.done, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int code = pthread_create(&thread, &attributes, launch, &start);
    pthread_attr_destroy(&attributes);
    if (code)
        return error_set(err, code, "start a thread");
    TEMP_FAILURE_RETRY(sem_wait(&start.done));
    return start.status;
}
