/* Picks git's calls out of the observer's, for the writer of its configuration and for hidden files. */
#include "sandbox/monitor/git_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/monitor/notify.h"
#include "sandbox/monitor/tracee.h"
#include "sandbox/plan/git_top.h"

/* One trapped call. */
struct trapped {
    int listener;
    const struct seccomp_notif *request;
    const struct watched_call *call;
    const struct decoded *decoded;
};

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
    for (size_t i = 0; i < git->hidings.count; i++) {
        kinds |= 1U << CALL_EXEC | 1U << CALL_OPEN | 1U << CALL_RENAME;
        if (!git->hidings.items[i].has_exclude)
            kinds |= 1U << CALL_LOOK;
    }
    if (git->top && policy->audit.level == AUDIT_FULL)
        kinds |= 1U << CALL_LOOK;
    return kinds;
}

void git_watch_start(struct git_watch *out, const struct classifier *files, int scratch,
                     struct notices *notices)
{
    *out = (struct git_watch){.files = files,
                              .notices = notices,
                              .writer = {.files = files, .scratch = scratch},
                              .pruner = {.files = files},
                              .hider = {.files = files, .notices = notices}};
}

static bool is_named(const struct access *access, const char *name)
{
    return strcmp(path_name(access->path), name) == 0;
}

static bool is_from_git(const struct trapped *trapped)
{
    char program[PATH_MAX];
    tracee_program((pid_t)trapped->request->pid, program);
    return strcmp(path_name(program), "git") == 0;
}

static enum git_watch_result succeed(const struct trapped *trapped)
{
    notify_answer(trapped->listener, trapped->request, 0);
    return GIT_WATCH_ANSWERED;
}

static enum git_watch_result commit_config(struct git_watch *watch, const struct trapped *trapped,
                                           const struct resolved ends[2], struct finding *finding)
{
    const struct plan *plan = watch->files->plan;
    const char *from = ends[0].path, *to = ends[1].path;
    size_t length = strlen(to);
    if (ends[0].error || strncmp(from, to, length) != 0 || strcmp(from + length, ".lock") != 0 ||
        plan_forbids(plan, from, false) || !notify_is_open(trapped->listener, trapped->request))
        return GIT_WATCH_PASSED;
    struct error err;
    if (git_writer_commit(&watch->writer, to, &err) == 0)
        return succeed(trapped);
    error_append(&err, "make that change outside the jail");
    finding_set(finding, BOUNDARY_FILESYSTEM, "write", to, "workdir.protect", err.message);
    return GIT_WATCH_REFUSED;
}

static enum git_watch_result take_rename(struct git_watch *watch, const struct trapped *trapped,
                                         struct finding *finding)
{
    const struct access *accesses = trapped->decoded->accesses;
    if (trapped->decoded->access_count != 2 ||
        (trapped->call->flags && (uint32_t)trapped->request->data.args[trapped->call->flags - 1]) ||
        !(is_named(accesses, "config.lock") || is_named(accesses, "config.worktree.lock") ||
          (is_named(accesses, "index.lock") && watch->hider.marked)))
        return GIT_WATCH_PASSED;
    struct resolved ends[2];
    for (size_t i = 0; i < COUNT(ends); i++)
        classify_resolve(&ends[i], watch->files, &accesses[i]);
    if (git_writer_owns(&watch->writer, ends[1].path))
        return commit_config(watch, trapped, ends, finding);
    struct error err;
    if (git_hider_before_rename(&watch->hider, ends[0].path, ends[1].path, &err) == 0)
        return GIT_WATCH_PASSED;
    finding_set(finding, BOUNDARY_FILESYSTEM, "write", ends[1].path, "workdir.hide", err.message);
    return GIT_WATCH_REFUSED;
}

static enum git_watch_result take_chmod(const struct git_watch *watch, const struct trapped *trapped)
{
    const struct access *access = trapped->decoded->accesses;
    if (!trapped->call->mode || !is_named(access, "config") || !is_from_git(trapped))
        return GIT_WATCH_PASSED;
    struct resolved file;
    classify_resolve(&file, watch->files, access);
    mode_t mode = (mode_t)trapped->request->data.args[trapped->call->mode - 1];
    if (git_writer_owns(&watch->writer, file.path) && git_writer_probe_mode(&watch->writer, file.path, mode))
        return succeed(trapped);
    return GIT_WATCH_PASSED;
}

