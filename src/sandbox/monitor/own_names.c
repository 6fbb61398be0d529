/* Lets the tool make, in the jail's own directories, a name whose absence the tripwire reports. */
#include <fcntl.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/monitor/clients.h"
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
           tripwire_make_directory(observer->tripwire, parent, path, (mode_t)mode) == 0;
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

struct notify_reply own_names_handle(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    if (!observer->tripwire)
        return notify_not_mine;
    note_unread(observer->tripwire, trapped);
    for (size_t i = 0; i < trapped->decoded->access_count; i++) {
        const struct access *access = &trapped->decoded->accesses[i];
        struct file_lookup spare;
        char above[PATH_MAX];
        if (!access_may_create(access->kind))
            continue;
        const struct file_lookup *lookup = lookup_access(trapped->files, access, &spare);
        const char *path = lookup->file.path;
        if (!lookup->is_heard || lookup->barrier[0] || access_changes_dot(access) ||
            plan_mount_at(trapped->files->plan, path)->kind != MOUNT_SCRATCH)
            continue;
        AUTO_FD int parent = resolve_open(trapped->files->jail_root, path_parent(above, path));
        if (parent < 0)
            continue;
        if (access->makes_directory && is_worth_hearing(observer, path) &&
            make_directory(observer, trapped, parent, path))
            return notify_return(0);
        lower_layer_clear(&observer->tripwire->layer, path);
    }
    return notify_not_mine;
}
