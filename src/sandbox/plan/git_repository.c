/* Plans for the workdir's repositories: their configuration, other worktrees and hidden files. */
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/git_top.h"

enum {
    MAX_INCLUDES = 50,
    MAX_WORKTREES = 500,
};

static bool is_granted(const struct plan *plan, const char *path)
{
    return mount_is_grant(plan_mount_at(plan, path));
}

void git_repository_find_separate(struct planner *planner)
{
    struct plan *plan = planner->plan;
    if (planner->git_common || plan->mode == WORKDIR_SCRATCH)
        return;
    const char *dot_git = path_join(&plan->arena, plan->workdir, ".git");
    const char *own = git_follow_pointer(&planner->host, dot_git, "gitdir: ");
    if (!own)
        return;
    const char *common = git_common_of(&planner->host, own);
    if (!git_is_repository(&planner->host, common) || planner_hides(planner, common))
        return;
    if (is_granted(plan, common)) {
        planner->git_common = common;
        return;
    }
    const char *option = plan->mode == WORKDIR_WRITE ? "--write" : "--read";
    notices_printf(
        &plan->git.notices, "not_visible", common,
        "the workdir's .git file names %s, which does not point back, so the jail lacks it; if that "
        "is its repository, allow it with %s %s",
        common, option, text_shell_word(&plan->arena, common));
}

static bool has_config_name(const char *path)
{
    return strcmp(path_name(path), "config") == 0 || strcmp(path_name(path), "config.worktree") == 0;
}

bool git_is_config_pattern(const char *pattern)
{
    return strncmp(pattern, ".git/", strlen(".git/")) == 0 && has_config_name(pattern);
}

/* A link that a jail left can make such a rule match any file, so the file's own name and place count too. */
static bool is_config(const struct planner *planner, const struct ruled_path *match)
{
    char directory[PATH_MAX];
    if (!match->rule->is_git_config || !has_config_name(match->path))
        return false;
    const char *head = path_join(&planner->plan->arena, path_parent(directory, match->path), "HEAD");
    return !host_locate(&planner->host, head).error;
}

/* Whether only the rules for git's configuration keep the tool from writing PATH. */
static bool is_editable(const struct plan *plan, const struct ruled_paths *matches, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct ruled_paths above = plan_items_above(&arena, matches, path);
    for (size_t i = 0; i < above.count; i++) {
        const struct ruled_path *match = &above.items[i];
        if (strcmp(path, match->path) != 0 || !match->rule->is_git_config)
            return false;
    }
    return plan_mount_at(plan, path)->kind == MOUNT_WRITE;
}

/* A file of the work tree stays as it is: with a copy in its place, git would record a change. */
static bool takes_copy(const struct plan *plan, const struct ruled_paths *matches,
                       const struct host_path *found)
{
    return !found->error && is_granted(plan, found->path) && !search_hides(plan, matches, found->path) &&
           (!path_within(found->path, plan->workdir) || strstr(found->path, "/.git/"));
}

/* Masks the file at PATH with a copy if it has credentials or if NEEDS_COPY. Adds its includes to QUEUE. */
static void plan_config(struct planner *planner, const struct ruled_paths *matches, struct ruled_path file,
                        bool needs_copy, struct ruled_paths *queue)
{
    struct plan *plan = planner->plan;
    const char *text = git_read_text(&planner->host, file.path);
    struct git_config config;
    if (!text)
        text = "[";
    struct git_filtered filtered = git_filter_text(planner, file.path, text, NULL, &config);
    struct rule rule = *file.rule;
    rule.copy = filtered.lost_credential ? filtered.text : text;
    rule.lost_credential = filtered.lost_credential;
    if (filtered.lost_credential || needs_copy)
        masks_add(plan, file.path, rule);

    char directory[PATH_MAX];
    path_parent(directory, file.path);
    for (const struct git_item *item = config.items; item < config.items + config.count; item++) {
        bool includes = git_item_includes(item);
        if (!includes && !git_item_names_file(planner, item))
            continue;
        const char *path = git_named_path(planner, includes ? directory : plan->workdir, item->value);
        if (!path)
            continue;
        struct host_path found = host_locate(&planner->host, path);
        if (includes && takes_copy(plan, matches, &found) && S_ISREG(found.status.st_mode) &&
            queue->count < MAX_INCLUDES)
            LIST_ADD(&plan->arena, queue, (struct ruled_path){found.path, file.rule});
        else
            git_report_if_missing(planner, item, path);
    }
}

/*
 * git prunes a worktree whose .git file it cannot find, and its index and reflog with it. So each that the
 * jail lacks gets a mask at that path, which stat finds and open refuses.
 */
