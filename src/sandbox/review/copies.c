/* Makes the private copies, and keeps what the jail shows in step with them. */
#include "sandbox/review/copies.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "sandbox/jail/services.h"
#include "sandbox/plan/review.h"

enum {
    MAX_COPIES = 256 /* each takes two mounts, and perhaps a descriptor */
};

const char *review_inner(const struct review *review, const char *path)
{
    return path + strlen(review->plan->workdir);
}

const char *review_absolute(struct review *review, const char *inner)
{
    return arena_printf(&review->arena, "%s%s", review->plan->workdir, inner);
}

struct copy *copies_find(const struct review *review, const char *path)
{
    for (size_t i = 0; i < review->copies.count; i++)
        if (path_within(path, review->copies.items[i]->path))
            return review->copies.items[i];
    return NULL;
}

int copies_open_writable_parent(const struct review *review, int root, const char *path)
{
    struct stat status;
    AUTO_FD int parent = files_open_parent(root, review_inner(review, path));
    if (parent < 0 || fstat(parent, &status) < 0)
        return -1;
    /* Any other supervisor has its tool's rights. */
    if (geteuid() != 0 || classify_root_may_write(&status))
        return fd_take(&parent);
    return error_errno(EACCES);
}

/* A staged call makes its placeholders in its own layer. */
static bool is_staged(const struct review *review)
{
    return review->plan->mode == WORKDIR_STAGED;
}

void copies_release_placeholder(const struct review *review, struct copy *copy)
{
    struct stat status;
    const char *name = path_name(copy->path);
    if (copy->placeholder < 0)
        return;
    AUTO_FD int parent = files_open_parent(is_staged(review) ? review->workdir : review->host,
                                           review_inner(review, copy->path));
    if (!is_staged(review))
        placeholder_release(&copy->placeholder, parent, name);
    else if (fstat(copy->placeholder, &status) == 0)
        unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
    fd_close(&copy->placeholder);
}

