/* Gives the jail copies of the caller's git configuration, with what that includes and names. */
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/git_variables.h"

enum {
    MAX_FILES = 200,
    MAX_IGNORE_FILES = 8,
    MAX_ENTRIES = 200, /* of a directory of hooks */
};

const char *git_named_path(const struct planner *planner, const char *directory, const char *value)
{
    struct arena *arena = &planner->plan->arena;
    const struct caller *caller = planner->request->caller;
    if (!value || !*value || strlen(value) >= PATH_MAX / 2)
        return NULL;
    if (strncmp(value, "~/", 2) == 0)
        return path_join(arena, caller->home, value + strspn(value + 1, "/") + 1);
    if (value[0] == '/')
        return value;
    if (!directory || value[0] == '~')
        return NULL;
    return path_join(arena, directory, value);
}

bool git_item_includes(const struct git_item *item)
{
    return git_item_is(item, "include.path") || git_item_is(item, "includeif.*.path");
}

bool git_item_names_file(const struct planner *planner, const struct git_item *item)
{
    for (size_t i = 0; i < planner->settings.count; i++) {
        const struct settings_file *row = &planner->settings.items[i];
        for (size_t j = 0; row->format == SETTINGS_GIT && j < row->read.count; j++)
            if (git_item_is(item, row->read.items[j]))
                return true;
    }
    return false;
}

void git_report_if_missing(struct planner *planner, const struct git_item *item, const char *path)
{
    struct plan *plan = planner->plan;
    struct host_path found = host_locate(&planner->host, path);
    bool hidden = planner_hides(planner, found.path);
    if (found.error || (!hidden && inherit_is_shown(planner, found.path)))
        return;
    const char *fix = "the policy hides it";
    if (!hidden)
        fix = arena_printf(&plan->arena, "allow it with --read %s", text_shell_word(&plan->arena, path));
    notices_printf(&plan->git.notices, "not_visible", path, "git runs without %s, which %s names; %s", path,
                   git_item_key(&plan->arena, item), fix);
}

static void report_tainted(struct planner *planner, const char *path, const struct string_list *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        notices_printf(&planner->plan->git.notices, "not_visible", path,
                       "git runs without %s of %s, as its value seems to hold a credential; set it for one "
                       "command with git -c",
                       keys->items[i], path);
}

/* A hook is often a link into a repository of dot files, and git skips one that dangles. */
static void grant_with_links(struct planner *planner, const struct host_path *source, const char *path)
{
    settings_grant_named(planner, source, path, MOUNT_READ);
    struct host_path found = host_locate(&planner->host, path);
    if (found.error || !inherit_is_shown(planner, found.path) || planner_hides(planner, found.path))
        return;
    AUTO_DIR DIR *directory = fd_open_directory(AT_FDCWD, found.path);
    const struct dirent *entry;
    for (size_t seen = 0; directory && seen < MAX_ENTRIES && (entry = fd_next_entry(directory)); seen++)
        if (entry->d_type == DT_LNK)
            settings_grant_named(planner, &found, path_join(&planner->plan->arena, found.path, entry->d_name),
                                 MOUNT_READ);
}

/* Public keys lie in the hidden ~/.ssh. So the jail gets copies, of files that hold no private key. */
static bool copy_public_keys(struct planner *planner, const struct host_path *source, const char *path)
{
    static const char *const types[] = {"ssh-ed25519", "ssh-rsa", "ecdsa-sha2-"};
    struct settings_copy copy = {.path = path_clean(arena_copy(&planner->plan->arena, path)),
                                 .found = host_locate(&planner->host, path),
                                 .is_public = true};
    if (host_writable_above(&planner->host, source->path))
        return false;
    copy.text = settings_read(planner, &copy.found);
    for (size_t i = 0; i < COUNT(types) && copy.text && !strstr(copy.text, "PRIVATE KEY"); i++) {
        if (strstr(copy.text, types[i])) {
            LIST_ADD(&planner->plan->arena, &planner->copies, copy);
            return true;
        }
    }
    return false;
}

/* Given a private key that it cannot read, ssh-keygen asks the agent for the public key beside it. */
static void copy_signing_key(struct planner *planner, const struct host_path *source, const char *path)
{
    const char *suffix = strrchr(path, '.');
    if (!suffix || strcmp(suffix, ".pub") != 0)
        path = arena_printf(&planner->plan->arena, "%s.pub", path);
    copy_public_keys(planner, source, path);
}

/* A value may be a command, as a diff driver's or an alias's is, whose first word is a script's path. */
static void grant_program(struct planner *planner, const struct host_path *source, struct git_item item)
{
    struct arena *arena = &planner->plan->arena;
    if (!item.value || git_filter_item(arena, &item, NULL) != GIT_KEPT)
        return;
    const char *word = item.value + strspn(item.value, "!\"' ");
    word = arena_copy_n(arena, word, strcspn(word, "\"' \t"));
    if (strncmp(word, "$HOME/", strlen("$HOME/")) == 0)
        word = arena_printf(arena, "~%s", word + strlen("$HOME"));
    const char *path = git_named_path(planner, NULL, word);
    if (!path)
        return;
    struct host_path found = host_locate(&planner->host, path);
    if (!found.error && S_ISREG(found.status.st_mode) && found.status.st_mode & S_IXUSR)
        settings_grant_named(planner, source, path, MOUNT_READ);
}