static void mask_worktree(struct planner *planner, const char *own)
{
    struct plan *plan = planner->plan;
    const char *dot_git = git_follow_pointer(&planner->host, path_join(&plan->arena, own, "gitdir"), "");
    if (!dot_git || strcmp(path_name(dot_git), ".git") != 0)
        return;
    const struct mount *outer = plan_mount_at(plan, dot_git);
    const char *back = git_follow_pointer(&planner->host, dot_git, "gitdir: ");
    if ((outer->kind != MOUNT_SKELETON && outer->kind != MOUNT_SCRATCH && outer->kind != MOUNT_KEPT_HOME) ||
        !back || strcmp(back, own) != 0)
        return;
    char parent[PATH_MAX];
    const char *top = arena_copy(&plan->arena, path_parent(parent, dot_git));
    const char *hint = arena_printf(&plan->arena, "it is another worktree; allow it with --write %s",
                                    text_shell_word(&plan->arena, top));
    if (outer->kind != MOUNT_SKELETON && strcmp(outer->path, top) != 0)
        layout_add(plan, (struct mount){.path = top, .kind = MOUNT_SKELETON});
    generated_add(plan, dot_git, "");
    plan->mounts.items[plan->mounts.count - 1].follows_host = true;
    masks_add(plan, dot_git, (struct rule){.hides = true, .key = "filesystem.write", .hint = hint});
    layout_normalize(plan);
}

static void mask_worktrees(struct planner *planner, const char *repository)
{
    struct arena *arena = &planner->plan->arena;
    const char *path = path_join(arena, repository, "worktrees");
    AUTO_DIR DIR *directory = fd_open_directory(AT_FDCWD, path);
    const struct dirent *entry;
    for (size_t seen = 0; directory && seen < MAX_WORKTREES && (entry = fd_next_entry(directory)); seen++)
        mask_worktree(planner, path_join(arena, path, entry->d_name));
}

/* `git clone --reference` and `--shared` leave objects in another repository, which the jail may lack. */
static void explain_alternates(struct planner *planner, const char *repository)
{
    struct arena *arena = &planner->plan->arena;
    const char *objects = path_join(arena, repository, "objects");
    const char *text = git_read_text(&planner->host, path_join(arena, objects, "info/alternates"));
    if (!text)
        return;
    char *rest = arena_copy(arena, text);
    for (size_t seen = 0; rest && seen < MAX_INCLUDES; seen++) {
        const char *path = git_named_path(planner, objects, strsep(&rest, "\n"));
        if (path)
            git_report_if_missing(planner, &(struct git_item){.section = "objects/info/alternates"}, path);
    }
}

/* A tool can move HEAD away, which must not show the next call the credentials. */
static bool is_config_without_head(struct planner *planner, const struct ruled_path *match)
{
    struct git_config config;
    if (!match->rule->is_git_config || !has_config_name(match->path))
        return false;
    const char *text = git_read_text(&planner->host, match->path);
    return text && git_config_parse(&config, &planner->plan->arena, text);
}

static void plan_configs(struct planner *planner, const struct ruled_paths *matches)
{
    struct plan *plan = planner->plan;
    struct ruled_paths included = {0};
    for (size_t i = 0; i < matches->count; i++) {
        const struct ruled_path *match = &matches->items[i];
        struct host_path found = {.error = 1};
        bool has_head = is_config(planner, match);
        if (has_head || is_config_without_head(planner, match))
            found = host_locate(&planner->host, match->path);
        if (found.error || !S_ISREG(found.status.st_mode) || !is_granted(plan, match->path) ||
            search_hides(plan, matches, match->path))
            continue;
        bool editable = has_head && is_editable(plan, matches, match->path);
        if (editable)
            LIST_ADD(&plan->arena, &plan->git.configs, match->path);
        /*
         * The real file may not change before a staged call is committed. In a session it would show a
         * background process the credential that the host adds between two calls.
         */
        bool needs_copy = (editable && plan_mount_at(plan, match->path)->staged) || planner->request->lasts;
        plan_config(planner, matches, *match, needs_copy, &included);
    }
    for (size_t i = 0; i < included.count; i++)
        plan_config(planner, matches, included.items[i], false, &included);
}

/* `git sparse-checkout` makes a config.worktree. */
static void plan_absent_configs(struct planner *planner, const struct search *search)
{
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < search->absent_names.count; i++) {
        const struct absent_name *absent_name = &search->absent_names.items[i];
        if (!absent_name->rule->is_git_config || strcmp(absent_name->name, "config.worktree") != 0)
            continue;
        struct ruled_path absent = {path_join(&plan->arena, absent_name->path, absent_name->name),
                                    absent_name->rule};
        if (is_config(planner, &absent) && is_editable(plan, &search->matches, absent.path) &&
            !plan_hides(plan, absent.path))
            LIST_ADD(&plan->arena, &plan->git.configs, absent.path);
    }
}

/* The directory with the index of the work tree at TOP, or NULL. */
static const char *git_directory_of(const struct host *host, const char *top)
{
    struct host_path found = host_locate(host, path_join(host->arena, top, ".git"));
    if (found.error)
        return NULL;
    if (S_ISDIR(found.status.st_mode))
        return found.path;
    return git_follow_pointer(host, path_join(host->arena, top, ".git"), "gitdir: ");
}

