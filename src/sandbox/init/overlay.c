/* Overlays, whose upper layer takes every write: a staged workdir, and `filesystem.overlay`. */
#include "sandbox/init/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "lib/base/fd.h"
#include "lib/base/tree.h"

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

/* Fails with ESTALE if another jail has swapped a name on the way since the plan was made. */
static int open_lower(const struct mount_spec *mount, struct stat *status)
{
    AUTO_FD int lower = open(mount->source, O_PATH | O_CLOEXEC);
    if (lower < 0 || fstat(lower, status) < 0)
        return -1;
    if (status->st_dev == mount->device && status->st_ino == mount->inode)
        return fd_take(&lower);
    errno = ESTALE;
    return -1;
}

int overlay_mount(int lower, int layers, const char *upper_name, const char *xino)
{
    AUTO_FD int upper = openat(layers, upper_name, O_PATH | O_CLOEXEC);
    AUTO_FD int work = upper < 0 ? -1 : openat(layers, OVERLAY_WORK, O_PATH | O_CLOEXEC);
    /* Volatile, or unmounting would sync the whole file system. Staging syncs what it keeps. */
    AUTO_FD int context = work < 0 ? -1 : fsopen("overlay", FSOPEN_CLOEXEC);
    if (context < 0 || set_layer(context, "lowerdir", lower) < 0 ||
        set_layer(context, "upperdir", upper) < 0 || set_layer(context, "workdir", work) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "volatile", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "index", "off", 0) < 0 ||
        (xino && fsconfig(context, FSCONFIG_SET_STRING, "xino", xino, 0) < 0) ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

int overlay_create(const struct mount_spec *mount, const char *layers, struct error *err)
{
    struct stat status;
    AUTO_FD int lower = open_lower(mount, &status);
    if (lower < 0 && errno == ESTALE)
        return error_set(err, 0, "%s was replaced while the jail was being built; run the call again",
                         mount->path);
    AUTO_FD int stage = lower < 0 ? -1 : open(layers, O_PATH | O_CLOEXEC);
    if (stage < 0)
        return error_set(err, errno, "open the layers");
    int tree = overlay_mount(lower, stage, OVERLAY_UPPER, NULL);
    return tree < 0 ? explain(lower, err) : tree;
}

int overlay_create_private(const struct mount_spec *mount, int layers)
{
    struct stat status;
    AUTO_FD int lower = open_lower(mount, &status);
    /* The overlay's top has the upper directory's mode and times. */
    if (lower < 0 || mkdirat(layers, OVERLAY_UPPER, (status.st_mode & ACCESSPERMS) | S_IRWXU) < 0 ||
        mkdirat(layers, OVERLAY_WORK, 0700) < 0 ||
        utimensat(layers, OVERLAY_UPPER, (struct timespec[]){status.st_atim, status.st_mtim}, 0) < 0)
        return -1;
    return overlay_mount(lower, layers, OVERLAY_UPPER, NULL);
}
