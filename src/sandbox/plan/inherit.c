/* What a jail is granted implicitly, because the caller's environment or settings name it. */
#include "sandbox/plan/inherit.h"

#include <string.h>

#include "lib/base/path.h"

const char *inherit_refusal(const struct planner *planner, const struct host_path *found)
{
    const struct plan *plan = planner->plan;
    const char *path = found->path;
    if (path_within(plan->home, path))
        return "it is the whole home, or above it";
    if (path_within(plan->workdir, path))
        return "it holds the workdir";
    if (plan_is_shared_directory(plan->home, path))
        return "many programs share that directory";
    if (path_within(path, "/proc") || path_within(path, "/sys") || path_within(path, "/run") ||
        path_within(path, "/dev") ||
        (!found->error && !S_ISDIR(found->status.st_mode) && !S_ISREG(found->status.st_mode)))
        return "it belongs to the host's running processes";
    if (host_writable_above(&planner->host, path) ||
        host_check_links(&planner->host, found, false, ERROR_IGNORED) < 0)
        return "a jail could have made it";
    return NULL;
}

bool inherit_is_shown(const struct planner *planner, const char *path)
{
    for (size_t i = 0; i < planner->inherited.count; i++) {
        const struct inherited *item = &planner->inherited.items[i];
        if (item->kind != MOUNT_LINK && item->kind != MOUNT_SCRATCH && path_within(path, item->found.path))
            return true;
    }
    const struct plan *previous = planner->request->previous;
    return mount_is_grant(plan_mount_at(planner->plan, path)) ||
           (previous && mount_is_grant(plan_mount_at(previous, path)));
}

bool inherit_has_links(const struct plan *plan, const struct host_path *found)
{
    for (size_t i = 0; i < found->links.count; i++) {
        const struct host_link *link = &found->links.items[i];
        const struct mount *mount = plan_mount_at(plan, link->path);
        if (!mount_is_grant(mount) && (mount->kind != MOUNT_LINK || strcmp(mount->source, link->target) != 0))
            return false;
    }
    return true;
}

bool inherit_grant(struct planner *planner, const struct host_path *found, enum mount_kind kind)
{
    struct plan *plan = planner->plan;
    if (found->error)
        return false;
    bool shown = inherit_is_shown(planner, found->path);
    if (inherit_refusal(planner, found)) {
        if (!shown)
            return false;
        kind = MOUNT_LINK;
    }
    if (kind == MOUNT_READ && shown)
        kind = MOUNT_LINK;
    if (kind != MOUNT_LINK || found->links.count)
        LIST_ADD(&plan->arena, &planner->inherited, (struct inherited){*found, kind});
    return true;
}

/* As in ~/code/app, where ~/code is a link. A service's own $PWD is unrelated to the call. */
static void plan_logical_cwd(struct planner *planner)
{
    const char *given = environment_get(planner->request->environment, "PWD");
    if (!given || given[0] != '/' || strlen(given) >= PATH_MAX || planner->request->root)
        return;
    struct host_path found = host_locate(&planner->host, given);
    if (found.error || !found.links.count || strcmp(found.path, planner->plan->cwd) != 0 ||
        host_check_links(&planner->host, &found, false, ERROR_IGNORED) < 0 ||
        (planner->has_fixed_mounts && !inherit_has_links(planner->plan, &found)))
        return;
    LIST_ADD(&planner->plan->arena, &planner->inherited, (struct inherited){found, MOUNT_LINK});
    planner->logical_cwd = given;
}

/* An empty one of the jail's own, for locks and sockets. */
static void plan_runtime_directory(struct planner *planner)
{
    const char *given = environment_get(planner->request->environment, "XDG_RUNTIME_DIR");
    if (!given || !path_within(given, "/run/user") || strlen(given) >= PATH_MAX)
        return;
    struct host_path found = host_locate(&planner->host, given);
    enum mount_kind expected = planner->has_fixed_mounts ? MOUNT_SCRATCH : MOUNT_SKELETON;
    if (!S_ISDIR(found.status.st_mode) || strcmp(found.path, given) != 0 ||
        plan_mount_at(planner->plan, given)->kind != expected || planner_hides(planner, given))
        return;
    LIST_ADD(&planner->plan->arena, &planner->inherited, (struct inherited){found, MOUNT_SCRATCH});
    planner->runtime_directory = given;
}

void inherit_plan_shell_directories(struct planner *planner)
{
    if (!planner->request->policy->inherit.path)
        return;
    plan_logical_cwd(planner);
    plan_runtime_directory(planner);
}