static struct git_hidden_files hidden_files_of(const struct host *host, const char *top, const char *own)
{
    const char *common = git_common_of(host, own);
    const char *text = git_read_text(host, path_join(host->arena, common, "config"));
    struct git_config config;
    if (!text || !git_config_parse(&config, host->arena, text))
        config = (struct git_config){0};
    struct git_hidden_files files = {.top = arena_copy(host->arena, top),
                                     .index = path_join(host->arena, own, "index"),
                                     .exclude = path_join(host->arena, common, "info/exclude"),
                                     .hash_size = git_config_hash_size(&config)};
    files.has_exclude = !host_locate(host, files.exclude).error;
    return files;
}

/* Adds the hidden PATH to the innermost work tree above it. INDEXES maps a tree's top to its list index. */
static void plan_hidden(struct planner *planner, json_t *indexes, const char *path)
{
    struct plan *plan = planner->plan;
    char top[PATH_MAX];
    for (path_parent(top, path); path_within(top, plan->workdir); *strrchr(top, '/') = '\0') {
        if (!json_object_get(indexes, top)) {
            const char *own = git_directory_of(&planner->host, top);
            if (!own || !is_granted(plan, own))
                continue;
            json_object_set_new_nocheck(indexes, top, json_integer((json_int_t)plan->git.hidden_files.count));
            LIST_ADD(&plan->arena, &plan->git.hidden_files, hidden_files_of(&planner->host, top, own));
        }
        size_t at = (size_t)json_integer_value(json_object_get(indexes, top));
        LIST_ADD(&plan->arena, &plan->git.hidden_files.items[at].paths, path + strlen(top) + 1);
        return;
    }
}

static void plan_hidden_files(struct planner *planner, const struct ruled_paths *matches)
{
    struct string_list hidden = {0};
    for (size_t i = 0; i < matches->count; i++)
        if ((matches->items[i].rule->hides || matches->items[i].rule->is_secret) &&
            !strstr(matches->items[i].path, "/.git/"))
            LIST_ADD(&planner->plan->arena, &hidden, matches->items[i].path);
    AUTO_JSON json_t *indexes = json_object();
    const char *outer = NULL;
    for (size_t i = 0; i < hidden.count && !host_should_stop(&planner->host); i++) {
        if (outer && path_within(hidden.items[i], outer))
            continue;
        outer = hidden.items[i];
        plan_hidden(planner, indexes, outer);
    }
}

static void plan_worktrees(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const char *own = git_directory_of(&planner->host, plan->workdir), *common = NULL;
    if (own && is_granted(plan, own)) {
        common = git_common_of(&planner->host, own);
        mask_worktrees(planner, common);
        explain_alternates(planner, common);
    }
    for (size_t i = 0; i < plan->git.configs.count; i++) {
        char repository[PATH_MAX];
        path_parent(repository, plan->git.configs.items[i]);
        if (strcmp(path_name(plan->git.configs.items[i]), "config") == 0 &&
            (!common || strcmp(repository, common) != 0))
            mask_worktrees(planner, repository);
    }
}

static void plan_default_ignore_file(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const char *directory = environment_get(planner->request->environment, "XDG_CONFIG_HOME");
    if (!directory || directory[0] != '/')
        directory = path_join(&plan->arena, plan->home, ".config");
    if (!plan->git.ignore_files.count)
        LIST_ADD(&plan->arena, &plan->git.ignore_files, path_join(&plan->arena, directory, "git/ignore"));
}

void git_repository_plan(struct planner *planner, const struct search *search)
{
    struct plan *plan = planner->plan;
    const struct ruled_paths *matches = &search->matches;
    if (plan->mode == WORKDIR_SCRATCH)
        return;
    plan_default_ignore_file(planner);
    plan_configs(planner, matches);
    plan_absent_configs(planner, search);
    plan_worktrees(planner);
    plan_hidden_files(planner, matches);
    plan->git.writable = planner->host.writable;
    LIST_ADD(&plan->arena, &plan->git.writable,
             host_locate(&planner->host, planner->request->caller->state).path);

    const char *top = git_top_find(&plan->arena, plan->workdir);
    if (!top || path_within(plan->home, top) || is_granted(plan, top))
        return;
    plan->git.top = top;
    /* At the full level the observer reports this when the tool looks for the path. */
    if (planner->request->policy->audit.level != AUDIT_FULL)
        git_top_add_notice(&plan->git.notices, top, path_join(&plan->arena, top, ".git"));
}

/* Where the command does not name git, the observer adds git's notices once it sees git start. */
void git_explain(struct planner *planner)
{
    struct plan *plan = planner->plan;
    if (command_has_word(planner->request->argv, "git"))
        notices_add_all(&plan->notices, &plan->git.notices);
    git_signing_explain(planner);
}
