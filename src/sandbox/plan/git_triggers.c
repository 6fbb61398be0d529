/* Works out which files decide what git runs. */
#include "sandbox/plan/git_triggers.h"

#include <errno.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "sandbox/plan/git.h"
#include "sandbox/plan/git_listing.h"
#include "sandbox/plan/git_top.h"

enum {
    MAX_CONFIGS = 50,   /* per repository, with includes. An include that a tool adds does not persist */
    MAX_NAMED = 200,    /* likewise */
    DEEPEST_MODULE = 32 /* slashes in a submodule's name */
};

/* What git runs automatically. See githooks(5) and git-config(1). */
/* clang-format off */
const char *const git_hook_names[] = {
    "applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist", "p4-pre-submit",
    "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit", "post-index-change", "post-merge",
    "post-receive", "post-rewrite", "post-update", "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit",
    "pre-push", "pre-rebase", "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
    "reference-transaction", "sendemail-validate", "update", NULL};

static const char *const command_keys[] = {
    "core.askPass", "core.editor", "core.fsmonitor", "core.pager", "core.sshCommand", "credential.helper",
    "credential.*.helper", "diff.external", "diff.*.command", "diff.*.textconv", "filter.*.clean", "filter.*.process",
    "filter.*.smudge", "gpg.program", "gpg.*.program", "hook.*.command", "interactive.diffFilter", "merge.*.driver",
    "pager.*", "sequence.editor"};
/* clang-format on */

static bool is_hook_name(const char *name)
{
    for (const char *const *known = git_hook_names; *known; known++)
        if (strcasecmp(name, *known) == 0)
            return true;
    return false;
}

bool git_item_is_command(const struct git_item *item)
{
    for (size_t i = 0; i < COUNT(command_keys); i++)
        if (git_item_is(item, command_keys[i]))
            return item->value != NULL;
    return false;
}

/* One repository's visit. What is read is freed after it: a tool can link one large file into many. */
struct visit {
    struct git_triggers *triggers;
    const struct host *host;
    struct arena *arena;
    struct git_repository *repository;
    size_t named;               /* how many files its settings have named */
    struct git_config settings; /* its own, with the includes */
};

const char *git_root_of(const struct git_plan *plan, const char *path)
{
    return plan_list_containing(&plan->roots, path);
}

bool git_trigger_names_others(const struct git_trigger *trigger)
{
    return trigger->kind == GIT_TRIGGER_LINK || trigger->kind == GIT_TRIGGER_POINTER ||
           trigger->kind == GIT_TRIGGER_CONFIG || trigger->kind == GIT_TRIGGER_INCLUDE;
}

static const char *copy_to_plan(const struct git_triggers *triggers, const char *text)
{
    return text ? arena_copy(triggers->scan->host->arena, text) : NULL;
}

static void note_unread(const struct git_triggers *triggers, const char *path)
{
    LIST_ADD(triggers->scan->host->arena, &triggers->scan->unread, copy_to_plan(triggers, path));
}

static void enqueue(struct git_triggers *triggers, struct git_repository wanted)
{
    struct arena *arena = triggers->scan->host->arena;
    AUTO_ARENA struct arena scratch = {0};
    const char *key =
        arena_printf(&scratch, "%s//%s", wanted.top ? wanted.top : "", wanted.own ? wanted.own : "");
    const json_t *place = json_object_get(triggers->seen, key);
    if (place) {
        struct git_repository *known = triggers->repositories.items[json_integer_value(place)];
        if (!known->superproject)
            known->superproject = wanted.superproject;
        return;
    }
    member_put(&triggers->seen, key, json_integer((json_int_t)triggers->repositories.count));
    struct git_repository *repository = arena_alloc(arena, sizeof *repository);
    *repository = (struct git_repository){.top = copy_to_plan(triggers, wanted.top),
                                          .own = copy_to_plan(triggers, wanted.own),
                                          .superproject = wanted.superproject};
    LIST_ADD(arena, &triggers->repositories, repository);
}

