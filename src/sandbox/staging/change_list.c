/* Fills a record's lists of swaps, changed paths and build outputs. */
#include "sandbox/staging/change_list.h"

#include "lib/base/path.h"
#include "lib/base/text.h"

void change_list_add(struct record *record, const char *path, bool directory, unsigned kind)
{
    if (directory && path[1])
        path = arena_printf(&record->arena, "%s/", path);
    LIST_ADD(&record->arena, &record->changes, (struct listed_change){path, kind});
}

static void list_changes(struct record *record, const struct file_list *files, unsigned kind)
{
    for (size_t i = 0; i < files->count; i++) {
        const struct file *file = &files->items[i];
        if (i + 1 == files->count || !path_within(file[1].path, file->path))
            change_list_add(record, file->path, S_ISDIR(file->status.st_mode), kind);
    }
}

void change_list_add_swap(struct record *record, const char *path, const struct file_list *leaving,
                          const struct file_list *arriving)
{
    LIST_ADD(&record->arena, &record->swaps,
             (struct swap){path,
                           {leaving->count, arriving->count},
                           leaving->count ? leaving->items[0].status.st_ino : 0,
                           false});
    if (leaving->count && arriving->count && !S_ISDIR(leaving->items[0].status.st_mode) &&
        !S_ISDIR(arriving->items[0].status.st_mode)) {
        change_list_add(record, path, false, CHANGE_MODIFIED);
    } else {
        list_changes(record, leaving, CHANGE_DELETED);
        list_changes(record, arriving, CHANGE_ADDED);
    }
}

static void forget_as_built(void *built, const char *name, mode_t mode, const uint8_t *hash)
{
    (void)mode, (void)hash;
    json_object_del(built, name);
}

/* Leaves out temporary files, and what git tracks: that is a source even if `make format` wrote it. */
void change_list_add_built(struct record *record, const struct originals *originals)
{
    AUTO_JSON json_t *built = json_object();
    for (size_t i = 0; i < originals->count; i++) {
        const char *path = originals->items[i].path;
        if (originals->items[i].is_built && record_has_path(record, path))
            json_object_set_new_nocheck(built, path + 1, json_true());
    }
    if (json_object_size(built))
        fingerprint_each_tracked(originals->workdir, forget_as_built, built);
    for (void *at = json_object_iter(built); at; at = json_object_iter_next(built, at))
        LIST_ADD(&record->arena, &record->built,
                 arena_printf(&record->arena, "/%s", json_object_iter_key(at)));
    PATH_SORT(record->built);
}
