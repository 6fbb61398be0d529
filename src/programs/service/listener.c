/* The listening socket. */
#include "programs/service/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/rpc/socket.h"

enum {
    INHERITED_FD = 3,
    PROBES = 40,
    PROBE_PAUSE_US = 50 * 1000
};

/* As sd_listen_fds(3). */
static int inherit(struct listener *out, struct arena *arena, struct error *err)
{
    const char *count = getenv("LISTEN_FDS");
    struct sockaddr_un address = {0};
    int type = 0, listening = 0;
    getsockname(INHERITED_FD, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    getsockopt(INHERITED_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    getsockopt(INHERITED_FD, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof listening});
    if (!count || strcmp(count, "1") != 0 || address.sun_family != AF_UNIX || address.sun_path[0] != '/' ||
        type != SOCK_STREAM || !listening)
        return error_set(err, 0,
                         "socket activation takes exactly one ListenStream=, with a path, and Accept=no");
    if (fcntl(INHERITED_FD, F_SETFD, FD_CLOEXEC) < 0 || fcntl(INHERITED_FD, F_SETFL, O_NONBLOCK) < 0)
        return error_set(err, errno, "take over the socket");
    *out = (struct listener){
        INHERITED_FD,
        arena_copy_n(arena, address.sun_path, strnlen(address.sun_path, sizeof address.sun_path)), true};
    return 0;
}

/* A service that was just killed may have a new child that holds its socket for a moment longer. */
static bool is_abandoned(const struct sockaddr_un *address)
{
    for (int i = 0; i < PROBES; i++) {
        AUTO_FD int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (probe >= 0 && connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
            errno == ECONNREFUSED)
            return true;
        usleep(PROBE_PAUSE_US);
    }
    return false;
}

static int remove_stale_socket(const struct sockaddr_un *address, struct error *err)
{
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(err, 0, "%s exists, and is not a socket; remove it, or name another --socket", path);
    if (!is_abandoned(address))
        return error_set(err, 0, "another service listens on %s; stop it, or name another --socket", path);
    return unlink(path) < 0 ? error_set(err, errno, "remove the stale socket %s", path) : 0;
}

int listener_open(struct listener *out, struct arena *arena, const char *path, bool open_to_all,
                  struct error *err)
{
    struct sockaddr_un address;
    const char *activated_pid = getenv("LISTEN_PID");
    if (activated_pid && strtol(activated_pid, NULL, 10) == getpid())
        return inherit(out, arena, err);
    if (!path)
        return error_set(err, 0, "serve needs --socket PATH; see tooljail serve --help");
    if (!rpc_address(&address, path))
        return error_set(err, 0, "a socket's path has %zu bytes at most: %s; name a shorter --socket",
                         sizeof address.sun_path - 1, path);
    int fd;
    if (remove_stale_socket(&address, err) == 0 &&
        (fd = rpc_listen(path, open_to_all ? 0666 : 0600, err)) >= 0) {
        *out = (struct listener){fd, path, false};
        return 0;
    }
    if (err->code)
        error_append(err, "put --socket in a directory that you can write");
    return -1;
}

void listener_close(struct listener *listener)
{
    /* Unlink first: once it is closed, another service may put its own socket at the path. */
    if (listener->fd >= 0 && !listener->inherited)
        unlink(listener->path);
    fd_close(&listener->fd);
}
