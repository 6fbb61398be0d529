/* Opens the files that --log and --result name. */
#include "cli/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"

int outputs_open(const struct host *host, const char *path, int flags, struct error *err)
{
    flags |= O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    struct host_path found = host_locate(host, path);
    for (size_t i = 0; i < found.links.count; i++)
        if (host_writable_above(host, found.links.items[i].path))
            return error_set(err, 0,
                             "%s is a symbolic link that a jail could have made; remove it, or name %s",
                             found.links.items[i].path, found.path);
    /* Elsewhere it is the caller's own, and may be /dev/stderr or a pipe. */
    if (!host_writable_above(host, found.path)) {
        int fd = open(path, flags, 0600);
        return fd < 0 ? error_set(err, errno, "%s", path) : fd;
    }

    char above[PATH_MAX];
    AUTO_FD int parent = resolve_open(host->root, path_parent(above, found.path));
    AUTO_FD int fd =
        parent < 0 ? -1 : openat(parent, path_name(found.path), flags | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct stat status;
    if (fd < 0 ? errno == ENXIO : fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, 0, "%s is not a regular file, and a jail could have made it; remove it", path);
    return fd < 0 ? error_set(err, errno, "%s", path) : fd_take(&fd);
}
