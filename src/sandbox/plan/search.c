/* Finds on the host what the `hide` and `protect` patterns match. */
#include "sandbox/plan/search.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"

enum {
    TRIALS_PER_CHECK = 1024 /* matches of a pattern against a name, between two checks for an interruption */
};

static void add_match(struct search *search, const struct rule *rule, const char *path)
{
    LIST_ADD(search->host->arena, &search->matches, (struct ruled_path){path, rule});
}

/* Whether all that is left is `**`, which the directory at hand matches with all that it holds. */
static bool is_fully_matched(const char *pattern)
{
    while (glob_is_any_depth(pattern))
        pattern = glob_next_name(pattern);
    return !*pattern;
}

static void add_absent_name(struct search *search, const struct rule *rule, const char *directory,
                            const char *name)
{
    LIST_ADD(search->host->arena, &search->absent_names,
             (struct absent_name){directory, directory, name, rule});
}

static void add_absent(struct search *search, const struct rule *rule, const char *path)
{
    struct arena *arena = search->host->arena;
    char parent[PATH_MAX];
    add_absent_name(search, rule, arena_copy(arena, path_parent(parent, path)),
                    glob_escape(arena, path_name(path)));
}

/* `**` may match no name, so the state after it holds as well. */
static void add_state(struct arena *arena, struct search_states *states, struct search_state state)
{
    for (;; state.rest = glob_next_name(state.rest)) {
        for (size_t i = 0; i < states->count; i++)
            if (states->items[i].rest == state.rest && states->items[i].rule == state.rule)
                return;
        LIST_ADD(arena, states, state);
        if (!glob_is_any_depth(state.rest))
            return;
    }
}

/* Moves the names with no wildcard from the start of *PATTERN to the end of DIRECTORY. */
static const char *take_literal_names(struct arena *arena, const char *directory, const char **pattern)
{
    char *path = arena_alloc(arena, strlen(directory) + strlen(*pattern) + 2), *end = stpcpy(path, directory);
    for (*pattern += strspn(*pattern, "/"); **pattern; *pattern = glob_next_name(*pattern)) {
        char *name = end;
        *end++ = '/';
        for (const char *c = *pattern; *c && *c != '/'; *end++ = *c++) {
            if (strchr("*?[", *c)) {
                *name = '\0';
                return path;
            }
            if (*c == '\\' && c[1] && c[1] != '/')
                c++;
        }
    }
    return path;
}

/*
 * A path that is unreachable during planning may become reachable: the tool can chmod a directory that an
 * earlier call closed, or swap a file (a worktree's .git) for a directory. So the rule applies to the
 * obstacle.
 */
static void match_obstacle(struct search *search, const struct rule *rule, const struct host_path *found,
                           bool is_last)
{
    const struct host *host = search->host;
    if (found->error == ELOOP || (found->error == ENOTDIR && rule->hides) ||
        !host_writable_above(host, found->path))
        return;
    char parent[PATH_MAX];
    struct host_path missing = *found, above = host_locate(host, path_parent(parent, found->path));
    bool has_parent = !above.error;
    while (above.error && strcmp(above.path, "/") != 0) {
        missing = above;
        above = host_locate(host, path_parent(parent, above.path));
    }
    if (found->error != ENOENT) {
        if (host_writable_above(host, above.path))
            add_match(search, rule, above.path);
    } else if (rule->hides) {
        if (is_last)
            add_absent(search, rule, found->path);
    } else if (has_parent) {
        if (is_last)
            add_absent(search, rule, missing.path);
    } else if (found->links.count &&
               host_writable_above(host, found->links.items[found->links.count - 1].path)) {
        /* A dangling link would start to resolve once its target's directories were made. */
        add_absent(search, rule, missing.path);
    }
}

