/* Three files in memory, in place of the file system. */
#include "documents.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../e2e/helpers/wrap.h"
#include "fuzz.h"
#include "lib/base/fd.h"

WRAP(access);
WRAP(fcntl64);
WRAP(open64);
WRAP(stat64);

enum {
    FIRST_FD = 200 /* they are kept here and after */
};

static const char *const names[] = {DOCUMENTS_FIRST, "/b.yaml", "/c.yaml"};

void documents_set(const char *bytes, size_t length)
{
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *end = memchr(bytes, '\f', length);
        size_t size = end ? (size_t)(end - bytes) : length;
        AUTO_FD int fd = fd_from_bytes("document", bytes, size);
        CHECK(dup2(fd, FIRST_FD + (int)i) >= 0);
        bytes += size + (end != NULL);
        length -= size + (end != NULL);
    }
}

static int find(const char *path)
{
    while (strncmp(path, "/./", 3) == 0)
        path += 2;
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcmp(path, names[i]) == 0)
            return FIRST_FD + (int)i;
    errno = ENOENT;
    return -1;
}

static int reopen(int fd)
{
    errno = EBADF;
    if (fd < FIRST_FD || fd >= FIRST_FD + (int)COUNT(names) || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return dup(fd);
}

int wrap_open64(const char *path, int flags, ...)
{
    int fd = find(path);
    errno = fd < 0 ? ENOENT : ENOTDIR;
    return fd < 0 || flags & O_DIRECTORY ? -1 : reopen(fd);
}

/* As in `extends: /dev/stdin`. */
int wrap_fcntl64(int fd, int command, ...)
{
    CHECK(command == F_DUPFD_CLOEXEC);
    return reopen(fd);
}

int wrap_stat64(const char *path, struct stat64 *status)
{
    int fd = find(path);
    return fd < 0 ? -1 : fstat64(fd, status);
}

int wrap_access(const char *path, int mode)
{
    (void)mode;
    return find(path) < 0 ? -1 : 0;
}
