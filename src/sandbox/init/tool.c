/* The steps by which the tool's first process confines itself, in their order, and the exec. */
#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/eventfd.h>
#include <sys/personality.h>
#include <sys/prctl.h>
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

static int open_marker(struct init *init, struct error *err)
{
    init->command.tool_state->marker = open("/proc/self/ns/uts", O_RDONLY | O_CLOEXEC);
    return init->command.tool_state->marker < 0 ? error_set(err, errno, "open its namespace") : 0;
}

/* Not cap_set_mode, which goes on when it fails to drop one from the bounding set. */
static int drop_capabilities(struct init *init, struct error *err)
{
    (void)init;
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
    return 0;
}

/* The observer reads the path of the first exec from here. No other process of the tool's exists yet. */
static int become_dumpable(struct init *init, struct error *err)
{
    (void)init;
    return prctl(PR_SET_DUMPABLE, 1) < 0 ? error_set(err, errno, "become dumpable") : 0;
}

/* Most commands start there, and under the filter a chdir waits for the observer. */
static int try_workdir(struct init *init, struct error *err)
{
    (void)err;
    init->command.is_in_workdir = chdir(init->spec.workdir) == 0;
    return 0;
}

static int enter_directory(struct init *init, struct error *err)
{
    const char *cwd = init->command.spec.cwd;
    if (init->command.is_in_workdir && strcmp(cwd, init->spec.workdir) == 0)
        return 0;
    return chdir(cwd) < 0 ? error_set(err, errno, "enter %s", cwd) : 0;
}

/* Programs hash and sort by address, and mix addresses into their seeds. */
static int fix_addresses(struct init *init, struct error *err)
{
    if (init->command.spec.fixed_addresses && personality(PER_LINUX | ADDR_NO_RANDOMIZE) < 0)
        return error_set(err, errno, "turn address randomization off");
    return 0;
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

/* The launcher goes on to the next process, whose descriptors must not become this one's. */
static int leave_descriptor_table(struct init *init, struct error *err)
{
    (void)init;
    return close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) < 0 ? error_set(err, errno, "close_range") : 0;
}

/* Init then hands the listener over. Until the observer has that, a watched call waits. */
static int announce(struct init *init, struct error *err)
{
    (void)err;
    init->command.tool_state->progress = TOOL_CONFINED;
    eventfd_write(init->command.confined, 1);
    return 0;
}

static const struct init_step tool_steps[] = {
    {"session", start_session},
    {"scheduler", leave_real_time},
    {"capabilities", drop_capabilities},
    {"capabilities", become_dumpable},
    /* With the tool's own rights. */
    {"workdir", enter_directory},
    {"seed", fix_addresses},
    /* These two need no_new_privs. */
    {"landlock", landlock_enforce},
    {"seccomp", load_filter},
    /* The listener needs a free descriptor. */
    {"limits", set_limits},
    {"start", announce},
};

/*
 * In a session the process has the launcher's Landlock domain, and is confined before its command is known.
 * It stays undumpable until the exec, or another call could take its memory and the launcher's descriptors.
 */
static const struct init_step session_steps[] = {
    {"session", start_session},
    {"marker", open_marker},
    {"scheduler", leave_real_time},
    {"capabilities", drop_capabilities},
    {"workdir", try_workdir},
    {"seed", fix_addresses},
    {"seccomp", load_filter},
    {"descriptors", leave_descriptor_table}, /* once the listener is in the launcher's */
    {"start", announce},
    {"start", gate_await_command},
    {"workdir", enter_directory},
    {"terminal", gate_lead_terminal},
    {"limits", set_limits},
};

void tool_main(struct init *init)
{
    struct tool_state *state = init->command.tool_state;
    const struct init_step *steps = init->spec.is_session ? session_steps : tool_steps;
    size_t count = init->spec.is_session ? COUNT(session_steps) : COUNT(tool_steps);
    if (init_run_steps(init, steps, count, &state->error) < 0) {
        if (state->progress == TOOL_CONFINED)
            state->progress = TOOL_NOT_STARTED;
        _exit(1);
    }
    /* execvp looks for the command on the PATH in `environ`. */
    environ = init->command.spec.environment;
    execvp(init->command.spec.argv[0], init->command.spec.argv);
    error_format(&state->error, errno, "%s", init->command.spec.argv[0]);
    state->progress = TOOL_NO_EXEC;
    _exit(1);
}
