/* Routes git's trapped calls to git_writer.c, git_pruner.c and git_hider.c. */
#include "sandbox/monitor/git_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "sandbox/monitor/tracee.h"
#include "sandbox/plan/git_top.h"

unsigned git_watch_kinds(const struct plan *plan, const struct policy *policy)
{
    const struct git_plan *git = &plan->git;
    unsigned kinds = 0;
    if (git->configs.count)
        kinds |= 1U << CALL_RENAME | 1U << CALL_METADATA;
    if (git_pruner_is_needed(plan))
        kinds |= 1U << CALL_REMOVE;
    if (git->notices.count)
        kinds |= 1U << CALL_EXEC;
    for (size_t i = 0; i < git->hidden_files.count; i++) {
        kinds |= 1U << CALL_EXEC | 1U << CALL_OPEN | 1U << CALL_RENAME;
        if (!git->hidden_files.items[i].has_exclude)
            kinds |= 1U << CALL_STAT;
    }
    if (git->top && policy->audit.level == AUDIT_FULL)
        kinds |= 1U << CALL_STAT;
    return kinds;
}

void git_watch_start(struct git_watch *out, const struct classifier *files, int scratch,
                     struct notices *notices)
{
    *out = (struct git_watch){.files = files,
                              .notices = notices,
                              .writer = {.files = files, .scratch = scratch},
                              .pruner = {.files = files},
                              .hider = {.files = files, .notices = notices},
                              .started_in = -1,
                              .looked_above_in = -1};
}

static bool is_named(const struct access *access, const char *name)
{
    return strcmp(path_name(access->path), name) == 0;
}

static bool is_from_git(const struct trapped_call *trapped)
{
    char program[PATH_MAX];
    tracee_program(trapped->tid, program);
    return strcmp(path_name(program), "git") == 0;
}

static struct notify_reply handle_rename(struct git_watch *watch, const struct trapped_call *trapped)
{
    const struct access *accesses = trapped->decoded->accesses;
    if (trapped->decoded->access_count != 2 || (uint32_t)trapped_argument(trapped, trapped->call->flags) ||
        !(is_named(accesses, "config.lock") || is_named(accesses, "config.worktree.lock") ||
          (is_named(accesses, "index.lock") && watch->hider.marked)))
        return notify_not_mine;
    struct resolved ends[2];
    for (size_t i = 0; i < COUNT(ends); i++)
        ends[i] = lookup_file(watch->files, &accesses[i]);
    const char *from = ends[0].path, *to = ends[1].path;
    size_t length = strlen(to);
    if (strncmp(from, to, length) != 0 || strcmp(from + length, ".lock") != 0 ||
        plan_forbids(watch->files->plan, from, false))
        return notify_not_mine;
    struct error err;
    const char *rule = "workdir.hide";
    if (string_list_has(&watch->files->plan->git.configs, to)) {
        if (ends[0].error || !trapped_is_waiting(trapped))
            return notify_not_mine;
        if (git_writer_commit(&watch->writer, to, &err) == 0)
            return notify_return(0);
        error_append(&err, "make that change outside the jail");
        rule = "workdir.protect";
    } else if (git_hider_before_rename(&watch->hider, from, to, &err) == 0) {
        return notify_not_mine;
    }
    finding_set(trapped->finding, BOUNDARY_FILESYSTEM, "write", to, rule, err.message);
    return notify_logged(notify_return(-EPERM));
}

static struct notify_reply handle_chmod(const struct git_watch *watch, const struct trapped_call *trapped)
{
    const struct access *access = trapped->decoded->accesses;
    if (!trapped->call->mode || !is_named(access, "config") || !is_from_git(trapped))
        return notify_not_mine;
    struct resolved file = lookup_file(watch->files, access);
    mode_t mode = (mode_t)trapped_argument(trapped, trapped->call->mode);
    if (string_list_has(&watch->files->plan->git.configs, file.path) &&
        git_writer_probe_mode(&watch->writer, file.path, mode))
        return notify_return(0);
    return notify_not_mine;
}

static struct notify_reply handle_removal(struct git_watch *watch, const struct trapped_call *trapped)
{
    const struct access *access = trapped->decoded->accesses;
    if (!strstr(access->path, "/worktrees"))
        return notify_not_mine;
    struct resolved file = lookup_file(watch->files, access);
    if (!file.error && git_pruner_remove(&watch->pruner, file.path))
        return notify_return(0);
    return notify_not_mine;
}