void search_add(struct search *search, const struct rule *rule, const char *directory, const char *pattern)
{
    struct arena *arena = search->host->arena;
    struct host_path found = host_locate(search->host, take_literal_names(arena, directory, &pattern));
    for (size_t i = 0; i < found.links.count; i++)
        LIST_ADD(arena, &search->links, (struct ruled_path){found.links.items[i].path, rule});

    if (found.error) {
        match_obstacle(search, rule, &found, is_fully_matched(pattern));
    } else if (is_fully_matched(pattern)) {
        add_match(search, rule, found.path);
    } else if (S_ISDIR(found.status.st_mode)) {
        struct search_visit visit = {.path = found.path};
        add_state(arena, &visit.states, (struct search_state){rule, pattern});
        LIST_ADD(arena, &search->queue, visit);
    }
}

/* `**` does not go through symbolic links; any other name does. */
static void visit_entry(struct search *search, const struct search_visit *visit, const char *name,
                        unsigned char type)
{
    struct arena *arena = search->host->arena;
    struct search_states inner = {0};
    for (size_t i = 0; i < visit->states.count; i++) {
        struct search_state state = visit->states.items[i];
        if (!glob_is_any_depth(state.rest)) {
            if (!glob_match_name(state.rest, name))
                continue;
            state.rest = glob_next_name(state.rest);
            if (type == DT_LNK || is_fully_matched(state.rest)) {
                search_add(search, state.rule, path_join(arena, visit->path, name), state.rest);
                continue;
            }
        }
        if (type == DT_DIR)
            add_state(arena, &inner, state);
    }
    if (inner.count)
        LIST_ADD(arena, &search->queue, (struct search_visit){path_join(arena, visit->path, name), inner});
}

static int list_directory(struct search *search, const struct search_visit *visit)
{
    /* A deeper path could exceed PATH_MAX, and so could not be masked. */
    if (strlen(visit->path) + NAME_MAX + 1 >= PATH_MAX)
        return ENAMETOOLONG;
    AUTO_DIR DIR *directory = fd_open_directory(AT_FDCWD, visit->path);
    if (!directory)
        return errno;
    size_t trials = 0;
    for (const struct dirent *entry; (entry = fd_next_entry(directory));) {
        visit_entry(search, visit, entry->d_name, host_entry_type(search->host, directory, entry));
        trials += visit->states.count;
        if (trials < TRIALS_PER_CHECK)
            continue;
        if (host_should_stop(search->host))
            return ECANCELED;
        trials = 0;
    }
    return errno;
}

static void visit_directory(struct search *search, const struct search_visit *visit)
{
    if (!search->is_visible(search->owner, visit->path))
        return;
    stamps_want(search->host->stamps, visit->path);
    int error = list_directory(search, visit);
    host_note_failure(search->host, visit->path, error);
    for (size_t i = 0; i < visit->states.count && error != ENOENT; i++) {
        const struct search_state *state = &visit->states.items[i];
        if (error) /* It may hold a match, so the rule applies to all of it. */
            add_match(search, state->rule, visit->path);
        else if (!state->rule->hides && !glob_is_any_depth(state->rest) &&
                 is_fully_matched(glob_next_name(state->rest)))
            add_absent_name(search, state->rule, visit->path, state->rest);
    }
}

/* A level at a time, so that patterns which reach one directory together read it once. */
void search_run(struct search *search)
{
    while (search->queue.count) {
        struct search_visit *level = search->queue.items;
        size_t count = search->queue.count;
        PATH_SORT(search->queue);
        search->queue.count = 0;
        for (size_t i = 0; i < count && !host_should_stop(search->host);) {
            struct search_visit visit = level[i++];
            for (; i < count && strcmp(level[i].path, visit.path) == 0; i++)
                for (size_t j = 0; j < level[i].states.count; j++)
                    add_state(search->host->arena, &visit.states, level[i].states.items[j]);
            visit_directory(search, &visit);
        }
    }
}

const struct ruled_path *search_first_hidden(const struct ruled_paths *matches)
{
    for (size_t i = 0; i < matches->count; i++)
        if (matches->items[i].rule->hides)
            return &matches->items[i];
    return NULL;
}

bool search_hides(const struct plan *plan, const struct ruled_paths *matches, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct ruled_paths above = plan_items_above(&arena, matches, path);
    return search_first_hidden(&above) || plan_hides(plan, path);
}
