/* The seven namespaces: making them, and the first steps inside. */
#include "sandbox/init/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/plan/plan.h"

#define APPARMOR_SWITCH "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

static const struct {
    const char *file, *value, *advice;
} switches[] = {
    {"/proc/sys/user/max_user_namespaces", "0\n",
     "user namespaces are switched off; run: sudo sysctl user.max_user_namespaces=15000"},
    {"/proc/sys/kernel/unprivileged_userns_clone", "0\n",
     "user namespaces are only for root here; run: sudo sysctl kernel.unprivileged_userns_clone=1"},
    {APPARMOR_SWITCH, "1\n",
     "AppArmor restricts user namespaces, as on Ubuntu 24.04; load tooljail's profile, as tooljail(1) shows "
     "under HOSTS"},
};

static bool is_set(const char *file, const char *wanted)
{
    char value[32];
    return fd_read_file(AT_FDCWD, file, value, sizeof value) > 0 && !strcmp(value, wanted);
}

bool namespaces_restricted_by_apparmor(void)
{
    return is_set(APPARMOR_SWITCH, "1\n");
}

/* The settings only explain a failure that has happened. They never decide whether to try. */
static int explain(struct error *err)
{
    for (size_t i = 0; i < COUNT(switches); i++)
        if (is_set(switches[i].file, switches[i].value))
            return error_advise(err, "%s", switches[i].advice);
    if (err->code == ENOSPC)
        return error_advise(err,
                            "a limit on namespaces is reached; raise it with sysctl user.max_*_namespaces");
    if (err->code == EAGAIN)
        return error_advise(err,
                            "a limit on processes is reached; raise ulimit -u, or the cgroup's pids.max");
    if (err->code != EPERM && err->code != ENOSYS && err->code != EACCES && err->code != EINVAL)
        return -1;
    if (prctl(PR_GET_SECCOMP) > 0)
        return error_advise(err,
                            "a seccomp filter forbids user namespaces, as in Docker's default profile or "
                            "another jail; start the container with --security-opt seccomp=unconfined "
                            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined");
    return error_advise(err,
                        "tooljail needs user namespaces: a kernel with CONFIG_USER_NS, no chroot, and no "
                        "security module that forbids them");
}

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
    return explain(err);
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

static int explain_mapping(const struct caller *caller, struct error *err)
{
    error_format(err, errno, "map the caller's ids");
    if (err->code != EPERM || caller->uid != 0 || namespaces_restricted_by_apparmor())
        return explain(err);
    return error_advise(err, "root needs CAP_SETFCAP for that; grant it, or run tooljail as another user");
}

int namespaces_settle(const struct caller *caller, struct error *err)
{
    if (namespaces_map_ids(caller->jail_uid, caller->uid, caller->jail_gid, caller->gid) < 0)
        return explain_mapping(caller, err);
    if (unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) == 0)
        return 0;
    error_format(err, errno, "create namespaces");
    return explain(err);
}

int namespaces_copy_mounts(struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0) {
        error_format(err, errno, "create the mount namespace");
        return explain(err);
    }
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0)
        return 0;
    error_format(err, errno, "make the mounts private");
    if (err->code != EPERM || namespaces_restricted_by_apparmor())
        return explain(err);
    return error_advise(
        err, "tooljail runs in a sandbox, of Landlock or seccomp, that forbids mounts; start it outside");
}
