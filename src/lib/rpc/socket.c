/* The Unix sockets that carry JSON-RPC. */
#include "lib/rpc/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/fd.h"

bool rpc_is_flow_socket(const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcmp(dot, RPC_FLOW_SUFFIX) == 0;
}

bool rpc_address(struct sockaddr_un *out, const char *path)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    return memccpy(out->sun_path, path, '\0', sizeof out->sun_path) != NULL;
}

int rpc_listen(const char *path, mode_t mode, struct error *err)
{
    struct sockaddr_un address;
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t mask = umask(0777 & ~mode);
    bool bound =
        fd >= 0 && rpc_address(&address, path) && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (!bound || listen(fd, SOMAXCONN) < 0)
        return error_set(err, errno, "listen on %s", path);
    return fd_take(&fd);
}

int rpc_connect(const char *path, struct error *err)
{
    struct sockaddr_un address;
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || !rpc_address(&address, path) ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return error_set(err, errno, "connect to %s", path);
    return fd_take(&fd);
}
