/* Where in the jail's private space the tool has moved the user's files. */
#include "sandbox/monitor/moves.h"

#include "lib/base/path.h"

enum {
    MOST_TARGETS = 1000
};

bool moves_contain(const struct moves *moves, const char *path)
{
    return moves->overflowed || plan_list_containing(&moves->targets, path);
}

bool moves_lead_into(const struct moves *moves, const char *directory)
{
    for (size_t i = 0; i < moves->targets.count; i++)
        if (path_within(moves->targets.items[i], directory))
            return true;
    return false;
}

struct notify_reply moves_handle(void *owner, const struct trapped_call *trapped)
{
    struct moves *moves = owner;
    const struct plan *plan = trapped->files->plan;
    if (trapped->call->kind != CALL_RENAME || trapped->decoded->access_count != 2)
        return notify_not_mine;
    struct resolved target = lookup_file(trapped->files, &trapped->decoded->accesses[1]);
    enum mount_kind to = plan_mount_at(plan, target.path)->kind;
    if ((to != MOUNT_SCRATCH && to != MOUNT_OVERLAY && to != MOUNT_FILE) || moves_contain(moves, target.path))
        return notify_not_mine;
    struct resolved source = lookup_file(trapped->files, &trapped->decoded->accesses[0]);
    enum mount_kind from = plan_mount_at(plan, source.path)->kind;
    bool is_user_file = from == MOUNT_WRITE || from == MOUNT_KEPT_HOME || moves_contain(moves, source.path) ||
                        moves_lead_into(moves, source.path);
    if (source.error || !is_user_file)
        return notify_not_mine;
    if (moves->targets.count == MOST_TARGETS)
        moves->overflowed = true;
    else
        LIST_ADD(&moves->arena, &moves->targets, arena_copy(&moves->arena, target.path));
    return notify_not_mine;
}
