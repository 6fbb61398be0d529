/* Compares a tree with the workdir. */
#include "sandbox/staging/compare.h"

#include <string.h>

#include "lib/base/path.h"
#include "lib/base/placeholder.h"
#include "sandbox/staging/content.h"
#include "sandbox/staging/copy.h"
#include "sandbox/staging/layer.h"

/* A tree on each side. */
struct sides {
    int roots[2];
    struct file_list files[2];
    struct hasher *hasher;
};

static int list_sides(struct sides *sides, const char *old_path, const char *new_path, struct error *err)
{
    struct arena *arena = sides->hasher->arena;
    struct file_list *files = sides->files;
    if (files_list(&files[SIDE_OLD], arena, sides->roots[SIDE_OLD], old_path, err) < 0 ||
        (new_path && files_list(&files[SIDE_NEW], arena, sides->roots[SIDE_NEW], new_path, err) < 0))
        return -1;
    if (files[SIDE_OLD].count == 1 && placeholder_has_mark(&files[SIDE_OLD].items[0].status))
        files[SIDE_OLD].count = 0;
    return 0;
}

/* A directory's entries are not compared. What cannot be read differs. */
static bool is_alike(const struct sides *sides, struct file old, struct file new)
{
    old.status.st_mode = copy_mode(old.status.st_mode);
    new.status.st_mode = copy_mode(new.status.st_mode);
    if (old.status.st_mode != new.status.st_mode)
        return false;
    if (S_ISDIR(old.status.st_mode))
        return true;
    return content_is_same(sides->hasher, sides->roots[SIDE_OLD], &old, sides->roots[SIDE_NEW], &new);
}

bool compare_is_same(int workdir, const char *path, int root, const char *source)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_HASHER struct hasher hasher = {.arena = &arena};
    struct sides sides = {.roots = {workdir, root}, .hasher = &hasher};
    if (list_sides(&sides, path, source, ERROR_IGNORED) < 0 ||
        sides.files[SIDE_OLD].count != sides.files[SIDE_NEW].count)
        return false;
    for (size_t i = 0; source && i < sides.files[SIDE_OLD].count; i++) {
        struct file old = sides.files[SIDE_OLD].items[i], new = sides.files[SIDE_NEW].items[i];
        if (strcmp(old.path + strlen(path), new.path + strlen(source)) != 0 || !is_alike(&sides, old, new))
            return false;
    }
    return true;
}

static int add_swap(struct stage *stage, struct sides *sides, const char *path, struct error *err)
{
    struct record *record = &stage->record;
    char parent[PATH_MAX];
    struct stat status;
    struct file_list leaving = files_take(&sides->files[SIDE_OLD], path),
                     arriving = files_take(&sides->files[SIDE_NEW], path);
    for (size_t i = 0; i < arriving.count; i++) {
        struct fingerprint fingerprint = {.path = arriving.items[i].path};
        if (content_fingerprint(&fingerprint.text, sides->hasher, sides->roots[SIDE_NEW], &arriving.items[i],
                                err) < 0)
            return -1;
        LIST_ADD(&record->arena, &record->fingerprints, fingerprint);
    }
    layer_add_swap(stage, path, &leaving, &arriving);
    /* So that a commit syncs it. */
    size_t count = record->directories.count;
    path_parent(parent, path);
    if ((count && strcmp(record->directories.items[count - 1].path, parent) == 0) ||
        files_stat(sides->roots[SIDE_OLD], parent, &status) < 0)
        return 0;
    LIST_ADD(&record->arena, &record->directories,
             (struct kept_directory){arena_copy(&record->arena, parent),
                                     {status.st_mode & ALLPERMS, status.st_mode & ALLPERMS},
                                     {status.st_mtim, {.tv_nsec = UTIME_OMIT}}});
    return 0;
}

int compare_add_swaps(struct stage *stage, int workdir, int layer, const char *path, struct error *err)
{
    struct record *record = &stage->record;
    AUTO_HASHER struct hasher hasher = {.arena = &record->arena};
    struct sides sides = {.roots = {workdir, layer}, .hasher = &hasher};
    struct file_list *old = &sides.files[SIDE_OLD], *new = &sides.files[SIDE_NEW];
    path = arena_copy(&record->arena, path);
    if (list_sides(&sides, path, path, err) < 0)
        return -1;
    while (old->count || new->count) {
        int order = files_compare_first(old, new);
        if (order == 0 && is_alike(&sides, old->items[0], new->items[0])) {
            files_skip_first(old);
            files_skip_first(new);
        } else if (add_swap(stage, &sides, order < 0 ? old->items[0].path : new->items[0].path, err) < 0) {
            return -1;
        }
    }
    return 0;
}
