/* Forks into new namespaces, and maps ids there. */
#include "sandbox/jail/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/unshare.h"

pid_t namespaces_fork(uint64_t kinds, int cgroup, int *pidfd, struct error *err)
{
    struct clone_args arguments = {
        .flags = kinds | CLONE_PIDFD | (cgroup < 0 ? 0 : CLONE_INTO_CGROUP),
        .pidfd = (uintptr_t)pidfd,
        .exit_signal = SIGCHLD,
        .cgroup = cgroup < 0 ? 0 : (unsigned)cgroup,
    };
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (pid >= 0)
        return pid;
    error_format(err, errno, cgroup < 0 ? "create namespaces" : "create namespaces in the call's cgroup");
    return unshare_explain(err);
}

static int map(const char *file, unsigned inside, unsigned outside)
{
    char line[64];
    snprintf(line, sizeof line, "%u %u 1\n", inside, outside);
    return fd_write_file(AT_FDCWD, file, line);
}

int namespaces_map_ids(uid_t inner_uid, uid_t uid, gid_t inner_gid, gid_t gid)
{
    /* Dropping a group can gain access, so the kernel maps a gid only once that is ruled out. */
    if (fd_write_file(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
        map("/proc/self/uid_map", inner_uid, uid) < 0)
        return -1;
    return map("/proc/self/gid_map", inner_gid, gid);
}

int namespaces_map_caller(const struct caller *caller, struct error *err)
{
    if (namespaces_map_ids(caller->jail_uid, caller->uid, caller->jail_gid, caller->gid) == 0)
        return 0;
    error_format(err, errno, "map the caller's ids");
    if (err->code != EPERM || caller->uid != 0 || unshare_is_restricted_by_apparmor())
        return unshare_explain(err);
    return error_advise(err, "root needs CAP_SETFCAP for that; grant it, or run tooljail as another user");
}