static void add(struct visit *visit, struct git_trigger trigger)
{
    struct git_triggers *triggers = visit->triggers;
    stamps_want(visit->host->stamps, trigger.path);
    LIST_ADD(triggers->scan->host->arena, &triggers->list,
             (struct git_trigger){copy_to_plan(triggers, trigger.path), trigger.kind,
                                  copy_to_plan(triggers, trigger.name),
                                  copy_to_plan(triggers, trigger.target), visit->repository});
}

static struct host_path locate(struct visit *visit, const char *directory, const char *name)
{
    struct host_path found = host_locate(visit->host, path_join(visit->arena, directory, name));
    for (size_t i = 0; i < found.links.count; i++)
        add(visit, (struct git_trigger){found.links.items[i].path, GIT_TRIGGER_LINK, path_name(name),
                                        .target = found.links.items[i].target});
    if (found.error && found.error != ENOENT && found.error != ENOTDIR && found.error != ELOOP)
        note_unread(visit->triggers, found.path);
    return found;
}

static struct host_path add_file(struct visit *visit, enum git_trigger_kind kind, const char *directory,
                                 const char *name)
{
    struct host_path found = locate(visit, directory, name);
    add(visit, (struct git_trigger){found.path, kind, .name = path_name(name)});
    return found;
}

static bool is_directory(const struct host_path *found)
{
    return !found->error && S_ISDIR(found->status.st_mode);
}

static struct string_list names_in(struct visit *visit, const struct host_path *found)
{
    struct string_list names = {0};
    if (!is_directory(found))
        return names;
    stamps_want(visit->host->stamps, found->path);
    AUTO_FD int place = resolve_open(visit->host->root, found->path);
    AUTO_DIR DIR *directory = place < 0 ? NULL : fd_open_directory(place, ".");
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));)
        LIST_ADD(visit->arena, &names, arena_copy(visit->arena, entry->d_name));
    if (errno) {
        host_note_failure(visit->host, found->path, errno);
        note_unread(visit->triggers, found->path);
    }
    return names;
}

/* Resolves the path in the regular FILE, after PREFIX, from DIRECTORY. NULL if that is not possible. */
static const char *follow(struct visit *visit, const struct host_path *file, const char *directory,
                          const char *prefix)
{
    const char *text = git_read_text(visit->host, file->path), *target = NULL;
    if (text && strncmp(text, prefix, strlen(prefix)) == 0) {
        size_t length = strlen(text += strlen(prefix));
        while (length && strchr("\r\n", text[length - 1]))
            length--;
        struct host_path found = locate(visit, directory, arena_copy_n(visit->arena, text, length));
        if (found.error != ENAMETOOLONG)
            target = found.path;
    }
    add(visit,
        (struct git_trigger){file->path, GIT_TRIGGER_POINTER, path_name(file->path), .target = target});
    return target;
}

static bool entry_exists(const struct git_triggers *triggers, const char *directory, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    struct resolved found;
    stamps_want(triggers->scan->host->stamps, directory);
    resolve_path(&found, &(struct resolver){.root = triggers->scan->host->root, .keep_last = true},
                 path_join(&arena, directory, name));
    return found.error != ENOENT && found.error != ENOTDIR;
}

