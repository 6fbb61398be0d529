/* Grants the caller's PATH: its directories, their links' targets, and the installations they belong to. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/plan/inherit.h"
#include "sandbox/plan/variables.h"

enum {
    DEEPEST_PROGRAM = 6, /* names beneath its installation, as in lib/node_modules/@scope/name/bin/program */
    MAX_DIRECTORIES = 256
};

/* The system's own. They have thousands of links, which lead to nothing that a jail lacks. */
static const char *const system_directories[] = {"/usr/bin", "/usr/sbin", "/bin", "/sbin"};
/* What `make install` leaves in a prefix. The last few may hold secrets, and stay out. */
static const char *const prefix_parts[] = {"bin",   "sbin",    "lib",     "lib32",
                                           "lib64", "libexec", "include", "share"};
static const char *const other_prefix_parts[] = {"etc", "var", "man", "doc", "docs", "info", "src", "ssl"};
static const char *const vcs_directories[] = {".git", ".hg", ".svn", ".jj"};

/* A service's client is not trusted, so its directories are granted only if they are installations. */
struct search_path {
    struct planner *planner;
    bool installations_only;
};

static bool is_project(const struct planner *planner, const char *directory)
{
    for (size_t i = 0; i < COUNT(vcs_directories); i++)
        if (!host_locate(&planner->host, path_join(&planner->plan->arena, directory, vcs_directories[i]))
                 .error)
            return true;
    return false;
}

static bool has_marker(const struct planner *planner, const char *directory)
{
    const struct entry_list *markers = &planner->request->policy->inherit.markers;
    const char *start = arena_printf(&planner->plan->arena, "%s/", directory);
    struct string_list matches = {0};
    for (size_t i = 0; i < markers->count && !matches.count; i++)
        host_glob(&matches, &planner->host, start, markers->items[i].text);
    return matches.count > 0;
}

/* Whether DIRECTORY has no directory but those of a prefix, and no file that is not plainly a document. */
static bool is_plain_prefix(const char *directory)
{
    AUTO_DIR DIR *entries = fd_open_directory(AT_FDCWD, directory);
    for (const struct dirent *entry; entries && (entry = fd_next_entry(entries));) {
        const char *name = entry->d_name;
        bool is_document = name[0] >= 'A' && name[0] <= 'Z' && name[1] >= 'A' && name[1] <= 'Z';
        if (!is_document && !string_list_has(STRING_LIST(prefix_parts), name) &&
            !string_list_has(STRING_LIST(other_prefix_parts), name))
            return false;
    }
    return entries && !errno;
}

static void grant_prefix_parts(struct planner *planner, const char *prefix)
{
    for (size_t i = 0; i < COUNT(prefix_parts); i++) {
        struct host_path part =
            host_locate(&planner->host, path_join(&planner->plan->arena, prefix, prefix_parts[i]));
        if (!part.links.count || path_within(part.path, prefix))
            inherit_grant(planner, &part, MOUNT_READ);
    }
}

/* Grants the installation that the link-free DIRECTORY is part of, if it is part of one. */
static void grant_installation(const struct search_path *search, const char *directory)
{
    struct planner *planner = search->planner;
    char parent[PATH_MAX];
    for (size_t depth = 0; depth < DEEPEST_PROGRAM; depth++) {
        struct host_path found = host_locate(&planner->host, directory);
        if (found.error || inherit_refusal(planner, &found) || is_project(planner, found.path))
            return;
        /* Its packages need one another. It may be part of a larger installation, too. */
        if (strcmp(path_name(found.path), "node_modules") == 0)
            inherit_grant(planner, &found, MOUNT_READ);
        if (has_marker(planner, found.path)) {
            LIST_ADD(&planner->plan->arena, &planner->prefixes, found.path);
            inherit_grant(planner, &found, MOUNT_READ);
            return;
        }
        if ((depth == 1 || depth == 2) && !search->installations_only && is_plain_prefix(found.path)) {
            grant_prefix_parts(planner, found.path);
            return;
        }
        directory = path_parent(parent, found.path);
    }
}

static bool is_program(const struct host_path *found)
{
    return !found->error && S_ISREG(found->status.st_mode) && found->status.st_mode & S_IXUSR;
}

/* Only a program is followed, so a link in a directory of PATH cannot give away a document or a directory. */
static void follow_link(const struct search_path *search, const char *link)
{
    struct planner *planner = search->planner;
    char directory[PATH_MAX];
    struct host_path found = host_locate(&planner->host, link);
    if (!is_program(&found))
        return;
    if (!inherit_is_shown(planner, found.path) && !inherit_refusal(planner, &found))
        grant_installation(search, path_parent(directory, found.path));
    if (!search->installations_only || inherit_is_shown(planner, found.path))
        inherit_grant(planner, &found, MOUNT_READ);
}

