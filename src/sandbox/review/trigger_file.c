/* Whether a changed file of a repository makes the host run something new. If in doubt, it does. */
#include "sandbox/review/trigger_file.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "sandbox/plan/git_file.h"
#include "sandbox/plan/git_keys.h"
#include "sandbox/plan/git_remote.h"

enum {
    LARGEST_FILE = 16 << 20
};

struct trigger_file trigger_file_read(const struct host *host, const struct git_trigger *trigger)
{
    struct trigger_file file = {.trigger = trigger};
    AUTO_FD int fd = resolve_open(host->root, trigger->path);
    AUTO_BUFFER struct buffer bytes = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        host_note_failure(host, trigger->path, errno);
        return file;
    }
    file.mode = status.st_mode;
    file.changed = status.st_ctim;
    if (trigger->kind == GIT_TRIGGER_LINK) {
        buffer_add_text(&bytes, trigger->target);
    } else if (status.st_size > LARGEST_FILE || git_file_read(&bytes, fd, LARGEST_FILE) < 0) {
        host_note_failure(host, trigger->path, errno);
        return file;
    }
    file.size = bytes.length;
    file.bytes = memcpy(arena_alloc(host->arena, file.size + 1), buffer_text(&bytes), file.size);
    return file;
}

static const char *by_path(struct arena *arena, const struct git_trigger *trigger)
{
    return arena_printf(arena, "%u %s", trigger->kind, trigger->path);
}

/* A repository keeps its hooks and settings when it is moved, and shares its hooks with a new work tree. */
static const char *by_repository(struct arena *arena, const struct git_trigger *trigger)
{
    const struct git_repository *repository = trigger->repository;
    return arena_printf(arena, "%u %llu:%llu %s", trigger->kind, (unsigned long long)repository->device,
                        (unsigned long long)repository->inode, trigger->name);
}

void trigger_files_add(struct trigger_files *files, struct trigger_file file)
{
    AUTO_ARENA struct arena arena = {0};
    const char *keys[] = {by_path(&arena, file.trigger), by_repository(&arena, file.trigger)};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (!json_object_get(files->indices, keys[i]))
            member_put(&files->indices, keys[i], json_integer((json_int_t)files->list.count));
    LIST_ADD(files->arena, &files->list, file);
    files->bytes += file.size;
}

const struct trigger_file *trigger_files_find(const struct trigger_files *files,
                                              const struct git_trigger *trigger)
{
    AUTO_ARENA struct arena arena = {0};
    const json_t *index = json_object_get(files->indices, by_path(&arena, trigger));
    if (!index && trigger->repository->common)
        index = json_object_get(files->indices, by_repository(&arena, trigger));
    return index ? &files->list.items[json_integer_value(index)] : NULL;
}

struct trigger_comparison {
    const struct host *host;
    struct arena *arena;
    const struct plan *plan;
    const struct trigger_file *now, *before; /* `before` is never NULL here */
};

static bool is_text(const struct trigger_file *file)
{
    return file->bytes && strlen(file->bytes) == file->size;
}

static bool is_unchanged(const struct trigger_file *now, const struct trigger_file *before)
{
    if (!now->bytes || !before->bytes)
        return now->mode == before->mode && memcmp(&now->changed, &before->changed, sizeof now->changed) == 0;
    return (now->mode & ~before->mode & (S_IFMT | S_IXUSR | S_IXGRP | S_IXOTH)) == 0 &&
           now->size == before->size && memcmp(now->bytes, before->bytes, now->size) == 0;
}

static struct trigger_verdict restore(const struct trigger_comparison *comparison)
{
    return (struct trigger_verdict){.is_planted = true, .kept = *comparison->before};
}

static struct trigger_verdict keep_text(const struct trigger_comparison *comparison, const char *what,
                                        const struct buffer *text)
{
    return (struct trigger_verdict){what != NULL,
                                    what,
                                    {.mode = comparison->now->mode,
                                     .bytes = arena_copy(comparison->arena, buffer_text(text)),
                                     .size = text->length}};
}

/* A repository in the workdir is checked separately. */
static bool is_safe_directory(const void *owner, const char *path)
{
    const struct trigger_comparison *comparison = owner;
    const struct git_repository *repository = comparison->now->trigger->repository;
    const char *absolute =
        path_join(comparison->arena, repository->top ? repository->top : repository->own, path);
    struct host_path found = host_locate(comparison->host, absolute);
    return git_root_of(&comparison->plan->git, found.path) ||
           git_remote_is_safe(comparison->plan, comparison->host->root, "", found.path);
}

static bool had_item(const struct git_config *before, const struct git_item *item)
{
    for (size_t i = 0; i < before->count; i++)
        if (git_items_equal(&before->items[i], item))
            return true;
    return false;
}

static bool is_harmless_item(const struct trigger_comparison *comparison,
                             const struct git_keys_context *context, const struct git_item *item)
{
    if (!item->name || had_item(context->before, item))
        return true;
    if (!git_item_is(item, "core.worktree"))
        return !git_keys_refuse_in_new_repository(context, item);
    const char *top = path_join(comparison->arena, comparison->now->trigger->repository->own,
                                item->value ? item->value : "/");
    return git_root_of(&comparison->plan->git, host_locate(comparison->host, top).path) != NULL;
}

