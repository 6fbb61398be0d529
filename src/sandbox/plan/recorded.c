/* Hides the parts of a package cache where a tool has recorded a URL with its credential. */
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/credentials.h"
#include "sandbox/plan/inherit.h"

static bool has_url_credential(struct arena *arena, const char *text)
{
    for (char *rest = arena_copy(arena, text), *word; (word = strsep(&rest, " \t\r\n"));)
        if (strstr(word, "://") &&
            (credentials_within(word) || strcmp(word, credentials_strip_urls(arena, word)) != 0))
            return true;
    return false;
}

/* The file or the variable that gives ROW's tool such a URL, or NULL. */
static const char *find_source(struct planner *planner, const struct settings_file *row, const char *text)
{
    struct arena *arena = &planner->plan->arena;
    if (has_url_credential(arena, text))
        return row->path;
    for (char *const *pair = planner->request->environment; *pair && row->variables.count; pair++) {
        const char *name = arena_copy_n(arena, *pair, strcspn(*pair, "="));
        if (glob_match_any(&row->variables, name, 0) && has_url_credential(arena, *pair))
            return name;
    }
    return NULL;
}

/* TOP is a path, and REST a pattern beneath it. */
static void empty_matches(struct planner *planner, const char *top, const char *rest, const char *source)
{
    struct plan *plan = planner->plan;
    struct string_list matches = {0};
    host_glob(&matches, &planner->host, top, rest);
    for (size_t i = 0; i < matches.count; i++) {
        struct host_path found = host_locate(&planner->host, matches.items[i]);
        /* Where the user has granted writing, the real directory stays. */
        if (found.error || !S_ISDIR(found.status.st_mode) || !inherit_is_shown(planner, found.path) ||
            host_writable_above(&planner->host, found.path) || path_within(found.path, plan->workdir))
            continue;
        LIST_ADD(&plan->arena, &planner->emptied, found.path);
        notices_printf(&plan->notices_on_failure, "not_visible", found.path,
                       "%s starts empty in the jail, as it records the credential in a URL of %s; take that "
                       "out of the URL, and clear the cache",
                       found.path, source);
    }
}

void recorded_plan(struct planner *planner, const struct settings_file *row, const char *text,
                   const struct string_list *caches)
{
    struct arena *arena = &planner->plan->arena;
    const char *source = row->recorded_in.count ? find_source(planner, row, text) : NULL;
    for (size_t i = 0; source && i < row->recorded_in.count; i++) {
        const char *pattern = row->recorded_in.items[i];
        if (strncmp(pattern, "~/", 2) != 0) {
            for (size_t j = 0; j < caches->count; j++)
                empty_matches(planner, caches->items[j], arena_printf(arena, "/%s", pattern), source);
            continue;
        }
        const char *rest = strstr(pattern, "/*");
        rest = rest ? rest : strchr(pattern, '\0');
        const char *top = arena_printf(arena, "%s%.*s", planner->request->caller->real_home,
                                       (int)(rest - pattern - 1), pattern + 1);
        empty_matches(planner, top, rest, source);
        if (moved_path(planner, top) != top)
            empty_matches(planner, moved_path(planner, top), rest, source);
    }
}

void recorded_empty(struct planner *planner)
{
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < planner->emptied.count; i++) {
        const char *path = planner->emptied.items[i];
        size_t kept = 0;
        for (size_t j = 0; j < plan->mounts.count; j++) {
            const struct mount *mount = &plan->mounts.items[j];
            if ((mount->kind != MOUNT_READ && mount->kind != MOUNT_OVERLAY) ||
                !path_within(mount->path, path))
                plan->mounts.items[kept++] = *mount;
        }
        plan->mounts.count = kept;
        layout_add(plan, (struct mount){.path = path, .kind = MOUNT_SCRATCH});
    }
}