static void follow_links(const struct search_path *search, const char *directory)
{
    struct planner *planner = search->planner;
    if (string_list_has(STRING_LIST(system_directories), directory) ||
        host_writable_above(&planner->host, directory))
        return;
    stamps_want(planner->host.stamps, directory);
    AUTO_DIR DIR *entries = fd_open_directory(AT_FDCWD, directory);
    if (!entries)
        host_note_failure(&planner->host, directory, errno);
    for (const struct dirent *entry; entries && (entry = fd_next_entry(entries));) {
        char target[PATH_MAX] = "";
        if ((entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN) ||
            readlinkat(dirfd(entries), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        /* Most lead to a neighbor, and to resolve each would take a conda environment milliseconds. */
        if (target[0] == '/' || strncmp(target, "..", 2) == 0)
            follow_link(search, path_join(&planner->plan->arena, directory, entry->d_name));
    }
}

/* Returns why FOUND, which exists, stays out; or NULL. */
static const char *grant_directory(const struct search_path *search, const struct host_path *found)
{
    struct planner *planner = search->planner;
    const char *refusal = inherit_refusal(planner, found);
    if (!refusal && !inherit_is_shown(planner, found->path))
        grant_installation(search, found->path);
    if (!refusal && search->installations_only)
        refusal = "a service takes only installations from a client";
    if (refusal && !inherit_is_shown(planner, found->path))
        return refusal;
    inherit_grant(planner, found, MOUNT_READ);
    return NULL;
}

/* The absolute paths among the first MAX_DIRECTORIES of LIST, which may be NULL. */
static struct string_list absolute_entries(struct arena *arena, const char *list)
{
    struct string_list entries = {0};
    char *rest = list ? arena_copy(arena, list) : NULL;
    for (size_t i = 0; rest && i < MAX_DIRECTORIES; i++) {
        const char *entry = strsep(&rest, ":");
        if (entry[0] == '/')
            LIST_ADD(arena, &entries, entry);
    }
    return entries;
}

static void grant_path(const struct search_path *search, const char *list)
{
    struct planner *planner = search->planner;
    struct plan *plan = planner->plan;
    struct string_list entries = absolute_entries(&plan->arena, list);
    for (size_t i = 0; i < entries.count; i++) {
        char parent[PATH_MAX];
        struct host_path found = host_locate(&planner->host, entries.items[i]);
        if (found.error || !S_ISDIR(found.status.st_mode) || planner_hides(planner, found.path) ||
            grant_directory(search, &found))
            continue;
        follow_links(search, found.path);
        LIST_ADD(&plan->arena, &planner->prefixes, arena_copy(&plan->arena, path_parent(parent, found.path)));
    }
}

/* A variable such as PYTHONPATH. It often names another project, which is not granted, but reported. */
static void grant_named(const struct search_path *search, const char *name, const char *list)
{
    struct planner *planner = search->planner;
    struct plan *plan = planner->plan;
    struct string_list entries = absolute_entries(&plan->arena, list);
    for (size_t i = 0; i < entries.count; i++) {
        struct host_path found = host_locate(&planner->host, entries.items[i]);
        if (found.error || planner_hides(planner, found.path))
            continue;
        const char *refusal = "it is another project";
        if (inherit_is_shown(planner, found.path) || !is_project(planner, found.path))
            refusal = grant_directory(search, &found);
        if (!refusal)
            continue;
        notices_printf(&plan->notices_on_failure, "not_visible", found.path,
                       "%s names %s, which the jail lacks: %s; allow it with --read %s", name, found.path,
                       refusal, text_shell_word(&plan->arena, found.path));
    }
}

/* As in CC=/x/bin/cc and NODE_OPTIONS="--require /x/a.js". Only code: an option may name a key file. */
static void grant_code_in(struct planner *planner, const char *pair)
{
    static const char *const suffixes[] = {".js", ".cjs", ".mjs", ".rb", ".py", ".pm", ".jar", ".cmake"};
    struct arena *arena = &planner->plan->arena;
    const struct inherit_policy *policy = &planner->request->policy->inherit;
    const char *equals = strchr(pair, '=');
    if (!equals || !strchr(equals, '/'))
        return;
    const char *name = arena_copy_n(arena, pair, (size_t)(equals - pair));
    const char *value =
        variables_match(&policy->variables, name) ? variables_inherit(arena, policy, name, equals + 1) : NULL;
    for (char *rest = value ? arena_copy(arena, value) : NULL, *word; (word = strsep(&rest, " =:\"'"));) {
        if (word[0] != '/' || strlen(word) >= PATH_MAX)
            continue;
        struct host_path found = host_locate(&planner->host, word);
        const char *suffix = strrchr(found.path, '.');
        if (S_ISREG(found.status.st_mode) && suffix && string_list_has(STRING_LIST(suffixes), suffix))
            inherit_grant(planner, &found, MOUNT_READ);
        /* On some file systems every file is executable, so an option's value does not count. */
        else if (strcmp(word, equals + 1) == 0 && strstr(word, "bin/"))
            follow_link(&(struct search_path){.planner = planner}, word);
    }
}

void toolchains_plan(struct planner *planner)
{
    const struct plan_request *request = planner->request;
    const struct inherit_policy *policy = &request->policy->inherit;
    for (char *const *pair = request->environment; *pair; pair++)
        grant_code_in(planner, *pair);
    char *const *environments[] = {request->environment, request->client_environment};
    for (size_t i = 0; i < COUNT(environments) && environments[i]; i++) {
        struct search_path search = {planner, .installations_only = i > 0};
        if (policy->path)
            grant_path(&search, environment_get(environments[i], "PATH"));
        for (size_t j = 0; j < policy->paths.count; j++)
            grant_named(&search, policy->paths.items[j].text,
                        environment_get(environments[i], policy->paths.items[j].text));
    }
}
