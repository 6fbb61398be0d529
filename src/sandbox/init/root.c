/* Builds the jail's root from its mounts, and pivots into it. */
#include "sandbox/init/root.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "lib/base/tree.h"
#include "sandbox/init/overlay.h"

static const char *const skeleton_options[] = {"mode", "755", NULL};

/* Follows no link: a kept home holds whatever the last tool left there. */
static int make_directory(int root, const char *path)
{
    int existing = resolve_open(root, path);
    if (existing >= 0 || errno != ENOENT)
        return existing;
    /* GnuPG ignores its agent's socket unless the directory is private. */
    mode_t mode = 0755;
    if (path_within(path, "/run/user"))
        mode = 0700;
    char above[PATH_MAX];
    AUTO_FD int at = resolve_open(root, "/");
    snprintf(above, sizeof above, "%s", path + 1);
    for (char *rest = above, *name; at >= 0 && (name = strsep(&rest, "/"));) {
        if (mkdirat(at, name, mode) < 0 && errno != EEXIST && errno != EROFS)
            return -1;
        int next = openat(at, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        fd_close(&at);
        at = next;
    }
    return fd_take(&at);
}

/* Makes the link, the generated file or the mount point. What a kept home has there already stays. */
static int make_entry(int root, const struct mount_spec *mount)
{
    char above[PATH_MAX];
    AUTO_FD int parent = make_directory(root, path_parent(above, mount->path));
    const char *name = path_name(mount->path);
    if (parent < 0)
        return -1;
    int status;
    if (mount->type == S_IFLNK) {
        status = symlinkat(mount->source, parent, name);
    } else if (mount->type == S_IFDIR) {
        status = mkdirat(parent, name, 0755);
    } else {
        AUTO_FD int file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        size_t length = mount->kind == INIT_MOUNT_FILE ? mount->source_length : 0;
        status = file < 0 ? -1 : fd_write_all(file, mount->source, length);
    }
    return status < 0 && errno != EEXIST ? -1 : 0;
}

static int clone_source(const struct mount_spec *mount)
{
    /* A device can be written on a read-only mount, but its node cannot be changed. */
    uint64_t attributes =
        (mount->writable ? 0 : MOUNT_ATTR_RDONLY) | (mount->allows_devices ? 0 : MOUNT_ATTR_NODEV);
    AUTO_FD int tree = tree_clone(AT_FDCWD, mount->source, attributes);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) < 0)
        return -1;
    /* Another jail may have swapped a name on the way for a link since the plan was made. */
    if (status.st_dev != mount->device || status.st_ino != mount->inode ||
        (status.st_mode & S_IFMT) != mount->type) {
        errno = ESTALE;
        return -1;
    }
    return fd_take(&tree);
}

static int make_scratch_directory(const struct root *root, const struct mount_spec *mount)
{
    if (mkdirat(root->scratch, mount->scratch_name, mount->owner_only ? 0700 : 01777) < 0)
        return -1;
    return tree_clone(root->scratch, mount->scratch_name, 0);
}