/* Returns whether it is a repository. Any .git counts as one, since `git init` would make it one. */
static bool find_directories(struct visit *visit)
{
    struct git_repository *repository = visit->repository;
    if (!repository->own) {
        struct host_path found = locate(visit, repository->top, ".git");
        if (is_directory(&found))
            repository->own = copy_to_plan(visit->triggers, found.path);
        else if (!found.error)
            repository->own =
                copy_to_plan(visit->triggers, follow(visit, &found, repository->top, "gitdir: "));
    }
    const char *own = repository->own, *common = own;
    if (!own || (strcmp(path_name(own), ".git") != 0 && !entry_exists(visit->triggers, own, "HEAD")))
        return false;
    struct host_path pointer = locate(visit, own, "commondir");
    if (!pointer.error)
        common = follow(visit, &pointer, own, "");
    if (!common || (strcmp(path_name(common), ".git") != 0 && !entry_exists(visit->triggers, common, "refs")))
        return false;
    struct host_path found = host_locate(visit->host, common);
    repository->common = copy_to_plan(visit->triggers, common);
    repository->device = found.status.st_dev;
    repository->inode = found.status.st_ino;
    return is_directory(&found);
}

/* Expands ~/ as git does. ~user and %(prefix) are not expanded: no jail can write there. */
static const char *expand(struct visit *visit, const char *value)
{
    if (strncmp(value, "~/", strlen("~/")) == 0)
        return arena_printf(visit->arena, "%s%s", visit->triggers->plan->home, value + 1);
    return value;
}

/* An include counts whatever its condition. */
static void read_settings(struct visit *visit)
{
    struct git_repository *repository = visit->repository;
    struct string_list files = {0};
    LIST_ADD(visit->arena, &files, path_join(visit->arena, repository->common, "config"));
    LIST_ADD(visit->arena, &files, path_join(visit->arena, repository->own, "config.worktree"));
    repository->hash_size = 20;
    for (size_t i = 0, own_files = files.count; i < files.count && i < MAX_CONFIGS; i++) {
        const char *path = files.items[i], *text = NULL;
        struct host_path found =
            add_file(visit, i < own_files ? GIT_TRIGGER_CONFIG : GIT_TRIGGER_INCLUDE, "/", path);
        struct git_config config;
        /* A file that a jail could have written must not make us read one outside the repository's roots. */
        if (!found.error &&
            (git_root_of(visit->triggers->plan, found.path) || (i < own_files && !found.links.count)))
            text = git_read_text(visit->host, found.path);
        if (!text || !git_config_parse(&config, visit->arena, text))
            continue;
        if (i == 0)
            repository->hash_size = git_config_hash_size(&config);
        const char *directory = arena_copy_n(visit->arena, path, (size_t)(path_name(path) - path));
        for (const struct git_item *item = config.items; item < config.items + config.count; item++) {
            LIST_ADD(visit->arena, &visit->settings, *item);
            if (git_item_includes(item) && item->value)
                LIST_ADD(visit->arena, &files,
                         path_join(visit->arena, directory, expand(visit, item->value)));
        }
    }
}

/* In .git/hooks every file counts, since a hook may run it. Elsewhere only the hooks' own names do. */
static void add_hooks(struct visit *visit, const struct host_path *directory, bool is_gits_own)
{
    static const char *const disabled[] = {"*.sample", "*" GIT_HELD_SUFFIX};
    /* Any number of work trees can share it. */
    const char *key = arena_printf(visit->arena, "hooks %d %s", is_gits_own, directory->path);
    if (json_object_get(visit->triggers->seen, key))
        return;
    json_object_set_new_nocheck(visit->triggers->seen, key, json_true());
    struct string_list names = names_in(visit, directory);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!glob_match_any(STRING_LIST(disabled), name, 0) && (is_gits_own || is_hook_name(name)))
            add_file(visit, GIT_TRIGGER_HOOK, directory->path, name);
    }
}

static void add_programs(struct visit *visit, const char *start, const char *command)
{
    char *rest = arena_copy(visit->arena, command);
    for (const char *word; (word = strsep(&rest, " \t\n\"'!;|&()<>="));) {
        const char *path = path_join(visit->arena, start, expand(visit, word));
        struct host_path found = {.error = ENOENT};
        if (*word)
            found = host_locate(visit->host, path);
        bool is_missing_script = found.error == ENOENT && strncmp(word, "./", strlen("./")) == 0;
        if ((is_missing_script || (!found.error && S_ISREG(found.status.st_mode))) &&
            visit->named++ < MAX_NAMED)
            add_file(visit, GIT_TRIGGER_PROGRAM, "/", path);
    }
}

