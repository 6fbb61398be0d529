/*
 * Mounts the copies of `workdir.review`. Each lies on a read-only mount of the host's file, which is never
 * taken off, so that the file is not open to the tool while one copy replaces another.
 */
#include "sandbox/init/review_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "lib/base/tree.h"

enum {
    EXPIRY_TIMEOUT_MS = 10000
};

static int open_beneath(int directory, const char *path)
{
    return fd_open(directory, path, O_PATH | O_NOFOLLOW, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

static int open_copies(const struct root *root, int fds[2])
{
    if (mkdirat(root->scratch, REVIEW_DIRECTORY, 0700) < 0 ||
        mkdirat(root->scratch, REVIEW_DIRECTORY "/" REVIEW_TREE, 0700) < 0)
        return -1;
    fds[0] = tree_clone(root->scratch, REVIEW_DIRECTORY, 0);
    fds[1] = fds[0] < 0 ? -1 : tree_clone(root->scratch, REVIEW_DIRECTORY, TREE_READ_ONLY);
    return fds[1] < 0 ? -1 : 0;
}

/* A copy, or the mount that makes a name look absent. No file of the workdir's is on either file system. */
static bool is_removable_mount(const struct root *root, int point)
{
    struct statfs system;
    struct stat ours, theirs;
    if (fstatfs(point, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return true;
    return fstat(root->scratch, &ours) == 0 && fstat(point, &theirs) == 0 && ours.st_dev == theirs.st_dev;
}

/* Returns the read-only mount at PATH, with nothing of ours on it. */
static int open_bottom(const struct root *root, const char *path)
{
    AUTO_FD int point = resolve_open(root->tree, path);
    if (point >= 0 && is_removable_mount(root, point)) {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", point);
        if (umount2(link, MNT_DETACH) < 0)
            return -1;
        fd_close(&point);
        point = resolve_open(root->tree, path);
    }
    struct statx status;
    if (point < 0 || statx(point, "", AT_EMPTY_PATH, 0, &status) < 0)
        return -1;
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return fd_take(&point);
    AUTO_FD int bottom = tree_clone(point, "", TREE_READ_ONLY);
    return bottom < 0 || tree_attach(bottom, point) < 0 ? -1 : fd_take(&bottom);
}

/* The copy has an empty file in the place of each mask, which gets that mask in its turn. */
static int repeat_masks(const struct jail_spec *spec, const char *path, int bottom, int copy)
{
    for (size_t i = 0; i < spec->masks.count; i++) {
        const char *masked = spec->masks.items[i].path;
        if (!path_within(masked, path) || !masked[strlen(path)])
            continue;
        const char *inner = masked + strlen(path) + 1;
        AUTO_FD int source = open_beneath(bottom, inner), point = open_beneath(copy, inner);
        if (source < 0 || point < 0)
            continue;
        AUTO_FD int tree = tree_clone(source, "", TREE_READ_ONLY);
        if (tree < 0 || tree_attach(tree, point) < 0)
            return -1;
    }
    return 0;
}

static int mount_copy(const struct root *root, const struct jail_spec *spec, const char *path)
{
    AUTO_FD int copies = open_beneath(root->scratch, REVIEW_DIRECTORY "/" REVIEW_TREE);
    AUTO_FD int source = copies < 0 ? -1 : open_beneath(copies, path + strlen(spec->workdir) + 1);
    AUTO_FD int copy = source < 0 ? -1 : tree_clone(source, "", spec->workdir_read_only ? TREE_READ_ONLY : 0);
    AUTO_FD int bottom = copy < 0 ? -1 : open_bottom(root, path);
    if (bottom < 0 || tree_attach(copy, bottom) < 0)
        return -1;
    return repeat_masks(spec, path, bottom, copy);
}

/* Mounts on POINT a sysctl of a new IPC namespace, and lets that namespace end. Returns the mount. */
static int mount_expiring_sysctl(int point, bool directory)
{
    AUTO_FD int own = open("/proc/self/ns/ipc", O_RDONLY | O_CLOEXEC);
    if (own < 0 || unshare(CLONE_NEWIPC) < 0)
        return -1;
    AUTO_FD int tree = tree_clone(AT_FDCWD, directory ? "/proc/sys/fs/mqueue" : "/proc/sys/fs/mqueue/msg_max",
                                  TREE_READ_ONLY);
    /* Now, since the file cannot be mounted once its namespace has ended. */
    int code = tree < 0 || tree_attach(tree, point) < 0 ? errno : 0;
    if (setns(own, CLONE_NEWIPC) < 0)
        return -1;
    errno = code;
    return code ? -1 : fd_take(&tree);
}

/*
 * When a namespace ends, stat, open and all other calls on its files in /proc/sys fail with ENOENT, through a
 * bind mount too. So a name can look absent with no call trapped, but for the listing of its directory.
 */
static int make_absent(const struct root *root, const char *path)
{
    struct stat status;
    AUTO_FD int bottom = open_bottom(root, path);
    if (bottom < 0 || fstat(bottom, &status) < 0)
        return -1;
    AUTO_FD int tree = mount_expiring_sysctl(bottom, S_ISDIR(status.st_mode));
    if (tree < 0)
        return -1;
    /* The kernel frees the namespace after a grace period, and sends no event. */
    for (int waited = 0; waited < EXPIRY_TIMEOUT_MS; waited++) {
        if (fstat(tree, &status) < 0)
            return errno == ENOENT ? 0 : -1;
        usleep(1000);
    }
    errno = ETIMEDOUT;
    return -1;
}

static int unlink_file(const struct root *root, const struct jail_spec *spec, const char *path)
{
    char above[PATH_MAX];
    AUTO_FD int workdir = resolve_open(root->tree, spec->workdir);
    AUTO_FD int parent = fd_open(workdir, path_parent(above, path + strlen(spec->workdir)), O_PATH,
                                 RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (parent < 0)
        return -1;
    int status = unlinkat(parent, path_name(path), 0);
    if (status < 0 && errno == EISDIR)
        return unlinkat(parent, path_name(path), AT_REMOVEDIR);
    return status;
}

static int dispatch(const struct review_mount_request *request, const struct root *root,
                    const struct jail_spec *spec, int fds[2])
{
    if (request->action == REVIEW_OPEN)
        return open_copies(root, fds);
    if (!path_within(request->path, spec->workdir) || !request->path[strlen(spec->workdir)]) {
        errno = EINVAL;
        return -1;
    }
    if (request->action == REVIEW_MOUNT_COPY)
        return mount_copy(root, spec, request->path);
    if (request->action == REVIEW_MAKE_ABSENT)
        return make_absent(root, request->path);
    if (request->action == REVIEW_UNLINK)
        return unlink_file(root, spec, request->path);
    errno = EINVAL;
    return -1;
}

int review_mounts_serve(int service, const struct root *root, const struct jail_spec *spec)
{
    struct review_mount_request request;
    if (fd_receive(service, &request, sizeof request, NULL, 0) != sizeof request)
        return -1;
    request.path[PATH_MAX - 1] = '\0';
    int fds[2] = {-1, -1};
    int code = dispatch(&request, root, spec, fds) < 0 ? errno : 0;
    int status = fd_send(service, &code, sizeof code, fds, fds[1] < 0 ? 0 : 2);
    fd_close(&fds[0]);
    fd_close(&fds[1]);
    return status;
}
