/* Mounts the plan's covers and pins, and puts back those that the host knocks off. */
#include "sandbox/init/mask.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "sandbox/init/tree.h"

enum {
    SEALED = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
    MANY_MASKS = 500
};

static int explain_failure(const char *verb, const struct ruled_path *item, struct error *err)
{
    error_format(err, errno, "%s %s (%s)", verb, item->path, item->rule->key);
    if (err->code == ENOSPC)
        error_append(err, "each match takes a mount; name directories instead, or raise sysctl fs.mount-max");
    return -1;
}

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
static int mask(const struct root *root, const struct plan *plan, const struct ruled_path *item, int point,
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
 * path itself would make renames across it fail with EXDEV, so the mount goes on a second view of a directory
 * above it, in the closet. VIEW is a detached copy of TOP, and the sorted PINS are beneath that.
 */
static int pin_in_view(const struct root *root, int view, const char *top, const struct ruled_paths *pins,
                       struct error *err)
{
    if (view < 0 || move_mount(view, "", root->closet, CLOSET_PINS, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_set(err, errno, "pin what is in %s", top);
    /* Backwards, since a directory's pin hides what is in it. */
    for (size_t i = pins->count; i-- > 0;) {
        AUTO_FD int point = resolve_open(view, pins->items[i].path + strlen(top));
        if (point < 0 || blank(root, point) < 0)
            return explain_failure("pin", &pins->items[i], err);
    }
    /* The view has no covers, so it ends up under a blank itself. */
    return blank(root, view) < 0 ? error_set(err, errno, "cover the pins") : 0;
}

/* Widens TOP to hold PATH too. Not to "/": that view would have a /proc with no covers, and the closet. */
static bool widen(char top[PATH_MAX], const char *path)
{
    char wider[PATH_MAX];
    snprintf(wider, sizeof wider, "%s", top);
    while (!path_within(path, wider))
        path_climb(wider);
    if (wider[1])
        top[strlen(wider)] = '\0';
    return wider[1] != '\0';
}

/* Pins share as few views as they can: to mount on a stack of them, the kernel climbs it each time. */
static int pin_all(const struct root *root, const struct plan *plan, struct error *err)
{
    for (size_t first = 0, end; first < plan->pins.count; first = end) {
        char top[PATH_MAX];
        path_parent(top, plan->pins.items[first].path);
        for (end = first + 1; end < plan->pins.count && widen(top, plan->pins.items[end].path);)
            end++;
        AUTO_FD int directory = resolve_open(root->tree, top);
        AUTO_FD int view = directory < 0 ? -1 : tree_clone(directory, "", SEALED);
        if (pin_in_view(root, view, top, &(struct ruled_paths){plan->pins.items + first, end - first}, err) <
            0)
            return -1;
    }
    return 0;
}

/* The host may have replaced the directories above PATH too. Their views must not copy every cover. */
static int pin_above(const struct root *root, const struct plan *plan, const char *path, struct error *err)
{
    char above[PATH_MAX], top[PATH_MAX];
    for (path_parent(above, path); above[1]; path_climb(above)) {
        const struct ruled_path *pin = plan_pin_at(plan, above);
        if (!pin)
            continue;
        struct ruled_path item = *pin;
        AUTO_FD int directory = resolve_open(root->tree, path_parent(top, above));
        AUTO_FD int view = directory < 0 ? -1 : tree_clone_top(directory, SEALED);
        if (pin_in_view(root, view, top, &(struct ruled_paths){&item, 1}, err) < 0)
            return -1;
    }
    return 0;
}

/* As below: the closet is on the root's mount, which holds a mount for each grant. */
static int give_blanks_own_mounts(const struct root *root)
{
    static const char *const names[] = {CLOSET_FILE, CLOSET_DIRECTORY};
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FD int point = openat(root->closet, names[i], O_PATH | O_CLOEXEC);
        if (point < 0 || blank(root, point) < 0)
            return -1;
    }
    return 0;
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

static int mask_item(const struct root *root, const struct plan *plan, const struct ruled_path *item,
                     int twin)
{
    AUTO_FD int point = resolve_open(root->tree, item->path);
    if (point < 0) /* One that has just vanished is for mask_repair to watch. */
        return errno == ENOENT ? 0 : -1;
    AUTO_FD int source = twin < 0 || item->rule->hides ? -1 : resolve_open(twin, item->path);
    struct stat here, there;
    bool same = source >= 0 && fstat(point, &here) == 0 && fstat(source, &there) == 0 &&
                here.st_dev == there.st_dev && here.st_ino == there.st_ino;
    return mask(root, plan, item, point, same ? source : point);
}

int mask_all(const struct root *root, const struct plan *plan, struct error *err)
{
    bool many = plan->masks.count > MANY_MASKS;
    AUTO_FD int twin = many ? open_twin(root) : -1;
    if (many && (twin < 0 || give_blanks_own_mounts(root) < 0))
        return error_set(err, errno, "copy the root");
    /* Pins first, or their view would get a copy of every cover. */
    if (pin_all(root, plan, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->masks.count; i++)
        if (mask_item(root, plan, &plan->masks.items[i], twin) < 0)
            return explain_failure("cover", &plan->masks.items[i], err);
    if (many && (fchdir(twin) < 0 || umount2(".", MNT_DETACH) < 0 || fchdir(root->tree) < 0))
        return error_set(err, errno, "detach the copy of the root");
    return 0;
}

int mask_late(const struct root *root, int point, bool hides, struct error *err)
{
    struct stat status;
    if (fstat(point, &status) == 0 && S_ISLNK(status.st_mode))
        return 0;
    struct ruled_path item = {.rule = &(struct rule){.hides = hides}};
    if (mask(root, NULL, &item, point, point) == 0 || errno == ENOENT)
        return 0;
    return error_set(err, errno, "cover a file that the host has made during the call; run the call anew");
}

int mask_repair(const struct root *root, const struct plan *plan, struct error *err)
{
    int absent = 0;
    for (size_t i = 0; i < plan->masks.count; i++) {
        const struct ruled_path *item = &plan->masks.items[i];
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
        if (found && mask(root, plan, item, point, point) == 0) {
            if (pin_above(root, plan, item->path, err) < 0)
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
