/* Where in the jail's private space the tool has moved the user's files. */
#include "sandbox/monitor/moves.h"

#include "lib/base/path.h"

enum {
    MOST_TARGETS = 1000
};

bool moves_cover(const struct moves *moves, const char *path)
{
    for (size_t i = 0; i < moves->targets.count && !moves->overflowed; i++)
        if (path_within(path, moves->targets.items[i]))
            return true;
    return moves->overflowed;
}

bool moves_lead_into(const struct moves *moves, const char *directory)
{
    for (size_t i = 0; i < moves->targets.count; i++)
        if (path_within(moves->targets.items[i], directory))
            return true;
    return false;
}

void moves_note(struct moves *moves, const struct classifier *classifier, const struct access ends[2])
{
    struct resolved source, target;
    classify_resolve(&target, classifier, &ends[1]);
    enum mount_kind to = plan_mount_at(classifier->plan, target.path)->kind;
    if ((to != MOUNT_SCRATCH && to != MOUNT_OVERLAY && to != MOUNT_FILE) || moves_cover(moves, target.path))
        return;
    classify_resolve(&source, classifier, &ends[0]);
    enum mount_kind from = plan_mount_at(classifier->plan, source.path)->kind;
    bool is_users = from == MOUNT_WRITE || from == MOUNT_KEPT_HOME || moves_cover(moves, source.path) ||
                    moves_lead_into(moves, source.path);
    if (source.error || !is_users)
        return;
    if (moves->targets.count == MOST_TARGETS)
        moves->overflowed = true;
    else
        LIST_ADD(&moves->arena, &moves->targets, arena_copy(&moves->arena, target.path));
}
