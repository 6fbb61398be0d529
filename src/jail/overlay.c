/* A staged workdir: an overlay, whose upper layer takes every write. */
#include "jail/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "jail/tree.h"

enum {
    DEEPEST = 200
};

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
             "ext4, XFS or btrfs; set XDG_STATE_HOME");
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
        return error_set(err, 0, "%s was replaced while the jail was being built", mount->path);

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

/* The tool runs meanwhile, so nothing here follows a link or leaves the overlay. */
static int open_directory(int parent, const char *name)
{
    return fd_open(parent, name, O_RDONLY | O_DIRECTORY,
                   RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

static int move(int from_parent, const char *from, int to_parent, const char *to, int depth);

static int move_entries(int from, int to, int depth)
{
    AUTO_DIR DIR *directory = fd_open_directory(from, ".");
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));)
        if (move(from, entry->d_name, to, entry->d_name, depth + 1) < 0)
            return -1;
    return directory ? 0 : -1;
}

/* As rename(2), by way of a new directory where that fails. If it cannot be done, all is put back. */
static int move(int from_parent, const char *from, int to_parent, const char *to, int depth)
{
    struct stat status;
    if (renameat2(from_parent, from, to_parent, to, RENAME_NOREPLACE) == 0)
        return 0;
    AUTO_FD int source = errno == EXDEV && depth < DEEPEST ? open_directory(from_parent, from) : -1;
    if (source < 0 || fstat(source, &status) < 0 || mkdirat(to_parent, to, 0700) < 0)
        return -1;
    AUTO_FD int copy = open_directory(to_parent, to);
    bool moved =
        copy >= 0 && move_entries(source, copy, depth) == 0 && unlinkat(from_parent, from, AT_REMOVEDIR) == 0;
    if (!moved) {
        move_entries(copy, source, depth);
        unlinkat(to_parent, to, AT_REMOVEDIR);
        return -1;
    }
    fd_copy_attributes(source, copy);
    fchmod(copy, status.st_mode & ALLPERMS);
    futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
    return 0;
}

static void lift(int overlay, const char *path)
{
    char above[PATH_MAX], aside[40];
    uint64_t chance;
    AUTO_FD int parent = open_directory(overlay, path_parent(above, path)[1] ? above + 1 : ".");
    if (parent < 0 || getrandom(&chance, sizeof chance, 0) != sizeof chance)
        return;
    snprintf(aside, sizeof aside, ".tooljail-%016jx", (uintmax_t)chance);
    if (move(parent, path_name(path), parent, aside, 0) == 0)
        renameat2(parent, aside, parent, path_name(path), RENAME_NOREPLACE);
}

int overlay_serve(int service, int root, const char *workdir)
{
    char path[PATH_MAX + 1] = "";
    if (fd_receive(service, path, PATH_MAX, NULL, 0) <= 0)
        return -1;
    AUTO_FD int overlay = resolve_open(root, workdir);
    if (overlay >= 0 && path_within(path, workdir) && path[strlen(workdir)])
        lift(overlay, path + strlen(workdir));
    return fd_send(service, "", 1, NULL, 0);
}

void overlay_ask(int service, const char *path)
{
    char done;
    if (fd_send(service, path, strlen(path), NULL, 0) == 0)
        fd_receive(service, &done, 1, NULL, 0);
}
