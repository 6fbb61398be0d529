/* The steps by which init builds the jail, in their order. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/parcel.h"
#include "sandbox/init/filter.h"
#include "sandbox/init/init.h"
#include "sandbox/init/landlock.h"
#include "sandbox/init/mask.h"
#include "sandbox/init/namespaces.h"

enum {
    CONTROL_FD = 3
};

/* Init is a copy of the supervisor: it must keep none of the caller's variables, files or session. */
static int leave_caller(struct init *init, struct error *err)
{
    for (char **variable = environ; *variable; variable++)
        explicit_bzero(*variable, strlen(*variable));
    if (init->control != CONTROL_FD && dup3(init->control, CONTROL_FD, O_CLOEXEC) < 0)
        return error_set(err, errno, "dup3");
    init->control = CONTROL_FD;
    if (close_range(CONTROL_FD + 1, ~0U, 0) < 0)
        return error_set(err, errno, "close_range");
    /* A process group reaches across PID namespaces. */
    return setsid() < 0 ? error_set(err, errno, "setsid") : 0;
}

/* The tool can send PID 1 just those signals that it handles or blocks. Ignored ones outlast an exec. */
static int reset_signals(struct init *init, struct error *err)
{
    (void)init;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) < 0 ? error_set(err, errno, "unblock them") : 0;
}

static int settle_namespaces(struct init *init, struct error *err)
{
    return namespaces_settle(init->caller, err);
}

static int raise_loopback(struct init *init, struct error *err)
{
    (void)init;
    return network_raise(err);
}

/* It lets through all that init does. Only the rules, which the tool's process adds, refuse mounting and the
 * like. */
static int load_allowlist(struct init *init, struct error *err)
{
    return init->standard_allowlist ? filter_load_standard_allowlist(err) : 0;
}

static int await_call(struct init *init, struct error *err)
{
    struct jail_order order;
    int fds[1 + COUNT(init->spec->stdio)];
    if (fd_receive(init->control, &order, sizeof order, fds, COUNT(fds)) != sizeof order ||
        order.type != JAIL_START)
        return error_set(err, 0, "the supervisor is gone");
    init->spec = parcel_open(fds[0]);
    if (!init->spec)
        return error_set(err, errno, "read the plan");
    for (int fd = 0, next = 1; fd < 3; fd++)
        if (init->spec->stdio[fd] >= 0 && dup2(fds[next++], fd) < 0)
            return error_set(err, errno, "dup2");
    for (size_t i = 0; i < COUNT(fds); i++)
        fd_close(&fds[i]);
    return 0;
}

static int name_host(struct init *init, struct error *err)
{
    const char *name = init->spec->plan->hostname;
    return sethostname(name, strlen(name)) < 0 ? error_set(err, errno, "set the host name") : 0;
}

static int copy_mounts(struct init *init, struct error *err)
{
    (void)init;
    return namespaces_copy_mounts(err);
}

static int open_network(struct init *init, struct error *err)
{
    size_t count = init->spec->network->socket_count;
    AUTO_FREE int *sockets = memory_alloc(count * sizeof *sockets);
    if (network_enter(init->spec->network, sockets, &init->network_service, err) < 0)
        return -1;
    struct jail_report report = {.type = INIT_SOCKETS};
    for (size_t sent = 0; sent < count; sent += FD_PASS_MAX)
        if (fd_send(init->control, &report, sizeof report, sockets + sent,
                    count - sent < FD_PASS_MAX ? count - sent : FD_PASS_MAX) < 0)
            return error_set(err, errno, "hand over the sockets");
    for (size_t i = 0; i < count; i++)
        fd_close(&sockets[i]);
    return 0;
}

