/* Starts tooljail-init as PID 1 of new namespaces. The exec leaves it none of the supervisor's memory. */
#include "sandbox/jail/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "sandbox/init/protocol_id.h"
#include "sandbox/jail/filter.h"
#include "sandbox/jail/namespaces.h"

/* Init gets the standard streams, which it replaces with the tool's, and CONTROL. */
static int set_descriptors(int control, struct error *err)
{
    if (dup3(control, INIT_CONTROL_FD, 0) < 0)
        return error_set(err, errno, "dup3");
    if (close_range(INIT_CONTROL_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return error_set(err, errno, "close_range");
    return 0;
}

/*
 * The jail's user is not its root, so an exec keeps only ambient capabilities. These hold in the new user
 * namespace alone, and init empties the set before it starts a tool.
 */
static int keep_capabilities(struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) < 0)
        return error_set(err, errno, "capget");
    for (size_t i = 0; i < COUNT(sets); i++)
        sets[i].inheritable = sets[i].permitted;
    if (syscall(SYS_capset, &header, sets) < 0)
        return error_set(err, errno, "capset");
    unsigned long next = 0;
    while (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, next, 0UL, 0UL) == 0)
        next++;
    /* EINVAL: past the kernel's last. */
    return errno == EINVAL ? 0 : error_set(err, errno, "make them ambient");
}

/* In the child. Returns only on failure. */
static int exec_init(int program, int control, const struct caller *caller, bool standard_allowlist,
                     struct error *err)
{
    if (set_descriptors(control, err) < 0)
        return error_context(err, "descriptors");
    if (namespaces_map_caller(caller, err) < 0)
        return error_context(err, "namespaces");
    if (keep_capabilities(err) < 0)
        return error_context(err, "capabilities");
    /* It allows all that init does. Only the rules, which the tool's process adds, refuse mounting. */
    if (standard_allowlist && filter_load_standard_allowlist(err) < 0)
        return error_context(err, "seccomp");
    fexecve(program, (char *[]){INIT_PROGRAM, INIT_PROTOCOL_ID, NULL}, (char *[]){NULL});
    return error_set(err, errno, "start " INIT_PROGRAM);
}

/*
 * Init makes its namespaces while the caller plans. A scheduler that packs processes together would have it
 * wait for the caller's processor instead. Its affinity is as before when this returns.
 */
static int move_to_other_processor(pid_t init, struct error *err)
{
    cpu_set_t all, others;
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(init, sizeof all, &all) < 0)
        return 0;
    others = all;
    CPU_CLR((size_t)own, &others);
    if (sched_setaffinity(init, sizeof others, &others) == 0 && sched_setaffinity(init, sizeof all, &all) < 0)
        return error_set(err, errno, "give the jail its processors");
    return 0;
}

int jail_spawn(struct jail *jail, const struct caller *caller, int cgroup, bool standard_allowlist,
               struct error *err)
{
    char path[PATH_MAX];
    AUTO_FD int theirs = -1;
    if (helper_find(path, INIT_PROGRAM, err) < 0)
        return -1;
    /* First, so that neither the child's end nor the program is at INIT_CONTROL_FD. */
    if (fd_socket_pair(SOCK_SEQPACKET, &jail->control, &theirs) < 0)
        return error_set(err, errno, "socketpair");
    /* By descriptor: in a user namespace, root cannot search another user's directories. */
    AUTO_FD int program = open(path, O_PATH | O_CLOEXEC);
    if (program < 0)
        return error_set(err, errno, "open %s", path);
    jail->pid = namespaces_fork(NAMESPACES_AT_FORK, cgroup, &jail->pidfd, err);
    if (jail->pid == 0) {
        struct jail_report failure = {.type = INIT_FAILED};
        exec_init(program, theirs, caller, standard_allowlist, &failure.error);
        fd_send(theirs, &failure, sizeof failure, NULL, 0);
        _exit(1);
    }
    return jail->pid < 0 ? -1 : move_to_other_processor(jail->pid, err);
}
