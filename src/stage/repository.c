/* What a change to a git repository needs. See gitrepository-layout(5). */
#include "stage/repository.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "stage/objects.h"

#define TEMPORARY_OBJECT "tmp_obj_tooljail" /* git gc removes such names */

enum {
    LOCK_WAIT_US = 2000 * 1000,
    LOCK_STEP_US = 5000,
    LARGEST_PACKED_REFS = 256 << 20
};

enum role {
    ROLE_NONE,
    ROLE_OBJECTS,
    ROLE_SHALLOW, /* the commits whose parents the objects lack */
    ROLE_NAMES,   /* it names objects */
};

/* What a path is to the repository that it lies in. */
struct part {
    enum role role;
    char repository[PATH_MAX]; /* its git directory; "" for the workdir itself */
    const char *inner;         /* the rest of the path, after the slash */
};

static enum role role_of(const char *inner)
{
    static const struct {
        const char *pattern; /* or a directory above */
        enum role role;
    } roles[] = {
        {"objects/[0-9a-f][0-9a-f]", ROLE_OBJECTS},
        {"objects/pack/*-*.*", ROLE_OBJECTS},
        {"shallow", ROLE_SHALLOW},
        {"HEAD", ROLE_NAMES},
        {"index", ROLE_NAMES},
        {"logs", ROLE_NAMES},
        {"packed-refs", ROLE_NAMES},
        {"refs", ROLE_NAMES},
        {"worktrees/*/HEAD", ROLE_NAMES},
        {"worktrees/*/index", ROLE_NAMES},
        {"worktrees/*/logs", ROLE_NAMES},
        {"worktrees/*/refs", ROLE_NAMES},
    };
    if (strcmp(inner, "objects/pack") == 0)
        return ROLE_OBJECTS;
    if (strncmp(inner, "objects/pack/multi-pack-index", strlen("objects/pack/multi-pack-index")) == 0)
        return ROLE_NONE;
    if (fnmatch("worktrees", inner, 0) == 0 || fnmatch("worktrees/*", inner, FNM_PATHNAME) == 0)
        return ROLE_NAMES;
    for (size_t i = 0; i < COUNT(roles); i++)
        if (inner[0] == roles[i].pattern[0] &&
            fnmatch(roles[i].pattern, inner, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return roles[i].role;
    return ROLE_NONE;
}

static bool exists(int root, const char *path)
{
    struct stat status;
    return files_stat(root, path, &status) == 0;
}

static struct part part_of(const struct record *record, int workdir, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct part part = {0};
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        enum role role = role_of(slash + 1);
        if (role == ROLE_NONE)
            continue;
        snprintf(part.repository, sizeof part.repository, "%.*s", (int)(slash - path), path);
        const char *head = arena_printf(&arena, "%s/HEAD", part.repository);
        if (exists(workdir, arena_printf(&arena, "%s/objects", part.repository)) &&
            (exists(workdir, head) || record_has_path(record, head))) {
            part.role = role;
            part.inner = slash + 1;
            break;
        }
    }
    return part;
}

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
    return exists(workdir, lock) && !record_has_path(record, lock);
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
            swap->is_skipped = !is_commit || (!exists(stage->directory, stage_slot(&arena, SIDE_NEW, i)) &&
                                              !exists(stage->directory, stage_slot(&arena, SIDE_OLD, i)));
        } else if (!is_commit) {
            enum role role = part_of(record, workdir, swap->path).role;
            prunes |= role == ROLE_OBJECTS && !swap->present[SIDE_NEW];
            swap->is_skipped = (role == ROLE_OBJECTS && swap->present[SIDE_OLD] != swap->present[SIDE_NEW]) ||
                               (role == ROLE_SHALLOW && !(prunes && swap->present[SIDE_OLD]));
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
        if (record->swaps.items[i].is_skipped || part_of(record, workdir, path).role != ROLE_NAMES)
            continue;
        bool is_held;
        while ((is_held = is_locked(record, workdir, path)) && clock_now_us() < deadline)
            usleep(LOCK_STEP_US);
        if (is_held)
            LIST_ADD(&record->arena, out, path);
    }
}

/* git must never see a part of one. */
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
    errno = code;
    return -1;
}

static int add_missing(const struct stage *stage, int workdir, const struct file *file, const char *path)
{
    char above[PATH_MAX];
    const char *name = path_name(path);
    /* git removes a directory of objects when it is empty. */
    AUTO_FD int outer = files_open_parent(workdir, path_parent(above, path));
    if (!exists(workdir, above) && mkdirat(outer, path_name(above), 0777) < 0 && errno != EEXIST)
        return -1;
    if (!S_ISREG(file->status.st_mode) || exists(workdir, path))
        return 0;
    AUTO_FD int parent = files_open_parent(workdir, path),
                slots = files_open_parent(stage->directory, file->path);
    if (linkat(slots, path_name(file->path), parent, name, 0) == 0 || errno == EEXIST)
        return 0;
    AUTO_FD int source = files_open(stage->directory, file->path, O_RDONLY);
    return source < 0 ? -1 : add_object(source, parent, name, &file->status);
}