static void grant_named(struct planner *planner, const struct host_path *source, const struct git_item *item)
{
    const char *path = git_named_path(planner, NULL, item->value);
    if (path && git_item_is(item, "user.signingkey")) {
        copy_signing_key(planner, source, path);
    } else if (path && git_item_is(item, "gpg.ssh.allowedsignersfile")) {
        if (!copy_public_keys(planner, source, path))
            git_report_if_missing(planner, item, path);
    } else if (path && git_item_names_file(planner, item)) {
        grant_with_links(planner, source, path);
        git_report_if_missing(planner, item, path);
    } else {
        grant_program(planner, source, *item);
    }
}

static void note_callers_setting(struct planner *planner, const struct git_item *item)
{
    struct plan *plan = planner->plan;
    if (git_item_is(item, "core.hooksPath") || git_item_is_command(item))
        LIST_ADD(&plan->arena, &plan->git.callers, *item);
    const char *path = git_named_path(planner, NULL, item->value);
    if (path && git_item_is(item, "init.templateDir"))
        LIST_ADD(&plan->arena, &plan->git.templates, path);
}

/* Adds the file at PATH to the copies, and what it includes to QUEUE. */
static void plan_file(struct planner *planner, const struct settings_file *row, const char *path,
                      struct string_list *queue)
{
    struct arena *arena = &planner->plan->arena;
    struct settings_copy copy = {.path = path_clean(arena_copy(arena, path)),
                                 .found = host_locate(&planner->host, path),
                                 .despite_hide = row->despite_hide && path == queue->items[0]};
    const char *text = NULL;
    if (row->path)
        LIST_ADD(arena, &planner->plan->git.callers_files, copy.path);
    if (!LIST_FIND(planner->copies, copy.path))
        text = settings_read(planner, &copy.found);
    if (!text)
        return;
    struct git_config config;
    struct git_filtered filtered = git_filter_text(planner, path, text, &row->drop, &config);
    copy.text = filtered.text;
    copy.lost_credential = filtered.lost_credential;
    LIST_ADD(arena, &planner->copies, copy);
    /* The copy of a toolchain's file only keeps its credentials from the jail. */
    if (!row->path || (!copy.despite_hide && planner_hides(planner, copy.found.path)))
        return;

    char directory[PATH_MAX];
    path_parent(directory, path);
    for (const struct git_item *item = config.items; item < config.items + config.count; item++) {
        const char *included = git_named_path(planner, directory, item->value);
        note_callers_setting(planner, item);
        if (!included || !git_item_includes(item))
            grant_named(planner, &copy.found, item);
        else if (host_writable_above(&planner->host, copy.found.path) || queue->count == MAX_FILES ||
                 planner_hides(planner, host_locate(&planner->host, included).path))
            git_report_if_missing(planner, item, included);
        else
            LIST_ADD(arena, queue, included);
    }
}

static void note_setting(struct planner *planner, const struct git_item *item)
{
    struct plan *plan = planner->plan;
    plan->git.has_unscoped_credential |= git_filter_is_unscoped(&plan->arena, item);
    git_signing_note(planner, item);
    if (!git_item_is(item, "core.excludesFile") || plan->git.ignore_files.count == MAX_IGNORE_FILES)
        return;
    const char *path = git_named_path(planner, plan->workdir, item->value);
    if (path)
        LIST_ADD(&plan->arena, &plan->git.ignore_files, path);
}

struct git_filtered git_filter_text(struct planner *planner, const char *path, const char *text,
                                    const struct string_list *drop, struct git_config *config)
{
    struct plan *plan = planner->plan;
    if (!git_config_parse(config, &plan->arena, text)) {
        *config = (struct git_config){.tail = ""};
        notices_printf(
            &plan->git.notices, "not_visible", path,
            "%s is not well formed, so its credentials cannot be told from the rest; mend it outside", path);
        /* git stops at it, as it does outside. */
        return (struct git_filtered){.text = "[not well formed on the host\n", .lost_credential = true};
    }
    for (size_t i = 0; i < config->count; i++)
        note_setting(planner, &config->items[i]);
    struct git_filtered filtered = git_filter(&plan->arena, config, drop);
    report_tainted(planner, path, &filtered.tainted);
    return filtered;
}

void git_settings_plan(struct planner *planner, const struct settings_file *row, const char *path)
{
    struct string_list queue = {0};
    LIST_ADD(&planner->plan->arena, &queue, path);
    for (size_t i = 0; i < queue.count; i++)
        plan_file(planner, row, queue.items[i], &queue);
}

void git_settings_plan_variables(struct planner *planner, json_t *variables, char *const *environment)
{
    bool wanted = false;
    for (size_t i = 0; i < planner->settings.count; i++)
        wanted |= planner->settings.items[i].format == SETTINGS_GIT && planner->settings.items[i].path;
    if (!wanted || json_object_get(variables, "GIT_CONFIG_COUNT"))
        return;
    struct git_config config = git_variables_pass(variables, &planner->plan->arena, environment);
    for (const struct git_item *item = config.items; item < config.items + config.count; item++) {
        note_setting(planner, item);
        const char *path = git_named_path(planner, NULL, item->value);
        if (path && (git_item_includes(item) || git_item_names_file(planner, item)))
            git_report_if_missing(planner, item, path);
    }
}
