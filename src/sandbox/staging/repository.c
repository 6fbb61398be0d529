/* What a change to a git repository needs. */
#include "sandbox/staging/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/staging/git_layout.h"

#define TEMPORARY_OBJECT "tmp_obj_tooljail" /* git gc removes such names */

enum {
    LOCK_WAIT_US = 2000 * 1000,
    LOCK_STEP_US = 5000
};

static bool is_refresh(const struct record *record, const struct swap *swap)
{
    const char *new = fingerprints_find(&record->fingerprints, swap->path);
    const char *old = fingerprint_is_index(new) ? fingerprints_find(&record->old_files, swap->path) : NULL;
    return old && strcmp(old, new) == 0;
}

static bool is_locked(const struct record *record, int workdir, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    const char *lock = arena_printf(&arena, "%s.lock", path);
    return files_exist(workdir, lock) && !record_has_path(record, lock);
}

int repository_drop_refreshes(const struct stage *stage, int workdir, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const struct record *record = &stage->record;
    for (size_t i = 0; i < record->swaps.count; i++) {
        struct file file = {.path = record->swaps.items[i].path};
        if (!is_refresh(record, &record->swaps.items[i]))
            continue;
        const char *text = NULL;
        if (files_stat(workdir, file.path, &file.status) == 0 && !is_locked(record, workdir, file.path))
            text = fingerprint_index(&arena, workdir, &file);
        if (text && strcmp(text, fingerprints_find(&record->old_files, file.path)) == 0)
            continue;
        if (unlinkat(stage->directory, stage_slot(&arena, SIDE_NEW, i) + 1, 0) < 0 && errno != ENOENT)
            return error_set(err, errno, "take %s out of the change", file.path + 1);
    }
    return 0;
}

void repository_skip_swaps(struct stage *stage, int workdir, bool is_commit)
{
    AUTO_ARENA struct arena arena = {0};
    struct record *record = &stage->record;
    bool prunes = false;
    /* `shallow` sorts after `objects`. It stays as the objects do, unless pruned ones come back. */
    for (size_t i = 0; i < record->swaps.count; i++) {
        struct swap *swap = &record->swaps.items[i];
        if (is_refresh(record, swap)) {
            swap->is_skipped =
                !is_commit || (!files_exist(stage->directory, stage_slot(&arena, SIDE_NEW, i)) &&
                               !files_exist(stage->directory, stage_slot(&arena, SIDE_OLD, i)));
        } else if (!is_commit) {
            enum git_role role = git_part_of(record, workdir, swap->path).role;
            prunes |= role == GIT_ROLE_OBJECTS && !swap->present[SIDE_NEW];
            swap->is_skipped =
                (role == GIT_ROLE_OBJECTS && swap->present[SIDE_OLD] != swap->present[SIDE_NEW]) ||
                (role == GIT_ROLE_SHALLOW && !(prunes && swap->present[SIDE_OLD]));
        }
    }
}

void repository_skip_refreshes(struct record *record)
{
    for (size_t i = 0; i < record->swaps.count; i++)
        record->swaps.items[i].is_skipped = is_refresh(record, &record->swaps.items[i]);
}

void repository_find_locked(struct string_list *out, struct record *record, int workdir)
{
    uint64_t deadline = clock_now_us() + LOCK_WAIT_US;
    for (size_t i = 0; i < record->swaps.count; i++) {
        const char *path = record->swaps.items[i].path;
        if (record->swaps.items[i].is_skipped || git_part_of(record, workdir, path).role != GIT_ROLE_NAMES)
            continue;
        bool is_held;
        while ((is_held = is_locked(record, workdir, path)) && clock_now_us() < deadline)
            usleep(LOCK_STEP_US);
        if (is_held)
            LIST_ADD(&record->arena, out, path);
    }
}

/* Through a temporary name, so that git never sees part of an object. */
static int add_object(int source, int parent, const char *name, const struct stat *status)
{
    if (unlinkat(parent, TEMPORARY_OBJECT, 0) < 0 && errno != ENOENT)
        return -1;
    AUTO_FD int copy = openat(parent, TEMPORARY_OBJECT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return -1;
    if (content_copy_bytes(source, copy, status->st_size) == 0 &&
        fchmod(copy, status->st_mode & ACCESSPERMS) == 0 && fsync(copy) == 0 &&
        renameat(parent, TEMPORARY_OBJECT, parent, name) == 0)
        return 0;
    int code = errno;
    unlinkat(parent, TEMPORARY_OBJECT, 0);
    return error_errno(code);
}

static int add_missing(const struct stage *stage, int workdir, const struct file *file, const char *path)
{
    char above[PATH_MAX];
    const char *name = path_name(path);
    /* git removes a directory of objects when it is empty. */
    AUTO_FD int outer = files_open_parent(workdir, path_parent(above, path));
    if (!files_exist(workdir, above) && mkdirat(outer, path_name(above), 0777) < 0 && errno != EEXIST)
        return -1;
    if (!S_ISREG(file->status.st_mode) || files_exist(workdir, path))
        return 0;
    AUTO_FD int parent = files_open_parent(workdir, path),
                slots = files_open_parent(stage->directory, file->path);
    if (linkat(slots, path_name(file->path), parent, name, 0) == 0 || errno == EEXIST)
        return 0;
    AUTO_FD int source = files_open(stage->directory, file->path, O_RDONLY);
    return source < 0 ? -1 : add_object(source, parent, name, &file->status);
}

int repository_add_objects(const struct stage *stage, int workdir, enum side to, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    bool has_added = false;
    for (size_t i = 0; i < stage->record.swaps.count; i++) {
        const struct swap *swap = &stage->record.swaps.items[i];
        if (!swap->is_skipped || is_refresh(&stage->record, swap))
            continue;
        const char *slot = stage_slot(&arena, to, i);
        struct file_list files = {0};
        if (files_list(&files, &arena, stage->directory, slot, err) < 0)
            return -1;
        for (size_t j = 0; j < files.count; j++) {
            const char *path = arena_printf(&arena, "%s%s", swap->path, files.items[j].path + strlen(slot));
            if (add_missing(stage, workdir, &files.items[j], path) < 0)
                return error_set(err, errno, "put back %s", path + 1);
            has_added = true;
        }
    }
    return has_added && syncfs(workdir) < 0 ? error_set(err, errno, "sync") : 0;
}
