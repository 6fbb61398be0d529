/* Finds what has changed in a workdir that a commit or an undo would overwrite. */
#include "stage/conflicts.h"

#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/placeholder.h"
#include "stage/content.h"

/* For a commit, the time of change says it: no program can set that back. */
static void find_newer(struct string_list *out, struct record *record, const struct swap *swap,
                       const struct file_list *now)
{
    if (!swap->present[SIDE_OLD] && now->count == 1 && placeholder_has_mark(&now->items[0].status))
        return;
    if (swap->present[SIDE_OLD] ? !now->count || now->items[0].status.st_ino != swap->old_inode
                                : now->count > 0) {
        LIST_ADD(&record->arena, out, swap->path);
        return;
    }
    for (size_t i = 0; i < now->count; i++)
        if (clock_later(now->items[i].status.st_ctim, record->checked))
            LIST_ADD(&record->arena, out, now->items[i].path);
}

/* For an undo it takes the contents: undoing a later call puts the same file back with a new time. */
static int find_different(struct string_list *out, struct record *record, int workdir, struct file_list *now,
                          struct error *err)
{
    AUTO_HASHER struct hasher hasher = {.arena = &record->arena};
    PATH_SORT(*now);
    const struct fingerprint *expected = record->fingerprints.items;
    for (size_t i = 0, j = 0; i < now->count || j < record->fingerprints.count;) {
        int order = i == now->count                   ? 1
                    : j == record->fingerprints.count ? -1
                                                      : path_compare(now->items[i].path, expected[j].path);
        const char *text = "";
        if (order == 0 && content_fingerprint(&text, &hasher, workdir, &now->items[i], err) < 0)
            return -1;
        if (order != 0 || strcmp(text, expected[j].text) != 0)
            LIST_ADD(&record->arena, out, order < 0 ? now->items[i].path : expected[j].path);
        i += order <= 0;
        j += order >= 0;
    }
    return 0;
}

static void settle(struct string_list *paths)
{
    size_t count = paths->count;
    PATH_SORT(*paths);
    paths->count = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(paths->items[i], paths->items[paths->count - 1]) != 0)
            paths->items[paths->count++] = paths->items[i];
}

int conflicts_find(struct string_list *out, struct record *record, int workdir, enum side to,
                   struct error *err)
{
    struct file_list now = {0};
    for (size_t i = 0; i < record->swaps.count; i++) {
        const struct swap *swap = &record->swaps.items[i];
        AUTO_FD int parent = files_open_parent(workdir, swap->path);
        if (parent < 0)
            LIST_ADD(&record->arena, out, swap->path);
        if (to == SIDE_NEW)
            now = (struct file_list){0};
        if (files_list(&now, &record->arena, workdir, swap->path, err) < 0)
            return -1;
        if (to == SIDE_NEW)
            find_newer(out, record, swap, &now);
    }
    if (to == SIDE_OLD && find_different(out, record, workdir, &now, err) < 0)
        return -1;
    for (size_t i = 0; i < record->directories.count; i++) {
        const struct kept_directory *kept = &record->directories.items[i];
        struct stat status;
        if (kept->mode[SIDE_OLD] != kept->mode[SIDE_NEW] &&
            (files_stat(workdir, kept->path, &status) < 0 || status.st_mode != (S_IFDIR | kept->mode[!to])))
            LIST_ADD(&record->arena, out, kept->path);
    }
    for (size_t i = 0; i < record->conflicts.count && to == SIDE_NEW; i++)
        LIST_ADD(&record->arena, out, record->conflicts.items[i]);
    settle(out);
    return 0;
}