/* The kernel refuses a fresh /proc unless it keeps access times just as the host's does. */
static int make_proc(void)
{
    struct statvfs host;
    if (statvfs("/proc", &host) < 0)
        return -1;
    unsigned times = MOUNT_ATTR_STRICTATIME;
    if (host.f_flag & ST_NOATIME)
        times = MOUNT_ATTR_NOATIME;
    else if (host.f_flag & ST_RELATIME)
        times = MOUNT_ATTR_RELATIME;
    times |= host.f_flag & ST_NODIRATIME ? MOUNT_ATTR_NODIRATIME : 0;
    return tree_create("proc", (const char *[]){NULL}, times | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

/* Where overlayfs refuses the directory, as with a mount beneath it, the tool can still read it. */
static int make_overlay(const struct root *root, const struct mount_spec *mount)
{
    if (mkdirat(root->scratch, mount->scratch_name, 0700) < 0)
        return -1;
    AUTO_FD int layers = openat(root->scratch, mount->scratch_name, O_PATH | O_CLOEXEC);
    int tree = layers < 0 ? -1 : overlay_create_private(mount, layers);
    if (tree < 0 && (errno == EINVAL || errno == ENODEV))
        return clone_source(mount);
    return tree;
}

static int make_tree(const struct root *root, const struct mount_spec *mount)
{
    switch (mount->kind) {
    case INIT_MOUNT_SKELETON:
        return tree_create("tmpfs", skeleton_options, MOUNT_ATTR_NODEV);
    case INIT_MOUNT_SCRATCH:
        return make_scratch_directory(root, mount);
    case INIT_MOUNT_OVERLAY:
        return make_overlay(root, mount);
    case INIT_MOUNT_PROC:
        return make_proc();
    case INIT_MOUNT_PTS: /* Terminals come from a pool that the host shares. */
        return tree_create("devpts", (const char *[]){"ptmxmode", "666", "max", "256", NULL},
                           MOUNT_ATTR_NOEXEC);
    default:
        return clone_source(mount);
    }
}

static int explain(const struct mount_spec *mount, struct error *err)
{
    error_format(err, errno, "mount %s", mount->path);
    if (err->code == EACCES)
        error_append(
            err, "in a jail even root has no power over another user's files; run tooljail as their owner");
    if (err->code == ESTALE)
        error_append(err, "it was replaced while the jail was being built; run the call again");
    if (mount->kind == INIT_MOUNT_PROC && err->code == EPERM)
        error_append(err,
                     "parts of this host's /proc are masked, as in a container, and the kernel then "
                     "refuses a fresh one; start the container with --security-opt systempaths=unconfined "
                     "(Docker), --security-opt unmask=ALL (Podman) or procMount: Unmasked (Kubernetes)");
    return -1;
}

static int add_mount(const struct root *root, const struct jail_spec *spec, const struct mount_spec *mount,
                     struct error *err)
{
    if (mount->make_point && make_entry(root->tree, mount) < 0) {
        error_format(err, errno, "make %s in the jail", mount->path);
        if (spec->kept_home)
            error_append(err, "remove what is in its way in %s", spec->kept_home);
        return -1;
    }
    if (mount->kind == INIT_MOUNT_LINK || mount->kind == INIT_MOUNT_FILE)
        return 0;
    AUTO_FD int tree = -1;
    if (mount->kind != INIT_MOUNT_STAGED)
        tree = make_tree(root, mount);
    else if ((tree = overlay_create(mount, spec->layers, err)) < 0)
        return -1;
    if (tree < 0 && errno == EACCES && mount->optional)
        return 0;
    AUTO_FD int point = tree < 0 ? -1 : resolve_open(root->tree, mount->path);
    return point < 0 || tree_attach(tree, point) < 0 ? explain(mount, err) : 0;
}

static int make_scratch(uint64_t size)
{
    char bytes[32], inodes[32];
    snprintf(bytes, sizeof bytes, "%" PRIu64, size);
    /* An empty file takes no blocks, but about 1 KiB of the kernel's memory. */
    snprintf(inodes, sizeof inodes, "%" PRIu64, 1024 + size / 1024);
    const char *options[] = {"size", bytes, "nr_inodes", inodes, NULL};
    return tree_create("tmpfs", size == UINT64_MAX ? (const char *[]){NULL} : options, MOUNT_ATTR_NODEV);
}

/* Only an attached mount can be cloned, so the scratch tmpfs is attached in the private directory. */
static int make_private_dir(struct root *root, const struct jail_spec *spec)
{
    if (mkdirat(root->tree, "dev", 0755) < 0 || mkdirat(root->tree, INIT_PRIVATE_PATH, 0) < 0)
        return -1;
    root->private_dir = openat(root->tree, INIT_PRIVATE_PATH, O_PATH | O_CLOEXEC);
    if (root->private_dir < 0 || mknodat(root->private_dir, PRIVATE_FILE, S_IFREG, 0) < 0 ||
        mkdirat(root->private_dir, PRIVATE_DIRECTORY, 0) < 0 ||
        mkdirat(root->private_dir, PRIVATE_PINS, 0) < 0 ||
        mkdirat(root->private_dir, PRIVATE_ROOT_COPY, 0) < 0 || mkdirat(root->private_dir, "scratch", 0) < 0)
        return -1;
    root->scratch = make_scratch(spec->scratch_size);
    if (root->scratch < 0)
        return -1;
    return move_mount(root->scratch, "", root->private_dir, "scratch", MOVE_MOUNT_F_EMPTY_PATH);
}

int root_build(struct root *out, const struct jail_spec *spec, struct error *err)
{
    /* Mounting over / does not change this process's root, so host paths still resolve until pivot_root. */
    out->tree = tree_create("tmpfs", skeleton_options, MOUNT_ATTR_NODEV);
    if (out->tree < 0 || move_mount(out->tree, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_set(err, errno, "mount the root");

    mode_t mask = umask(0);
    int status = make_private_dir(out, spec) < 0 ? error_set(err, errno, "mount scratch space") : 0;
    for (size_t i = 1; i < spec->mount_count && status == 0; i++)
        status = add_mount(out, spec, &spec->mounts[i], err);
    umask(mask);
    return status;
}

int root_enter(const struct root *root, const struct jail_spec *spec, struct error *err)
{
    for (size_t i = 0; i < spec->mount_count; i++) {
        const struct mount_spec *mount = &spec->mounts[i];
        if (mount->kind != INIT_MOUNT_SKELETON)
            continue;
        AUTO_FD int tree = resolve_open(root->tree, mount->path);
        if (tree < 0 || tree_make_read_only(tree) < 0)
            return error_set(err, errno, "make %s read-only", mount->path);
    }
    /* With both arguments the same, the old root ends up on top of the new one, and needs no directory. */
    if (fchdir(root->tree) < 0 || syscall(SYS_pivot_root, ".", ".") < 0) {
        error_format(err, errno, "pivot_root");
        if (err->code == EINVAL)
            error_append(err,
                         "the host's root is the initial ramfs, which cannot be left; boot with switch_root");
        return -1;
    }
    if (umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_set(err, errno, "detach the host's root");
    return 0;
}