/* The mode of the name's mount point, or 0. If that is another call's placeholder, it is shared. */
static mode_t find_mount_point(const struct review *review, struct copy *copy)
{
    struct stat status;
    if (copy->placeholder >= 0 && fstat(copy->placeholder, &status) == 0 && status.st_nlink > 0)
        return status.st_mode;
    fd_close(&copy->placeholder);
    AUTO_FD int parent = files_open_parent(review->host, review_inner(review, copy->path));
    if (!is_staged(review))
        copy->placeholder = placeholder_share(parent, path_name(copy->path));
    return fstatat(parent, path_name(copy->path), &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode : 0;
}

static mode_t make_mount_point(const struct review *review, struct copy *copy, mode_t wanted)
{
    AUTO_FD int parent =
        copies_open_writable_parent(review, is_staged(review) ? review->workdir : review->host, copy->path);
    if (parent < 0)
        return 0;
    copy->placeholder = placeholder_make(parent, path_name(copy->path), S_ISDIR(wanted));
    if (copy->placeholder >= 0)
        return wanted;
    if (errno != EEXIST)
        return 0;
    return find_mount_point(review, copy);
}

static bool can_mount(mode_t mode, mode_t point)
{
    return mode && point && S_ISDIR(mode) == S_ISDIR(point);
}

/* Makes the jail show the name as the tree has it. Sets errno. */
static int show(struct review *review, struct copy *copy)
{
    struct stat status;
    mode_t mode =
        files_stat(review->tree, review_inner(review, copy->path), &status) == 0 ? status.st_mode : 0;
    mode_t point = find_mount_point(review, copy);
    if (copy->placeholder >= 0 && !can_mount(mode, point)) {
        copies_release_placeholder(review, copy);
        point = find_mount_point(review, copy);
    }
    copy->view = VIEW_ABSENT;
    if (mode && !point && !(point = make_mount_point(review, copy, mode)))
        return -1;
    copy->is_listed = point;
    if (!point)
        return 0;
    bool mounts = can_mount(mode, point);
    if (services_review_mount(review->service, mounts ? REVIEW_MOUNT_COPY : REVIEW_MAKE_ABSENT, copy->path,
                              NULL) < 0)
        return -1;
    if (mode)
        copy->view = mounts ? VIEW_MOUNTED : VIEW_EMULATED;
    if (copy->view == VIEW_EMULATED && review->traps.level != WATCH_STATS)
        tracer_mark_reads(review->tracer);
    return 0;
}

int copies_show_if_top(struct review *review, struct copy *copy, const char *path)
{
    if (!copy || strcmp(path, copy->path) != 0)
        return 0;
    return show(review, copy);
}

int copies_repair(struct review *review, struct copy *copy)
{
    struct stat status;
    AUTO_FD int shown = resolve_open(review->classifier->jail_root, copy->path);
    bool exists = shown >= 0 && fstat(shown, &status) == 0;
    bool is_right = copy->view == VIEW_MOUNTED ? exists && status.st_dev == review->device : !exists;
    if (is_right)
        return 0;
    return show(review, copy);
}

static bool is_masked(const void *plan, const char *path)
{
    const struct ruled_path *mask = plan_mask_at(plan, path);
    return mask && strcmp(mask->path, path) == 0;
}

static int open_tree_once(struct review *review, struct error *err)
{
    int fds[2];
    struct stat status;
    if (review->tree >= 0)
        return 0;
    if (services_review_mount(review->service, REVIEW_OPEN, "", fds) < 0)
        return error_set(err, errno, "make room in scratch space");
    AUTO_FD int read_only = fds[1];
    review->directory = fds[0];
    review->read_only_tree = files_open(read_only, "/" REVIEW_TREE, O_PATH);
    review->tree = files_open(review->directory, "/" REVIEW_TREE, O_PATH);
    if (review->tree < 0 || fstat(review->tree, &status) < 0)
        return error_set(err, errno, "open scratch space");
    review->device = status.st_dev;
    review->copier = (struct copier){.skips_mount = is_masked, .owner = review->plan};
    return 0;
}

/* Through the jail's mounts, so that what is hidden stays out. */
static int copy_original(struct review *review, const struct copy *copy, struct error *err)
{
    const char *inner = review_inner(review, copy->path), *name = path_name(inner);
    AUTO_FD int from = files_open_parent(review->workdir, inner),
                to = copy_make_parents(review->tree, inner, -1);
    if (from < 0 || to < 0)
        return error_set(err, errno, "open its directory");
    if (placeholder_is(from, name))
        return 0;
    if (copy_tree(&review->copier, from, name, to, name, copy->path) == 0 || errno == ENOENT)
        return 0;
    if (errno == EFBIG)
        return error_set(err, 0, "a call copies at most %d files and %d MiB", COPY_MAX_FILES,
                         COPY_MAX_BYTES >> 20);
    if (errno == EXDEV)
        return error_set(err, 0, "it has a mount beneath it");
    return error_set(err, errno, "copy it");
}

static int apply_held(struct review *review, const struct copy *copy, const struct held *held,
                      struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < held->stage.record.swaps.count; i++) {
        const char *inner = held->stage.record.swaps.items[i].path;
        const char *path = review_absolute(review, inner);
        if (held->fits[i] == HELD_FITS && path_within(path, copy->path) &&
            !plan_forbids_copied_tree(review->plan, path) &&
            copy_replace(&review->copier, held->stage.directory, held_source(&arena, held, i), review->tree,
                         inner, -1, err) < 0)
            return -1;
    }
    return 0;
}

static int make_copy(struct review *review, struct copy *copy, struct error *err)
{
    copy->host_state = copies_state(review, review->host, copy);
    if (open_tree_once(review, err) < 0 || copy_original(review, copy, err) < 0)
        return -1;
    for (size_t i = 0; i < review->held.count; i++)
        if (apply_held(review, copy, &review->held.items[i], err) < 0)
            return -1;
    if (files_list(&copy->original, &review->arena, review->tree, review_inner(review, copy->path), err) < 0)
        return -1;
    copy->own_state = copies_state(review, review->tree, copy);
    /* The tool's changes are detected by ctime, so the file clock must first pass that of the copies. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy->original.count)
        files_await_clock(now);
    if (show(review, copy) < 0)
        return error_set(err, errno, "mount the copy");
    return 0;
}

struct copy *copies_add(struct review *review, const char *name)
{
    struct error err;
    struct copy *copy = NULL;
    if (review->copies.count < MAX_COPIES) {
        copy = arena_alloc(&review->arena, sizeof *copy);
        *copy = (struct copy){.path = arena_copy(&review->arena, name), .placeholder = -1};
        LIST_ADD(&review->arena, &review->copies, copy);
        if (make_copy(review, copy, &err) == 0)
            return copy;
        copy->view = VIEW_MASKED;
    } else {
        error_format(&err, 0, "a call copies at most %d names", MAX_COPIES);
    }
    notices_printf(review->notices, "not_copied", name,
                   "%s is read-only, and as the host has it, since it could not be copied for review: %s",
                   name, err.message);
    return NULL;
}
