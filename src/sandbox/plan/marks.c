/* Small files in which calls record facts about a workdir. */
#include "sandbox/plan/marks.h"

#include <fcntl.h>
#include <sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/host.h"

enum {
    MAX_MARK_SIZE = 64 << 20,
    KEPT_SECONDS = 90 * 24 * 60 * 60,
};

static const char *directory_of(struct arena *arena, const struct marks *marks)
{
    return path_join(arena, marks->state, "marks");
}

static const char *path_of(struct arena *arena, const struct marks *marks, const char *key)
{
    char name[SHA256_DIGEST_STRING_LENGTH];
    const char *text = arena_printf(arena, "%zu %s %s", strlen(marks->workdir), marks->workdir, key);
    SHA256Data((const uint8_t *)text, strlen(text), name);
    return path_join(arena, directory_of(arena, marks), name);
}

bool marks_has(const struct marks *marks, const char *key)
{
    AUTO_ARENA struct arena arena = {0};
    return utimensat(AT_FDCWD, path_of(&arena, marks, key), NULL, AT_SYMLINK_NOFOLLOW) == 0;
}

void marks_read(struct buffer *out, const struct marks *marks, const char *key)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int fd = open(path_of(&arena, marks, key), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && buffer_read(out, fd, MAX_MARK_SIZE) < 0)
        buffer_free(out);
}

void marks_write(const struct marks *marks, const char *key, const void *bytes, size_t length)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_of(&arena, marks, key);
    char *draft = arena_printf(&arena, "%s.XXXXXX", path);
    if (length > MAX_MARK_SIZE || host_make_directories(directory_of(&arena, marks), ERROR_IGNORED) < 0)
        return;
    AUTO_FD int fd = mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && (fd_write_all(fd, bytes, length) < 0 || rename(draft, path) < 0))
        unlink(draft);
}

void marks_prune(const struct marks *marks)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_DIR DIR *directory = fd_open_directory(AT_FDCWD, directory_of(&arena, marks));
    time_t oldest = time(NULL) - KEPT_SECONDS;
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));) {
        struct stat status;
        if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < oldest)
            unlinkat(dirfd(directory), entry->d_name, 0);
    }
}
