/* Gathers the rules that hide or protect: the policy's, and those for tooljail's own files. */
#include <string.h>

#include "lib/base/backup.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/project.h"
#include "sandbox/plan/unused.h"

static const struct rule own_file = {.key = "built-in", .hint = "tooljail's own files are never writable"};

void rules_add(struct plan *plan, struct search *search, struct rule given, const char *directory)
{
    struct rule *rule = arena_alloc(&plan->arena, sizeof *rule);
    *rule = given;
    if (rule->hides) {
        const char *start = glob_escape(&plan->arena, directory);
        rule->pattern = path_join(&plan->arena, start, given.pattern);
        LIST_ADD(&plan->arena, &plan->hidden, rule);
    }
    if (rule->reviews)
        LIST_ADD(&plan->arena, &plan->reviewed.patterns,
                 path_join(&plan->arena, glob_escape(&plan->arena, directory), given.pattern));
    search_add(search, rule, directory, given.pattern);
}

/* Of two relative patterns, as they are written. */
static bool is_beneath(const char *inner, const char *outer)
{
    size_t length = strlen(outer);
    return strncmp(inner, outer, length) == 0 && (!inner[length] || inner[length] == '/');
}

/* It names the entries above and beneath ENTRY too, which would go on protecting the path. */
static const char *protect_hint(struct planner *planner, const struct entry *entry)
{
    const struct entry_list *all = &planner->request->policy->workdir.protect;
    AUTO_BUFFER struct buffer entries = {0};
    for (size_t i = 0; i < all->count; i++) {
        const char *other = all->items[i].text;
        if (!is_beneath(other, entry->text) && !is_beneath(entry->text, other))
            continue;
        buffer_add_text(&entries, entries.length ? ", " : "");
        unused_add_entry(&entries, other, planner->plan->home);
    }
    return arena_printf(
        &planner->plan->arena,
        "protected by the policy '%s'; to lift that, put in a policy: workdir: {protect: {remove: [%s]}}",
        entry->origin, buffer_text(&entries));
}

static struct rule rule_for(struct planner *planner, const char *key, const struct entry *entry, bool hides)
{
    const char *hint = hides ? arena_printf(&planner->plan->arena, "hidden by the policy '%s'", entry->origin)
                             : protect_hint(planner, entry);
    return (struct rule){.hides = hides, .pattern = entry->text, .key = key, .hint = hint};
}

struct rule rules_for_review(struct planner *planner, const char *list, const struct entry *entry)
{
    AUTO_BUFFER struct buffer text = {0};
    unused_add_entry(&text, entry->text, planner->plan->home);
    const char *hint =
        arena_printf(&planner->plan->arena,
                     "under review by the policy '%s', and this could not be done to a copy; to "
                     "lift that, put in a policy: workdir: {%s: {remove: [%s]}}",
                     entry->origin, list, buffer_text(&text));
    return (struct rule){.reviews = true, .pattern = entry->text, .key = "workdir.review", .hint = hint};
}

static void add_workdir_rules(struct planner *planner, struct search *search, const char *key,
                              const struct entry_list *entries, bool hides)
{
    struct plan *plan = planner->plan;
    struct string_list projects = {0}, submodules = {0};
    bool reviews = entries == &planner->request->policy->workdir.review;
    if (reviews)
        projects = project_tops(planner, false);
    else if (!hides)
        submodules = project_tops(planner, true);
    for (size_t i = 0; i < entries->count; i++) {
        struct rule rule = reviews ? rules_for_review(planner, "review", &entries->items[i])
                                   : rule_for(planner, key, &entries->items[i], hides);
        rule.is_git_config = !hides && !reviews && git_is_config_pattern(rule.pattern);
        /* Any directory below a service's root may be another call's workdir, and keeps its rules. */
        const char *root = planner->request->root ? planner->request->root : plan->workdir;
        for (char *anchor = arena_copy(&plan->arena, plan->workdir); path_within(anchor, root);
             *strrchr(anchor, '/') = '\0')
            rules_add(plan, search, rule, anchor);
        bool is_gits = is_beneath(rule.pattern, ".git");
        for (size_t j = 0; j < projects.count; j++)
            rules_add(plan, search, rule, projects.items[j]);
        for (size_t j = 0; j < submodules.count && is_gits; j++)
            rules_add(plan, search, rule, submodules.items[j]);
        /* What a linked worktree calls .git is in its repository. */
        if (planner->git_common && is_gits) {
            rule.pattern = glob_next_name(rule.pattern);
            rules_add(plan, search, rule, planner->git_common);
        }
    }
}

