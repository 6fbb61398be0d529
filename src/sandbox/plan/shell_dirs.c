/* Plans the caller's logical current directory ($PWD) and its runtime directory. */
#include <string.h>

#include "lib/base/path.h"
#include "sandbox/plan/inherit.h"

/* As in ~/code/app, where ~/code is a link. A service's own $PWD is unrelated to the call. */
static void plan_logical_cwd(struct planner *planner)
{
    const char *given = environment_get(planner->request->environment, "PWD");
    if (!given || given[0] != '/' || strlen(given) >= PATH_MAX || planner->request->root)
        return;
    struct host_path found = host_locate(&planner->host, given);
    struct error ignored;
    if (found.error || !found.links.count || strcmp(found.path, planner->plan->cwd) != 0 ||
        host_check_links(&planner->host, &found, false, &ignored) < 0)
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
    if (!S_ISDIR(found.status.st_mode) || strcmp(found.path, given) != 0 ||
        plan_mount_at(planner->plan, given)->kind != MOUNT_SKELETON || planner_hides(planner, given))
        return;
    LIST_ADD(&planner->plan->arena, &planner->inherited, (struct inherited){found, MOUNT_SCRATCH});
    planner->runtime_directory = given;
}

void shell_dirs_plan(struct planner *planner)
{
    if (!planner->request->policy->inherit.path)
        return;
    plan_logical_cwd(planner);
    plan_runtime_directory(planner);
}
