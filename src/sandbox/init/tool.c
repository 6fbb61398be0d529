/* The steps by which the tool's first process confines itself, in their order, and the exec. */
#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/eventfd.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/init/filter.h"
#include "sandbox/init/init.h"

static int start_session(struct init *init, struct error *err)
{
    if (setsid() < 0 || (init->command.spec.terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
        return error_set(err, errno, "start a session");
    /* Blocked signals outlast an exec. */
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) < 0 ? error_set(err, errno, "unblock signals") : 0;
}

static int join_session(struct init *init, struct error *err)
{
    if (!init->spec.is_session)
        return 0;
    umask(init->command.umask);
    init->command.tool_state->marker = open("/proc/self/ns/uts", O_RDONLY | O_CLOEXEC);
    return init->command.tool_state->marker < 0 ? error_set(err, errno, "open its namespace") : 0;
}

/* Not cap_set_mode, which goes on when it fails to drop one from the bounding set. */
static int drop_capabilities(struct init *init, struct error *err)
{
    enum {
        LOCKED = SECBIT_NOROOT | SECBIT_NO_SETUID_FIXUP | SECBIT_NO_CAP_AMBIENT_RAISE | SECBIT_NOROOT_LOCKED |
                 SECBIT_NO_SETUID_FIXUP_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED | SECBIT_KEEP_CAPS_LOCKED
    };
    cap_value_t next = 0;
    while (cap_drop_bound(next) == 0)
        next++;
    /* EINVAL: past the kernel's last. Init has emptied the ambient set. */
    cap_t none = errno == EINVAL ? cap_init() : NULL;
    bool dropped = none && cap_set_secbits(LOCKED) == 0 && cap_set_proc(none) == 0 &&
                   prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
    if (!dropped)
        return error_set(err, errno, "drop them");
    cap_free(none);
    /* Another call could then take init's descriptors from it, and its memory. */
    if (init->spec.is_session)
        return 0;
    /* The observer reads the path of the first exec from here. No other process of the tool's exists yet. */
    return prctl(PR_SET_DUMPABLE, 1) < 0 ? error_set(err, errno, "become dumpable") : 0;
}

static int enter_directory(struct init *init, struct error *err)
{
    const char *cwd = init->command.spec.cwd;
    return chdir(cwd) < 0 ? error_set(err, errno, "enter %s", cwd) : 0;
}

/* Programs hash and sort by address, and mix addresses into their seeds. */
static int fix_addresses(struct init *init, struct error *err)
{
    if (init->command.spec.fixed_addresses && personality(PER_LINUX | ADDR_NO_RANDOMIZE) < 0)
        return error_set(err, errno, "turn address randomization off");
    return 0;
}

/* In a session it has the launcher's domain already. */
static int enforce_landlock(struct init *init, struct error *err)
{
    return init->spec.is_session ? 0 : landlock_enforce(init, err);
}

static int load_filter(struct init *init, struct error *err)
{
    return filter_load(&init->command.spec.filter, &init->command.tool_state->listener, err);
}

/* The caller's hard limit cannot be raised, and where it is lower it holds instead. */
static int lower_limit(__rlimit_resource_t resource, rlim_t value)
{
    struct rlimit limit;
    if (value == RLIM_INFINITY)
        return 0;
    if (getrlimit(resource, &limit) < 0)
        return -1;
    limit.rlim_cur = limit.rlim_max = value < limit.rlim_max ? value : limit.rlim_max;
    return setrlimit(resource, &limit);
}

/* `cpu.max` does not limit a real-time thread, and one could keep the watchdog from running. */
static int leave_real_time(struct init *init, struct error *err)
{
    (void)init;
    int policy = sched_getscheduler(0);
    if (lower_limit(RLIMIT_RTPRIO, 0) < 0 ||
        ((policy == SCHED_FIFO || policy == SCHED_RR) &&
         sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) < 0))
        return error_set(err, errno, "give up real-time priority");
    return 0;
}

static int set_limits(struct init *init, struct error *err)
{
    if (lower_limit(RLIMIT_NPROC, init->command.spec.processes) < 0 ||
        lower_limit(RLIMIT_NOFILE, init->command.spec.open_files) < 0)
        return error_set(err, errno, "setrlimit");
    return 0;
}

/* The launcher goes on to the next command, whose streams must not become this one's. */
static int leave_descriptor_table(struct init *init, struct error *err)
{
    if (init->spec.is_session && close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return error_set(err, errno, "close_range");
    return 0;
}

static const struct init_step tool_steps[] = {
    {"session", start_session},
    {"marker", join_session},
    {"scheduler", leave_real_time},
    {"capabilities", drop_capabilities},
    /* With the tool's own rights. */
    {"workdir", enter_directory},
    {"seed", fix_addresses},
    /* These two need no_new_privs. */
    {"landlock", enforce_landlock},
    {"seccomp", load_filter},
    /* The listener needs a free descriptor, in init's table. */
    {"limits", set_limits},
    {"descriptors", leave_descriptor_table},
};

static _Noreturn void fail_to_exec(struct init *init)
{
    error_format(&init->command.tool_state->error, errno, "%s", init->command.spec.argv[0]);
    init->command.tool_state->progress = TOOL_NO_EXEC;
    _exit(1);
}

/*
 * When a terminal's leader exits, the foreground group gets SIGHUP, which would kill the server of
 * `sh -c 'server &'`. So this process stays the leader, as a shell does, and returns only in its child.
 */
static void lead_terminal(struct init *init)
{
    struct tool_state *state = init->command.tool_state;
    sigset_t all, none;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &none);
    pid_t command = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (command < 0 || (command == 0 && (setpgid(0, 0) < 0 || tcsetpgrp(STDIN_FILENO, getpid()) < 0)))
        fail_to_exec(init);
    if (command == 0) {
        state->group = getpid();
        sigprocmask(SIG_SETMASK, &none, NULL);
        return;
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

void tool_main(struct init *init)
{
    struct tool_state *state = init->command.tool_state;
    if (init_run_steps(init, tool_steps, COUNT(tool_steps), &state->error) < 0)
        _exit(1);
    state->progress = TOOL_CONFINED;
    eventfd_write(init->command.confined, 1);
    if (init->spec.is_session && (TEMP_FAILURE_RETRY(eventfd_read(init->command.gate, &(eventfd_t){0})) < 0 ||
                                  close_range(INIT_CONTROL_FD, ~0U, 0) < 0))
        fail_to_exec(init);
    if (init->spec.is_session && init->command.spec.terminal)
        lead_terminal(init);

    /* execvp looks for the command on the PATH in `environ`. */
    environ = init->command.spec.environment;
    execvp(init->command.spec.argv[0], init->command.spec.argv);
    fail_to_exec(init);
}
