/* A variable such as CARGO_HOME moves a directory. The policy for the usual path then applies there too. */
#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/inherit.h"

const char *moved_destination(const struct planner *planner, const struct variable *location)
{
    const char *value = environment_get(planner->request->environment, location->name);
    if (!value || value[0] != '/' || strlen(value) >= PATH_MAX)
        return NULL;
    char *path = path_clean(arena_copy_n(&planner->plan->arena, value, strcspn(value, ":")));
    return strcmp(path, location->value) == 0 ? NULL : path;
}

static const char *move(struct arena *arena, const char *path, const char *from, const char *to)
{
    return path_clean(arena_printf(arena, "%s%s", to, path + strlen(from)));
}

const char *moved_path(const struct planner *planner, const char *path)
{
    const struct variable_list *locations = &planner->request->policy->inherit.moved_by;
    const char *moved = path;
    size_t longest = 0;
    for (size_t i = 0; i < locations->count; i++) {
        const char *from = locations->items[i].value, *to = moved_destination(planner, &locations->items[i]);
        if (to && path_within(path, from) && strlen(from) > longest) {
            longest = strlen(from);
            moved = move(&planner->plan->arena, path, from, to);
        }
    }
    return moved;
}

static void add_moved(struct arena *arena, struct entry_list *list, const struct entry_list *given,
                      const char *from, const char *to)
{
    from = glob_escape(arena, from);
    to = glob_escape(arena, to);
    for (size_t i = 0; i < given->count; i++)
        if (path_within(given->items[i].text, from))
            LIST_ADD(arena, list,
                     (struct entry){move(arena, given->items[i].text, from, to), given->items[i].origin});
}

static struct entry_list copy_of(struct arena *arena, const struct entry_list *given)
{
    struct entry_list list = {0};
    for (size_t i = 0; i < given->count; i++)
        LIST_ADD(arena, &list, given->items[i]);
    return list;
}

static void follow(struct planner *planner, const char *from, const char *to)
{
    struct arena *arena = &planner->plan->arena;
    const struct policy *policy = planner->request->policy;
    const struct filesystem_policy *given = &policy->filesystem;
    struct host_path found = host_locate(&planner->host, to);
    add_moved(arena, &planner->filesystem.hide, &given->hide, from, to);
    add_moved(arena, &planner->filesystem.temporary, &given->temporary, from, found.path);
    /* Where the tool may write, the jail already has the real directory. */
    if (host_writable_above(&planner->host, found.path))
        return;
    if (!found.error && !inherit_refusal(planner, &found)) {
        add_moved(arena, &planner->filesystem.read_if_present, &given->read_if_present, from, to);
        add_moved(arena, &planner->filesystem.overlay, &given->overlay, from, to);
        /* What is moved out of ~/.cache is still a cache. */
        for (size_t i = 0; i < given->temporary.count; i++)
            if (glob_match_tree(given->temporary.items[i].text, from))
                LIST_ADD(arena, &planner->filesystem.temporary,
                         (struct entry){glob_escape(arena, found.path), given->temporary.items[i].origin});
    }
    bool is_file = false;
    /* The policy's own rows come first, and what was moved is not moved again. */
    for (size_t i = 0; i < policy->inherit.settings.count + policy->inherit.toolchain_settings.count; i++) {
        struct settings_file row = planner->settings.items[i];
        if (!row.path || !path_within(row.path, from))
            continue;
        is_file |= strcmp(row.path, from) == 0;
        row.path = move(arena, row.path, from, to);
        LIST_ADD(arena, &planner->settings, row);
    }
    if (!is_file && (found.error || S_ISDIR(found.status.st_mode)))
        LIST_ADD(arena, &planner->moved_directories, found);
}

void moved_plan(struct planner *planner)
{
    struct arena *arena = &planner->plan->arena;
    const struct policy *policy = planner->request->policy;
    struct filesystem_policy *own = &planner->filesystem;
    *own = policy->filesystem;
    own->hide = copy_of(arena, &own->hide);
    own->temporary = copy_of(arena, &own->temporary);
    own->read_if_present = copy_of(arena, &own->read_if_present);
    own->overlay = copy_of(arena, &own->overlay);
    for (size_t i = 0; i < policy->inherit.settings.count; i++)
        LIST_ADD(arena, &planner->settings, policy->inherit.settings.items[i]);
    for (size_t i = 0; i < policy->inherit.toolchain_settings.count; i++)
        LIST_ADD(arena, &planner->settings, policy->inherit.toolchain_settings.items[i]);

    for (size_t i = 0; i < policy->inherit.moved_by.count; i++) {
        const struct variable *location = &policy->inherit.moved_by.items[i];
        const char *to = moved_destination(planner, location);
        if (to)
            follow(planner, location->value, to);
    }
    planner->plan->temporary = own->temporary;
}

void moved_plan_space(struct planner *planner)
{
    for (size_t i = 0; i < planner->moved_directories.count; i++) {
        const struct host_path *found = &planner->moved_directories.items[i];
        if (plan_mount_at(planner->plan, found->path)->kind == MOUNT_SKELETON &&
            !inherit_refusal(planner, found))
            LIST_ADD(&planner->plan->arena, &planner->inherited, (struct inherited){*found, MOUNT_SCRATCH});
    }
}
