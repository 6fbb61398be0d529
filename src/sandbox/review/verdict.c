/* Judges whether a file of a repository now has the host run something new. Whatever is not known is so. */
#include <fnmatch.h>
#include <string.h>

#include "lib/base/path.h"
#include "sandbox/plan/git_keys.h"
#include "sandbox/plan/git_remote.h"
#include "sandbox/review/armed.h"

struct judge {
    const struct host *host;
    struct arena *arena;
    const struct plan *plan;
    const struct armed_file *now, *before; /* `before` is never NULL here */
};

static bool is_text(const struct armed_file *file)
{
    return file->bytes && strlen(file->bytes) == file->size;
}

static bool is_unchanged(const struct armed_file *now, const struct armed_file *before)
{
    if (!now->bytes || !before->bytes)
        return now->mode == before->mode && memcmp(&now->changed, &before->changed, sizeof now->changed) == 0;
    return (now->mode & ~before->mode & (S_IFMT | S_IXUSR | S_IXGRP | S_IXOTH)) == 0 &&
           now->size == before->size && memcmp(now->bytes, before->bytes, now->size) == 0;
}

static struct armed_verdict restore(const struct judge *judge)
{
    return (struct armed_verdict){.is_planted = true, .kept = *judge->before};
}

static struct armed_verdict keep_text(const struct judge *judge, const char *what, const struct buffer *text)
{
    return (struct armed_verdict){what != NULL,
                                  what,
                                  {.mode = judge->now->mode,
                                   .bytes = arena_copy(judge->arena, buffer_text(text)),
                                   .size = text->length}};
}

/* One in the workdir is looked at in its turn. */
static bool is_safe_directory(const void *owner, const char *path)
{
    const struct judge *judge = owner;
    const struct git_repository *repository = judge->now->trigger->repository;
    const char *absolute = path_join(judge->arena, repository->top ? repository->top : repository->own, path);
    struct host_path found = host_locate(judge->host, absolute);
    return git_root_of(&judge->plan->git, found.path) ||
           git_remote_is_safe(judge->plan, judge->host->root, "", found.path);
}

static bool had_item(const struct git_config *before, const struct git_item *item)
{
    for (size_t i = 0; i < before->count; i++)
        if (git_items_equal(&before->items[i], item))
            return true;
    return false;
}

static bool is_harmless_item(const struct judge *judge, const struct git_keys_context *context,
                             const struct git_item *item)
{
    if (!item->name || had_item(context->before, item))
        return true;
    if (!git_item_is(item, "core.worktree"))
        return !git_keys_refuse_in_new_repository(context, item);
    const char *top =
        path_join(judge->arena, judge->now->trigger->repository->own, item->value ? item->value : "/");
    return git_root_of(&judge->plan->git, host_locate(judge->host, top).path) != NULL;
}

static struct armed_verdict judge_settings(const struct judge *judge)
{
    struct git_config before = {0}, after;
    if (!is_text(judge->now) || judge->now->size > GIT_CONFIG_MAX_BYTES ||
        !git_config_parse(&after, judge->arena, judge->now->bytes))
        return restore(judge);
    if (is_text(judge->before) && !git_config_parse(&before, judge->arena, judge->before->bytes))
        before.count = 0;
    struct git_keys_context context = {judge->arena, &before, &after, false, is_safe_directory, judge};
    AUTO_BUFFER struct buffer kept = {0};
    const char *what = NULL;
    for (const struct git_item *item = after.items; item < after.items + after.count; item++) {
        if (is_harmless_item(judge, &context, item))
            git_config_write(&kept, item);
        else if (!what)
            what = git_item_key(judge->arena, item);
    }
    return keep_text(judge, what, &kept);
}

/* git-lfs installs its hooks in every repository that it is used in. The quoted text is only printed. */
static bool is_lfs_hook(const struct judge *judge)
{
    static const char *const checks[] = {
        "command -v git-lfs >/dev/null 2>&1 || { echo >&2 \"",
        "command -v git-lfs >/dev/null 2>&1 || { printf >&2 \"\\n%s\\n\\n\" \""};
    const char *end =
        arena_printf(judge->arena, "\"; exit 2; }\ngit lfs %s \"$@\"\n", judge->now->trigger->name);
    for (size_t i = 0; i < COUNT(checks) && is_text(judge->now); i++) {
        const char *start = arena_printf(judge->arena, "#!/bin/sh\n%s", checks[i]), *at = judge->now->bytes;
        if (strncmp(at, start, strlen(start)) != 0)
            continue;
        for (at += strlen(start); *at && !strchr("\"$`", *at) && (*at != '\\' || at[1] == 'n');)
            at++;
        if (strcmp(at, end) == 0)
            return true;
    }
    return false;
}

