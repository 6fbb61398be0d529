/* Opens the files that --log and --result name. */
#include "programs/tooljail/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"

/* A duplicate of stdout or stderr if PATH is that file, or -1. Reopening would truncate or overwrite it. */
static int dup_own_stream(const char *path)
{
    struct stat named, stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(path, &named) == 0 && fstat(fd, &stream) == 0 && named.st_dev == stream.st_dev &&
            named.st_ino == stream.st_ino)
            return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return -1;
}

void outputs_advise(struct error *err)
{
    if (err->code)
        error_append(err, "name a file in a directory that exists, and that you can write");
}

static int fail_to_open(const char *path, struct error *err)
{
    error_format(err, errno, "%s", path);
    outputs_advise(err);
    return -1;
}

int outputs_open(const struct host *host, const char *path, int flags, struct error *err)
{
    enum {
        COMMON = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY
    };
    struct host_path found = host_locate(host, path);
    if (host_check_links(host, &found, true, err) < 0)
        return -1;
    AUTO_FD int fd = dup_own_stream(path);
    /* Where no jail can write, the file is the caller's own, and may be a device or a pipe. */
    if (!host_writable_above(host, found.path)) {
        if (fd < 0 && (fd = open(path, COMMON | flags, 0600)) < 0)
            return fail_to_open(path, err);
        return fd_take(&fd);
    }

    char above[PATH_MAX];
    bool truncates = fd < 0 && flags == O_TRUNC;
    AUTO_FD int parent = resolve_open(host->root, path_parent(above, found.path));
    if (fd < 0 && parent >= 0)
        fd = openat(parent, path_name(found.path), COMMON | (flags & O_APPEND) | O_NOFOLLOW | O_NONBLOCK,
                    0600);
    struct stat status;
    if (fd < 0 ? errno == ENXIO : fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink > 1)
        return error_set(err, 0, "%s is a special file or a hard link that a jail could have made; remove it",
                         path);
    if (fd < 0 || (truncates && ftruncate(fd, 0) < 0))
        return fail_to_open(path, err);
    return fd_take(&fd);
}

json_t *outputs_without_text(const json_t *result)
{
    static const char *const members[] = {"text", "base64", "head_bytes"};
    json_t *copy = json_deep_copy(result);
    for (size_t i = 0; i < COUNT(members); i++) {
        json_object_del(json_object_get(copy, "stdout"), members[i]);
        json_object_del(json_object_get(copy, "stderr"), members[i]);
    }
    return copy;
}
