/* Finds what has changed in a workdir that a commit, an undo or a redo would overwrite. */
#include "sandbox/staging/conflicts.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "sandbox/staging/git_layout.h"

const struct fingerprint_list *conflicts_expected(const struct record *record, enum side side)
{
    if (side == SIDE_NEW)
        return &record->fingerprints;
    return record->lacks_old_files ? NULL : &record->old_files;
}

const char *conflicts_path(struct arena *arena, const struct swap_tree *tree, const struct file *file)
{
    return arena_printf(arena, "%s%s", tree->swap->path, file->path + strlen(tree->top));
}

static void find_newer(struct string_list *out, struct arena *arena, const struct record *record,
                       const struct swap_tree *tree)
{
    const struct swap *swap = tree->swap;
    const struct file_list *files = &tree->files;
    bool knows_inode = !record->was_undone && !tree->was_moved;
    if (swap->present[SIDE_OLD] != (files->count > 0) ||
        (files->count && knows_inode && files->items[0].status.st_ino != swap->old_inode)) {
        LIST_ADD(arena, out, swap->path);
        return;
    }
    for (size_t i = 0; i < files->count; i++) {
        const struct stat *status = &files->items[i].status;
        if (clock_later(tree->was_moved ? status->st_mtim : status->st_ctim, record->checked))
            LIST_ADD(arena, out, conflicts_path(arena, tree, &files->items[i]));
    }
}

void conflicts_in_tree(struct string_list *out, struct hasher *hasher, const struct record *record,
                       const struct fingerprint_list *expected, const struct swap_tree *tree)
{
    if (!expected) {
        find_newer(out, hasher->arena, record, tree);
        return;
    }
    struct fingerprint_list wanted = fingerprints_within(expected, tree->swap->path);
    size_t next = 0;
    for (size_t i = 0; i < tree->files.count; i++) {
        AUTO_ARENA struct arena arena = {0};
        const struct file *file = &tree->files.items[i];
        const char *path = conflicts_path(&arena, tree, file);
        for (; next < wanted.count && path_compare(wanted.items[next].path, path) < 0; next++)
            LIST_ADD(hasher->arena, out, wanted.items[next].path);
        bool is_wanted = next < wanted.count && strcmp(wanted.items[next].path, path) == 0;
        /* The undo of a later change has left its objects, and now the whole repository goes. */
        if (!is_wanted && expected == &record->fingerprints && git_is_object_of(&wanted, path))
            continue;
        if (!is_wanted ||
            !fingerprint_matches(wanted.items[next++].text, hasher, tree->root, file, tree->was_moved))
            LIST_ADD(hasher->arena, out, arena_copy(hasher->arena, path));
    }
    for (; next < wanted.count; next++)
        LIST_ADD(hasher->arena, out, wanted.items[next].path);
}

static void find_changed_modes(struct string_list *out, struct record *record, int workdir, enum side to)
{
    for (size_t i = 0; i < record->directories.count; i++) {
        const struct kept_directory *kept = &record->directories.items[i];
        struct stat status;
        if (kept->mode[SIDE_OLD] != kept->mode[SIDE_NEW] &&
            (files_stat(workdir, kept->path, &status) < 0 || status.st_mode != (S_IFDIR | kept->mode[!to])))
            LIST_ADD(&record->arena, out, kept->path);
    }
}

int conflicts_find_leaving(struct string_list *out, struct file_list *leaving, struct record *record,
                           int workdir, enum side to, struct error *err)
{
    AUTO_HASHER struct hasher hasher = {.arena = &record->arena};
    for (size_t i = 0; i < record->swaps.count; i++) {
        const struct swap *swap = &record->swaps.items[i];
        struct swap_tree tree = {.swap = swap, .root = workdir, .top = swap->path};
        if (swap->is_skipped)
            continue;
        AUTO_FD int parent = files_open_parent(workdir, swap->path);
        if (parent < 0)
            LIST_ADD(&record->arena, out, swap->path);
        if (files_list(&tree.files, &record->arena, workdir, swap->path, err) < 0)
            return -1;
        if (!swap->present[!to] && tree.files.count == 1 && placeholder_has_mark(&tree.files.items[0].status))
            continue;
        conflicts_in_tree(out, &hasher, record, conflicts_expected(record, !to), &tree);
        for (size_t j = 0; j < tree.files.count; j++)
            LIST_ADD(&record->arena, leaving, tree.files.items[j]);
    }
    find_changed_modes(out, record, workdir, to);
    for (size_t i = 0; i < record->conflicts.count && to == SIDE_NEW; i++)
        LIST_ADD(&record->arena, out, record->conflicts.items[i]);
    out->count = path_sort_unique(out->items, out->count, sizeof *out->items);
    return 0;
}

int conflicts_find(struct string_list *out, struct record *record, int workdir, enum side to,
                   struct error *err)
{
    return conflicts_find_leaving(out, &(struct file_list){0}, record, workdir, to, err);
}