/* `git init` and `git clone` copy the caller's. */
static bool is_template_hook(const struct judge *judge)
{
    const struct git_plan *git = &judge->plan->git;
    for (size_t i = 0; i < git->templates.count; i++) {
        const char *path =
            arena_printf(judge->arena, "%s/hooks/%s", git->templates.items[i], judge->now->trigger->name);
        struct git_trigger model = {.path = host_locate(judge->host, path).path, .kind = GIT_TRIGGER_HOOK};
        struct armed_file file = armed_read(judge->host, &model);
        if (!git_root_of(git, model.path) && file.bytes && is_unchanged(judge->now, &file))
            return true;
    }
    return false;
}

static bool has_line(const struct armed_file *file, const char *line)
{
    size_t length = strlen(line);
    for (const char *at = file->bytes; is_text(file) && (at = strstr(at, line)); at++)
        if ((at == file->bytes || at[-1] == '\n') && (!at[length] || at[length] == '\n'))
            return true;
    return false;
}

static struct armed_verdict judge_todo(const struct judge *judge)
{
    if (!is_text(judge->now))
        return restore(judge);
    AUTO_BUFFER struct buffer kept = {0};
    const char *what = NULL;
    char *rest = arena_copy(judge->arena, judge->now->bytes);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *command = line + strspn(line, " \t\r");
        bool runs = command[0] == 'x' || strncmp(command, "exec", strlen("exec")) == 0;
        if (runs && !has_line(judge->before, line))
            what = "an exec line";
        else
            buffer_printf(&kept, "%s%s", line, rest ? "\n" : "");
    }
    return keep_text(judge, what, &kept);
}

static bool is_gits_strategy(const char *name)
{
    return fnmatch("@(ort|recursive|resolve|octopus|ours|subtree)?(\n)", name, FNM_EXTMATCH) == 0;
}

static bool has_gits_strategies(const struct judge *judge)
{
    struct git_config options;
    if (!is_text(judge->now) || !git_config_parse(&options, judge->arena, judge->now->bytes))
        return false;
    for (const struct git_item *item = options.items; item < options.items + options.count; item++)
        if (git_item_is(item, "options.strategy") && !(item->value && is_gits_strategy(item->value)))
            return false;
    return true;
}

static bool is_harmless(const struct judge *judge)
{
    const struct git_trigger *trigger = judge->now->trigger;
    switch (trigger->kind) {
    case GIT_TRIGGER_POINTER:
        return trigger->target && git_root_of(&judge->plan->git, trigger->target);
    case GIT_TRIGGER_HOOK:
        return S_ISDIR(judge->now->mode) || is_lfs_hook(judge) || is_template_hook(judge);
    case GIT_TRIGGER_STRATEGY:
        return is_text(judge->now) && is_gits_strategy(judge->now->bytes);
    case GIT_TRIGGER_OPTIONS:
        return has_gits_strategies(judge);
    case GIT_TRIGGER_HOOKS:
        return true;
    default:
        return false;
    }
}

struct armed_verdict armed_judge(const struct host *host, const struct plan *plan,
                                 const struct armed_file *now, const struct armed_file *before)
{
    struct judge judge = {host, host->arena, plan, now, before ? before : &(struct armed_file){0}};
    enum git_trigger_kind kind = now->trigger->kind;
    if (!now->mode || is_unchanged(now, judge.before))
        return (struct armed_verdict){0};
    if (kind == GIT_TRIGGER_CONFIG || kind == GIT_TRIGGER_INCLUDE)
        return judge_settings(&judge);
    if (kind == GIT_TRIGGER_TODO)
        return judge_todo(&judge);
    return is_harmless(&judge) ? (struct armed_verdict){0} : restore(&judge);
}
