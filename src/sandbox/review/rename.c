/* Renames to, from and between the copies, which the kernel refuses as they are mounts of their own. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/jail/services.h"
#include "sandbox/review/copies.h"

/* In REVIEW_DIRECTORY: a file on its way into the tree. */
#define INCOMING "incoming"

enum {
    LISTING_TIMEOUT_US = 5000000
};

static int root_of(const struct review *review, struct rename_end end)
{
    return end.copy ? review->tree : review->workdir;
}

static int open_parent(const struct review *review, struct rename_end end)
{
    if (!end.copy)
        return copies_open_writable_parent(review, review->workdir, end.path);
    return files_open_parent(review->tree, review_inner(review, end.path));
}

/* The old name goes only once the new one has its file, so a failure part way loses nothing. */
static int move_in(struct review *review, struct rename_end from, struct rename_end to, int source,
                   int target, const struct file_list *files)
{
    if (faccessat(source, ".", W_OK, 0) < 0 || files_remove(review->directory, INCOMING, ERROR_IGNORED) < 0 ||
        copy_tree(&review->copier, source, path_name(from.path), review->directory, INCOMING, from.path) <
            0 ||
        renameat(review->directory, INCOMING, target, path_name(to.path)) < 0 ||
        copies_show_if_top(review, to.copy, to.path) < 0)
        return -1;
    for (size_t i = files->count; i-- > 0;) {
        AUTO_ARENA struct arena arena = {0};
        const char *path = arena_printf(&arena, "%s%s", review->plan->workdir, files->items[i].path);
        if (services_review_mount(review->service, REVIEW_UNLINK, path, NULL) < 0)
            return -1;
    }
    return 0;
}

static int move_out(struct review *review, struct rename_end from, struct rename_end to, int source,
                    int target)
{
    struct error err;
    if ((services_review_mount(review->service, REVIEW_UNLINK, to.path, NULL) < 0 && errno != ENOENT) ||
        copy_tree(&review->copier, source, path_name(from.path), target, path_name(to.path), from.path) < 0)
        return -1;
    if (files_remove(source, path_name(from.path), &err) < 0)
        return error_errno(err.code);
    return copies_show_if_top(review, from.copy, from.path);
}

/* Whether a copy would have all of FILES, within the bounds. */
static bool can_copy(const struct review *review, const struct file_list *files)
{
    uint64_t bytes = review->copier.bytes;
    for (size_t i = 0; i < files->count; i++) {
        const struct stat *status = &files->items[i].status;
        if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode) && !S_ISLNK(status->st_mode))
            return false;
        bytes += (uint64_t)status->st_size;
        if (bytes > COPY_MAX_BYTES)
            return false;
    }
    return review->copier.files + files->count <= COPY_MAX_FILES;
}

/* For a rename that needs a copy. What cannot be copied gets EXDEV, as between any two mounts. */
static int list_source(struct file_list *files, struct arena *arena, const struct review *review,
                       struct rename_end from, struct rename_end to, unsigned flags)
{
    struct stat source, target;
    if (files_stat(root_of(review, from), review_inner(review, from.path), &source) < 0)
        return -1;
    bool replaces = files_stat(root_of(review, to), review_inner(review, to.path), &target) == 0;
    if (replaces && flags & RENAME_NOREPLACE)
        return error_errno(EEXIST);
    if (flags & RENAME_EXCHANGE ||
        files_list(files, arena, root_of(review, from), review_inner(review, from.path), ERROR_IGNORED) < 0 ||
        !can_copy(review, files))
        return error_errno(EXDEV);
    if (replaces && S_ISDIR(source.st_mode) != S_ISDIR(target.st_mode))
        return error_errno(S_ISDIR(target.st_mode) ? EISDIR : ENOTDIR);
    return 0;
}

int rename_across(struct review *review, struct rename_end from, struct rename_end to, unsigned flags)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {.deadline_us = clock_now_us() + LISTING_TIMEOUT_US};
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return error_errno(EINVAL);
    if ((!from.copy || !to.copy) && list_source(&files, &arena, review, from, to, flags) < 0)
        return -1;
    AUTO_FD int source = open_parent(review, from);
    if (source < 0)
        return -1;
    AUTO_FD int target = open_parent(review, to);
    if (target < 0)
        return -1;
    if (!from.copy)
        return move_in(review, from, to, source, target, &files);
    if (!to.copy)
        return move_out(review, from, to, source, target);
    if (renameat2(source, path_name(from.path), target, path_name(to.path), flags) < 0 ||
        copies_show_if_top(review, to.copy, to.path) < 0)
        return -1;
    return copies_show_if_top(review, from.copy, from.path);
}
