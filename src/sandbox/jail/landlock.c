/* Landlock repeats the plan's grants as a second wall. This chooses its rights. */
#include "sandbox/jail/landlock.h"

#include <errno.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than the oldest headers that this builds with. */
enum {
    RIGHT_TRUNCATE = 1 << 14,
    RIGHT_IOCTL_DEV = 1 << 15,
    RIGHT_RESOLVE_UNIX = 1 << 16,
    SCOPE_ABSTRACT_UNIX_SOCKET = 1 << 0,
    SCOPE_SIGNAL = 1 << 1,
};

enum {
    READ = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    CHANGE = LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TRUNCATE,
    /* No devices. Nor the host's sockets: those that the jail makes itself need no right. */
    READ_WRITE = READ | CHANGE | LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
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
    [MOUNT_SCRATCH] = READ_WRITE,
    [MOUNT_READ] = READ | LANDLOCK_ACCESS_FS_EXECUTE,
    [MOUNT_OVERLAY] = READ_WRITE,
    [MOUNT_WRITE] = READ_WRITE,
    [MOUNT_DEVICE] = READ | CHANGE | RIGHT_IOCTL_DEV,
    [MOUNT_KEPT_HOME] = READ_WRITE,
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

uint64_t landlock_handled_rights(int abi)
{
    if (!abi)
        return 0;
    return ((LANDLOCK_ACCESS_FS_REFER << 1) - 1) | (abi >= 3 ? RIGHT_TRUNCATE : 0) |
           (abi >= 5 ? RIGHT_IOCTL_DEV : 0) | (abi >= LANDLOCK_ABI_SOCKETS ? RIGHT_RESOLVE_UNIX : 0);
}

uint64_t landlock_scopes(int abi)
{
    return abi >= 6 ? SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL : 0;
}

uint64_t landlock_rights_of(const struct mount *mount)
{
    uint64_t rights = rights_of[mount->kind];
    if (mount->kind == MOUNT_WRITE && mount->type == S_IFSOCK)
        rights |= RIGHT_RESOLVE_UNIX;
    return mount->type == S_IFDIR ? rights : rights & ON_A_FILE;
}
