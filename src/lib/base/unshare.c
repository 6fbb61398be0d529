/* Enters new namespaces, and explains why a host refuses them. */
#include "lib/base/unshare.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "lib/base/fd.h"
#include "lib/base/memory.h"

#define APPARMOR_SYSCTL "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

static const struct {
    const char *file, *value, *advice;
} sysctls[] = {
    {"/proc/sys/user/max_user_namespaces", "0\n",
     "user namespaces are switched off; run: sudo sysctl user.max_user_namespaces=15000"},
    {"/proc/sys/kernel/unprivileged_userns_clone", "0\n",
     "user namespaces are only for root here; run: sudo sysctl kernel.unprivileged_userns_clone=1"},
    {APPARMOR_SYSCTL, "1\n",
     "AppArmor restricts user namespaces, as on Ubuntu 24.04; load tooljail's profile, as tooljail(1) shows "
     "under HOSTS"},
};

static bool is_set(const char *file, const char *wanted)
{
    char value[32];
    return fd_read_file(AT_FDCWD, file, value, sizeof value) > 0 && !strcmp(value, wanted);
}

bool unshare_is_restricted_by_apparmor(void)
{
    return is_set(APPARMOR_SYSCTL, "1\n");
}

/* The sysctls only explain a failure that has happened. They never decide whether to try. */
int unshare_explain(struct error *err)
{
    for (size_t i = 0; i < COUNT(sysctls); i++)
        if (is_set(sysctls[i].file, sysctls[i].value))
            return error_advise(err, "%s", sysctls[i].advice);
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

int unshare_network_ipc_uts(struct error *err)
{
    if (unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) == 0)
        return 0;
    error_format(err, errno, "create namespaces");
    return unshare_explain(err);
}

int unshare_mounts(struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0) {
        error_format(err, errno, "create the mount namespace");
        return unshare_explain(err);
    }
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0)
        return 0;
    error_format(err, errno, "make the mounts private");
    if (err->code != EPERM || unshare_is_restricted_by_apparmor())
        return unshare_explain(err);
    return error_advise(
        err, "tooljail runs in a sandbox, of Landlock or seccomp, that forbids mounts; start it outside");
}
