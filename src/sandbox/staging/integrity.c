/* Whether files that belong together would be consistent with one side of a change in place. */
#include "sandbox/staging/integrity.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/staging/git_layout.h"
#include "sandbox/staging/objects.h"

enum {
    LARGEST_REFS = 256 << 20, /* packed-refs, or a reflog */
    MAX_REPOSITORIES = 1000,
    MAX_WORKTREES = 1000
};

struct check {
    struct arena arena;
    struct record *record;
    struct preview now, after;
    bool is_commit;
    uint64_t bytes_read;
    const char *cause; /* of the failure: a path */
};

/* A commit accepts what the tool did, however broken, unless the host has changed PATH since it began. */
static bool host_may_have_changed(const struct check *check, const char *path)
{
    struct stat status;
    return !check->is_commit || (files_stat(check->now.workdir, path, &status) == 0 &&
                                 !clock_later(check->record->began, status.st_ctim));
}

static bool starts_with(const struct check *check, const char *path, const char *magic)
{
    char start[4];
    AUTO_FD int fd = preview_open(&check->now, path, O_RDONLY);
    return fd >= 0 && pread(fd, start, strlen(magic), 0) == (ssize_t)strlen(magic) &&
           memcmp(start, magic, strlen(magic)) == 0;
}

/* SQLite would apply the pages of the WAL or the rollback journal to whichever file then has the name. */
static int check_database(struct check *check, const struct swap *swap, struct error *err)
{
    static const struct {
        const char *suffix, *magic;
    } logs[] = {{"-wal", "\x37\x7f\x06"}, {"-journal", "\xd9\xd5\x05\xf9"}};
    for (size_t i = 0; i < COUNT(logs) && swap->present[!check->after.side]; i++) {
        char log[PATH_MAX + 16];
        snprintf(log, sizeof log, "%s%s", swap->path, logs[i].suffix);
        if (!starts_with(check, log, logs[i].magic) || record_has_path(check->record, log) ||
            (!swap->present[check->after.side] && !host_may_have_changed(check, log)))
            continue;
        check->cause = swap->path;
        return error_set(err, 0,
                         "%s is the log of the database that is there now, and would spoil another; "
                         "open and close that database once",
                         log + 1);
    }
    return 0;
}

/* Adds the objects named by the files at TOP beneath ROOT, taking TOP for INNER of a git directory. */
static int read_named(struct object_ids *out, struct check *check, const char *inner, int root,
                      const char *top, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct file_list files = {0};
    if (files_list(&files, &arena, root, top, err) < 0)
        return -1;
    out->bytes_read = check->bytes_read;
    for (size_t i = 0; i < files.count; i++) {
        const char *name = arena_printf(&arena, "%s%s", inner, files.items[i].path + strlen(top));
        if (git_role_of(name) == GIT_ROLE_NAMES &&
            objects_read_named(out, &check->arena, root, &files.items[i], err) < 0)
            return error_context(err, "%s", name);
    }
    check->bytes_read = out->bytes_read;
    return 0;
}

/* Whether git may have removed objects: that changes the directory that they were in, or the one above. */
static bool may_have_pruned(struct check *check, const char *objects)
{
    struct string_list directories = {0};
    preview_list(&directories, &check->arena, &check->now, objects);
    bool has_changed = host_may_have_changed(check, objects);
    for (size_t i = 0; i < directories.count && !has_changed; i++)
        has_changed = host_may_have_changed(check, directories.items[i]);
    return has_changed;
}

