/* The ioctls of a seccomp listener. A stop of the supervisor can interrupt one, so they are retried. */
#include "sandbox/monitor/notify.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/fd.h"

const struct notify_reply notify_not_mine = {.action = NOTIFY_NOT_MINE};
const struct notify_reply notify_continue = {.action = NOTIFY_CONTINUE};
const struct notify_reply notify_no_reply = {.action = NOTIFY_NO_REPLY};

struct notify_reply notify_return(long value)
{
    return (struct notify_reply){.action = NOTIFY_RETURN, .value = value};
}

struct notify_reply notify_return_fd(const struct trapped_call *trapped, int fd)
{
    return (struct notify_reply){NOTIFY_RETURN_FD, fd,
                                 .closes_on_exec = trapped->decoded->open_flags & O_CLOEXEC};
}

struct notify_reply notify_logged(struct notify_reply reply)
{
    reply.has_finding = true;
    return reply;
}

void notify_send(int listener, uint64_t id, struct notify_reply reply)
{
    struct seccomp_notif_resp response = {.id = id};
    if (reply.action == NOTIFY_NO_REPLY)
        return;
    if (reply.action == NOTIFY_RETURN_FD) {
        AUTO_FD int fd = (int)reply.value;
        struct seccomp_notif_addfd addition = {id, SECCOMP_ADDFD_FLAG_SEND, (uint32_t)fd,
                                               .newfd_flags = reply.closes_on_exec ? O_CLOEXEC : 0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition) >= 0)
            return;
        reply = notify_return(-errno);
    }
    if (reply.action == NOTIFY_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (reply.value < 0)
        response.error = (int)reply.value;
    else
        response.val = reply.value;
    /* It fails only when a signal has taken the thread out of its call. */
    TEMP_FAILURE_RETRY(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

uint64_t trapped_argument(const struct trapped_call *trapped, unsigned number)
{
    return number ? trapped->request->data.args[number - 1] : 0;
}

bool trapped_is_waiting(const struct trapped_call *trapped)
{
    return TEMP_FAILURE_RETRY(
               ioctl(trapped->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &trapped->request->id)) == 0;
}

/* Opened first and checked after, so that no write can reach another process that has reused the tid. */
int trapped_open_memory(const struct trapped_call *trapped)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", trapped->tid);
    AUTO_FD int memory = open(path, O_WRONLY | O_CLOEXEC);
    if (memory < 0 || !trapped_is_waiting(trapped))
        return -1;
    return fd_take(&memory);
}
