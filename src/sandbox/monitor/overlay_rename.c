/* Has init copy a directory of an overlay up before a rename, which overlayfs would refuse. */
#include <stdio.h>

#include "sandbox/jail/services.h"
#include "sandbox/monitor/clients.h"

/* One with a mount in it cannot be copied. */
static bool has_lower_layer(const struct observer *observer, const char *path)
{
    const struct plan *plan = observer->files->plan;
    const struct mount *mount = plan_mount_at(plan, path);
    return mount->staged ||
           (observer->tripwire && mount->kind == MOUNT_SCRATCH &&
            lower_layer_has(&observer->tripwire->layer, path) && !plan_has_grant_beneath(plan, path));
}

struct notify_reply overlay_rename_handle(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    struct resolved ends[2];
    if (trapped->call->kind != CALL_RENAME || observer->overlay < 0 || trapped->decoded->access_count != 2)
        return notify_not_mine;
    for (size_t i = 0; i < COUNT(ends); i++)
        ends[i] = lookup_file(trapped->files, &trapped->decoded->accesses[i]);
    if (plan_mount_at(trapped->files->plan, ends[0].path) !=
        plan_mount_at(trapped->files->plan, ends[1].path))
        return notify_not_mine;
    size_t moved = trapped_argument(trapped, trapped->call->flags) & RENAME_EXCHANGE ? 2 : 1;
    for (size_t i = 0; i < moved; i++)
        if (S_ISDIR(ends[i].status.st_mode) && has_lower_layer(observer, ends[i].path))
            services_copy_up(observer->overlay, ends[i].path);
    return notify_not_mine;
}
