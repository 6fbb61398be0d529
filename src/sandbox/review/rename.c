/* Renames to, from and between the copies, which the kernel refuses as they are mounts of their own. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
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

static int fail(int code)
{
    errno = code;
    return -1;
}

static int show_if_top(struct review *review, struct rename_end end)
{
    return end.copy && strcmp(end.path, end.copy->path) == 0 ? copies_show(review, end.copy) : 0;
}

static int root_of(const struct review *review, struct rename_end end)
{
    return end.copy ? review->tree : review->workdir;
}

static int stat_end(const struct review *review, struct rename_end end, struct stat *out)
{
    return files_stat(root_of(review, end), review_inner(review, end.path), out);
}

static int open_in_tree(const struct review *review, struct rename_end end)
{
    return files_open_parent(review->tree, review_inner(review, end.path));
}

static int move_within(const struct review *review, struct rename_end from, struct rename_end to,
                       unsigned flags)
{
    AUTO_FD int source = open_in_tree(review, from);
    AUTO_FD int target = source < 0 ? -1 : open_in_tree(review, to);
    return target < 0 ? -1 : renameat2(source, path_name(from.path), target, path_name(to.path), flags);
}

static int unlink_plain(const struct review *review, const char *path)
{
    return review_mounts_ask(review->service, REVIEW_UNLINK, path, NULL);
}

/* The old name goes only once the new one has its file, so a failure part way loses nothing. */
static int move_in(struct review *review, struct rename_end from, struct rename_end to,
                   const struct file_list *files)
{
    struct error ignored;
    AUTO_FD int source = copies_open_writable_parent(review, review->workdir, from.path);
    AUTO_FD int target = source < 0 ? -1 : open_in_tree(review, to);
    if (target < 0 || faccessat(source, ".", W_OK, 0) < 0 ||
        files_remove(review->directory, INCOMING, &ignored) < 0 ||
        copy_tree(&review->copier, source, path_name(from.path), review->directory, INCOMING, from.path) <
            0 ||
        renameat(review->directory, INCOMING, target, path_name(to.path)) < 0 || show_if_top(review, to) < 0)
        return -1;
    for (size_t i = files->count; i-- > 0;) {
        AUTO_ARENA struct arena arena = {0};
        if (unlink_plain(review, arena_printf(&arena, "%s%s", review->plan->workdir, files->items[i].path)) <
            0)
            return -1;
    }
    return 0;
}

static int move_out(struct review *review, struct rename_end from, struct rename_end to)
{
    struct error err;
    AUTO_FD int source = open_in_tree(review, from);
    AUTO_FD int target = source < 0 ? -1 : copies_open_writable_parent(review, review->workdir, to.path);
    if (target < 0 || (unlink_plain(review, to.path) < 0 && errno != ENOENT) ||
        copy_tree(&review->copier, source, path_name(from.path), target, path_name(to.path), from.path) < 0)
        return -1;
    return files_remove(source, path_name(from.path), &err) < 0 ? fail(err.code) : show_if_top(review, from);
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

/* What cannot be copied gets EXDEV, as between any two mounts. */
static int move_across(struct review *review, struct rename_end from, struct rename_end to, unsigned flags)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {.deadline_us = clock_now_us() + LISTING_TIMEOUT_US};
    struct stat source, target;
    struct error ignored;
    if (stat_end(review, from, &source) < 0)
        return -1;
    bool replaces = stat_end(review, to, &target) == 0;
    if (replaces && flags & RENAME_NOREPLACE)
        return fail(EEXIST);
    if (flags & RENAME_EXCHANGE ||
        files_list(&files, &arena, root_of(review, from), review_inner(review, from.path), &ignored) < 0 ||
        !can_copy(review, &files))
        return fail(EXDEV);
    if (replaces && S_ISDIR(source.st_mode) != S_ISDIR(target.st_mode))
        return fail(S_ISDIR(target.st_mode) ? EISDIR : ENOTDIR);
    return to.copy ? move_in(review, from, to, &files) : move_out(review, from, to);
}

int rename_across(struct review *review, struct rename_end from, struct rename_end to, unsigned flags)
{
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return fail(EINVAL);
    if (!from.copy || !to.copy)
        return move_across(review, from, to, flags);
    if (move_within(review, from, to, flags) < 0 || show_if_top(review, to) < 0)
        return -1;
    return show_if_top(review, from);
}