static void enqueue_directory(struct git_triggers *triggers, const char *directory)
{
    if (entry_exists(triggers, directory, ".git"))
        enqueue(triggers, (struct git_repository){.top = directory});
    if (entry_exists(triggers, directory, "HEAD"))
        enqueue(triggers, (struct git_repository){.own = directory});
}

/* A push to a local remote runs its hooks. git also tries the path with ".git" after it. */
static void add_remote(struct visit *visit, const char *start, const char *url)
{
    static const char *const suffixes[] = {"", ".git"};
    if (strncmp(url, "file://", strlen("file://")) == 0)
        url += strlen("file://");
    for (size_t i = 0; i < COUNT(suffixes) && !strchr(url, ':'); i++) {
        const char *path =
            arena_printf(visit->arena, "%s%s", path_join(visit->arena, start, url), suffixes[i]);
        struct host_path found = host_locate(visit->host, path);
        if (is_directory(&found) && git_root_of(visit->triggers->plan, found.path))
            enqueue_directory(visit->triggers, found.path);
    }
}

static void add_named(struct visit *visit, const struct git_config *settings)
{
    const struct git_repository *repository = visit->repository;
    const char *start = repository->top ? repository->top : repository->own;
    for (const struct git_item *item = settings->items; item < settings->items + settings->count; item++) {
        if (!item->value)
            continue;
        if (git_item_is(item, "core.hooksPath") && item->value[0] && visit->named++ < MAX_NAMED) {
            struct host_path found = add_file(visit, GIT_TRIGGER_HOOKS, start, expand(visit, item->value));
            if (git_root_of(visit->triggers->plan, found.path))
                add_hooks(visit, &found, false);
        } else if (git_item_is_command(item)) {
            add_programs(visit, start, item->value);
        } else if (git_item_is(item, "remote.*.url") || git_item_is(item, "remote.*.pushurl")) {
            add_remote(visit, start, item->value);
        } else if (git_item_is(item, "core.worktree") && settings == &visit->settings) {
            const char *top = locate(visit, repository->own, item->value).path;
            if (git_root_of(visit->triggers->plan, top) && (!repository->top || strcmp(top, start) != 0))
                enqueue(visit->triggers, (struct git_repository){.top = top, .own = repository->own});
        }
    }
}

/* Where the index does not list the submodules, `git status` may enter any repository beneath. */
static void search_beneath(struct visit *visit, const char *directory)
{
    struct scan *scan = visit->triggers->scan;
    const char *workdir = visit->triggers->plan->roots.items[0];
    struct scan deep = {.host = visit->host, .names = scan->names, .listings = scan->listings};
    if (path_within(workdir, directory))
        directory = workdir;
    if (path_within(directory, workdir))
        scan_walk(&deep, directory, SCAN_ANY_DEPTH);
    for (size_t i = 0; i < deep.directories.count; i++)
        if (entry_exists(visit->triggers, deep.directories.items[i], "node_modules"))
            scan_walk(&deep, path_join(visit->arena, deep.directories.items[i], "node_modules"),
                      SCAN_ANY_DEPTH);
    for (size_t i = 0; i < deep.repositories.count; i++)
        enqueue_directory(visit->triggers, deep.repositories.items[i]);
    for (size_t i = 0; i < deep.unread.count; i++)
        note_unread(visit->triggers, deep.unread.items[i]);
}

