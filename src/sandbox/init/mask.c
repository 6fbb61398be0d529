/* Mounts the masks and pins, and mounts again those that a change on the host has detached. */
#include "sandbox/init/mask.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "lib/base/tree.h"

enum {
    MANY_MASKS = 500
};

static int explain_failure(const char *verb, const struct mask_spec *item, struct error *err)
{
    error_format(err, errno, "%s %s (%s)", verb, item->path, item->key);
    if (err->code == ENOSPC)
        error_append(err, "each match takes a mount; name directories instead, or raise sysctl fs.mount-max");
    return -1;
}

/* Mounts something empty and unreadable on POINT. Nothing can be written into it either. */
static int mount_empty(const struct root *root, int point)
{
    struct stat status;
    if (fstat(point, &status) < 0)
        return -1;
    AUTO_FD int tree = tree_clone(root->private_dir,
                                  S_ISDIR(status.st_mode) ? PRIVATE_DIRECTORY : PRIVATE_FILE, TREE_READ_ONLY);
    return tree < 0 ? -1 : tree_attach(tree, point);
}

/* The file is made once, so a mask that is put back shows what the supervisor has since written there. */
static int mount_copy(const struct root *root, const struct mask_spec *item, int point)
{
    const char *name = item->copy_name;
    AUTO_FD int file = openat(root->scratch, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0 && errno != EEXIST)
        return -1;
    if (file >= 0 && fd_write_all(file, item->copy, strlen(item->copy)) < 0)
        return -1;
    AUTO_FD int tree = tree_clone(root->scratch, name, TREE_READ_ONLY);
    return tree < 0 ? -1 : tree_attach(tree, point);
}

/* SOURCE is the same file as POINT. */
static int mask(const struct root *root, const struct mask_spec *item, int point, int source)
{
    struct stat status;
    if (fstat(point, &status) < 0)
        return -1;
    /* The plan has followed every link, so this one is new, and what it leads to is not masked. */
    if (S_ISLNK(status.st_mode)) {
        errno = ELOOP;
        return -1;
    }
    if (item->copy)
        return mount_copy(root, item, point);
    if (item->hides)
        return mount_empty(root, point);
    AUTO_FD int tree = tree_clone(source, "", TREE_READ_ONLY);
    return tree < 0 ? -1 : tree_attach(tree, point);
}

static const char *pins_name(const struct root *root)
{
    return root->has_other_pins ? PRIVATE_OTHER_PINS : PRIVATE_PINS;
}

/*
 * The kernel will not move or remove a name that is a mount point anywhere in the namespace. A mount at the
 * path itself would make renames across it fail with EXDEV, so the mount goes on a second view of a directory
 * above it, in the private directory. VIEW is a detached copy of TOP, and the sorted PINS are beneath that.
 */
