/* A workdir as it would be with one side of a change in place. */
#include "sandbox/staging/preview.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"

/* Returns the directory that PATH would come from, and sets *FOUND to its path there. */
static int locate(const char **found, struct arena *arena, const struct preview *preview, const char *path)
{
    *found = path;
    if (!preview->stage)
        return preview->workdir;
    const struct record *record = &preview->stage->record;
    for (char *top = arena_copy(arena, path); top[1]; path_to_parent(top)) {
        const struct swap *swap = PATH_FIND(record->swaps, top);
        if (!swap || swap->is_skipped)
            continue;
        const char *slot = stage_slot(arena, preview->side, (size_t)(swap - record->swaps.items));
        *found = arena_printf(arena, "%s%s", slot, path + strlen(top));
        return preview->stage->directory;
    }
    return preview->workdir;
}

int preview_open(const struct preview *preview, const char *path, int flags)
{
    AUTO_ARENA struct arena arena = {0};
    int root = locate(&path, &arena, preview, path);
    return files_open(root, path, flags);
}

bool preview_has(const struct preview *preview, const char *path)
{
    AUTO_FD int fd = preview_open(preview, path, O_PATH);
    return fd >= 0;
}

bool preview_read(struct buffer *out, const struct preview *preview, const char *path, size_t limit)
{
    AUTO_FD int fd = preview_open(preview, path, O_RDONLY);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size <= limit &&
           buffer_read(out, fd, limit) == 0;
}

void preview_list(struct string_list *out, struct arena *arena, const struct preview *preview,
                  const char *path)
{
    struct string_list names = {0};
    const char *found;
    int root = locate(&found, arena, preview, path);
    files_names(&names, arena, root, found, ERROR_IGNORED);
    for (size_t i = 0; i < names.count; i++)
        LIST_ADD(arena, out, path_join(arena, path, names.items[i]));
    for (size_t i = 0; preview->stage && i < preview->stage->record.swaps.count; i++) {
        const struct swap *swap = &preview->stage->record.swaps.items[i];
        char parent[PATH_MAX];
        if (!swap->present[!preview->side] && strcmp(path_parent(parent, swap->path), path) == 0)
            LIST_ADD(arena, out, swap->path);
    }
}
