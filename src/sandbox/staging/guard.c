/* Keeps the host's writes from being lost while an exchange runs. */
#include "sandbox/staging/guard.h"

#include <errno.h>
#include <sys/param.h>

#include "lib/base/fd.h"

enum {
    MOST_DESCRIPTORS = 16384, /* past that a file is only asked about, before its move and after */
    SPARE_DESCRIPTORS = 64
};

struct guarded_tree {
    struct fingerprint_list stamps;
    int *leases; /* beside those, or -1 */
    const char *fault;
};

void guard_begin(struct guard *out, const struct record *record, const struct writers *writers)
{
    *out = (struct guard){.record = record, .writers = writers};
    out->trees = arena_alloc(&out->arena, (2 * record->swaps.count + 1) * sizeof *out->trees);
    getrlimit(RLIMIT_NOFILE, &out->open_files);
    struct rlimit raised = out->open_files;
    raised.rlim_cur = MAX(raised.rlim_cur, MIN(raised.rlim_max, MOST_DESCRIPTORS));
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0 && raised.rlim_cur > SPARE_DESCRIPTORS)
        out->last_lease = MIN(raised.rlim_cur, MOST_DESCRIPTORS) - SPARE_DESCRIPTORS;
}

static struct guarded_tree *tree_of(const struct guard *guard, const struct swap *swap, enum side side)
{
    return &guard->trees[2 * (swap - guard->record->swaps.items) + side];
}

/* Lists PLACE, and leases its files. A file that leaves the workdir NEEDS_ANSWER on its writers. */
static struct guarded_tree *take(struct guard *guard, enum side side, struct swap_tree *place,
                                 bool needs_answer)
{
    struct guarded_tree *tree = tree_of(guard, place->swap, side);
    struct error err;
    if (files_list(&place->files, &guard->arena, place->root, place->top, &err) < 0)
        tree->fault = arena_copy(&guard->arena, err.message);
    tree->leases = arena_alloc(&guard->arena, (place->files.count + 1) * sizeof *tree->leases);
    for (size_t i = 0; i < place->files.count; i++) {
        const struct file *file = &place->files.items[i];
        const char *path = conflicts_path(&guard->arena, place, file);
        LIST_ADD(&guard->arena, &tree->stamps,
                 (struct fingerprint){path, fingerprint_stamp(&guard->arena, &file->status)});
        enum writer writer = writers_lease(&tree->leases[i], guard->writers, place->root, file);
        if (tree->leases[i] >= 0 && (rlim_t)tree->leases[i] > guard->last_lease)
            fd_close(&tree->leases[i]);
        if (writer == WRITER_PRESENT)
            tree->fault = arena_printf(&guard->arena, "%s is open for writing", path + 1);
        else if (writer == WRITER_UNKNOWN && needs_answer)
            tree->fault = arena_printf(&guard->arena, "%s may be open for writing", path + 1);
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

void guard_add(struct guard *guard, enum side side, struct swap_tree place,
               const struct fingerprint_list *expected)
{
    struct guarded_tree *tree = take(guard, side, &place, true);
    if (!tree->fault)
        tree->fault = find_change(&guard->arena, guard->record, expected, &place);
}

void guard_add_unused(struct guard *guard, enum side side, struct swap_tree place)
{
    take(guard, side, &place, false);
}

static int refuse(const char *fault, struct error *err)
{
    error_format(err, 0, "%s", fault);
    err->code = EAGAIN;
    return -1;
}

int guard_check_added(const struct guard *guard, enum side side, const struct swap *swap, struct error *err)
{
    const char *fault = tree_of(guard, swap, side)->fault;
    return fault ? refuse(fault, err) : 0;
}

static bool has_writer(const struct guard *guard, int lease, int root, const struct file *file)
{
    if (lease >= 0)
        return writers_have_broken(lease);
    return writers_find(guard->writers, root, file) == WRITER_PRESENT;
}

int guard_check(const struct guard *guard, enum side side, struct swap_tree place, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const struct guarded_tree *tree = tree_of(guard, place.swap, side);
    place.was_moved = true;
    if (guard_check_added(guard, side, place.swap, err) < 0 ||
        files_list(&place.files, &arena, place.root, place.top, err) < 0)
        return -1;
    const char *fault = find_change(&arena, guard->record, &tree->stamps, &place);
    for (size_t i = 0; i < place.files.count && !fault; i++)
        if (has_writer(guard, tree->leases[i], place.root, &place.files.items[i]))
            fault = arena_printf(&arena, "%s is open for writing", tree->stamps.items[i].path + 1);
    return fault ? refuse(fault, err) : 0;
}

void guard_release(struct guard *guard)
{
    if (!guard->trees)
        return;
    for (size_t i = 0; i < 2 * guard->record->swaps.count; i++)
        for (size_t j = 0; j < guard->trees[i].stamps.count; j++)
            fd_close(&guard->trees[i].leases[j]);
    setrlimit(RLIMIT_NOFILE, &guard->open_files);
    arena_free(&guard->arena);
    guard->trees = NULL;
}
