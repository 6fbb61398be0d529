/* Saves the contents of the files that decide what git runs. */
#include "sandbox/review/trigger_file.h"

#include <errno.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/resolve.h"
#include "sandbox/plan/git_file.h"

enum {
    LARGEST_FILE = 16 << 20
};

struct trigger_file trigger_file_read(const struct host *host, const struct git_trigger *trigger)
{
    struct trigger_file file = {.trigger = trigger};
    AUTO_FD int fd = resolve_open(host->root, trigger->path);
    AUTO_BUFFER struct buffer bytes = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        host_note_failure(host, trigger->path, errno);
        return file;
    }
    file.mode = status.st_mode;
    file.changed = status.st_ctim;
    if (trigger->kind == GIT_TRIGGER_LINK) {
        buffer_add_text(&bytes, trigger->target);
    } else if (status.st_size > LARGEST_FILE || git_file_read(&bytes, fd, LARGEST_FILE) < 0) {
        host_note_failure(host, trigger->path, errno);
        return file;
    }
    file.size = bytes.length;
    file.bytes = memcpy(arena_alloc(host->arena, file.size + 1), buffer_text(&bytes), file.size);
    return file;
}

static const char *by_path(struct arena *arena, const struct git_trigger *trigger)
{
    return arena_printf(arena, "%u %s", trigger->kind, trigger->path);
}

/* A repository keeps its hooks and settings when it is moved, and shares its hooks with a new work tree. */
static const char *by_repository(struct arena *arena, const struct git_trigger *trigger)
{
    const struct git_repository *repository = trigger->repository;
    return arena_printf(arena, "%u %llu:%llu %s", trigger->kind, (unsigned long long)repository->device,
                        (unsigned long long)repository->inode, trigger->name);
}

void trigger_files_add(struct trigger_files *files, struct trigger_file file)
{
    AUTO_ARENA struct arena arena = {0};
    const char *keys[] = {by_path(&arena, file.trigger), by_repository(&arena, file.trigger)};
    if (!files->indices)
        files->indices = json_object();
    for (size_t i = 0; i < COUNT(keys); i++)
        if (!json_object_get(files->indices, keys[i]))
            json_object_set_new_nocheck(files->indices, keys[i], json_integer((json_int_t)files->list.count));
    LIST_ADD(files->arena, &files->list, file);
    files->bytes += file.size;
}

const struct trigger_file *trigger_files_find(const struct trigger_files *files,
                                              const struct git_trigger *trigger)
{
    AUTO_ARENA struct arena arena = {0};
    const json_t *index = json_object_get(files->indices, by_path(&arena, trigger));
    if (!index && trigger->repository->common)
        index = json_object_get(files->indices, by_repository(&arena, trigger));
    return index ? &files->list.items[json_integer_value(index)] : NULL;
}
