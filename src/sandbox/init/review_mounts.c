/*
 * Mounts the copies of `workdir.review`. Each lies on a read-only mount of the host's file, which is never
 * taken off, so that the file is not open to the tool while one copy gives way to the next.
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
#include "sandbox/init/tree.h"

enum {
    SEALED = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
    VANISH_TIMEOUT_MS = 10000
};

struct request {
    enum review_order order;
    char path[PATH_MAX];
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
    fds[1] = fds[0] < 0 ? -1 : tree_clone(root->scratch, REVIEW_DIRECTORY, SEALED);
    return fds[1] < 0 ? -1 : 0;
}

/* A copy, or a vanished name. No file of the workdir's is on either file system. */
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
    AUTO_FD int bottom = tree_clone(point, "", SEALED);
    return bottom < 0 || tree_attach(bottom, point) < 0 ? -1 : fd_take(&bottom);
}

/* The copy has an empty file in the place of each cover, which gets that cover in its turn. */
static int repeat_masks(const struct plan *plan, const char *path, int bottom, int copy)
{
    for (size_t i = 0; i < plan->masks.count; i++) {
        const char *masked = plan->masks.items[i].path;
        if (!path_within(masked, path) || !masked[strlen(path)])
            continue;
        const char *inner = masked + strlen(path) + 1;
        AUTO_FD int source = open_beneath(bottom, inner), point = open_beneath(copy, inner);
        if (source < 0 || point < 0)
            continue;
        AUTO_FD int tree = tree_clone(source, "", SEALED);
        if (tree < 0 || tree_attach(tree, point) < 0)
            return -1;
    }
    return 0;
}

static int show(const struct root *root, const struct plan *plan, const char *path)
{
    AUTO_FD int copies = open_beneath(root->scratch, REVIEW_DIRECTORY "/" REVIEW_TREE);
    AUTO_FD int source = copies < 0 ? -1 : open_beneath(copies, path + strlen(plan->workdir) + 1);
    AUTO_FD int copy = source < 0 ? -1 : tree_clone(source, "", plan->mode == WORKDIR_READ ? SEALED : 0);
    AUTO_FD int bottom = copy < 0 ? -1 : open_bottom(root, path);
    if (bottom < 0 || tree_attach(copy, bottom) < 0)
        return -1;
    return repeat_masks(plan, path, bottom, copy);
}

/* Mounts on POINT a setting of a new IPC namespace, and leaves that namespace to die. Returns the mount. */
static int mount_doomed_setting(int point, bool directory)
{
    AUTO_FD int own = open("/proc/self/ns/ipc", O_RDONLY | O_CLOEXEC);
    if (own < 0 || unshare(CLONE_NEWIPC) < 0)
        return -1;
    AUTO_FD int tree =
        tree_clone(AT_FDCWD, directory ? "/proc/sys/fs/mqueue" : "/proc/sys/fs/mqueue/msg_max", SEALED);
    /* Now, since a dead file cannot be mounted. */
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
static int vanish(const struct root *root, const char *path)
{
    struct stat status;
    AUTO_FD int bottom = open_bottom(root, path);
    if (bottom < 0 || fstat(bottom, &status) < 0)
        return -1;
    AUTO_FD int tree = mount_doomed_setting(bottom, S_ISDIR(status.st_mode));
    if (tree < 0)
        return -1;
    /* The kernel frees the namespace after a grace period, and tells nobody. */
    for (int waited = 0; waited < VANISH_TIMEOUT_MS; waited++) {
        if (fstat(tree, &status) < 0)
            return errno == ENOENT ? 0 : -1;
        usleep(1000);
    }
    errno = ETIMEDOUT;
    return -1;
}

static int unlink_file(const struct root *root, const struct plan *plan, const char *path)
{
    char above[PATH_MAX];
    AUTO_FD int workdir = resolve_open(root->tree, plan->workdir);
    AUTO_FD int parent = fd_open(workdir, path_parent(above, path + strlen(plan->workdir)), O_PATH,
                                 RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (parent < 0)
        return -1;
    int status = unlinkat(parent, path_name(path), 0);
    return status < 0 && errno == EISDIR ? unlinkat(parent, path_name(path), AT_REMOVEDIR) : status;
}

static int obey(const struct request *request, const struct root *root, const struct plan *plan, int fds[2])
{
    if (request->order == REVIEW_OPEN)
        return open_copies(root, fds);
    if (!path_within(request->path, plan->workdir) || !request->path[strlen(plan->workdir)]) {
        errno = EINVAL;
        return -1;
    }
    if (request->order == REVIEW_SHOW)
        return show(root, plan, request->path);
    if (request->order == REVIEW_VANISH)
        return vanish(root, request->path);
    return unlink_file(root, plan, request->path);
}

int review_mounts_serve(int service, const struct root *root, const struct plan *plan)
{
    struct request request;
    if (fd_receive(service, &request, sizeof request, NULL, 0) != sizeof request)
        return -1;
    request.path[PATH_MAX - 1] = '\0';
    int fds[2] = {-1, -1};
    int code = obey(&request, root, plan, fds) < 0 ? errno : 0;
    int status = fd_send(service, &code, sizeof code, fds, fds[1] < 0 ? 0 : 2);
    fd_close(&fds[0]);
    fd_close(&fds[1]);
    return status;
}

int review_mounts_ask(int service, enum review_order order, const char *path, int fds[2])
{
    struct request request = {.order = order};
    int code;
    snprintf(request.path, sizeof request.path, "%s", path);
    if (fd_send(service, &request, sizeof request, NULL, 0) < 0 ||
        fd_receive(service, &code, sizeof code, fds, fds ? 2 : 0) != sizeof code)
        code = EPIPE;
    errno = code;
    return code ? -1 : 0;
}
