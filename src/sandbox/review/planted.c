/* Finds what a dead tool has left for the host to run, and moves it aside. */
#include "sandbox/review/planted.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "lib/base/resolve.h"
#include "sandbox/monitor/sweep.h"
#include "sandbox/plan/review.h"
#include "sandbox/staging/dac_override.h"

enum {
    MOST_PASSES = 64,
    MOST_SAVED = 256 << 20, /* bytes; what is beyond that counts as new */
};

/* One scan of the whole workdir. */
struct planted_pass {
    struct planted *planted;
    const struct planted_search *search;
    struct git_triggers triggers;
    size_t scanned;    /* how many of the triggers were found without the observer's help */
    bool is_owner;     /* see dac_override_acquire */
    bool needs_owner;  /* to scan, or to take out */
    bool needs_rescan; /* what was taken out may have named other files, or shadowed them */
    struct error *err;
    struct listings *listings;
    struct trigger_files *accepted,
        *accepted_deep; /* for planted_check: the next `before` and `first_touched` */
};

static bool is_guarded(const struct plan *plan, const struct git_trigger *trigger)
{
    bool is_hook = trigger->kind == GIT_TRIGGER_HOOK || trigger->kind == GIT_TRIGGER_HOOKS;
    return (is_hook ? plan->git.protects_hooks : plan->git.protects_settings) &&
           git_root_of(&plan->git, trigger->path);
}

static void save_triggers(struct trigger_files *files, const struct planted *planted,
                          const struct git_trigger_list *list)
{
    struct host host = planted->host;
    host.arena = files->arena;
    for (size_t i = 0; i < list->count; i++)
        if (is_guarded(planted->plan, &list->items[i]) && files->bytes < MOST_SAVED)
            trigger_files_add(files, trigger_file_read(&host, &list->items[i]));
}

int planted_begin(struct planted *out, struct plan *plan, int host_root, struct error *err)
{
    if (plan->mode != WORKDIR_WRITE && plan->mode != WORKDIR_STAGED)
        return 0;
    *out = (struct planted){.plan = plan, .first_touched.arena = &out->arena};
    out->host = (struct host){
        .fatal = arena_alloc(&out->arena, sizeof(struct error)), .arena = &out->arena, .root = host_root};
    return planted_renew(out, err);
}

static int take_failure(const struct planted *planted, struct error *err)
{
    if (!planted->host.fatal->code)
        return 0;
    *err = *planted->host.fatal;
    return -1;
}

int planted_renew(struct planted *planted, struct error *err)
{
    if (!planted->plan)
        return 0;
    json_decref(planted->before.indices);
    arena_free(&planted->saved);
    planted->before = (struct trigger_files){.arena = &planted->saved};
    planted->checked = planted->plan->began;
    save_triggers(&planted->before, planted, &planted->plan->project.triggers);
    return take_failure(planted, err);
}

static struct scan new_scan(struct planted *planted, struct listings *listings)
{
    return (struct scan){
        .host = &planted->host, .names = &planted->plan->project.names, .listings = listings};
}

void planted_note_repository(void *owner, const char *top)
{
    struct planted *planted = owner;
    if (!planted->plan)
        return;
    const struct plan *plan = planted->plan;
    struct listings uncached = {.arena = &planted->arena, .is_off = true};
    struct scan scan = new_scan(planted, &uncached);
    struct git_triggers triggers = {.scan = &scan, .plan = &plan->git};
    top = host_locate(&planted->host, top).path;
    if (!path_within(top, plan->workdir) ||
        scan_reaches(plan->workdir, path_join(&planted->arena, top, ".git")))
        return;
    git_triggers_add(&triggers, top);
    git_triggers_free(&triggers);
    save_triggers(&planted->first_touched, planted, &triggers.list);
}

static int put_back(int parent, const char *name, const struct trigger_file *kept)
{
    if (!kept || !kept->bytes)
        return 0;
    if (S_ISLNK(kept->mode))
        return symlinkat(kept->bytes, parent, name);
    AUTO_FD int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fd_write_all(fd, kept->bytes, kept->size) < 0)
        return -1;
    return fchmod(fd, kept->mode & ACCESSPERMS);
}

static bool is_listed(const struct planted *planted, const char *path)
{
    return json_object_get(planted->listed, path) != NULL;
}

static void add_to_list(struct planted *planted, struct planted_file file)
{
    if (file.what)
        file.what = arena_printf(&planted->arena, "%.200s", file.what);
    member_put(&planted->listed, file.path, json_true());
    LIST_ADD(&planted->arena, &planted->files, file);
}

/* A rename loses nothing, whatever fails after it. A file that is taken out again is our own rewrite. */
static int move_aside(int parent, const struct planted_file *file, bool is_first)
{
    if (!is_first)
        return unlinkat(parent, path_name(file->path), 0);
    return renameat(parent, path_name(file->path), parent, path_name(file->aside));
}

