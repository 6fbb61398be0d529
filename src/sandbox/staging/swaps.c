/* The renames between a workdir and slots on its file system. */
#include "sandbox/staging/swaps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/staging/store.h"

#define INODES_FILE "arriving-inodes"

/* Where the two sides of one swap lie. */
struct position {
    const struct swap *swap;
    char slot[32]; /* with a leading slash */
    bool has_arrived, has_left;
    bool is_halfway; /* both, but what has left is in the slot of what has arrived */
};

static uint64_t inode_in(int slots, const char *slot)
{
    struct stat status;
    return fstatat(slots, slot + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_ino : 0;
}

static struct position locate(const struct swaps *swaps, size_t index)
{
    const struct swap *swap = &swaps->record->swaps.items[index];
    enum side to = swaps->to;
    struct position at = {.swap = swap};
    snprintf(at.slot, sizeof at.slot, "/%zu", index);
    uint64_t waiting = swap->present[to] ? inode_in(swaps->slots[to], at.slot) : 0;
    at.is_halfway = swap->present[!to] && waiting && waiting != swaps->inodes[index];
    at.has_arrived = swap->present[to] && (!waiting || at.is_halfway);
    at.has_left = swap->present[!to] && (at.is_halfway || inode_in(swaps->slots[!to], at.slot));
    return at;
}

static struct swap_tree tree_at(const struct swaps *swaps, const struct position *at, enum side side)
{
    bool was_moved = side == swaps->to ? at->has_arrived : at->has_left;
    struct swap_tree tree = {
        .swap = at->swap, .root = swaps->workdir, .top = at->swap->path, .was_moved = was_moved};
    if (was_moved != (side == swaps->to)) {
        tree.root = swaps->slots[at->is_halfway ? swaps->to : side];
        tree.top = at->slot;
    }
    return tree;
}

static bool moves(const struct swap *swap, enum side side)
{
    return swap->present[side] && !swap->is_skipped;
}

static int save_inodes(struct swaps *swaps, int stage, struct error *err)
{
    size_t count = swaps->record->swaps.count;
    bool exchanges = false;
    for (size_t i = 0; i < count; i++) {
        const struct swap *swap = &swaps->record->swaps.items[i];
        char slot[32];
        snprintf(slot, sizeof slot, "/%zu", i);
        swaps->inodes[i] = inode_in(swaps->slots[swaps->to], slot);
        exchanges |= moves(swap, SIDE_OLD) && moves(swap, SIDE_NEW);
    }
    if (!exchanges)
        return 0;
    AUTO_FD int fd = openat(stage, INODES_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || fd_write_all(fd, swaps->inodes, count * sizeof *swaps->inodes) < 0 || fdatasync(fd) < 0)
        return error_set(err, errno, "note the progress in the state directory");
    return 0;
}

/* The leaving side is leased first, since there may not be descriptors for both. */
static void lease_all(struct swaps *swaps)
{
    enum side to = swaps->to;
    const struct fingerprint_list *leaving =
        swaps->seen ? swaps->seen : conflicts_expected(swaps->record, !to);
    lease_guard_begin(&swaps->guard, swaps->record, swaps->writers);
    for (size_t i = 0; i < swaps->record->swaps.count; i++) {
        if (!moves(&swaps->record->swaps.items[i], !to))
            continue;
        struct position at = locate(swaps, i);
        lease_guard_add(&swaps->guard, !to, tree_at(swaps, &at, !to), leaving);
    }
    for (size_t i = 0; i < swaps->record->swaps.count; i++) {
        if (!moves(&swaps->record->swaps.items[i], to))
            continue;
        struct position at = locate(swaps, i);
        if (at.has_arrived)
            lease_guard_add(&swaps->guard, to, tree_at(swaps, &at, to),
                            conflicts_expected(swaps->record, to));
        else
            lease_guard_add_unused(&swaps->guard, to, tree_at(swaps, &at, to));
    }
}

int swaps_open(struct swaps *swaps, int holder, int stage, bool have_begun, struct error *err)
{
    size_t size = swaps->record->swaps.count * sizeof *swaps->inodes;
    swaps->inodes = memory_alloc(size + 1);
    for (size_t side = 0; side < 2; side++)
        swaps->slots[side] =
            openat(holder, slot_directories[side], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (swaps->slots[SIDE_OLD] < 0 || swaps->slots[SIDE_NEW] < 0)
        return error_set(err, errno, "open the slots");
    /* Without a whole list, no RENAME_EXCHANGE has been made. */
    AUTO_FD int saved = have_begun ? openat(stage, INODES_FILE, O_RDONLY | O_CLOEXEC) : -1;
    bool is_missing = !have_begun || (saved < 0 && errno == ENOENT);
    ssize_t length = saved < 0 ? 0 : read(saved, swaps->inodes, size);
    if (length < 0 || (saved < 0 && !is_missing))
        return error_set(err, errno, "read the progress in the state directory");
    if ((size_t)length < size && save_inodes(swaps, stage, err) < 0)
        return -1;
    lease_all(swaps);
    return 0;
}

static int rename_error(const struct swap *swap, struct error *err)
{
    error_format(err, errno, "%s", swap->path + 1);
    if (err->code == EINVAL)
        return error_advise(err, "this file system lacks RENAME_NOREPLACE; use tooljail diff with git apply");
    /* The host has made or removed the name since the check. */
    if (err->code == EEXIST || err->code == ENOENT)
        err->code = EAGAIN;
    return -1;
}

static int move(int from, const char *name, int to, const char *new_name)
{
    return renameat2(from, name, to, new_name, RENAME_NOREPLACE);
}

static int move_forward(const struct swaps *swaps, const struct position *at)
{
    const char *name = path_name(at->swap->path), *slot = at->slot + 1;
    int arriving = swaps->slots[swaps->to], leaving = swaps->slots[!swaps->to];
    bool arrives = at->swap->present[swaps->to] && !at->has_arrived;
    bool leaves = at->swap->present[!swaps->to] && !at->has_left && !at->has_arrived;
    if (at->is_halfway)
        return move(arriving, slot, leaving, slot);
    if (!arrives && !leaves)
        return 0;
    AUTO_FD int parent = files_open_parent(swaps->workdir, at->swap->path);
    if (parent < 0)
        return -1;
    if (arrives && leaves) {
        if (renameat2(arriving, slot, parent, name, RENAME_EXCHANGE) == 0)
            return move(arriving, slot, leaving, slot);
        if (errno != EINVAL)
            return -1;
    }
    if (leaves && move(parent, name, leaving, slot) < 0)
        return -1;
    return arrives ? move(arriving, slot, parent, name) : 0;
}

/* The same steps in reverse. What has arrived may be gone again. */
static int move_back(const struct swaps *swaps, const struct position *at)
{
    const char *name = path_name(at->swap->path), *slot = at->slot + 1;
    int arriving = swaps->slots[swaps->to], leaving = swaps->slots[!swaps->to];
    AUTO_FD int parent = files_open_parent(swaps->workdir, at->swap->path);
    if (parent < 0)
        return -1;
    if (at->has_arrived && at->has_left) {
        if (!at->is_halfway && move(leaving, slot, arriving, slot) < 0)
            return -1;
        if (renameat2(arriving, slot, parent, name, RENAME_EXCHANGE) == 0)
            return 0;
        if ((errno != EINVAL && errno != ENOENT) || move(arriving, slot, leaving, slot) < 0)
            return -1;
    }
    if (at->has_arrived && move(parent, name, arriving, slot) < 0 && errno != ENOENT)
        return -1;
    return at->has_left ? move(leaving, slot, parent, name) : 0;
}

static int check_side(struct swaps *swaps, size_t index, enum side side, struct error *err)
{
    if (!moves(&swaps->record->swaps.items[index], side))
        return 0;
    struct position at = locate(swaps, index);
    return lease_guard_check(&swaps->guard, side, tree_at(swaps, &at, side), err);
}

int swaps_forward(struct swaps *swaps, struct error *err)
{
    const struct record *record = swaps->record;
    for (size_t i = 0; i < record->swaps.count; i++)
        if (lease_guard_check_added(&swaps->guard, !swaps->to, &record->swaps.items[i], err) < 0)
            return -1;
    for (size_t i = 0; i < record->swaps.count; i++) {
        if (record->swaps.items[i].is_skipped)
            continue;
        struct position at = locate(swaps, i);
        if (move_forward(swaps, &at) < 0)
            return rename_error(at.swap, err);
    }
    /* Check at once: the longer the new side is in place, the likelier the host is to build on it. */
    return swaps_check(swaps, err);
}

int swaps_check(struct swaps *swaps, struct error *err)
{
    for (size_t i = 0; i < swaps->record->swaps.count; i++)
        if (check_side(swaps, i, !swaps->to, err) < 0)
            return -1;
    return 0;
}

static int roll_back(struct swaps *swaps, size_t index, struct error *err)
{
    struct position at = locate(swaps, index);
    if (at.swap->is_skipped || (!at.has_arrived && !at.has_left))
        return 0;
    bool is_there = at.has_arrived && files_exist(swaps->workdir, at.swap->path);
    if (is_there && check_side(swaps, index, swaps->to, err) < 0)
        return -1;
    if (move_back(swaps, &at) < 0)
        return rename_error(at.swap, err);
    struct swap_tree taken = {.swap = at.swap, .root = swaps->slots[swaps->to], .top = at.slot};
    if (!is_there || lease_guard_check(&swaps->guard, swaps->to, taken, err) == 0)
        return 0;
    /* The host wrote between the check and the rename, so its file goes back into the workdir. */
    at.has_arrived = at.has_left = at.is_halfway = false;
    move_forward(swaps, &at);
    return -1;
}

int swaps_back(struct swaps *swaps, struct error *err)
{
    int status = 0;
    for (size_t i = swaps->record->swaps.count; i-- > 0;)
        status |= roll_back(swaps, i, err);
    return status;
}

int swaps_sync(const struct swaps *swaps, struct error *err)
{
    if (fsync(swaps->slots[SIDE_OLD]) < 0 || fsync(swaps->slots[SIDE_NEW]) < 0)
        return error_set(err, errno, "sync the slots");
    return 0;
}

void swaps_close(struct swaps *swaps)
{
    if (!swaps->inodes)
        return;
    lease_guard_release(&swaps->guard);
    fd_close(&swaps->slots[SIDE_OLD]);
    fd_close(&swaps->slots[SIDE_NEW]);
    free(swaps->inodes);
    swaps->inodes = NULL;
}
