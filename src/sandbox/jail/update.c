/* Requests that bring the jail of a session up to date. */
#include "sandbox/jail/update.h"

#include <errno.h>
#include <sys/socket.h>

#include "lib/base/fd.h"

/* Returns the socket that the reply will come on. FILE may be -1. Sets errno. */
static int ask(const struct jail *jail, struct jail_request request, int file)
{
    AUTO_FD int ours = -1, theirs = -1;
    if (fd_socket_pair(SOCK_SEQPACKET, &ours, &theirs) < 0)
        return -1;
    int fds[] = {file, theirs};
    if (fd_send(jail->control, &request, sizeof request, fds + (file < 0), COUNT(fds) - (file < 0)) < 0)
        return -1;
    return fd_take(&ours);
}

int jail_update(const struct jail *jail, const struct jail_update *update, struct error *err)
{
    AUTO_BUFFER struct buffer message = {0};
    message_encode_update(&message, update);
    AUTO_FD int file = fd_from_bytes("message", message.data, message.length);
    AUTO_FD int reply = file < 0 ? -1 : ask(jail, (struct jail_request){.type = JAIL_UPDATE}, file);
    if (reply < 0)
        return error_set(err, errno, "send the jail its new masks");
    struct error failure;
    ssize_t length = fd_receive(reply, &failure, sizeof failure, NULL, 0);
    if (length == 1)
        return 0;
    if (length != sizeof failure)
        return error_set(err, 0, "the jail ended while its masks were renewed");
    failure.message[sizeof failure.message - 1] = '\0';
    *err = failure;
    return -1;
}

int jail_refresh_begin(const struct jail *jail, const struct plan *plan, int *reply, struct error *err)
{
    bool has_overlay = false;
    for (size_t i = 0; i < plan->mounts.count; i++)
        has_overlay |= plan->mounts.items[i].kind == MOUNT_OVERLAY || plan->mounts.items[i].staged;
    if (has_overlay && (*reply = ask(jail, (struct jail_request){.type = JAIL_REFRESH}, -1)) < 0)
        return error_set(err, errno, "refresh the jail's overlays");
    return 0;
}

int jail_refresh_await(int reply, struct error *err)
{
    char byte;
    ssize_t length = reply < 0 ? 1 : fd_receive(reply, &byte, 1, NULL, 0);
    return length == 1 ? 0 : error_set(err, length < 0 ? errno : EPIPE, "refresh the jail's overlays");
}

void jail_await_requests(const struct jail *jail)
{
    AUTO_FD int reply = ask(jail, (struct jail_request){.type = JAIL_PING}, -1);
    jail_refresh_await(reply, ERROR_IGNORED);
}

int jail_open_skeleton(const struct jail *jail, const struct mount *mount)
{
    AUTO_FD int reply =
        ask(jail, (struct jail_request){.type = JAIL_OPEN_SKELETON, .value = (int)mount->number}, -1);
    int tree = -1;
    char byte;
    if (reply >= 0 && fd_receive(reply, &byte, 1, &tree, 1) == 0)
        errno = EROFS;
    return tree;
}
