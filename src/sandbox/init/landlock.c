/* Landlock repeats the plan's grants as a second wall. */
#include "sandbox/init/landlock.h"

#include <errno.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/resolve.h"

/* Newer than the oldest headers that this builds with. */
enum {
    RIGHT_TRUNCATE = 1 << 14,
    RIGHT_IOCTL_DEV = 1 << 15,
    RIGHT_RESOLVE_UNIX = 1 << 16,
    SCOPE_ABSTRACT_UNIX_SOCKET = 1 << 0,
    SCOPE_SIGNAL = 1 << 1,
};

struct ruleset_attributes {
    uint64_t handled_access_fs, handled_access_net, scoped;
};

enum {
    READ = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    CHANGE = LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE,
    /* No devices. Nor the host's sockets: those that the jail makes itself need no right. */
    OWN = READ | CHANGE | LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
          LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
          LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM |
          LANDLOCK_ACCESS_FS_REFER,
    ON_A_FILE = LANDLOCK_ACCESS_FS_READ_FILE | CHANGE | LANDLOCK_ACCESS_FS_EXECUTE | RIGHT_IOCTL_DEV |
                RIGHT_RESOLVE_UNIX,
};

static const uint64_t rights_of[] = {
    [MOUNT_LINK] = 0,
    /* Rights add up along a path, so this one holds everywhere. */
    [MOUNT_SKELETON] = LANDLOCK_ACCESS_FS_READ_DIR,
    [MOUNT_FILE] = READ,
    [MOUNT_SCRATCH] = OWN,
    [MOUNT_READ] = READ | LANDLOCK_ACCESS_FS_EXECUTE,
    [MOUNT_OVERLAY] = OWN,
    [MOUNT_WRITE] = OWN,
    [MOUNT_DEVICE] = READ | CHANGE | RIGHT_IOCTL_DEV,
    [MOUNT_KEPT_HOME] = OWN,
    [MOUNT_PROC] = READ | CHANGE,
    [MOUNT_PTS] = READ | CHANGE | RIGHT_IOCTL_DEV,
};

int landlock_probe(struct error *err)
{
    int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi >= LANDLOCK_ABI_NEEDED)
        return abi;
    if (abi > 0)
        error_format(err, 0, "this kernel's Landlock (ABI %d) is too old; use Linux 6.1 or later", abi);
    else if (errno == EOPNOTSUPP)
        error_format(err, 0, "Landlock is switched off; add landlock to lsm= on the kernel's command line");
    else if (errno == ENOMEM)
        error_format(err, errno, "ask for Landlock");
    else
        error_format(
            err, 0,
            "Landlock is missing from this kernel, or a container's seccomp profile blocks it; use a "
            "kernel with CONFIG_SECURITY_LANDLOCK, and allow the landlock_* calls");
    return 0;
}

static uint64_t rights_known_to(int abi)
{
    return ((LANDLOCK_ACCESS_FS_REFER << 1) - 1) | (abi >= 3 ? RIGHT_TRUNCATE : 0) |
           (abi >= 5 ? RIGHT_IOCTL_DEV : 0) | (abi >= LANDLOCK_ABI_SOCKETS ? RIGHT_RESOLVE_UNIX : 0);
}

static int add_rule(int ruleset, uint64_t known, const struct mount *mount, int root, struct error *err)
{
    uint64_t rights = rights_of[mount->kind];
    if (mount->kind == MOUNT_WRITE && mount->type == S_IFSOCK)
        rights |= RIGHT_RESOLVE_UNIX;
    if (mount->type != S_IFDIR)
        rights &= ON_A_FILE;
    if (!rights)
        return 0;
    AUTO_FD int fd = resolve_open(root, mount->path);
    struct landlock_path_beneath_attr rule = {.allowed_access = rights & known, .parent_fd = fd};
    if (fd < 0 || syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return error_set(err, errno, "add a rule for %s", mount->path);
    return 0;
}

int landlock_build(int *ruleset, int abi, const struct plan *plan, int root, struct error *err)
{
    struct ruleset_attributes attributes = {
        .handled_access_fs = rights_known_to(abi),
        .scoped = abi >= 6 ? SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL : 0,
    };
    *ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (*ruleset < 0)
        return error_set(err, errno, "create a ruleset");
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (add_rule(*ruleset, attributes.handled_access_fs, &plan->mounts.items[i], root, err) < 0)
            return -1;
    return 0;
}

int landlock_enforce(int ruleset, struct error *err)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? error_set(err, errno, "enforce the ruleset")
                                                               : 0;
}
