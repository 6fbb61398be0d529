/* Puts the tripwire's file system beneath the jail's own directories. */
#include "sandbox/init/tripwire.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/tree.h"
#include "sandbox/init/overlay.h"

/* The kernel takes only a device that was opened in the mount's own user namespace. */
int tripwire_create(int *device)
{
    char fd[16], user[16], group[16];
    /* Where it cannot be stacked, it is of no use. */
    AUTO_FD int overlay = fsopen("overlay", FSOPEN_CLOEXEC);
    if (overlay < 0 || (*device = open("/dev/fuse", O_RDWR | O_CLOEXEC)) < 0)
        return -1;
    snprintf(fd, sizeof fd, "%d", *device);
    snprintf(user, sizeof user, "%u", getuid());
    snprintf(group, sizeof group, "%u", getgid());
    /* With default_permissions it is still a mask's mode that refuses, and not the supervisor. */
    const char *options[] = {
        "fd", fd, "rootmode", "40000", "user_id", user, "group_id", group, "default_permissions", NULL, NULL};
    return tree_create("fuse", options, TREE_READ_ONLY);
}

/* Without xino, a file in /tmp would have another device than its directory, and `du -x` would skip it. */
int tripwire_overlay(int layer, int scratch)
{
    if (mkdirat(scratch, OVERLAY_WORK, 0700) < 0)
        return -1;
    return overlay_mount(layer, scratch, INIT_OWN_DIRECTORY, "on");
}
