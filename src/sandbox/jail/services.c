/* Requests that init serves on a socket of their own. */
#include "sandbox/jail/services.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/fd.h"

void services_copy_up(int service, const char *path)
{
    char done;
    if (fd_send(service, path, strlen(path), NULL, 0) == 0)
        fd_receive(service, &done, 1, NULL, 0);
}

int services_socket_pair(int service, int ends[2])
{
    uint8_t family = AF_UNIX;
    ends[0] = ends[1] = -1;
    if (fd_send(service, &family, sizeof family, NULL, 0) == 0)
        fd_receive(service, &family, sizeof family, ends, 2);
    return ends[1] < 0 ? -1 : 0;
}

int services_review_mount(int service, enum review_mount_action action, const char *path, int fds[2])
{
    struct review_mount_request request = {.action = action};
    int code;
    snprintf(request.path, sizeof request.path, "%s", path);
    if (fd_send(service, &request, sizeof request, NULL, 0) < 0 ||
        fd_receive(service, &code, sizeof code, fds, fds ? 2 : 0) != sizeof code)
        code = EPIPE;
    errno = code;
    return code ? -1 : 0;
}