static int take_out(struct planted_pass *pass, struct planted_file file, const struct trigger_file *kept)
{
    struct planted *planted = pass->planted;
    bool is_first = !is_listed(planted, file.path);
    bool only_lists = planted->plan->mode == WORKDIR_STAGED;
    if (!only_lists && !pass->is_owner) {
        pass->needs_owner = true;
        return 0;
    }
    char above[PATH_MAX];
    const char *name = path_name(file.path);
    file.aside = arena_printf(&planted->arena, "%s/%.100s.%s" GIT_HELD_SUFFIX, path_parent(above, file.path),
                              name, pass->search->id);
    AUTO_FD int parent = resolve_open(planted->host.root, above);
    if (!only_lists && (parent < 0 || move_aside(parent, &file, is_first) < 0))
        return error_set(pass->err, errno, "take out %s, which the host would run; remove it yourself",
                         file.path);
    if (is_first)
        add_to_list(planted, file);
    if (!only_lists && put_back(parent, name, kept) < 0)
        return error_set(pass->err, errno, "write %s again without what the host would run", file.path);
    return 0;
}

/* The tool cannot have changed it, so whatever differs is the host's doing. */
static bool is_out_of_reach(const struct planted *planted, const struct git_trigger *trigger)
{
    const struct plan *plan = planted->plan;
    const struct ruled_path *mask = plan_mask_at(plan, trigger->path);
    return (mask && !json_object_get(planted->late_masks, mask->path)) ||
           plan_mount_at(plan, trigger->path)->kind != MOUNT_WRITE ||
           (trigger->kind == GIT_TRIGGER_LINK && plan_pin_at(plan, trigger->path));
}

static bool is_older(const struct planted *planted, const char *path)
{
    AUTO_FD int file = resolve_open(planted->host.root, path);
    struct stat status;
    return fstat(file, &status) == 0 && clock_later(planted->checked, status.st_ctim);
}

/*
 * As after the host's `git config core.hooksPath` between two calls: settings that the tool cannot change
 * have come to name a file which has been as it is, and where it is, since the last check.
 */
static bool is_named_by_host(const struct planted *planted, const struct git_trigger *trigger)
{
    const char *workdir = planted->plan->workdir, *top = trigger->repository->top;
    AUTO_ARENA struct arena arena = {0};
    struct git_trigger config = {path_join(&arena, trigger->repository->common, "config"),
                                 .kind = GIT_TRIGGER_CONFIG};
    if (!planted->plan->origin || !top || strcmp(top, workdir) != 0 || !path_within(trigger->path, workdir) ||
        (trigger->kind != GIT_TRIGGER_HOOK && trigger->kind != GIT_TRIGGER_PROGRAM) ||
        !is_out_of_reach(planted, &config))
        return false;
    for (char *path = arena_copy(&arena, trigger->path); strcmp(path, workdir) != 0; path_to_parent(path))
        if (!is_older(planted, path))
            return false;
    return true;
}

static bool is_made_by_host(const struct planted_pass *pass, const char *path)
{
    return pass->search->was_watched &&
           touched_is_born_later(pass->search->touched, pass->planted->host.root, path);
}

/* Keeps FILE for the next check, in the place of TRIGGER. */
static void accept_file(struct trigger_files *files, const struct git_trigger *trigger,
                        struct trigger_file file)
{
    if (files->bytes >= MOST_SAVED)
        return;
    struct git_trigger *kept = arena_alloc(files->arena, sizeof *kept);
    *kept = *trigger;
    kept->path = arena_copy(files->arena, file.trigger->path);
    file.trigger = kept;
    if (file.bytes)
        file.bytes = memcpy(arena_alloc(files->arena, file.size + 1), file.bytes, file.size);
    trigger_files_add(files, file);
}

static struct trigger_verdict judge_trigger(const struct planted_pass *pass, size_t index,
                                            struct arena *arena)
{
    struct planted *planted = pass->planted;
    const struct git_trigger *trigger = &pass->triggers.list.items[index];
    struct trigger_verdict verdict = {0};
    bool is_judged = !is_out_of_reach(planted, trigger);
    if (!is_guarded(planted->plan, trigger) || (!is_judged && !pass->accepted))
        return verdict;
    struct host host = planted->host;
    host.arena = arena;
    struct trigger_file now = trigger_file_read(&host, trigger);
    const struct trigger_file *before = trigger_files_find(&planted->before, trigger);
    /* A tool can choose when such a repository is first seen, so that never excuses one that git enters. */
    bool is_deep = !before && index >= pass->scanned;
    if (is_deep)
        before = trigger_files_find(&planted->first_touched, trigger);
    if (is_judged)
        verdict = trigger_file_judge(&host, planted->plan, &now, before);
    if (verdict.is_planted &&
        (is_made_by_host(pass, trigger->path) || (!before && is_named_by_host(planted, trigger))))
        verdict.is_planted = false;
    if (verdict.is_planted && !verdict.what && before && strcmp(before->trigger->path, trigger->path) != 0)
        verdict.kept = (struct trigger_file){0};
    if (pass->accepted && (before || !verdict.is_planted))
        accept_file(is_deep ? pass->accepted_deep : pass->accepted, trigger,
                    verdict.is_planted ? *before : now);
    return verdict;
}