static struct listing add_gitlinks(struct visit *visit, const char *name)
{
    const struct git_repository *repository = visit->repository;
    struct listing index = git_listing_read(
        visit->triggers->scan, path_join(visit->arena, repository->own, name), repository->hash_size);
    bool is_unknown = false;
    LISTING_EACH(text, index)
    {
        is_unknown |= text[0] == GIT_LISTED_UNKNOWN;
        if (text[0] != GIT_LISTED_LINK && text[0] != GIT_LISTED_TREE)
            continue;
        struct host_path found = locate(visit, repository->top, text + 1);
        if (!is_directory(&found) || !git_root_of(visit->triggers->plan, found.path))
            continue;
        if (text[0] == GIT_LISTED_TREE)
            search_beneath(visit, found.path);
        else
            enqueue(visit->triggers, (struct git_repository){.top = found.path, .superproject = repository});
    }
    if (is_unknown)
        search_beneath(visit, repository->top);
    return index;
}

static void add_modules(struct visit *visit, const char *directory, const char *name, unsigned depth)
{
    struct host_path found = locate(visit, directory, name);
    if (!is_directory(&found) || (depth && found.links.count))
        return;
    if (depth && entry_exists(visit->triggers, found.path, "HEAD")) {
        enqueue(visit->triggers, (struct git_repository){.own = found.path});
        return;
    }
    struct string_list names = names_in(visit, &found);
    for (size_t i = 0; i < names.count && depth < DEEPEST_MODULE; i++)
        add_modules(visit, found.path, names.items[i], depth + 1);
}

static void add_contents(struct visit *visit)
{
    struct git_repository *repository = visit->repository;
    struct host_path own = host_locate(visit->host, repository->own),
                     hooks = locate(visit, repository->common, "hooks");
    add_hooks(visit, &hooks, !hooks.links.count);
    add_file(visit, GIT_TRIGGER_TODO, own.path, "rebase-merge/git-rebase-todo");
    add_file(visit, GIT_TRIGGER_STRATEGY, own.path, "rebase-merge/strategy");
    add_file(visit, GIT_TRIGGER_OPTIONS, own.path, "sequencer/opts");
    if (git_root_of(visit->triggers->plan, own.path)) {
        add_modules(visit, own.path, "modules", 0);
        add_modules(visit, own.path, "worktrees", 0);
    }
    if (!repository->top)
        return;
    repository->index = add_gitlinks(visit, "index");
    struct string_list names = names_in(visit, &own);
    for (size_t i = 0; i < names.count; i++)
        if (strncmp(names.items[i], "sharedindex.", strlen("sharedindex.")) == 0)
            add_gitlinks(visit, names.items[i]);
}

static void visit_queued(struct git_triggers *triggers)
{
    while (triggers->visited < triggers->repositories.count && !host_should_stop(triggers->scan->host)) {
        AUTO_ARENA struct arena arena = {0};
        struct host host = *triggers->scan->host;
        host.arena = &arena;
        struct visit visit = {.triggers = triggers,
                              .host = &host,
                              .arena = &arena,
                              .repository = triggers->repositories.items[triggers->visited++]};
        if (!find_directories(&visit))
            continue;
        read_settings(&visit);
        add_named(&visit, &triggers->plan->callers);
        add_named(&visit, &visit.settings);
        add_contents(&visit);
    }
}

void git_triggers_add(struct git_triggers *triggers, const char *directory)
{
    enqueue_directory(triggers, directory);
    visit_queued(triggers);
}

void git_triggers_add_all(struct git_triggers *triggers)
{
    const struct scan *scan = triggers->scan;
    const char *top = git_top_find(scan->host->arena, triggers->plan->roots.items[0]);
    if (top)
        enqueue_directory(triggers, top);
    for (size_t i = 1; i < triggers->plan->roots.count; i++)
        enqueue_directory(triggers, triggers->plan->roots.items[i]);
    for (size_t i = 0; i < scan->repositories.count; i++)
        enqueue_directory(triggers, scan->repositories.items[i]);
    visit_queued(triggers);
}

void git_triggers_free(struct git_triggers *triggers)
{
    json_decref(triggers->seen);
    triggers->seen = NULL;
}
