/* Tells cheaply whether the files that a plan was made from have changed. */
#include "sandbox/plan/stamps.h"

#include <fcntl.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/member.h"
#include "lib/base/path.h"

enum {
    COARSEST_SECONDS = 3 /* the tick of a file system whose times have no fraction */
};

void stamps_want(struct stamps *stamps, const char *path)
{
    /* The times in these two say nothing. */
    if (stamps && !json_object_get(stamps->wanted, path) && !path_within(path, "/proc") &&
        !path_within(path, "/sys"))
        member_put(&stamps->wanted, path, json_true());
}

void stamps_want_name(struct stamps *stamps, const char *path)
{
    char parent[PATH_MAX];
    if (stamps)
        stamps_want(stamps, path_parent(parent, path));
}

static int look_at(const char *path, struct stat *status)
{
    return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT);
}

void stamps_take(struct stamps *stamps, struct arena *arena, struct timespec began)
{
    for (void *at = json_object_iter(stamps->wanted); at; at = json_object_iter_next(stamps->wanted, at)) {
        char path[PATH_MAX];
        struct stat status = {0};
        snprintf(path, sizeof path, "%s", json_object_iter_key(at));
        /* What is absent can only appear by a change to the first directory above it that exists. */
        while (look_at(path, &status) < 0 && path_to_parent(path))
            continue;
        LIST_ADD(arena, &stamps->list,
                 (struct stamp){arena_copy(arena, path), status.st_dev, status.st_ino, status.st_ctim});
        struct timespec latest = status.st_ctim;
        if (!latest.tv_nsec)
            latest.tv_sec += COARSEST_SECONDS;
        /* It may have changed after it was read, or change again within the same tick. */
        stamps->is_unsure |= !clock_later(began, latest);
    }
    json_decref(stamps->wanted);
    stamps->wanted = NULL;
    if (stamps->list.count)
        stamps->list.count = path_sort_unique(stamps->list.items, stamps->list.count, sizeof(struct stamp));
}

bool stamps_hold(const struct stamps *stamps)
{
    for (size_t i = 0; i < stamps->list.count && !stamps->is_unsure; i++) {
        const struct stamp *stamp = &stamps->list.items[i];
        struct stat status;
        if (look_at(stamp->path, &status) < 0 || status.st_dev != stamp->device ||
            status.st_ino != stamp->inode || status.st_ctim.tv_sec != stamp->changed.tv_sec ||
            status.st_ctim.tv_nsec != stamp->changed.tv_nsec)
            return false;
    }
    return !stamps->is_unsure;
}
