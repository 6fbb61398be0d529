/* Scans the project for files that the host would run, and adds the rules for them. */
#include "sandbox/plan/project.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/git_top.h"

void project_scan(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct project_plan *project = &plan->project;
    const struct workdir_policy *policy = &planner->request->policy->workdir;
    if (plan->mode == WORKDIR_SCRATCH)
        return;
    bool writes = plan->mode != WORKDIR_READ;
    plan->git.home = planner->request->caller->home;
    plan->git.protects_settings = writes && plan_entries_match(&policy->protect, ".git/config");
    plan->git.protects_hooks = writes && plan_entries_match(&policy->protect, ".git/hooks/pre-commit");
    LIST_ADD(&plan->arena, &plan->git.roots, plan->workdir);
    if (planner->git_common && !path_within(planner->git_common, plan->workdir))
        LIST_ADD(&plan->arena, &plan->git.roots, planner->git_common);

    project->marks = (struct marks){planner->request->caller->state, plan->workdir};
    name_lists_compile(&project->names, &plan->arena, policy);
    listings_load(&project->listings, &plan->arena, project->marks,
                  name_lists_describe(&plan->arena, &project->names));
    planner->scan =
        (struct scan){.host = &planner->host, .names = &project->names, .listings = &project->listings};
    planner->triggers = (struct git_triggers){.scan = &planner->scan, .plan = &plan->git};
    scan_walk(&planner->scan, plan->workdir, SCAN_DEPTH);
    git_triggers_add_all(&planner->triggers);
    git_triggers_free(&planner->triggers);
    listings_flush(&project->listings);
    project->directories = planner->scan.directories;
    project->triggers = planner->triggers.list;
    for (size_t i = 0; i < planner->triggers.repositories.count; i++)
        if (planner->triggers.repositories.items[i]->top)
            LIST_ADD(&plan->arena, &project->tops, planner->triggers.repositories.items[i]->top);
}