/* git tests info/exclude with access(2) before it opens it. */
static struct notify_reply handle_read(struct git_watch *watch, const struct trapped_call *trapped)
{
    const struct access *access = trapped->decoded->accesses;
    bool may_matter = is_named(access, "index") || is_named(access, "exclude") ||
                      (access->lists && watch->hider.tracked) ||
                      (watch->hider.ignore_files.count && is_named(access, ".gitignore"));
    if (!watch->files->plan->git.hidden_files.count || !may_matter || !is_from_git(trapped))
        return notify_not_mine;
    struct resolved file = lookup_file(watch->files, access);
    if (trapped->call->kind == CALL_STAT) {
        if (strstr(trapped->call->name, "access") && file.error == ENOENT &&
            git_hider_has(&watch->hider, file.path))
            return notify_return(0);
        return notify_not_mine;
    }
    int fd = git_hider_open(&watch->hider, file.path, trapped->decoded->open_flags);
    return fd < 0 ? notify_not_mine : notify_return_fd(trapped, fd);
}

static void note_first_git_exec(struct git_watch *watch, const struct trapped_call *trapped)
{
    if (watch->started_in == trapped->listener || !is_named(trapped->decoded->accesses, "git"))
        return;
    watch->started_in = trapped->listener;
    git_hider_forget_notices(&watch->hider);
    notices_add_all(watch->notices, &watch->files->plan->git.notices);
    git_hider_explain(&watch->hider);
}

/* git stops its search at a file system boundary, so its last lookup is the workdir's own .git. */
static const char *lookup_above(struct arena *arena, const struct plan *plan,
                                const struct trapped_call *trapped)
{
    const struct access *access = trapped->decoded->accesses;
    if (strstr(access->path, "..") ||
        (!path_within(access->path, plan->workdir) && path_within(access->path, plan->git.top)))
        return access->path;
    if (is_named(access, ".git") && strcmp(access->path, path_join(arena, plan->workdir, ".git")) == 0 &&
        is_from_git(trapped) && faccessat(AT_FDCWD, access->path, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return path_join(arena, plan->git.top, ".git");
    return NULL;
}

/* A tool finds its project by searching each parent directory, and silently accepts ENOENT. */
static void note_lookup_above(struct git_watch *watch, const struct trapped_call *trapped)
{
    const struct plan *plan = watch->files->plan;
    AUTO_ARENA struct arena arena = {0};
    struct access access = trapped->decoded->accesses[0];
    if (!plan->git.top || watch->looked_above_in == trapped->listener)
        return;
    access.path = lookup_above(&arena, plan, trapped);
    access.lookup = NULL;
    if (!access.path)
        return;
    struct resolved inside = lookup_file(watch->files, &access);
    if (inside.error != ENOENT || !path_within(inside.path, plan->git.top) ||
        mount_is_grant(plan_mount_at(plan, inside.path)) || plan_hides(plan, inside.path) ||
        !classify_host_type(watch->files, inside.path, true))
        return;
    watch->looked_above_in = trapped->listener;
    git_top_add_notice(watch->notices, plan->git.top, inside.path);
}

struct notify_reply git_watch_handle(void *owner, const struct trapped_call *trapped)
{
    struct git_watch *watch = owner;
    const struct watched_call *call = trapped->call;
    const struct access *access = trapped->decoded->accesses;
    if (!trapped->decoded->access_count)
        return notify_not_mine;
    if (access->kind == ACCESS_READ || access->kind == ACCESS_EXEC)
        note_lookup_above(watch, trapped);
    if (call->kind == CALL_EXEC)
        note_first_git_exec(watch, trapped);
    if (call->kind == CALL_RENAME)
        return handle_rename(watch, trapped);
    if (call->kind == CALL_REMOVE)
        return handle_removal(watch, trapped);
    if (call->kind == CALL_METADATA)
        return handle_chmod(watch, trapped);
    if (call->kind == CALL_STAT || (call->kind == CALL_OPEN && access->kind == ACCESS_READ))
        return handle_read(watch, trapped);
    return notify_not_mine;
}

void git_watch_forget_call(struct git_watch *watch)
{
    watch->started_in = watch->looked_above_in = -1;
}

void git_watch_forget_plan(struct git_watch *watch)
{
    git_hider_forget_plan(&watch->hider);
    arena_free(&watch->pruner.arena);
    watch->pruner.pruned = (struct string_list){0};
    /* What is staged is still to be committed. Any other file that was written now gets a mask. */
    if (watch->files->plan->mode != WORKDIR_STAGED)
        git_writer_free(&watch->writer);
}

void git_watch_free(struct git_watch *watch)
{
    git_writer_free(&watch->writer);
    git_hider_free(&watch->hider);
    arena_free(&watch->pruner.arena);
}
