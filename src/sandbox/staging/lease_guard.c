/* Keeps the host's writes from being lost during the renames. */
#include "sandbox/staging/lease_guard.h"

#include <errno.h>
#include <sys/param.h>

#include "lib/base/fd.h"

enum {
    MAX_DESCRIPTORS = 16384, /* further files are only tested, before their move and after */
    SPARE_DESCRIPTORS = 64
};

struct leased_tree {
    struct fingerprint_list stats;
    int *leases; /* one for each of those, or -1 */
    const char *error;
};

void lease_guard_begin(struct lease_guard *out, const struct record *record, const struct writers *writers)
{
    *out = (struct lease_guard){.record = record, .writers = writers};
    out->trees = arena_alloc(&out->arena, (2 * record->swaps.count + 1) * sizeof *out->trees);
    getrlimit(RLIMIT_NOFILE, &out->open_files);
    struct rlimit raised = out->open_files;
    raised.rlim_cur = MAX(raised.rlim_cur, MIN(raised.rlim_max, MAX_DESCRIPTORS));
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0 && raised.rlim_cur > SPARE_DESCRIPTORS)
        out->last_lease = MIN(raised.rlim_cur, MAX_DESCRIPTORS) - SPARE_DESCRIPTORS;
}

static struct leased_tree *tree_of(const struct lease_guard *guard, const struct swap *swap, enum side side)
{
    return &guard->trees[2 * (swap - guard->record->swaps.items) + side];
}

/* Lists PLACE, and leases its files. MUST_KNOW: WRITER_UNKNOWN is an error, as for a file that leaves. */
static struct leased_tree *lease_tree(struct lease_guard *guard, enum side side, struct swap_tree *place,
                                      bool must_know)
{
    struct leased_tree *tree = tree_of(guard, place->swap, side);
    struct error err;
    if (files_list(&place->files, &guard->arena, place->root, place->top, &err) < 0)
        tree->error = arena_copy(&guard->arena, err.message);
    tree->leases = arena_alloc(&guard->arena, (place->files.count + 1) * sizeof *tree->leases);
    for (size_t i = 0; i < place->files.count; i++) {
        const struct file *file = &place->files.items[i];
        const char *path = conflicts_path(&guard->arena, place, file);
        LIST_ADD(&guard->arena, &tree->stats,
                 (struct fingerprint){path, fingerprint_stat(&guard->arena, &file->status)});
        enum writer writer = writers_lease(&tree->leases[i], guard->writers, place->root, file);
        if (tree->leases[i] >= 0 && (rlim_t)tree->leases[i] > guard->last_lease)
            fd_close(&tree->leases[i]);
        if (writer == WRITER_PRESENT)
            tree->error = arena_printf(&guard->arena, "%s is open for writing", path + 1);
        else if (writer == WRITER_UNKNOWN && must_know)
            tree->error = arena_printf(&guard->arena, "%s may be open for writing", path + 1);
    }
    return tree;
}

static const char *find_change(struct arena *arena, const struct record *record,
                               const struct fingerprint_list *expected, const struct swap_tree *place)
{
    AUTO_HASHER struct hasher hasher = {.arena = arena};
    struct string_list changed = {0};
    conflicts_in_tree(&changed, &hasher, record, expected, place);
    return changed.count ? arena_printf(arena, "%s has changed since", changed.items[0] + 1) : NULL;
}

void lease_guard_add(struct lease_guard *guard, enum side side, struct swap_tree place,
                     const struct fingerprint_list *expected)
{
    struct leased_tree *tree = lease_tree(guard, side, &place, true);
    if (!tree->error)
        tree->error = find_change(&guard->arena, guard->record, expected, &place);
}

void lease_guard_add_unused(struct lease_guard *guard, enum side side, struct swap_tree place)
{
    lease_tree(guard, side, &place, false);
}

static int fail_with_eagain(const char *error, struct error *err)
{
    error_format(err, 0, "%s", error);
    err->code = EAGAIN;
    return -1;
}

int lease_guard_check_added(const struct lease_guard *guard, enum side side, const struct swap *swap,
                            struct error *err)
{
    const char *error = tree_of(guard, swap, side)->error;
    return error ? fail_with_eagain(error, err) : 0;
}

static bool has_writer(const struct lease_guard *guard, int lease, int root, const struct file *file)
{
    if (lease >= 0)
        return writers_lease_is_broken(lease);
    return writers_find(guard->writers, root, file) == WRITER_PRESENT;
}

int lease_guard_check(const struct lease_guard *guard, enum side side, struct swap_tree place,
                      struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const struct leased_tree *tree = tree_of(guard, place.swap, side);
    place.was_moved = true;
    if (lease_guard_check_added(guard, side, place.swap, err) < 0 ||
        files_list(&place.files, &arena, place.root, place.top, err) < 0)
        return -1;
    const char *error = find_change(&arena, guard->record, &tree->stats, &place);
    for (size_t i = 0; i < place.files.count && !error; i++)
        if (has_writer(guard, tree->leases[i], place.root, &place.files.items[i]))
            error = arena_printf(&arena, "%s is open for writing", tree->stats.items[i].path + 1);
    return error ? fail_with_eagain(error, err) : 0;
}

void lease_guard_release(struct lease_guard *guard)
{
    if (!guard->trees)
        return;
    for (size_t i = 0; i < 2 * guard->record->swaps.count; i++)
        for (size_t j = 0; j < guard->trees[i].stats.count; j++)
            fd_close(&guard->trees[i].leases[j]);
    setrlimit(RLIMIT_NOFILE, &guard->open_files);
    arena_free(&guard->arena);
    guard->trees = NULL;
}
