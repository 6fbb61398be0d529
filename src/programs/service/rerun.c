/* The files that hold whole requests while a crash would make the service run them again. */
#include "programs/service/rerun.h"

#include <errno.h>
#include <fcntl.h>
#include <sha2.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/db/withhold.h"
#include "sandbox/plan/host.h"

#define RERUNS "reruns"

static const char *name_of(struct arena *arena, const char *key)
{
    return SHA256Data((const uint8_t *)key, strlen(key), arena_alloc(arena, SHA256_DIGEST_STRING_LENGTH));
}

static const char *path_of(struct arena *arena, const char *state, const char *key)
{
    return arena_printf(arena, "%s/" RERUNS "/%s", state, name_of(arena, key));
}

int rerun_save(const char *state, json_t *params, struct error *err)
{
    AUTO_JSON json_t *stored = withhold_params(params, NULL, NULL);
    if (json_equal(stored, params))
        return 0;
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_of(&arena, state, member_text(params, "key"));
    const char *parent = path_join(&arena, state, RERUNS);
    if (host_make_directories(parent, err) < 0)
        return -1;
    AUTO_FD int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    AUTO_BUFFER struct buffer line = {0};
    text_add_exact_json_line(&line, params); /* unrounded: a request must hash as it did */
    if (directory < 0 || file < 0 || fd_write_all(file, line.data, line.length) < 0 || fsync(file) < 0 ||
        fsync(directory) < 0)
        return error_set(err, errno, "write %s", path);
    return 0;
}

static bool has_withheld(json_t *value)
{
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (has_withheld(json_object_iter_value(at)))
            return true;
    return member_is_true(value, "withheld");
}

json_t *rerun_load(const char *state, json_t *stored)
{
    if (!has_withheld(stored))
        return json_incref(stored);
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int file =
        open(path_of(&arena, state, member_text(stored, "key")), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    json_t *whole = file < 0 ? NULL : text_read_json_file(file);
    /* An approval can come after the file was written. */
    json_object_set(whole, "approved", json_object_get(stored, "approved"));
    return whole;
}

void rerun_remove(const char *state, const char *key)
{
    AUTO_ARENA struct arena arena = {0};
    unlink(path_of(&arena, state, key));
}

int rerun_remove_others(const char *state, const struct string_list *keys, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct string_list kept = {0};
    for (size_t i = 0; i < keys->count; i++)
        LIST_ADD(&arena, &kept, name_of(&arena, keys->items[i]));
    const char *path = path_join(&arena, state, RERUNS);
    AUTO_DIR DIR *directory = fd_open_directory(AT_FDCWD, path);
    if (!directory)
        return errno == ENOENT ? 0 : error_set(err, errno, "open %s", path);
    for (const struct dirent *entry; (entry = fd_next_entry(directory));)
        if (!string_list_has(&kept, entry->d_name) && unlinkat(dirfd(directory), entry->d_name, 0) < 0)
            return error_set(err, errno, "remove %s/%s", path, entry->d_name);
    return errno ? error_set(err, errno, "read %s", path) : 0;
}