const char *project_made_mark(struct arena *arena, const char *top)
{
    struct statx status = {0};
    statx(AT_FDCWD, path_join(arena, top, ".git"), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status);
    return arena_printf(arena, "made %llu %lld.%u", (unsigned long long)status.stx_ino,
                        (long long)status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

static bool is_outermost(const struct planner *planner, const struct git_repository *repository)
{
    char above[PATH_MAX];
    const char *outer = git_top_find(&planner->plan->arena, path_parent(above, repository->top));
    return !outer || path_within(planner->plan->home, outer);
}

/*
 * Whether it is the user's own. A mask keeps a repository from being moved or removed, so a clone that a
 * build or a jail has made gets none, and is only checked once the jail is dead.
 */
static bool is_users(const struct planner *planner, const struct git_repository *repository)
{
    struct plan *plan = planner->plan;
    for (size_t steps = 0; repository->superproject && steps < planner->triggers.repositories.count; steps++)
        repository = repository->superproject;
    if (!repository->top)
        return false;
    return path_within(plan->workdir, repository->top) ||
           (is_outermost(planner, repository) &&
            !marks_has(&plan->project.marks, project_made_mark(&plan->arena, repository->top)));
}

struct string_list project_tops(struct planner *planner, bool submodules)
{
    struct plan *plan = planner->plan;
    struct string_list tops = {0};
    for (size_t i = 0; i < planner->triggers.repositories.count; i++) {
        const struct git_repository *repository = planner->triggers.repositories.items[i];
        if (repository->top && repository->common && !path_within(plan->workdir, repository->top) &&
            (repository->superproject != NULL) == submodules && is_users(planner, repository))
            LIST_ADD(&plan->arena, &tops, repository->top);
    }
    return tops;
}

/* The first name on the way to PATH that is missing, which may be the last; or else PATH. */
static const char *first_missing(const struct planner *planner, const char *path)
{
    char *missing = arena_copy(&planner->plan->arena, path);
    for (char parent[PATH_MAX]; host_locate(&planner->host, path_parent(parent, missing)).error;)
        missing[strlen(parent)] = '\0';
    return missing;
}

/* Adds RULE, which has no pattern yet, for just the link-free PATH. */
static void add_rule_at(struct plan *plan, struct search *search, struct rule rule, const char *path)
{
    char parent[PATH_MAX];
    rule.pattern = glob_escape(&plan->arena, path_name(path));
    rules_add(plan, search, rule, arena_copy(&plan->arena, path_parent(parent, path)));
}

/* A checkout must be able to change a work tree's files, so those are reviewed. git's own are protected. */
static void protect(struct planner *planner, struct search *search, const char *path,
                    const char *policy_entry)
{
    struct plan *plan = planner->plan;
    bool in_work_tree = path_within(path, plan->workdir) && !strstr(path + strlen(plan->workdir), "/.git/");
    const char *hint = arena_printf(
        &plan->arena,
        "git on the host runs or obeys it; change it outside the jail, or take %s out of workdir.protect",
        policy_entry);
    struct rule rule = {
        .reviews = in_work_tree, .key = in_work_tree ? "workdir.review" : "workdir.protect", .hint = hint};
    add_rule_at(plan, search, rule, first_missing(planner, path));
}

static void protect_trigger(struct planner *planner, struct search *search, const struct git_trigger *trigger)
{
    struct plan *plan = planner->plan;
    const struct git_plan *git = &plan->git;
    const char *top = trigger->repository->top;
    if (trigger->kind == GIT_TRIGGER_HOOKS && git->protects_hooks) {
        /* If the hooks' directory holds the work tree, protect only the hooks' names in it. */
        bool holds_all = path_within(top, trigger->path) || path_within(plan->workdir, trigger->path);
        for (const char *const *name = git_hook_names; holds_all && *name; name++)
            protect(planner, search, path_join(&plan->arena, trigger->path, *name), ".git/hooks");
        /* husky's hooks, in "_", are stubs that run those beside it. */
        char above[PATH_MAX];
        if (strcmp(path_name(trigger->path), "_") == 0 &&
            !path_within(top, path_parent(above, trigger->path)) && !path_within(plan->workdir, above))
            protect(planner, search, arena_copy(&plan->arena, above), ".git/hooks");
        if (!holds_all)
            protect(planner, search, trigger->path, ".git/hooks");
    } else if (trigger->kind == GIT_TRIGGER_HOOK && git->protects_hooks) {
        /* In .git/hooks the policy's patterns already apply, to a link's target too. */
        if (host_locate(&planner->host, path_join(&plan->arena, trigger->repository->common,
                                                  arena_printf(&plan->arena, "hooks/%s", trigger->name)))
                .error)
            protect(planner, search, trigger->path, ".git/hooks");
    } else if ((trigger->kind == GIT_TRIGGER_INCLUDE || trigger->kind == GIT_TRIGGER_PROGRAM) &&
               git->protects_settings) {
        protect(planner, search, trigger->path, ".git/config");
    }
}

/* The bare name of a credential helper is not a credential, though the filter drops it. */
static bool holds_credential(struct arena *arena, const struct git_config *config)
{
    struct git_config rest = {.tail = config->tail};
    for (const struct git_item *item = config->items; item < config->items + config->count; item++) {
        bool names_helper = !item->subsection && strcasecmp(item->section, "credential") == 0 &&
                            (!item->name || (git_item_is(item, "credential.helper") && item->value &&
                                             !strchr(item->value, ' ')));
        if (!names_helper)
            LIST_ADD(arena, &rest, *item);
    }
    return git_filter(arena, &rest, NULL).lost_credential;
}

/* Any repository's configuration is masked if it holds a credential, as only a mask can show a copy. */
static void protect_credentials(struct planner *planner, struct search *search, const char *path)
{
    struct plan *plan = planner->plan;
    const char *text = git_read_text(&planner->host, path);
    struct git_config config;
    if (!text || !git_config_parse(&config, &plan->arena, text) || !holds_credential(&plan->arena, &config))
        return;
    struct rule rule = {.key = "workdir.protect",
                        .hint = "it holds a credential, so the jail has a copy; change it outside",
                        .is_git_config = true};
    add_rule_at(plan, search, rule, path);
}

/* A tool can write a `commondir` that leads git past a repository's configuration, which is still there. */
static void protect_bypassed_credentials(struct planner *planner, struct search *search)
{
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < planner->triggers.repositories.count; i++) {
        const struct git_repository *repository = planner->triggers.repositories.items[i];
        const char *own = repository->own, *common = repository->common;
        if (!own || (common && strcmp(own, common) == 0) || !git_root_of(&plan->git, own))
            continue;
        protect_credentials(planner, search, path_join(&plan->arena, own, "config"));
        if (!common)
            protect_credentials(planner, search, path_join(&plan->arena, own, "config.worktree"));
    }
}

/* As where the workdir is a repository of dot files, and ~/.gitconfig a link into it. */
static void protect_callers_settings(struct planner *planner, struct search *search)
{
    const struct git_plan *git = &planner->plan->git;
    for (size_t i = 0; i < git->callers_files.count && git->protects_settings; i++) {
        const char *path = host_locate(&planner->host, git->callers_files.items[i]).path;
        if (git_root_of(git, path))
            protect(planner, search, path, ".git/config");
    }
}

static void review_beneath(struct planner *planner, struct search *search, const char *path)
{
    struct plan *plan = planner->plan;
    const struct entry *entry = name_lists_reviewed(&plan->project.names, path_name(path));
    char parent[PATH_MAX];
    if (!entry || strcmp(path_parent(parent, path), plan->workdir) == 0)
        return;
    add_rule_at(plan, search, rules_for_review(planner, "review_beneath", entry), path);
}

void project_add_rules(struct planner *planner, struct search *search)
{
    const struct workdir_policy *policy = &planner->request->policy->workdir;
    bool users = false;
    for (size_t i = 0; i < planner->triggers.list.count; i++) {
        const struct git_trigger *trigger = &planner->triggers.list.items[i];
        if (i == 0 || trigger->repository != trigger[-1].repository)
            users = is_users(planner, trigger->repository);
        if (!git_root_of(&planner->plan->git, trigger->path))
            continue;
        const char *top = trigger->repository->top;
        bool is_protected =
            users && top && (trigger->repository->superproject || strcmp(top, planner->plan->workdir) == 0);
        if (users && top)
            protect_trigger(planner, search, trigger);
        if (trigger->kind == GIT_TRIGGER_CONFIG && !is_protected &&
            plan_entries_match(&policy->protect, ".git/config"))
            protect_credentials(planner, search, trigger->path);
    }
    if (plan_entries_match(&policy->protect, ".git/config"))
        protect_bypassed_credentials(planner, search);
    protect_callers_settings(planner, search);
    /* A service's client may choose a workdir within such a name. */
    const char *root = planner->request->root;
    for (char *above = arena_copy(&planner->plan->arena, planner->plan->workdir);
         root && path_within(above, root) && strcmp(above, root) != 0; *strrchr(above, '/') = '\0')
        review_beneath(planner, search, above);
    for (size_t i = 0; i < planner->scan.named.count; i++)
        review_beneath(planner, search, planner->scan.named.items[i]);
}