/* git prunes an object only with all that leads to it, so what the objects name in turn is there too. */
static int check_arriving_names(struct check *check, const char *repository, struct error *err)
{
    const char *objects = arena_printf(&check->arena, "%s/objects", repository);
    if (!may_have_pruned(check, objects))
        return 0;
    for (size_t i = 0; i < check->record->swaps.count; i++) {
        const struct swap *swap = &check->record->swaps.items[i];
        if (swap->is_skipped || !swap->present[check->after.side] ||
            (*repository && !path_within(swap->path, repository)))
            continue;
        const char *inner = swap->path + strlen(repository) + 1;
        struct object_ids needed = {0}, known = {0};
        check->cause = swap->path;
        if (git_role_of(inner) != GIT_ROLE_NAMES)
            continue;
        if (read_named(&needed, check, inner, check->after.stage->directory,
                       stage_slot(&check->arena, check->after.side, i), err) < 0 ||
            (needed.count && read_named(&known, check, inner, check->now.workdir, swap->path, err) < 0))
            return -1;
        objects_subtract(&needed, &known);
        if (needed.count)
            objects_keep_missing(&needed, &check->after, objects);
        char hex[65];
        if (needed.count)
            return error_set(err, 0, "%s would name the object %s, which git has since pruned",
                             swap->path + 1, objects_hex(hex, &needed.items[0]));
    }
    return 0;
}

/* The change removes objects, as `git gc` does. The host may have come to need one. */
static int check_hosts_names(struct check *check, const char *repository, struct error *err)
{
    static const char *const tops[] = {"HEAD", "index", "logs", "packed-refs", "refs", "worktrees"};
    const char *objects = arena_printf(&check->arena, "%s/objects", repository);
    struct file_list files = {0};
    for (size_t i = 0; i < COUNT(tops); i++)
        if (files_list(&files, &check->arena, check->now.workdir,
                       arena_printf(&check->arena, "%s/%s", repository, tops[i]), err) < 0)
            return -1;
    for (size_t i = 0; i < files.count; i++) {
        const char *path = check->cause = files.items[i].path;
        struct object_ids needed = {0};
        if (!S_ISREG(files.items[i].status.st_mode) || record_has_path(check->record, path) ||
            !host_may_have_changed(check, path))
            continue;
        if (read_named(&needed, check, path + strlen(repository) + 1, check->now.workdir, path, err) < 0)
            return -1;
        objects_keep_missing(&needed, &check->after, objects);
        char hex[65];
        if (needed.count)
            return error_set(err, 0, "it would prune the object %s, which %s has since come to name",
                             objects_hex(hex, &needed.items[0]), path + 1);
    }
    return 0;
}

/* The branch that the file HEAD names, or NULL. */
static const char *branch_of(struct check *check, const struct preview *preview, const char *head)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!preview_read(&text, preview, head, PATH_MAX) ||
        strncmp(buffer_text(&text), "ref: refs/heads/", strlen("ref: refs/heads/")) != 0)
        return NULL;
    const char *name = text.data + strlen("ref: refs/heads/");
    return arena_copy_n(&check->arena, name, strcspn(name, "\r\n"));
}

/* Counts against the bound on all that is read. */
static void read_refs(struct buffer *out, struct check *check, const struct preview *preview,
                      const char *path)
{
    if (check->bytes_read < OBJECTS_READ_MAX)
        preview_read(out, preview, path, LARGEST_REFS);
    check->bytes_read += out->length;
}

static bool has_branch(struct check *check, const struct preview *preview, const char *repository,
                       const char *branch)
{
    AUTO_BUFFER struct buffer packed = {0};
    if (preview_has(preview, arena_printf(&check->arena, "%s/refs/heads/%s", repository, branch)))
        return true;
    read_refs(&packed, check, preview, arena_printf(&check->arena, "%s/packed-refs", repository));
    return strstr(buffer_text(&packed), arena_printf(&check->arena, " refs/heads/%s\n", branch));
}

/*
 * Whether BRANCH had commits when the change took HEAD to it, or away from it. git logs a switch to a branch
 * only then, and a switch from one without has no old id.
 */
static bool had_commits(struct check *check, const char *log, const char *branch)
{
    AUTO_BUFFER struct buffer now = {0}, after = {0};
    read_refs(&now, check, &check->now, log);
    read_refs(&after, check, &check->after, log);
    if (check->after.side == SIDE_NEW) {
        const char *end = arena_printf(&check->arena, " to %s\n", branch);
        return after.length > now.length && after.length >= strlen(end) &&
               strcmp(after.data + after.length - strlen(end), end) == 0;
    }
    const char *added = now.length > after.length ? now.data + after.length : "";
    return *added && strspn(added, "0") < strcspn(added, " ");
}

