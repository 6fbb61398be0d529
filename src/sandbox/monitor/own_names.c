/* Lets the tool make and remove, in the jail's own directories, the names that the tripwire reports. */
#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/monitor/clients.h"
#include "sandbox/monitor/mirror.h"
#include "sandbox/monitor/tracee.h"

/* So that what the host has in it is still missed aloud. A cache's absence is no news. */
static bool is_worth_hearing(const struct observer *observer, const char *path)
{
    return lower_layer_guards(&observer->tripwire->layer, path) ||
           (!plan_is_temporary(observer->files->plan, path) &&
            classify_host_type(observer->files, path, false) == S_IFDIR);
}

static bool make_directory(const struct observer *observer, const struct trapped_call *trapped, int parent,
                           const char *path)
{
    /* Both calls have the mode after the path. */
    uint64_t mode = trapped_argument(trapped, trapped->call->path + 1U) & (ACCESSPERMS | S_ISVTX);
    mode &= ~tracee_octal_field(trapped->tid, "status", "\nUmask:");
    return trapped_is_waiting(trapped) &&
           mirror_make_directory(observer->tripwire, parent, path, (mode_t)mode) == 0;
}

static void note_unread(struct tripwire *tripwire, const struct trapped_call *trapped)
{
    enum call_kind kind = trapped->call->kind;
    bool may_make = call_opens(kind) ? trapped->decoded->open_flags & O_CREAT
                                     : kind == CALL_CREATE || kind == CALL_RENAME || kind == CALL_LINK;
    if (may_make && (!trapped->decoded->access_count || trapped->decoded->is_too_long))
        tripwire->unread_thread = trapped->tid;
    else if (tripwire->unread_thread == trapped->tid)
        tripwire->unread_thread = 0;
}

static struct notify_reply prepare_creation(const struct observer *observer,
                                            const struct trapped_call *trapped, const struct access *access)
{
    struct file_lookup spare;
    char above[PATH_MAX];
    const struct file_lookup *lookup = lookup_access(trapped->files, access, &spare);
    const char *path = lookup->file.path;
    if (!lookup->is_heard || lookup->barrier[0] || access_changes_dot(access))
        return notify_continue;
    AUTO_FD int parent = resolve_open(trapped->files->jail_root, path_parent(above, path));
    if (parent < 0)
        return notify_continue;
    /* The kernel would fail on the name first. For a rename it looks at the mounts first. */
    if (plan_space_at(trapped->files->plan, path)->kind != MOUNT_SCRATCH)
        return access->kind == ACCESS_MOVE_TO ? notify_continue : notify_return(-EROFS);
    if (access->makes_directory && is_worth_hearing(observer, path) &&
        make_directory(observer, trapped, parent, path))
        return notify_return(0);
    lower_layer_clear(&observer->tripwire->layer, path);
    return notify_continue;
}

bool own_names_is_mirrored(const struct observer *observer, const char *path)
{
    const struct mount *mount = plan_space_at(observer->files->plan, path);
    return observer->tripwire && mount->kind == MOUNT_SCRATCH && strcmp(mount->path, path) != 0 &&
           lower_layer_has(&observer->tripwire->layer, path);
}

bool own_names_has_entries(const struct observer *observer, const char *path)
{
    AUTO_FD int directory = resolve_open(observer->files->jail_root, path);
    AUTO_DIR DIR *entries = directory < 0 ? NULL : fd_open_directory(directory, ".");
    return entries && fd_next_entry(entries);
}

static void prepare_removal(const struct observer *observer, const struct trapped_call *trapped,
                            const struct access *access)
{
    /* Of the three calls, only unlinkat has a directory, and its flags after the path. */
    const struct watched_call *call = trapped->call;
    if (call->dir ? !(trapped_argument(trapped, call->path + 1U) & AT_REMOVEDIR)
                  : strcmp(call->name, "rmdir") != 0)
        return;
    struct resolved file = lookup_file(trapped->files, access);
    if (!file.error && !access_changes_dot(access) && own_names_is_mirrored(observer, file.path) &&
        !own_names_has_entries(observer, file.path))
        mirror_release(observer->tripwire, file.path, true);
}

struct notify_reply own_names_handle(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    struct notify_reply reply = notify_continue;
    note_unread(observer->tripwire, trapped);
    for (size_t i = 0; i < trapped->decoded->access_count; i++) {
        const struct access *access = &trapped->decoded->accesses[i];
        if (access_may_create(access->kind))
            reply = prepare_creation(observer, trapped, access);
        else if (access->kind == ACCESS_REMOVE)
            prepare_removal(observer, trapped, access);
        else if (access->kind == ACCESS_MOVE_FROM) /* Or mirror_catch_up might come before the kernel. */
            lower_layer_drop_absent(&observer->tripwire->layer, lookup_file(trapped->files, access).path);
    }
    return reply;
}