static int judge_triggers(struct planted_pass *pass)
{
    const struct git_repository *changed = NULL;
    int status = 0;
    for (size_t i = 0; i < pass->triggers.list.count; i++) {
        const struct git_trigger *trigger = &pass->triggers.list.items[i];
        if (trigger->repository == changed)
            continue;
        AUTO_ARENA struct arena contents = {0};
        struct trigger_verdict verdict = judge_trigger(pass, i, &contents);
        if (!verdict.is_planted)
            continue;
        if (take_out(pass, (struct planted_file){trigger->path, .what = verdict.what}, &verdict.kept) < 0) {
            status = -1;
        } else if (git_trigger_names_others(trigger) && !pass->accepted) {
            changed = trigger->repository;
            pass->needs_rescan = true;
        }
    }
    return status;
}

static bool is_closed_to_owner(const struct planted *planted, const char *path)
{
    char above[PATH_MAX];
    struct host_path found = host_locate(&planted->host, path);
    while (found.error && strcmp(found.path, "/") != 0)
        found = host_locate(&planted->host, path_parent(above, found.path));
    return found.status.st_uid == geteuid();
}

static int scan_workdir(struct planted_pass *pass)
{
    struct planted *planted = pass->planted;
    const struct plan *plan = planted->plan;
    planted->scan = new_scan(planted, pass->listings);
    scan_walk(&planted->scan, plan->workdir, SCAN_DEPTH);
    pass->triggers = (struct git_triggers){.scan = &planted->scan, .plan = &plan->git};
    git_triggers_add_all(&pass->triggers);
    pass->scanned = pass->triggers.list.count;
    for (void *at = json_object_iter(pass->search->touched->tops); at;
         at = json_object_iter_next(pass->search->touched->tops, at)) {
        const char *top = host_locate(&planted->host, json_object_iter_key(at)).path;
        if (path_within(top, plan->workdir))
            git_triggers_add(&pass->triggers, top);
    }
    git_triggers_free(&pass->triggers);
    listings_flush(pass->listings);
    pass->needs_owner = pass->needs_rescan = false;
    for (size_t i = 0; i < planted->scan.unread.count && !pass->is_owner; i++)
        pass->needs_owner |= is_closed_to_owner(planted, planted->scan.unread.items[i]);
    return judge_triggers(pass);
}

/* Agents on the host make these too, so here it matters whether the tool was seen to make one. */
static int judge_reviewed(struct planted_pass *pass)
{
    struct planted *planted = pass->planted;
    const struct plan *plan = planted->plan;
    const struct planted_search *search = pass->search;
    for (size_t i = 0; i < planted->scan.named.count; i++) {
        const char *path = planted->scan.named.items[i];
        if (!plan_reviews_beneath(plan, path) || plan_mask_at(plan, path) || plan_pin_at(plan, path) ||
            is_listed(planted, path) || placeholder_is(AT_FDCWD, path) || plan_absent_name_at(plan, path))
            continue;
        if (search->was_watched && !touched_has(search->touched, path) && !search->touched->has_unread_call)
            sweep_report_appeared(search->notices, path);
        else if (take_out(pass, (struct planted_file){path, .is_reviewed = true}, NULL) < 0)
            return -1;
    }
    return 0;
}

/* As by `mv x .github`, where .github/hooks is reviewed. */
static int judge_moved_in(struct planted_pass *pass)
{
    struct planted *planted = pass->planted;
    const struct plan *plan = planted->plan;
    for (size_t i = 0; i < plan->reviewed.patterns.count && pass->search->touched->paths; i++) {
        const char *path = glob_literal(&planted->arena, plan->reviewed.patterns.items[i]);
        char parent[PATH_MAX];
        if (!path || !touched_has(pass->search->touched, path_parent(parent, path)) ||
            plan_mask_at(plan, path) || is_listed(planted, path))
            continue;
        AUTO_FD int file = resolve_open(planted->host.root, path);
        if (file >= 0 && !placeholder_is(AT_FDCWD, path) &&
            take_out(pass, (struct planted_file){path, .is_reviewed = true}, NULL) < 0)
            return -1;
    }
    return 0;
}