/* A HEAD that names a branch which is not there makes git take the repository for a new one. */
static int check_head(struct check *check, const char *repository, const char *worktree, struct error *err)
{
    const char *head = check->cause = arena_printf(&check->arena, "%s/HEAD", worktree);
    const char *log = arena_printf(&check->arena, "%s/logs/HEAD", worktree);
    const char *branch = branch_of(check, &check->after, head);
    if (!branch || has_branch(check, &check->after, repository, branch))
        return 0;
    bool moves_head = record_has_path(check->record, head);
    if (!has_branch(check, &check->now, repository, branch)) {
        if (moves_head && had_commits(check, log, branch))
            return error_set(err, 0, "%s would name the branch %s, which has since been deleted", head + 1,
                             branch);
        return 0;
    }
    /* A branch with no commit yet has no log. If the change has HEAD or its log, it knew where that was. */
    if (moves_head || record_has_path(check->record, log) || !preview_has(&check->now, log))
        return 0;
    return error_set(err, 0, "it would remove the branch %s, which %s has since been switched to", branch,
                     head + 1);
}

static int check_repository(struct check *check, const char *repository, bool loses_objects,
                            struct error *err)
{
    struct string_list worktrees = {0};
    preview_list(&worktrees, &check->arena, &check->now,
                 arena_printf(&check->arena, "%s/worktrees", repository));
    for (size_t i = 0; i < worktrees.count && i < MAX_WORKTREES; i++)
        if (check_head(check, repository, worktrees.items[i], err) < 0)
            return -1;
    if (check_head(check, repository, repository, err) < 0)
        return -1;
    /* An `objects` that is a symbolic link is not followed. */
    AUTO_FD int objects = preview_open(&check->after, arena_printf(&check->arena, "%s/objects", repository),
                                       O_RDONLY | O_DIRECTORY);
    if (objects < 0)
        return 0;
    if (check_arriving_names(check, repository, err) < 0)
        return -1;
    return loses_objects ? check_hosts_names(check, repository, err) : 0;
}

static int check_all(struct check *check, struct error *err)
{
    struct string_list touched = {0}, pruned = {0};
    for (size_t i = 0; i < check->record->swaps.count; i++) {
        const struct swap *swap = &check->record->swaps.items[i];
        if (swap->is_skipped)
            continue;
        if (check_database(check, swap, err) < 0)
            return -1;
        struct git_part part = git_part_of(check->record, check->now.workdir, swap->path);
        bool prunes = part.role == GIT_ROLE_OBJECTS && !swap->present[check->after.side];
        if (part.role != GIT_ROLE_NAMES && !prunes)
            continue;
        check->cause = swap->path;
        if (!string_list_has(&touched, part.repository))
            LIST_ADD(&check->arena, &touched, arena_copy(&check->arena, part.repository));
        if (prunes && !string_list_has(&pruned, part.repository))
            LIST_ADD(&check->arena, &pruned, arena_copy(&check->arena, part.repository));
        if (touched.count > MAX_REPOSITORIES)
            return error_set(err, 0,
                             "it changes over %d repositories, too many to check; use fewer in one call",
                             MAX_REPOSITORIES);
    }
    for (size_t i = 0; i < touched.count; i++)
        if (check_repository(check, touched.items[i], string_list_has(&pruned, touched.items[i]), err) < 0)
            return -1;
    return 0;
}

int integrity_check(struct stage *stage, int workdir, enum side to, struct string_list *conflicts,
                    struct error *err)
{
    struct record *record = &stage->record;
    struct check check = {.record = record,
                          .now = {.workdir = workdir},
                          .after = {workdir, stage, to},
                          .is_commit = to == SIDE_NEW && !record->was_undone};
    int status = check_all(&check, err);
    if (status < 0)
        LIST_ADD(&record->arena, conflicts, arena_copy(&record->arena, check.cause));
    arena_free(&check.arena);
    return status;
}