static int add_objects(const struct stage *stage, int workdir, enum side to, struct error *err)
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

/* Those that the files at TOP beneath ROOT name, if they were at the swap's path. */
static int read_named(struct object_ids *out, struct arena *arena, const struct part *part, int root,
                      const char *top, struct error *err)
{
    struct file_list files = {0};
    if (files_list(&files, arena, root, top, err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++) {
        const char *inner = arena_printf(arena, "%s%s", part->inner, files.items[i].path + strlen(top));
        if (role_of(inner) == ROLE_NAMES && objects_read_named(out, arena, root, &files.items[i], err) < 0)
            return error_context(err, "%s", inner);
    }
    return 0;
}

/* git prunes an object only with all that leads to it, so what the objects name in turn is there too. */
static int check_objects(const struct stage *stage, int workdir, enum side to, size_t index,
                         const struct part *part, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = stage->record.swaps.items[index].path;
    struct object_ids needed = {0}, known = {0};
    if (read_named(&needed, &arena, part, stage->directory, stage_slot(&arena, to, index), err) < 0 ||
        (needed.count && read_named(&known, &arena, part, workdir, path, err) < 0))
        return -1;
    objects_subtract(&needed, &known);
    AUTO_FD int objects = files_open(workdir, arena_printf(&arena, "%s/objects", part->repository), O_PATH);
    objects_keep_missing(&needed, objects);
    char hex[65];
    if (needed.count)
        return error_set(err, 0, "%s would name the object %s, which git has since pruned", path + 1,
                         objects_hex(hex, &needed.items[0]));
    return 0;
}

static bool read_text(struct buffer *out, int workdir, const char *path, size_t limit)
{
    AUTO_FD int fd = files_open(workdir, path, O_RDONLY);
    return fd >= 0 && buffer_read(out, fd, limit) == 0;
}

/* A branch with no commit yet has no log. If the change has the log, it knew of that HEAD. */
static int check_head(const struct record *record, int workdir, const struct part *part, const char *worktree,
                      struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0}, packed = {0};
    const char *head = arena_printf(&arena, "%s/HEAD", worktree),
               *log = arena_printf(&arena, "%s/logs/HEAD", worktree);
    if (record_has_path(record, head) || record_has_path(record, log) || !exists(workdir, log) ||
        !read_text(&text, workdir, head, PATH_MAX) || strncmp(buffer_text(&text), "ref: ", 5) != 0)
        return 0;
    const char *branch = arena_copy_n(&arena, text.data + 5, strcspn(text.data + 5, "\r\n"));
    if (!path_within(arena_printf(&arena, "/%s", branch), arena_printf(&arena, "/%s", part->inner)) ||
        !exists(workdir, arena_printf(&arena, "%s/%s", part->repository, branch)))
        return 0;
    const char *packed_refs = arena_printf(&arena, "%s/packed-refs", part->repository);
    read_text(&packed, workdir, packed_refs, LARGEST_PACKED_REFS);
    if (record_has_path(record, packed_refs) ||
        strstr(buffer_text(&packed), arena_printf(&arena, " %s\n", branch)))
        return 0;
    return error_set(err, 0, "it would remove %s, which %s has since been switched to", branch, head + 1);
}

static int check_heads(const struct record *record, int workdir, const struct part *part, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list names = {0};
    const char *worktrees = arena_printf(&arena, "%s/worktrees", part->repository);
    if (!path_within(arena_printf(&arena, "/%s", part->inner), "/refs/heads"))
        return 0;
    if (exists(workdir, worktrees) && files_names(&names, &arena, workdir, worktrees, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (check_head(record, workdir, part, path_join(&arena, worktrees, names.items[i]), err) < 0)
            return -1;
    return check_head(record, workdir, part, part->repository, err);
}

int repository_prepare(struct stage *stage, int workdir, enum side to, struct string_list *conflicts,
                       struct error *err)
{
    struct record *record = &stage->record;
    if (add_objects(stage, workdir, to, err) < 0)
        return -1;
    for (size_t i = 0; i < record->swaps.count; i++) {
        const struct swap *swap = &record->swaps.items[i];
        struct part part = part_of(record, workdir, swap->path);
        if (swap->is_skipped || part.role != ROLE_NAMES)
            continue;
        int status = swap->present[to] ? check_objects(stage, workdir, to, i, &part, err)
                                       : check_heads(record, workdir, &part, err);
        if (status < 0) {
            LIST_ADD(&record->arena, conflicts, swap->path);
            return -1;
        }
    }
    return 0;
}
