/* Lets git remove the record of a linked worktree that is gone. */
#include "sandbox/monitor/git_pruner.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/monitor/sweep.h"
#include "sandbox/plan/git_file.h"

static const char *const protected_names[] = {"commondir", "config.worktree", "gitdir"};

/* Whether PATH has a mask of its own, by a pattern for every worktree, and would be writable without it. */
static bool is_record_file(const struct plan *plan, const char *path)
{
    if (!strstr(path, "/worktrees/"))
        return false;
    const struct ruled_path *mask = plan_mask_at(plan, path);
    const struct mount *mount = plan_mount_at(plan, path);
    return mask && strcmp(mask->path, path) == 0 && !mask->rule->hides && mask->rule->pattern &&
           strstr(mask->rule->pattern, "worktrees/*/") && glob_match("**/worktrees/*/*", path) &&
           mount->kind == MOUNT_WRITE && !mount->staged;
}

bool git_pruner_is_needed(const struct plan *plan)
{
    for (size_t i = 0; i < plan->masks.count; i++)
        if (is_record_file(plan, plan->masks.items[i].path))
            return true;
    return false;
}

/* The masked gitdir file says where the worktree was. */
static bool is_gone(const struct git_pruner *pruner, struct arena *arena, const char *record)
{
    const char *pointer = path_join(arena, record, "gitdir");
    AUTO_FD int file = resolve_open(pruner->files->host_root, pointer);
    AUTO_BUFFER struct buffer text = {0};
    if (!is_record_file(pruner->files->plan, pointer) || file < 0 ||
        git_file_read(&text, file, PATH_MAX / 2) < 0)
        return false;
    const char *dot_git = arena_copy_n(arena, buffer_text(&text), strcspn(buffer_text(&text), "\r\n"));
    struct resolved found;
    resolve_path(
        &found, &(struct resolver){.root = pruner->files->host_root, .keep_last = true, .no_automount = true},
        path_join(arena, record, dot_git));
    return found.error == ENOENT;
}

/* From the supervisor's mount namespace, a name that is a mount point only in the jail's can be removed. */
static bool remove_on_host(const struct git_pruner *pruner, const char *path, int flags)
{
    char parent[PATH_MAX];
    AUTO_FD int directory = resolve_open(pruner->files->host_root, path_parent(parent, path));
    return directory >= 0 && unlinkat(directory, path_name(path), flags) == 0;
}

bool git_pruner_remove(struct git_pruner *pruner, const char *path)
{
    const struct plan *plan = pruner->files->plan;
    AUTO_ARENA struct arena arena = {0};
    char record[PATH_MAX];
    for (size_t i = 0; i < pruner->pruned.count; i++)
        if (strcmp(path, pruner->pruned.items[i]) == 0 ||
            strcmp(path, path_parent(record, pruner->pruned.items[i])) == 0)
            return remove_on_host(pruner, path, AT_REMOVEDIR);
    path_parent(record, path);
    if (!is_record_file(plan, path) || string_list_has(&pruner->pruned, record) ||
        !is_gone(pruner, &arena, record))
        return false;
    LIST_ADD(&pruner->arena, &pruner->pruned, arena_copy(&pruner->arena, record));
    bool removed = false;
    for (size_t i = 0; i < COUNT(protected_names); i++) {
        const char *file = path_join(&arena, record, protected_names[i]);
        if (is_record_file(plan, file) && remove_on_host(pruner, file, 0))
            removed |= strcmp(file, path) == 0;
    }
    return removed;
}

void git_pruner_sweep(struct git_pruner *pruner, struct violations *log)
{
    for (size_t i = 0; i < pruner->pruned.count; i++) {
        const char *record = pruner->pruned.items[i];
        struct stat status;
        if (lstat(record, &status) < 0 && errno == ENOENT)
            continue;
        sweep_log_write(
            log, record, "workdir.protect",
            "this worktree's record was pruned, and is there again: look before you run git with it");
    }
}
