/* A staged workdir: an overlay, whose upper layer takes every write. */
#include "jail/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/fd.h"
#include "jail/tree.h"

/* By descriptor, since a comma or a colon in a path would be taken for syntax. */
static int set_layer(int context, const char *key, int directory)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", directory);
    return fsconfig(context, FSCONFIG_SET_STRING, key, path, 0);
}

static int explain(int lower, struct error *err)
{
    error_format(err, errno, "mount an overlay");
    /* A copy without the mounts beneath it would uncover what they hide, so the kernel refuses one. */
    AUTO_FD int copy = open_tree(lower, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    if (copy < 0)
        return error_set(
            err, 0,
            "a workdir with mounts beneath it cannot be staged; use a directory without, or --mode write");
    if (err->code == ENODEV)
        return error_advise(err, "the kernel has no overlayfs; run: sudo modprobe overlay");
    return error_advise(
        err, "the state directory must be on a local file system that is no overlay itself, such as "
             "ext4, XFS or btrfs; set XDG_STATE_HOME. If it is, overlayfs refuses the workdir's file system: "
             "use --mode write");
}

int overlay_create(const struct mount *mount, const char *layers, struct error *err)
{
    AUTO_FD int lower = open(mount->source, O_PATH | O_CLOEXEC), stage = open(layers, O_PATH | O_CLOEXEC);
    AUTO_FD int upper = openat(stage, OVERLAY_UPPER, O_PATH | O_CLOEXEC),
                work = openat(stage, OVERLAY_WORK, O_PATH | O_CLOEXEC);
    struct stat status;
    if (lower < 0 || upper < 0 || work < 0 || fstat(lower, &status) < 0)
        return error_set(err, errno, "open the layers");
    if (status.st_dev != mount->device || status.st_ino != mount->inode)
        return error_set(err, 0, "%s was replaced while the jail was being built; run the call again",
                         mount->path);

    /* Volatile, or unmounting would sync the whole file system. The stage syncs what it keeps. */
    AUTO_FD int context = fsopen("overlay", FSOPEN_CLOEXEC);
    if (context < 0 || set_layer(context, "lowerdir", lower) < 0 ||
        set_layer(context, "upperdir", upper) < 0 || set_layer(context, "workdir", work) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "volatile", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "index", "off", 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return explain(lower, err);
    int tree = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    return tree < 0 ? error_set(err, errno, "mount an overlay") : tree;
}