static struct trigger_verdict judge_settings(const struct trigger_comparison *comparison)
{
    struct git_config before = {0}, after;
    if (!is_text(comparison->now) || comparison->now->size > GIT_CONFIG_MAX_BYTES ||
        !git_config_parse(&after, comparison->arena, comparison->now->bytes))
        return restore(comparison);
    if (is_text(comparison->before) &&
        !git_config_parse(&before, comparison->arena, comparison->before->bytes))
        before.count = 0;
    struct git_keys_context context = {comparison->arena, &before,   &after, false,
                                       is_safe_directory, comparison};
    AUTO_BUFFER struct buffer kept = {0};
    const char *what = NULL;
    for (const struct git_item *item = after.items; item < after.items + after.count; item++) {
        if (is_harmless_item(comparison, &context, item))
            git_config_write(&kept, item);
        else if (!what)
            what = git_item_key(comparison->arena, item);
    }
    return keep_text(comparison, what, &kept);
}

/* git-lfs installs its hooks in every repository that it is used in. The quoted text is only printed. */
static bool is_lfs_hook(const struct trigger_comparison *comparison)
{
    static const char *const checks[] = {
        "command -v git-lfs >/dev/null 2>&1 || { echo >&2 \"",
        "command -v git-lfs >/dev/null 2>&1 || { printf >&2 \"\\n%s\\n\\n\" \""};
    const char *end =
        arena_printf(comparison->arena, "\"; exit 2; }\ngit lfs %s \"$@\"\n", comparison->now->trigger->name);
    for (size_t i = 0; i < COUNT(checks) && is_text(comparison->now); i++) {
        const char *start = arena_printf(comparison->arena, "#!/bin/sh\n%s", checks[i]),
                   *at = comparison->now->bytes;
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
static bool is_template_hook(const struct trigger_comparison *comparison)
{
    const struct git_plan *git = &comparison->plan->git;
    for (size_t i = 0; i < git->templates.count; i++) {
        const char *path = arena_printf(comparison->arena, "%s/hooks/%s", git->templates.items[i],
                                        comparison->now->trigger->name);
        struct git_trigger model = {.path = host_locate(comparison->host, path).path,
                                    .kind = GIT_TRIGGER_HOOK};
        struct trigger_file file = trigger_file_read(comparison->host, &model);
        if (!git_root_of(git, model.path) && file.bytes && is_unchanged(comparison->now, &file))
            return true;
    }
    return false;
}

static bool has_line(const struct trigger_file *file, const char *line)
{
    size_t length = strlen(line);
    for (const char *at = file->bytes; is_text(file) && (at = strstr(at, line)); at++)
        if ((at == file->bytes || at[-1] == '\n') && (!at[length] || at[length] == '\n'))
            return true;
    return false;
}

static struct trigger_verdict judge_todo(const struct trigger_comparison *comparison)
{
    if (!is_text(comparison->now))
        return restore(comparison);
    AUTO_BUFFER struct buffer kept = {0};
    const char *what = NULL;
    char *rest = arena_copy(comparison->arena, comparison->now->bytes);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *command = line + strspn(line, " \t\r");
        bool runs = command[0] == 'x' || strncmp(command, "exec", strlen("exec")) == 0;
        if (runs && !has_line(comparison->before, line))
            what = "an exec line";
        else
            buffer_printf(&kept, "%s%s", line, rest ? "\n" : "");
    }
    return keep_text(comparison, what, &kept);
}

static bool is_builtin_strategy(const char *name)
{
    return fnmatch("@(ort|recursive|resolve|octopus|ours|subtree)?(\n)", name, FNM_EXTMATCH) == 0;
}

static bool has_only_builtin_strategies(const struct trigger_comparison *comparison)
{
    struct git_config options;
    if (!is_text(comparison->now) || !git_config_parse(&options, comparison->arena, comparison->now->bytes))
        return false;
    for (const struct git_item *item = options.items; item < options.items + options.count; item++)
        if (git_item_is(item, "options.strategy") && !(item->value && is_builtin_strategy(item->value)))
            return false;
    return true;
}

static bool is_harmless(const struct trigger_comparison *comparison)
{
    const struct git_trigger *trigger = comparison->now->trigger;
    switch (trigger->kind) {
    case GIT_TRIGGER_POINTER:
        return trigger->target && git_root_of(&comparison->plan->git, trigger->target);
    case GIT_TRIGGER_HOOK:
        return S_ISDIR(comparison->now->mode) || is_lfs_hook(comparison) || is_template_hook(comparison);
    case GIT_TRIGGER_STRATEGY:
        return is_text(comparison->now) && is_builtin_strategy(comparison->now->bytes);
    case GIT_TRIGGER_OPTIONS:
        return has_only_builtin_strategies(comparison);
    case GIT_TRIGGER_HOOKS:
        return true;
    default:
        return false;
    }
}

struct trigger_verdict trigger_file_judge(const struct host *host, const struct plan *plan,
                                          const struct trigger_file *now, const struct trigger_file *before)
{
    struct trigger_comparison comparison = {host, host->arena, plan, now,
                                            before ? before : &(struct trigger_file){0}};
    enum git_trigger_kind kind = now->trigger->kind;
    if (!now->mode || is_unchanged(now, comparison.before))
        return (struct trigger_verdict){0};
    if (kind == GIT_TRIGGER_CONFIG || kind == GIT_TRIGGER_INCLUDE)
        return judge_settings(&comparison);
    if (kind == GIT_TRIGGER_TODO)
        return judge_todo(&comparison);
    return is_harmless(&comparison) ? (struct trigger_verdict){0} : restore(&comparison);
}
