/* Init's side of a command: its streams, its first process, and its exit. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/init/control.h"
#include "sandbox/init/init.h"

int command_take_streams(const struct command_spec *spec, const int *received, struct error *err)
{
    for (int fd = 0, next = 1; fd < 3; fd++)
        if (spec->has_stream[fd] && dup2(received[next++], fd) < 0)
            return error_set(err, errno, "dup2");
    return 0;
}

/* The streams become init's own, which the tool's process inherits. In a session init never has them. */
static int receive_command(struct init *init, struct error *err)
{
    struct init_command *command = &init->command;
    size_t length;
    char *bytes;
    if (control_read_message(&bytes, &length, &command->arena, command->received[0], err) < 0)
        return -1;
    if (init->spec.is_session)
        return spec_decode_confinement(&command->spec, &command->arena, bytes, length, err);
    if (spec_decode_command(&command->spec, &command->arena, bytes, length, err) < 0)
        return -1;
    return command_take_streams(&command->spec, command->received, err);
}

/* The jail's /dev/null is on a read-only mount. Through the host's, root's tool could change its mode. */
static int open_empty_input(struct init *init, struct error *err)
{
    const struct command_spec *spec = &init->command.spec;
    if (spec->terminal || spec->has_stream[STDIN_FILENO])
        return 0;
    AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return null < 0 || dup2(null, STDIN_FILENO) < 0 ? error_set(err, errno, "open /dev/null") : 0;
}

static int open_terminal(struct init *init, struct error *err)
{
    const struct command_spec *spec = &init->command.spec;
    if (!spec->terminal)
        return 0;
    int master = init->command.terminal = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) < 0)
        return error_set(err, errno, "open /dev/ptmx");
    AUTO_FD int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (slave < 0 || tcsetattr(slave, TCSANOW, &spec->terminal->modes) < 0 ||
        ioctl(slave, TIOCSWINSZ, &spec->terminal->size) < 0)
        return error_set(err, errno, "set up the terminal");
    for (int fd = 0; fd < 3; fd++)
        if (!spec->has_stream[fd] && dup2(slave, fd) < 0)
            return error_set(err, errno, "dup2");
    return 0;
}

static int open_gate(struct init *init, struct error *err)
{
    struct init_command *command = &init->command;
    command->gate_handle = -1;
    if (init->spec.is_session && fd_socket_pair(SOCK_SEQPACKET, &command->gate, &command->gate_handle) < 0)
        return error_set(err, errno, "socketpair");
    return 0;
}

/* A session's launcher does that for all of its commands. */
static int watch_children(struct init *init, struct error *err)
{
    if (init->spec.is_session)
        return 0;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    init->command.children = signalfd(-1, &child, SFD_CLOEXEC);
    return init->command.children < 0 ? error_set(err, errno, "prepare") : 0;
}

static int fork_tool(struct init *init, struct error *err)
{
    struct init_command *command = &init->command;
    command->confined = eventfd(0, EFD_CLOEXEC);
    void *shared =
        mmap(NULL, sizeof *command->tool_state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    command->tool_state = shared == MAP_FAILED ? NULL : shared;
    if (command->confined < 0 || !command->tool_state)
        return error_set(err, errno, "prepare");
    command->tool_state->marker = -1;
    /*
     * It starts out with init's descriptor table: it cannot send its listener, as sendmsg is watched. The UTS
     * namespace tells its descendants from those of a session's other calls; see limits/accounts.c.
     */
    unsigned long flags = CLONE_FILES | CLONE_PIDFD | SIGCHLD | (init->spec.is_session ? CLONE_NEWUTS : 0);
    command->tool = (pid_t)syscall(SYS_clone, flags, NULL, &command->pidfd, NULL, NULL);
    if (command->tool == 0)
        tool_main(init);
    return command->tool < 0 ? error_set(err, errno, "fork") : 0;
}

static const struct init_step command_steps[] = {
    {"start", receive_command},  {"input", open_empty_input},
    {"terminal", open_terminal},                           /* from the jail's own /dev/pts */
    {"gate", open_gate},         {"tool", watch_children}, /* before there is a child to exit */
    {"tool", fork_tool},
};

/* Waits until the tool's process is confined, or has died trying. In a session another call can stop it. */
static int await_confinement(const struct init *init, struct error *err)
{
    enum {
        SESSION_TIMEOUT_MS = 10000
    };
    const struct init_command *command = &init->command;
    struct pollfd fds[] = {
        {command->confined, POLLIN, 0}, {command->pidfd, POLLIN, 0}, {INIT_CONTROL_FD, 0, 0}};
    int ready =
        (int)TEMP_FAILURE_RETRY(poll(fds, COUNT(fds), init->spec.is_session ? SESSION_TIMEOUT_MS : -1));
    if (ready <= 0)
        return error_set(err, ready ? errno : ETIMEDOUT, "wait for the tool's process to be confined");
    if (command->tool_state->progress != TOOL_CONFINING)
        return 0;
    *err = command->tool_state->error;
    return err->message[0] ? -1 : error_set(err, 0, "the tool's process was killed before it was confined");
}

int command_start(struct init *init, const int *received, struct error *err)
{
    struct init_command *command = &init->command;
    if (command->tool)
        return error_set(err, 0, "init: this jail has run its command");
    command->received = received;
    if (init_run_steps(init, command_steps, COUNT(command_steps), err) < 0 ||
        await_confinement(init, err) < 0)
        return -1;
    /* Init closes both, so that at the supervisor's exit watched calls fail and the terminal hangs up. */
    AUTO_FD int listener = command->tool_state->listener, terminal = fd_take(&command->terminal);
    int handles[JAIL_HANDLES];
    for (size_t i = 0; i < JAIL_HANDLES; i++)
        handles[i] = -1;
    handles[JAIL_LISTENER] = listener;
    handles[JAIL_TERMINAL] = terminal;
    handles[JAIL_MARKER] = command->tool_state->marker;
    handles[JAIL_PIDFD] = init->spec.is_session ? command->pidfd : -1;
    handles[JAIL_GATE] = command->gate_handle;
    control_report((struct jail_report){.type = INIT_STARTED, .tool = command->tool}, handles);
    return 0;
}

/* The tool itself stays a zombie, so that the supervisor can take a last sample of its usage. */
void command_reap(struct init_command *command)
{
    struct signalfd_siginfo signal;
    if (read(command->children, &signal, sizeof signal) < 0)
        return;
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || !info.si_pid)
            return;
        if (info.si_pid == command->tool && info.si_code != CLD_TRAPPED) {
            struct jail_report report = {.type = INIT_EXITED, .code = info.si_code, .status = info.si_status};
            if (command->tool_state->progress == TOOL_NO_EXEC)
                report = (struct jail_report){.type = INIT_NO_EXEC, .error = command->tool_state->error};
            control_report(report, NULL);
            fd_close(&command->children);
            return;
        }
        waitpid(info.si_pid, NULL, __WALL | WNOHANG);
        /* PTRACE_TRACEME has made init its tracer. Detach, and deliver the signal that stopped it. */
        if (info.si_code == CLD_TRAPPED)
            ptrace(PTRACE_DETACH, info.si_pid, NULL, (long)(info.si_status == SIGTRAP ? 0 : info.si_status));
    }
}