static int pin_in_view(const struct root *root, int view, const char *top, const struct mask_spec *pins,
                       size_t count, struct error *err)
{
    if (view < 0 || move_mount(view, "", root->private_dir, pins_name(root), MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_set(err, errno, "pin what is in %s", top);
    /* Backwards, since a directory's pin hides what is in it. */
    for (size_t i = count; i-- > 0;) {
        AUTO_FD int point = resolve_open(view, pins[i].path + strlen(top));
        if (point < 0 || mount_empty(root, point) < 0)
            return explain_failure("pin", &pins[i], err);
    }
    /* The view has no masks, so an empty directory is mounted over it. */
    return mount_empty(root, view) < 0 ? error_set(err, errno, "cover the pins") : 0;
}

/* Widens TOP to hold PATH too. Not to "/": that view would have an unmasked /proc, and private_dir. */
static bool widen(char top[PATH_MAX], const char *path)
{
    char wider[PATH_MAX];
    snprintf(wider, sizeof wider, "%s", top);
    while (!path_within(path, wider))
        path_to_parent(wider);
    if (wider[1])
        top[strlen(wider)] = '\0';
    return wider[1] != '\0';
}

/* Pins share as few views as they can: to mount on a stack of them, the kernel climbs it each time. */
static int pin_all(const struct root *root, const struct jail_spec *spec, struct error *err)
{
    for (size_t first = 0, end; first < spec->pins.count; first = end) {
        char top[PATH_MAX];
        path_parent(top, spec->pins.items[first].path);
        for (end = first + 1; end < spec->pins.count && widen(top, spec->pins.items[end].path);)
            end++;
        AUTO_FD int directory = resolve_open(root->tree, top);
        AUTO_FD int view = directory < 0 ? -1 : tree_clone(directory, "", TREE_READ_ONLY);
        if (pin_in_view(root, view, top, &spec->pins.items[first], end - first, err) < 0)
            return -1;
    }
    return 0;
}

/* The host may have replaced the directories above PATH too. Their views must not copy every mask. */
static int pin_above(const struct root *root, const struct jail_spec *spec, const char *path,
                     struct error *err)
{
    char above[PATH_MAX], top[PATH_MAX];
    for (path_parent(above, path); above[1]; path_to_parent(above)) {
        struct mask_spec *pin = PATH_FIND(spec->pins, above);
        if (!pin)
            continue;
        AUTO_FD int directory = resolve_open(root->tree, path_parent(top, above));
        AUTO_FD int view = directory < 0 ? -1 : tree_clone_top(directory, TREE_READ_ONLY);
        if (pin_in_view(root, view, top, pin, 1, err) < 0)
            return -1;
    }
    return 0;
}

/* For the reason at attach_root_copy: the root's mount, which holds these two, has a child for each grant. */
static int give_empty_files_own_mounts(const struct root *root)
{
    static const char *const names[] = {PRIVATE_FILE, PRIVATE_DIRECTORY};
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FD int point = openat(root->private_dir, names[i], O_PATH | O_CLOEXEC);
        if (point < 0 || mount_empty(root, point) < 0)
            return -1;
    }
    return 0;
}

/*
 * To clone a file, the kernel walks every child of the mount that holds it, earlier masks too. So where
 * there are many, they are cloned from a copy of the root that has none. Only an attached one will do.
 */
static int attach_root_copy(const struct root *root)
{
    AUTO_FD int root_copy = tree_clone(root->tree, "", TREE_READ_ONLY);
    if (root_copy < 0 ||
        move_mount(root_copy, "", root->private_dir, PRIVATE_ROOT_COPY, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return -1;
    return fd_take(&root_copy);
}

static int mask_item(const struct root *root, const struct mask_spec *item, int root_copy)
{
    AUTO_FD int point = resolve_open(root->tree, item->path);
    if (point < 0) /* One that has just vanished is for mask_repair to watch. */
        return errno == ENOENT ? 0 : -1;
    AUTO_FD int source = root_copy < 0 || item->hides ? -1 : resolve_open(root_copy, item->path);
    struct stat here, there;
    bool same = source >= 0 && fstat(point, &here) == 0 && fstat(source, &there) == 0 &&
                here.st_dev == there.st_dev && here.st_ino == there.st_ino;
    return mask(root, item, point, same ? source : point);
}

int mask_all(const struct root *root, const struct jail_spec *spec, struct error *err)
{
    bool many = spec->masks.count > MANY_MASKS;
    AUTO_FD int root_copy = many ? attach_root_copy(root) : -1;
    if (many && (root_copy < 0 || give_empty_files_own_mounts(root) < 0))
        return error_set(err, errno, "copy the root");
    /* Pins first, or their view would get a copy of every mask. */
    if (pin_all(root, spec, err) < 0)
        return -1;
    for (size_t i = 0; i < spec->masks.count; i++)
        if (mask_item(root, &spec->masks.items[i], root_copy) < 0)
            return explain_failure("cover", &spec->masks.items[i], err);
    if (many && (fchdir(root_copy) < 0 || umount2(".", MNT_DETACH) < 0 || fchdir(root->tree) < 0))
        return error_set(err, errno, "detach the copy of the root");
    return 0;
}

int mask_each(const struct root *root, const struct mask_specs *masks, struct error *err)
{
    for (size_t i = 0; i < masks->count; i++)
        if (mask_item(root, &masks->items[i], -1) < 0)
            return explain_failure("cover", &masks->items[i], err);
    return 0;
}

bool mask_remove(int top, const char *path)
{
    char link[32];
    AUTO_FD int point = resolve_open(top, path);
    snprintf(link, sizeof link, "/proc/self/fd/%d", point);
    return point >= 0 && umount2(link, MNT_DETACH) == 0;
}

void mask_remove_pins(const struct root *root)
{
    while (mask_remove(root->private_dir, pins_name(root)))
        continue;
}

int mask_replace_pins(struct root *root, struct mask_specs *pins, struct error *err)
{
    struct root old = *root;
    size_t count = pins->count;
    pins->count = 0;
    for (size_t i = 0; i < count; i++) {
        AUTO_FD int point = resolve_open(root->tree, pins->items[i].path);
        if (point >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
            pins->items[pins->count++] = pins->items[i];
    }
    root->has_other_pins = !old.has_other_pins;
    if (pin_all(root, &(struct jail_spec){.pins = *pins}, err) < 0)
        return -1;
    mask_remove_pins(&old);
    return 0;
}

int mask_late(const struct root *root, int point, bool hides, struct error *err)
{
    struct stat status;
    if (fstat(point, &status) == 0 && S_ISLNK(status.st_mode))
        return 0;
    struct mask_spec item = {.hides = hides};
    if (mask(root, &item, point, point) == 0 || errno == ENOENT)
        return 0;
    return error_set(err, errno, "cover a file that the host has made during the call; run the call anew");
}

int mask_repair(const struct root *root, const struct jail_spec *spec, struct error *err)
{
    int absent = 0;
    for (size_t i = 0; i < spec->masks.count; i++) {
        const struct mask_spec *item = &spec->masks.items[i];
        if (path_within(item->path, "/proc"))
            continue;
        AUTO_FD int point = resolve_open(root->tree, item->path);
        struct statx status;
        bool found = point >= 0 && statx(point, "", AT_EMPTY_PATH, 0, &status) == 0;
        /* A name that opens, and then is not there, is one that review_mounts.c has made to look absent. */
        if (point >= 0 && !found && errno == ENOENT)
            continue;
        if (found && status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
            continue;
        if (found && mask(root, item, point, point) == 0) {
            if (pin_above(root, spec, item->path, err) < 0)
                return -1;
        } else if (errno == ENOENT) {
            absent++;
        } else {
            return error_set(err, errno,
                             "%s (%s) was replaced, and cannot be covered again; run the call anew",
                             item->path, item->key);
        }
    }
    return absent;
}