static void add_own_files(struct search *search, const struct string_list *files)
{
    for (size_t i = 0; i < files->count; i++)
        search_add(search, &own_file, files->items[i], "");
}

static void add_rules(struct planner *planner, struct search *search)
{
    struct plan *plan = planner->plan;
    const struct policy *policy = planner->request->policy;
    const struct entry_list *hide = &planner->filesystem.hide;
    for (size_t i = 0; i < hide->count; i++)
        rules_add(plan, search, rule_for(planner, "filesystem.hide", &hide->items[i], true), "/");
    add_workdir_rules(planner, search, "workdir.hide", &policy->workdir.hide, true);
    add_workdir_rules(planner, search, "workdir.protect", &policy->workdir.protect, false);
    add_workdir_rules(planner, search, "workdir.review", &policy->workdir.review, false);
    project_add_rules(planner, search);
    secrets_plan(planner, search);
    add_own_files(search, &policy->files);
    add_own_files(search, &planner->request->own_files);
    struct rule state = {.hides = true,
                         .pattern = glob_escape(&plan->arena, planner->request->caller->state),
                         .key = "built-in",
                         .hint = "tooljail's state is never visible"};
    rules_add(plan, search, state, "/");
    state.hint = "tooljail's socket, policies and state are never visible";
    for (size_t i = 0; i < planner->request->hidden.count; i++) {
        state.pattern = glob_escape(&plan->arena, planner->request->hidden.items[i]);
        rules_add(plan, search, state, "/");
    }
    struct rule secret = {.hides = true, .key = "secrets", .hint = "a secret's file is never visible"};
    for (size_t i = 0; i < planner->request->secret_files.count; i++) {
        secret.pattern = glob_escape(&plan->arena, planner->request->secret_files.items[i]);
        rules_add(plan, search, secret, "/");
    }
}

/* Where a submodule's configuration is protected, so is the .git file that leads there. */
static void protect_submodule_pointers(const struct planner *planner, struct search *search)
{
    for (size_t i = 0, count = search->matches.count; i < count; i++) {
        struct ruled_path match = search->matches.items[i];
        char repository[PATH_MAX];
        if (match.rule->hides || !strstr(match.path, "/modules/") ||
            strcmp(path_name(match.path), "config") != 0)
            continue;
        const char *worktree = git_submodule_worktree(&planner->host, path_parent(repository, match.path));
        if (worktree)
            search_add(search, match.rule, worktree, ".git");
    }
}

static void hide_backups(struct search *search)
{
    struct arena *arena = search->host->arena;
    for (size_t i = 0, count = search->matches.count; i < count; i++) {
        struct ruled_path match = search->matches.items[i];
        char parent[PATH_MAX];
        if (!match.rule->hides || match.rule->is_secret ||
            !search->is_visible(search->owner, path_parent(parent, match.path)))
            continue;
        for (const struct backup_form *form = backup_forms; form->before; form++) {
            const char *path =
                arena_printf(arena, "%s/%s%s%s", parent, form->before, path_name(match.path), form->after);
            struct stat status;
            if (lstat(path, &status) == 0)
                search_add(search, match.rule, path, "");
        }
    }
}

bool planner_hides(const struct planner *planner, const char *path)
{
    return plan_entries_match(&planner->filesystem.hide, path);
}

void rules_search(struct planner *planner, struct search *search)
{
    project_scan(planner);
    add_rules(planner, search);
    search_run(search);
    hide_backups(search);
    protect_submodule_pointers(planner, search);
    PATH_SORT(search->matches);
    PATH_SORT(search->links);
}