static int build_root(struct init *init, struct error *err)
{
    int ends[2] = {-1, -1};
    if (init->spec->layers && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(err, errno, "socketpair");
    init->overlay_service = ends[0];
    init->handles[JAIL_OVERLAY] = ends[1];
    return root_build(&init->root, init->spec->plan, init->spec->layers, err);
}

static int open_handles(struct init *init, struct error *err)
{
    int root = init->root.tree;
    init->handles[JAIL_ROOT] = root;
    init->handles[JAIL_SCRATCH] = init->root.scratch;
    init->handles[JAIL_PROC] = openat(root, "proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    init->handles[JAIL_SYSV_SHM] = openat(root, "proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);
    init->mount_table = openat(root, "proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    if (init->spec->layers &&
        (init->handles[JAIL_MOUNTS] = openat(root, "proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return error_set(err, errno, "open the mount namespace");
    return init->handles[JAIL_PROC] < 0 || init->mount_table < 0 ? error_set(err, errno, "open /proc") : 0;
}

static int offer_pairs(struct init *init, struct error *err)
{
    int line[2];
    if (!init->spec->seeded)
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) < 0)
        return error_set(err, errno, "socketpair");
    init->pair_service = line[0];
    init->handles[JAIL_PAIRS] = line[1];
    return 0;
}

static int offer_review(struct init *init, struct error *err)
{
    int ends[2];
    if (!init->spec->reviews)
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(err, errno, "socketpair");
    init->review_service = ends[0];
    init->handles[JAIL_REVIEW] = ends[1];
    return 0;
}

static int build_ruleset(struct init *init, struct error *err)
{
    int abi = init->spec->landlock_abi;
    return abi ? landlock_build(&init->ruleset, abi, init->spec->plan, init->root.tree, err) : 0;
}

static int mount_masks(struct init *init, struct error *err)
{
    return mask_all(&init->root, init->spec->plan, err);
}

static int enter_root(struct init *init, struct error *err)
{
    return root_enter(&init->root, init->spec->plan, err);
}

/* The jail's own is on a read-only mount. Through the host's, root's tool could change the node's mode. */
static int open_empty_input(struct init *init, struct error *err)
{
    if (init->spec->terminal || init->spec->stdio[STDIN_FILENO] >= 0)
        return 0;
    AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return null < 0 || dup2(null, STDIN_FILENO) < 0 ? error_set(err, errno, "open /dev/null") : 0;
}

static int open_terminal(struct init *init, struct error *err)
{
    const struct jail_terminal *terminal = init->spec->terminal;
    if (!terminal)
        return 0;
    int master = init->handles[JAIL_TERMINAL] = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) < 0)
        return error_set(err, errno, "open /dev/ptmx");
    AUTO_FD int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (slave < 0 || tcsetattr(slave, TCSANOW, &terminal->modes) < 0 ||
        ioctl(slave, TIOCSWINSZ, &terminal->size) < 0)
        return error_set(err, errno, "set up the terminal");
    for (int fd = 0; fd < 3; fd++)
        if (init->spec->stdio[fd] < 0 && dup2(slave, fd) < 0)
            return error_set(err, errno, "dup2");
    return 0;
}

/*
 * Init holds a copy of the supervisor's memory, and the power to mount. Either measure keeps the tool from
 * tracing it or reading its /proc: it is not dumpable, and it has capabilities that the tool lacks.
 */
static int harden(struct init *init, struct error *err)
{
    /*
     * To mount covers; to reach the closet, and in an overlay to empty read-only directories; and for the
     * tool's process to give up everything.
     */
    cap_t kept = cap_from_text(init->spec->layers ? "cap_sys_admin,cap_dac_override,cap_setpcap=ep"
                                                  : "cap_sys_admin,cap_dac_read_search,cap_setpcap=ep");
    int status = kept ? cap_set_proc(kept) : -1;
    cap_free(kept);
    if (status < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_set(err, errno, "give up privileges");
    return 0;
}

static int fork_tool(struct init *init, struct error *err)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    init->children = signalfd(-1, &child, SFD_CLOEXEC);
    init->confined = eventfd(0, EFD_CLOEXEC);
    init->tool_state =
        mmap(NULL, sizeof *init->tool_state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (init->children < 0 || init->confined < 0 || init->tool_state == MAP_FAILED)
        return error_set(err, errno, "prepare");
    /* Until it execs it shares init's descriptors: it cannot send its listener, as sendmsg is watched. */
    init->tool = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, NULL, NULL, NULL, NULL);
    if (init->tool == 0)
        tool_main(init);
    return init->tool < 0 ? error_set(err, errno, "fork") : 0;
}

static const struct step jail_steps[] = {
    {"descriptors", leave_caller},
    {"signals", reset_signals},
    {"namespaces", settle_namespaces}, /* until ids are mapped no file can be made */
    {"network", raise_loopback},
    {"seccomp", load_allowlist},
    /* While dumpable: the supervisor tries reading this memory. No step above knows the call. */
    {"start", await_call},
    {"namespaces", copy_mounts}, /* only now, so that they are the host's as they are */
    {"namespaces", name_host},
    {"network", open_network},
    {"seed", offer_pairs},
    {"review", offer_review},
    {"mounts", build_root},      /* while the host's paths and /proc are there */
    {"handles", open_handles},   /* before the covers, so that no change to them goes unseen */
    {"landlock", build_ruleset}, /* before the covers, which may lie over a mount */
    {"covers", mount_masks},
    {"root", enter_root},
    {"input", open_empty_input},
    {"terminal", open_terminal}, /* from the jail's own /dev/pts */
    {"init", harden},            /* before any process of the tool's exists */
    {"tool", fork_tool},
};

int setup_run(struct init *init, const struct step *steps, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (steps[i].run(init, err) < 0)
            return error_context(err, "%s", steps[i].name);
    return 0;
}

int setup_jail(struct init *init, struct error *err)
{
    return setup_run(init, jail_steps, COUNT(jail_steps), err);
}