static enum git_watch_result take_removal(struct git_watch *watch, const struct trapped *trapped)
{
    const struct access *access = trapped->decoded->accesses;
    if (!strstr(access->path, "/worktrees"))
        return GIT_WATCH_PASSED;
    struct resolved file;
    classify_resolve(&file, watch->files, access);
    if (!file.error && git_pruner_remove(&watch->pruner, file.path))
        return succeed(trapped);
    return GIT_WATCH_PASSED;
}

/* git asks access(2) for info/exclude before it opens it. */
static enum git_watch_result take_read(struct git_watch *watch, const struct trapped *trapped)
{
    const struct access *access = trapped->decoded->accesses;
    bool may_matter = is_named(access, "index") || is_named(access, "exclude") ||
                      (access->lists && watch->hider.tracked) ||
                      (watch->hider.ignore_files.count && is_named(access, ".gitignore"));
    if (!watch->files->plan->git.hidings.count || !may_matter || !is_from_git(trapped))
        return GIT_WATCH_PASSED;
    struct resolved file;
    classify_resolve(&file, watch->files, access);
    if (trapped->call->kind == CALL_LOOK) {
        if (strstr(trapped->call->name, "access") && file.error == ENOENT &&
            git_hider_has(&watch->hider, file.path))
            return succeed(trapped);
        return GIT_WATCH_PASSED;
    }
    AUTO_FD int fd = git_hider_open(&watch->hider, file.path, trapped->decoded->open_flags);
    if (fd < 0)
        return GIT_WATCH_PASSED;
    notify_answer_with_fd(trapped->listener, trapped->request, fd, trapped->decoded->open_flags & O_CLOEXEC);
    return GIT_WATCH_ANSWERED;
}

static void note_start(struct git_watch *watch, const struct access *access)
{
    if (watch->has_started || !is_named(access, "git"))
        return;
    watch->has_started = true;
    notices_add_all(watch->notices, &watch->files->plan->git.notices);
    git_hider_explain(&watch->hider);
}

/* git gives up where the file system changes, so its last look is for the workdir's own .git. */
static const char *sought_above(struct arena *arena, const struct plan *plan, const struct trapped *trapped)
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

/* A tool finds its project by looking in each directory above, and takes a miss for an answer. */
static void note_look_above(struct git_watch *watch, const struct trapped *trapped)
{
    const struct plan *plan = watch->files->plan;
    AUTO_ARENA struct arena arena = {0};
    struct access access = trapped->decoded->accesses[0];
    if (!plan->git.top || watch->has_looked_above)
        return;
    access.path = sought_above(&arena, plan, trapped);
    if (!access.path)
        return;
    struct resolved inside, outside;
    classify_resolve(&inside, watch->files, &access);
    if (inside.error != ENOENT || !path_within(inside.path, plan->git.top) ||
        mount_is_grant(plan_mount_at(plan, inside.path)) || plan_hides(plan, inside.path))
        return;
    resolve_path(&outside,
                 &(struct resolver){.root = watch->files->host_root, .keep_last = true, .no_automount = true},
                 inside.path);
    if (outside.error)
        return;
    watch->has_looked_above = true;
    git_top_say(watch->notices, plan->git.top, inside.path);
}

enum git_watch_result git_watch_take(struct git_watch *watch, int listener,
                                     const struct seccomp_notif *request, const struct watched_call *call,
                                     const struct decoded *decoded, struct finding *finding)
{
    struct trapped trapped = {listener, request, call, decoded};
    const struct access *access = decoded->accesses;
    if (!decoded->access_count)
        return GIT_WATCH_PASSED;
    if (access->kind == ACCESS_READ || access->kind == ACCESS_EXEC)
        note_look_above(watch, &trapped);
    if (call->kind == CALL_EXEC)
        note_start(watch, access);
    if (call->kind == CALL_RENAME)
        return take_rename(watch, &trapped, finding);
    if (call->kind == CALL_REMOVE)
        return take_removal(watch, &trapped);
    if (call->kind == CALL_METADATA)
        return take_chmod(watch, &trapped);
    if (call->kind == CALL_LOOK || (call->kind == CALL_OPEN && access->kind == ACCESS_READ))
        return take_read(watch, &trapped);
    return GIT_WATCH_PASSED;
}

void git_watch_free(struct git_watch *watch)
{
    git_writer_free(&watch->writer);
    git_hider_free(&watch->hider);
    arena_free(&watch->pruner.arena);
}
