/* Builds the jail's root from its mounts, and pivots into it. */
#include "sandbox/init/root.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/resolve.h"
#include "lib/base/tree.h"
#include "sandbox/init/overlay.h"
#include "sandbox/init/own.h"
#include "sandbox/init/tripwire.h"

static const char *const skeleton_options[] = {"mode", "755", NULL};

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

static int make_own_directory(const struct root *root, const struct mount_spec *mount)
{
    if (!root->is_filled && mount->kind == INIT_MOUNT_SKELETON)
        return tree_create("tmpfs", skeleton_options, MOUNT_ATTR_NODEV);
    if (!root->is_filled && own_make_directory(root->own, mount) < 0)
        return -1;
    return tree_clone(root->own, mount->scratch_name, 0);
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
    case INIT_MOUNT_SCRATCH:
        return make_own_directory(root, mount);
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
    if (mount->make_point && own_make_entry(root->tree, mount) < 0) {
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

static int make_scratch(const struct jail_spec *spec)
{
    enum {
        PAGE = 4096,
        ENTRIES_EACH = 8 /* a mount's point, and the directories above it */
    };
    char bytes[32], inodes[32];
    if (spec->scratch_size == UINT64_MAX)
        return tree_create("tmpfs", (const char *[]){NULL}, MOUNT_ATTR_NODEV);
    /* An empty file takes no blocks, but about 1 KiB of the kernel's memory. */
    uint64_t size = spec->scratch_size, files = 1024 + size / 1024;
    /* Under a tripwire the skeleton is here too, which is not to come out of the tool's share. */
    for (size_t i = 0; i < spec->mount_count && spec->wants_tripwire; i++) {
        files += ENTRIES_EACH;
        if (spec->mounts[i].kind == INIT_MOUNT_FILE)
            size += roundup(spec->mounts[i].source_length, (size_t)PAGE);
    }
    snprintf(bytes, sizeof bytes, "%" PRIu64, size);
    snprintf(inodes, sizeof inodes, "%" PRIu64, files);
    return tree_create("tmpfs", (const char *[]){"size", bytes, "nr_inodes", inodes, NULL}, MOUNT_ATTR_NODEV);
}

static int attach(int tree, int directory, const char *name)
{
    return tree < 0 ? -1 : move_mount(tree, "", directory, name, MOVE_MOUNT_F_EMPTY_PATH);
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
        mkdirat(root->private_dir, PRIVATE_ROOT_COPY, 0) < 0 ||
        mkdirat(root->private_dir, PRIVATE_SCRATCH, 0) < 0)
        return -1;
    root->scratch = make_scratch(spec);
    if (attach(root->scratch, root->private_dir, PRIVATE_SCRATCH) < 0 ||
        mkdirat(root->scratch, INIT_OWN_DIRECTORY, 0755) < 0)
        return -1;
    return root->own = openat(root->scratch, INIT_OWN_DIRECTORY, O_PATH | O_CLOEXEC);
}

int root_begin(struct root *out, const struct jail_spec *spec, struct error *err)
{
    /* Mounting over / does not change this process's root, so host paths still resolve until pivot_root. */
    out->tree = tree_create("tmpfs", skeleton_options, MOUNT_ATTR_NODEV);
    if (attach(out->tree, AT_FDCWD, "/") < 0)
        return error_set(err, errno, "mount the root");
    return make_private_dir(out, spec) < 0 ? error_set(err, errno, "mount scratch space") : 0;
}

/* The first root stays beneath the new one, up to root_enter. */
static int replace_root(struct root *root, const struct mount_spec *top)
{
    AUTO_FD int tree = tree_clone(root->own, top->scratch_name, 0);
    AUTO_FD int private_dir = tree_clone_top(root->private_dir, TREE_READ_ONLY);
    if (attach(tree, AT_FDCWD, "/") < 0 || attach(private_dir, tree, INIT_PRIVATE_PATH) < 0 ||
        attach(root->scratch, private_dir, PRIVATE_SCRATCH) < 0)
        return -1;
    fd_close(&root->tree);
    fd_close(&root->private_dir);
    root->tree = fd_take(&tree);
    root->private_dir = fd_take(&private_dir);
    return 0;
}

/* Every mask is a clone of one of these two. */
static int take_empty_files(const struct root *root, int layer)
{
    AUTO_FD int file = tree_clone(layer, INIT_EMPTY_FILE, TREE_READ_ONLY);
    AUTO_FD int directory = tree_clone(layer, INIT_EMPTY_DIRECTORY, TREE_READ_ONLY);
    if (attach(file, root->private_dir, PRIVATE_FILE) < 0)
        return -1;
    return attach(directory, root->private_dir, PRIVATE_DIRECTORY);
}

int root_stack_on(struct root *root, struct jail_spec *spec, int layer, struct error *err)
{
    const struct mount_spec private_point = {.path = "/" INIT_PRIVATE_PATH, .type = S_IFDIR};
    if (own_make_all(root->own, spec, err) < 0)
        return -1;
    root->is_filled = true;
    AUTO_FD int top = openat(root->own, spec->mounts[0].scratch_name, O_PATH | O_CLOEXEC);
    if (top < 0 || own_make_entry(top, &private_point) < 0 || mkdirat(root->tree, "layer", 0) < 0 ||
        mkdirat(root->tree, "view", 0) < 0 || attach(layer, root->tree, "layer") < 0)
        return error_set(err, errno, "attach the tripwire");
    int view = tripwire_overlay(layer, root->scratch);
    root->has_tripwire = view >= 0;
    if (root->has_tripwire) {
        fd_close(&root->own);
        root->own = view;
    }
    if ((root->has_tripwire && attach(view, root->tree, "view") < 0) ||
        replace_root(root, spec->mounts) < 0 || (root->has_tripwire && take_empty_files(root, layer) < 0))
        return error_set(err, errno, "mount the root");
    return 0;
}

int root_mount_all(const struct root *root, const struct jail_spec *spec, struct error *err)
{
    for (size_t i = 1; i < spec->mount_count; i++)
        if (add_mount(root, spec, &spec->mounts[i], err) < 0)
            return -1;
    return 0;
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
    /* A root that was replaced is on top of the host's. */
    if ((root->is_filled && umount2(".", MNT_DETACH) < 0) || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_set(err, errno, "detach the host's root");
    /* Unlike "/", this leads into whatever is still mounted there. */
    struct stat above, own;
    if (stat("/..", &above) < 0 || fstat(root->tree, &own) < 0)
        return error_set(err, errno, "look above the root");
    bool is_gone = above.st_dev == own.st_dev && above.st_ino == own.st_ino;
    return is_gone ? 0 : error_set(err, 0, "the host's root is still mounted");
}