static int judge_workdir(struct planted_pass *pass)
{
    return scan_workdir(pass) < 0 || judge_reviewed(pass) < 0 ? -1 : judge_moved_in(pass);
}

static void mark_new_repositories(const struct planted_pass *pass)
{
    struct planted *planted = pass->planted;
    for (size_t i = 0; i < pass->triggers.list.count; i++) {
        const struct git_trigger *trigger = &pass->triggers.list.items[i];
        const char *top = trigger->repository->top;
        if (trigger->kind == GIT_TRIGGER_CONFIG && top && strcmp(trigger->name, "config") == 0 &&
            strcmp(top, planted->plan->workdir) != 0 && json_object_get(pass->search->touched->tops, top) &&
            !string_list_has(&planted->plan->project.tops, top))
            marks_write(&planted->plan->project.marks, project_made_mark(&planted->arena, top), "", 0);
    }
}

/* overlayfs gives ESTALE for the new name of a directory that it has cached under the old one. */
static bool was_renamed_by_host(const struct planted *planted, const char *path)
{
    return planted->plan->mode == WORKDIR_STAGED && host_locate(&planted->host, path).error == ESTALE;
}

static void report_unread(const struct planted_pass *pass)
{
    const struct planted *planted = pass->planted;
    for (size_t i = 0; i < planted->scan.unread.count; i++) {
        const char *path = planted->scan.unread.items[i];
        if (!git_root_of(&planted->plan->git, path) || plan_mask_at(planted->plan, path) ||
            !is_closed_to_owner(planted, path) || was_renamed_by_host(planted, path))
            continue;
        sweep_log_write(pass->search->log, path, "workdir.protect",
                        "it could not be searched for what git would run: look into it before you run git");
    }
}

int planted_take_out(struct planted *planted, const struct planted_search *search, struct error *err)
{
    if (!planted->plan || (search->was_watched && !search->touched->last_change))
        return 0;
    struct planted_pass pass = {.planted = planted,
                                .search = search,
                                .is_owner = geteuid() == 0,
                                .err = err,
                                .listings = &planted->plan->project.listings};
    planted->host.root = search->root;
    for (int passes = 1;; passes++) {
        if (judge_workdir(&pass) < 0)
            return -1;
        if (!pass.needs_owner && (!pass.needs_rescan || planted->plan->mode == WORKDIR_STAGED))
            break;
        if (passes == MOST_PASSES)
            return error_set(err, 0,
                             "the workdir's repositories keep changing; look before you run git there");
        if (pass.needs_owner)
            tripwire_stop(search->tripwire);
        if (pass.needs_owner && dac_override_acquire(err) < 0)
            return -1;
        pass.is_owner |= pass.needs_owner;
    }
    mark_new_repositories(&pass);
    report_unread(&pass);
    return take_failure(planted, err);
}

int planted_check(struct planted *planted, const struct planted_search *search, struct error *err)
{
    if (!planted->plan)
        return 0;
    /* All that outlasts this check goes to a new arena, so that a session's do not add up. */
    struct arena old = planted->arena;
    planted->arena = (struct arena){0};
    planted->host.fatal = arena_alloc(&planted->arena, sizeof(struct error));
    struct timespec began;
    clock_gettime(CLOCK_REALTIME_COARSE, &began);
    struct listings listings = listings_copy(&planted->plan->project.listings, &planted->arena);
    struct trigger_files accepted = {.arena = &planted->arena}, accepted_deep = accepted;
    struct planted_pass pass = {.planted = planted,
                                .search = search,
                                .err = err,
                                .listings = &listings,
                                .accepted = &accepted,
                                .accepted_deep = &accepted_deep};
    judge_workdir(&pass); /* It fails only at taking out. */
    mark_new_repositories(&pass);
    if (!pass.needs_owner)
        report_unread(&pass);
    json_decref(planted->before.indices);
    json_decref(planted->first_touched.indices);
    arena_free(&planted->saved);
    arena_free(&old);
    planted->before = accepted;
    planted->first_touched = accepted_deep;
    if (!pass.needs_owner)
        planted->checked = began;
    planted->scan.listings = NULL;
    return take_failure(planted, err) < 0 ? -1 : pass.needs_owner;
}

bool planted_has_writable(const struct planted *planted)
{
    for (size_t i = 0; i < planted->before.list.count; i++) {
        const struct trigger_file *file = &planted->before.list.items[i];
        if (S_ISREG(file->mode) && !is_out_of_reach(planted, file->trigger))
            return true;
    }
    return false;
}

void planted_free(struct planted *planted)
{
    json_decref(planted->late_masks);
    arena_free(&planted->saved);
    json_decref(planted->listed);
    json_decref(planted->before.indices);
    json_decref(planted->first_touched.indices);
    arena_free(&planted->arena);
    *planted = (struct planted){0};
}
