/* Plans a session's jail again, for the mounts that it has. */
#include "sandbox/plan/update.h"

#include <errno.h>
#include <string.h>

#include "lib/base/path.h"
#include "sandbox/plan/planner.h"

static struct string_list copy_list(struct arena *arena, const struct string_list *list)
{
    struct string_list copy = {0};
    for (size_t i = 0; i < list->count; i++)
        LIST_ADD(arena, &copy, arena_copy(arena, list->items[i]));
    return copy;
}

void update_keep_origin(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct arena *arena = &plan->arena;
    const struct plan_request *given = planner->request;
    struct plan_origin *origin = arena_alloc(arena, sizeof *origin);
    *origin = (struct plan_origin){*given, planner->git_common, planner->prefixes};
    struct plan_request *request = &origin->request;
    request->workdir = plan->workdir;
    request->cwd = NULL;
    request->interruption = NULL;
    request->own_files = copy_list(arena, &given->own_files);
    request->secret_files = copy_list(arena, &given->secret_files);
    request->stand_ins = (struct variable_list){0};
    for (size_t i = 0; i < given->stand_ins.count; i++) {
        const struct variable *stand_in = &given->stand_ins.items[i];
        LIST_ADD(arena, &request->stand_ins,
                 (struct variable){arena_copy(arena, stand_in->name), arena_copy(arena, stand_in->value)});
    }
    plan->origin = origin;
}

static bool shows_host(const struct mount *mount)
{
    return mount_is_grant(mount) || mount->kind == MOUNT_KEPT_HOME;
}

/* The jail keeps the old inode in use, so no new file has its number. */
bool mount_is_replaced(const struct mount *mount)
{
    struct stat status;
    if (!shows_host(mount))
        return false;
    if (lstat(mount->source, &status) < 0)
        return errno != EACCES;
    return status.st_dev != mount->device || status.st_ino != mount->inode;
}

/* One within the user's tree has dropped off, and the jail sees the new file, under a mask if it needs one.
 */
static bool shows_old_file(const struct mount *mount)
{
    return mount->make_point && mount_is_replaced(mount);
}

/* What the tool wrote there would not go where the policy says. */
static int check_writable(const struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < plan->mounts.count; i++) {
        const struct mount *mount = &plan->mounts.items[i];
        bool is_written = (mount->kind == MOUNT_WRITE && !mount->optional) || mount->kind == MOUNT_KEPT_HOME;
        bool is_inner_overlay = mount->kind == MOUNT_OVERLAY && path_within(mount->path, plan->workdir) &&
                                !path_within(plan->home, plan->workdir);
        if ((is_written || is_inner_overlay || strcmp(mount->path, plan->workdir) == 0) &&
            mount_is_replaced(mount))
            return error_set(err, 0,
                             "%s was moved, removed or replaced since the session began, and its jail has "
                             "the old one; stop the session",
                             mount->source);
    }
    return 0;
}

void update_keep_mounts(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct plan *previous = planner->request->previous;
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (mount_is_grant(&plan->mounts.items[i]))
            LIST_ADD(&plan->arena, &planner->fresh_grants, plan->mounts.items[i]);
    plan->mounts.items = NULL;
    plan->mounts.count = 0;
    for (size_t i = 0; i < previous->mounts.count; i++) {
        const struct mount *mount = &previous->mounts.items[i];
        if (!mount->follows_host)
            LIST_ADD(&plan->arena, &plan->mounts, *mount);
        if (shows_host(mount))
            stamps_want_name(planner->host.stamps, mount->source);
    }
    /* The rules for a repository hold for as long as it is mounted. */
    if (plan->origin->git_common)
        planner->git_common = plan->origin->git_common;
    /* Those with the session's CA, which a plan alone cannot make. */
    for (size_t i = 0; i < previous->masks.count; i++) {
        const struct ruled_path *mask = &previous->masks.items[i];
        if (!mask->rule->has_ca)
            continue;
        struct rule rule = *mask->rule;
        rule.copy = arena_copy(&plan->arena, rule.copy);
        masks_add(plan, arena_copy(&plan->arena, mask->path), rule);
    }
}

/* A cache that is absent or old only costs time. */
static void report_grants(struct planner *planner)
{
    struct plan *plan = planner->plan;
    for (size_t i = 0; i < planner->fresh_grants.count; i++) {
        const struct mount *wanted = &planner->fresh_grants.items[i];
        const struct mount *mount = plan_mount_at(plan, wanted->path);
        if (plan_hides(plan, wanted->path) || plan_is_temporary(plan, wanted->path))
            continue;
        if (!mount_is_grant(mount) || (wanted->kind == MOUNT_WRITE && mount->kind != MOUNT_WRITE))
            notices_printf(&plan->notices, "not_visible", wanted->path,
                           "a new jail would be granted %s, but the session began without it; %s",
                           wanted->path, PLAN_RESTART_HINT);
    }
    for (size_t i = 0; i < plan->mounts.count; i++) {
        const struct mount *mount = &plan->mounts.items[i];
        if (shows_old_file(mount) && !plan_is_temporary(plan, mount->path))
            notices_printf(&plan->notices, "not_visible", mount->path,
                           "the session has %s as it was before the host replaced or removed it; for the "
                           "new state, stop the session",
                           mount->path);
    }
}

void update_finish(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct plan *previous = planner->request->previous;
    size_t kept = 0;
    /* The directory around the mask of a new worktree cannot be mounted. */
    for (size_t i = 0; i < plan->mounts.count; i++) {
        struct mount mount = plan->mounts.items[i];
        if (mount.follows_host || PATH_FIND(previous->mounts, mount.path))
            plan->mounts.items[kept++] = mount;
    }
    plan->mounts.count = kept;
    report_grants(planner);
}

int plan_update(struct plan *out, const struct plan *previous, const struct string_list *own_files,
                struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct plan_request request = previous->origin->request;
    request.previous = previous;
    request.own_files = copy_list(&arena, &request.own_files);
    for (size_t i = 0; i < own_files->count; i++)
        LIST_ADD(&arena, &request.own_files, own_files->items[i]);
    *out = (struct plan){0};
    if (check_writable(previous, err) < 0)
        return -1;
    return plan_build(out, &request, err);
}

void plan_replace(struct plan *plan, struct plan *next)
{
    struct plan old = *plan;
    *plan = *next;
    plan->update_arena = next->arena;
    plan->arena = old.arena;
    plan->project.listings.arena = &plan->update_arena;
    /* It may have come from a call's environment. */
    plan->git.has_unscoped_credential |= old.git.has_unscoped_credential;
    /* Others have kept these. */
    plan->workdir = old.workdir;
    plan->cwd = old.cwd;
    plan->home = old.home;
    plan->hostname = old.hostname;
    old.arena = (struct arena){0};
    plan_free(&old);
    *next = (struct plan){0};
}
