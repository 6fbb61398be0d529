/* Has init copy a directory of an overlay up before a rename, which overlayfs would refuse. */
#include <stdio.h>
#include <string.h>

#include "sandbox/jail/services.h"
#include "sandbox/monitor/clients.h"

static bool is_over_tripwire(const struct observer *observer, const char *path)
{
    const struct mount *mount = plan_mount_at(observer->files->plan, path);
    return observer->tripwire && mount->kind == MOUNT_SCRATCH && strcmp(mount->path, path) != 0 &&
           lower_layer_has(&observer->tripwire->layer, path);
}

/* It cannot be copied up. And on EXDEV, mv(1) would copy what is mounted there, and then remove it from the
 * host. */
static struct notify_reply refuse_as_pinned(const struct trapped_call *trapped, const char *path)
{
    finding_set(trapped->finding, BOUNDARY_FILESYSTEM, "write", path, "built-in",
                "a grant is mounted beneath it");
    return notify_logged(notify_return(-EBUSY));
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
    for (size_t i = 0; i < moved; i++) {
        const char *path = ends[i].path;
        if (!S_ISDIR(ends[i].status.st_mode))
            continue;
        bool is_own = is_over_tripwire(observer, path);
        if (is_own && plan_has_grant_beneath(trapped->files->plan, path))
            return refuse_as_pinned(trapped, path);
        if (is_own || plan_mount_at(trapped->files->plan, path)->staged)
            services_copy_up(observer->overlay, path);
    }
    return notify_not_mine;
}
