/* Readies a directory of an overlay for a rename, which overlayfs would refuse. */
#include <stdio.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/jail/services.h"
#include "sandbox/monitor/clients.h"
#include "sandbox/monitor/mirror.h"

/* It cannot be copied up. And on EXDEV, mv(1) would copy what is mounted there, and then remove it from the
 * host. */
static struct notify_reply refuse_as_pinned(const struct trapped_call *trapped, const char *path)
{
    finding_set(trapped->finding, BOUNDARY_FILESYSTEM, "write", path, "built-in",
                "a grant is mounted beneath it");
    return notify_logged(notify_return(-EBUSY));
}

static bool is_locked(const struct classifier *files, const struct stat *directory)
{
    return directory->st_uid == files->uid && !(directory->st_mode & S_IWUSR);
}

static bool parent_allows_change(const struct classifier *files, const char *path, struct stat *status)
{
    char above[PATH_MAX];
    AUTO_FD int parent = resolve_open(files->jail_root, path_parent(above, path));
    return fstat(parent, status) == 0 && !is_locked(files, status);
}

/* Whether the kernel settles the call before overlayfs sees it. */
static bool moves_nothing(const struct trapped_call *trapped, const struct resolved ends[2], uint64_t flags)
{
    const struct access *accesses = trapped->decoded->accesses;
    struct stat parents[2];
    if (ends[0].error || flags & ~(uint64_t)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return true;
    for (size_t i = 0; i < 2; i++)
        if (access_changes_dot(&accesses[i]) || path_within(ends[i].path, ends[!i].path) ||
            !parent_allows_change(trapped->files, ends[i].path, &parents[i]))
            return true;
    /* Its ".." would change. */
    if (parents[0].st_ino != parents[1].st_ino && is_locked(trapped->files, &ends[0].status) &&
        S_ISDIR(ends[0].status.st_mode))
        return true;
    if (ends[1].error)
        return flags & RENAME_EXCHANGE || ends[1].error != ENOENT;
    return flags & RENAME_NOREPLACE ||
           (!(flags & RENAME_EXCHANGE) && S_ISDIR(ends[0].status.st_mode) != S_ISDIR(ends[1].status.st_mode));
}

static void release(const struct observer *observer, const char *path)
{
    mirror_release(observer->tripwire, path, false);
    AUTO_FD int directory = resolve_open(observer->files->jail_root, path);
    if (mirror_is_in_force(directory))
        services_copy_up(observer->overlay, path);
}

struct notify_reply overlay_rename_handle(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    const struct plan *plan = trapped->files->plan;
    struct resolved ends[2];
    if (trapped->call->kind != CALL_RENAME || observer->overlay < 0 || trapped->decoded->access_count != 2)
        return notify_not_mine;
    for (size_t i = 0; i < COUNT(ends); i++)
        ends[i] = lookup_file(trapped->files, &trapped->decoded->accesses[i]);
    const struct mount *mount = plan_space_at(plan, ends[0].path);
    uint64_t flags = trapped_argument(trapped, trapped->call->flags);
    bool is_mirrored[] = {own_names_is_mirrored(observer, ends[0].path),
                          own_names_is_mirrored(observer, ends[1].path)};
    bool is_staged = mount->staged && (S_ISDIR(ends[0].status.st_mode) || S_ISDIR(ends[1].status.st_mode));
    if (mount != plan_space_at(plan, ends[1].path) || !(is_staged || is_mirrored[0] || is_mirrored[1]) ||
        moves_nothing(trapped, ends, flags))
        return notify_not_mine;
    size_t moved = flags & RENAME_EXCHANGE ? 2 : 1;
    if (moved == 1 && S_ISDIR(ends[1].status.st_mode) && own_names_has_entries(observer, ends[1].path))
        return notify_return(-ENOTEMPTY);
    for (size_t i = 0; i < moved; i++)
        if (is_mirrored[i] && plan_has_grant_beneath(plan, ends[i].path))
            return refuse_as_pinned(trapped, ends[i].path);
    for (size_t i = 0; i < moved; i++) {
        if (is_mirrored[i])
            release(observer, ends[i].path);
        else if (mount->staged && S_ISDIR(ends[i].status.st_mode))
            services_copy_up(observer->overlay, ends[i].path);
    }
    if (moved == 1 && is_mirrored[1]) {
        mirror_release(observer->tripwire, ends[1].path, true);
        lower_layer_note_absent(&observer->tripwire->layer, ends[1].path);
    }
    return notify_not_mine;
}
