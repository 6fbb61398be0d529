/* Renames to, from and between the copies, which the kernel refuses as they are mounts of their own. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "jail/review_mounts.h"
#include "review/copies.h"

/* In REVIEW_DIRECTORY: a file on its way into the tree. */
#define INCOMING "incoming"

static int fail(int code)
{
    errno = code;
    return -1;
}

static int show_if_top(struct review *review, struct rename_end end)
{
    return end.copy && strcmp(end.path, end.copy->path) == 0 ? copies_show(review, end.copy) : 0;
}

static int stat_end(const struct review *review, struct rename_end end, struct stat *out)
{
    return files_stat(end.copy ? review->tree : review->workdir, review_inner(review, end.path), out);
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

/* The old name goes only once its file is copied, and the new one changes only once the old has gone. */
static int move_in(struct review *review, struct rename_end from, struct rename_end to)
{
    struct error ignored;
    AUTO_FD int source = files_open_parent(review->workdir, review_inner(review, from.path));
    AUTO_FD int target = source < 0 ? -1 : open_in_tree(review, to);
    if (target < 0 || files_remove(review->directory, INCOMING, &ignored) < 0 ||
        copy_tree(&review->copier, source, path_name(from.path), review->directory, INCOMING, from.path) <
            0 ||
        review_mounts_ask(review->service, REVIEW_UNLINK, from.path, NULL) < 0)
        return -1;
    return renameat(review->directory, INCOMING, target, path_name(to.path));
}

static int move_out(struct review *review, struct rename_end from, struct rename_end to)
{
    AUTO_FD int source = open_in_tree(review, from);
    AUTO_FD int target = source < 0 ? -1 : copies_open_writable_parent(review, review->workdir, to.path);
    if (target < 0 ||
        (review_mounts_ask(review->service, REVIEW_UNLINK, to.path, NULL) < 0 && errno != ENOENT) ||
        copy_tree(&review->copier, source, path_name(from.path), target, path_name(to.path), from.path) < 0)
        return -1;
    return unlinkat(source, path_name(from.path), 0);
}

/* A directory gets EXDEV, on which mv(1) copies it file by file. */
static int move_across(struct review *review, struct rename_end from, struct rename_end to, unsigned flags)
{
    struct stat source, target;
    if (stat_end(review, from, &source) < 0)
        return -1;
    bool replaces = stat_end(review, to, &target) == 0;
    if (replaces && flags & RENAME_NOREPLACE)
        return fail(EEXIST);
    if (flags & RENAME_EXCHANGE || !(S_ISREG(source.st_mode) || S_ISLNK(source.st_mode)))
        return fail(EXDEV);
    if (replaces && S_ISDIR(target.st_mode))
        return fail(EISDIR);
    return to.copy ? move_in(review, from, to) : move_out(review, from, to);
}

int rename_across(struct review *review, struct rename_end from, struct rename_end to, unsigned flags)
{
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return fail(EINVAL);
    int status =
        from.copy && to.copy ? move_within(review, from, to, flags) : move_across(review, from, to, flags);
    return status < 0 || show_if_top(review, to) < 0 ? -1 : show_if_top(review, from);
}
