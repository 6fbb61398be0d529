/* Mounts the plan's covers and pins, and puts back those that the host knocks off. */
#include "jail/cover.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "jail/tree.h"

enum {
    SEALED = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
    MANY_COVERS = 500
};

/* Mounts something empty and unreadable on POINT. Nothing can be written into it either. */
static int blank(const struct root *root, int point)
{
    struct stat status;
    if (fstat(point, &status) < 0)
        return -1;
    AUTO_FD int tree =
        tree_clone(root->closet, S_ISDIR(status.st_mode) ? CLOSET_DIRECTORY : CLOSET_FILE, SEALED);
    return tree < 0 ? -1 : tree_attach(tree, point);
}

/* The file is made once, so a cover that is put back shows what the supervisor has since written there. */
static int show_copy(const struct root *root, const struct plan *plan, const struct ruled_path *item,
                     int point)
{
    char name[32];
    plan_copy_name(name, plan, item);
    AUTO_FD int file = openat(root->scratch, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0 ? errno != EEXIST : fd_write_all(file, item->rule->copy, strlen(item->rule->copy)) < 0)
        return -1;
    AUTO_FD int tree = tree_clone(root->scratch, name, SEALED);
    return tree < 0 ? -1 : tree_attach(tree, point);
}

/* SOURCE is the same file as POINT. */
static int cover(const struct root *root, const struct plan *plan, const struct ruled_path *item, int point,
                 int source)
{
    struct stat status;
    if (fstat(point, &status) < 0)
        return -1;
    /* The plan has followed every link, so this one is new, and what it leads to is not covered. */
    if (S_ISLNK(status.st_mode)) {
        errno = ELOOP;
        return -1;
    }
    if (item->rule->copy)
        return show_copy(root, plan, item, point);
    if (item->rule->hides)
        return blank(root, point);
    AUTO_FD int tree = tree_clone(source, "", SEALED);
    return tree < 0 ? -1 : tree_attach(tree, point);
}

/*
 * The kernel will not move or remove a name that is a mount point anywhere in the namespace. A mount at the
 * path itself would make renames across it fail with EXDEV, so the mount goes on a second view of the
 * parent, in the closet.
 */
static int pin(const struct root *root, const char *path)
{
    char above[PATH_MAX];
    AUTO_FD int parent = resolve_open(root->tree, path_parent(above, path));
    AUTO_FD int view = parent < 0 ? -1 : tree_clone(parent, "", SEALED);
    if (view < 0 || move_mount(view, "", root->closet, CLOSET_PINS, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return -1;
    AUTO_FD int point = openat(view, path_name(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return point < 0 ? -1 : blank(root, point);
}

/* Pins those above BENEATH, or all. The views have no covers, so they end up under a blank themselves. */
static int pin_all(const struct root *root, const struct plan *plan, const char *beneath, struct error *err)
{
    bool pinned = false;
    for (size_t i = 0; i < plan->pins.count; i++) {
        const char *path = plan->pins.items[i].path;
        if (beneath && !path_within(beneath, path))
            continue;
        if (pin(root, path) < 0)
            return error_set(err, errno, "pin %s", path);
        pinned = true;
    }
    AUTO_FD int views = pinned ? openat(root->closet, CLOSET_PINS, O_PATH | O_CLOEXEC) : -1;
    return pinned && (views < 0 || blank(root, views) < 0) ? error_set(err, errno, "cover the pins") : 0;
}

/*
 * To clone a file, the kernel goes through every mount on the one that holds it, earlier covers too. So where
 * there are many, they are cloned from a twin of the root that has none. Only an attached one will do.
 */
static int open_twin(const struct root *root)
{
    AUTO_FD int twin = tree_clone(root->tree, "", SEALED);
    if (twin < 0 || move_mount(twin, "", root->closet, CLOSET_TWIN, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return -1;
    return fd_take(&twin);
}

static int cover_item(const struct root *root, const struct plan *plan, const struct ruled_path *item,
                      int twin)
{
    AUTO_FD int point = resolve_open(root->tree, item->path);
    if (point < 0) /* One that has just vanished is for cover_repair to watch. */
        return errno == ENOENT ? 0 : -1;
    AUTO_FD int source = twin < 0 || item->rule->hides ? -1 : resolve_open(twin, item->path);
    struct stat here, there;
    bool same = source >= 0 && fstat(point, &here) == 0 && fstat(source, &there) == 0 &&
                here.st_dev == there.st_dev && here.st_ino == there.st_ino;
    return cover(root, plan, item, point, same ? source : point);
}

int cover_all(const struct root *root, const struct plan *plan, struct error *err)
{
    bool many = plan->covers.count > MANY_COVERS;
    AUTO_FD int twin = many ? open_twin(root) : -1;
    if (many && twin < 0)
        return error_set(err, errno, "copy the root");
    /* Pins first, or each view would get a copy of every cover. */
    if (pin_all(root, plan, NULL, err) < 0)
        return -1;
    for (const struct ruled_path *item = plan->covers.items; item < plan->covers.items + plan->covers.count;
         item++) {
        if (cover_item(root, plan, item, twin) == 0)
            continue;
        error_format(err, errno, "cover %s (%s)", item->path, item->rule->key);
        return err->code == ENOSPC
                   ? error_advise(
                         err,
                         "each match takes a mount; name directories instead, or raise sysctl fs.mount-max")
                   : -1;
    }
    if (many && (fchdir(twin) < 0 || umount2(".", MNT_DETACH) < 0 || fchdir(root->tree) < 0))
        return error_set(err, errno, "detach the copy of the root");
    return 0;
}

int cover_late(const struct root *root, int point, bool hides, struct error *err)
{
    struct stat status;
    if (fstat(point, &status) == 0 && S_ISLNK(status.st_mode))
        return 0;
    struct ruled_path item = {.rule = &(struct rule){.hides = hides}};
    if (cover(root, NULL, &item, point, point) == 0 || errno == ENOENT)
        return 0;
    return error_set(err, errno, "cover a file that the host has made during the call; run the call anew");
}

int cover_repair(const struct root *root, const struct plan *plan, struct error *err)
{
    int absent = 0;
    for (size_t i = 0; i < plan->covers.count; i++) {
        const struct ruled_path *item = &plan->covers.items[i];
        if (path_within(item->path, "/proc"))
            continue;
        AUTO_FD int point = resolve_open(root->tree, item->path);
        struct statx status;
        bool found = point >= 0 && statx(point, "", AT_EMPTY_PATH, 0, &status) == 0;
        /* A name that opens, and then is not there, is one that review_mounts.c has made vanish. */
        if (point >= 0 && !found && errno == ENOENT)
            continue;
        if (found && status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
            continue;
        if (found && cover(root, plan, item, point, point) == 0) {
            if (pin_all(root, plan, item->path, err) < 0)
                return -1;
        } else if (errno == ENOENT) {
            absent++;
        } else {
            return error_set(err, errno,
                             "%s (%s) was replaced, and cannot be covered again; run the call anew",
                             item->path, item->rule->key);
        }
    }
    return absent;
}
