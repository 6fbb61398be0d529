/* Replies on a seccomp listener. */
#include "sandbox/monitor/notify.h"

#include <errno.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

bool notify_is_open(int listener, const struct seccomp_notif *request)
{
    return TEMP_FAILURE_RETRY(ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &request->id)) == 0;
}

/* It fails only when a signal has taken the thread out of its call. */
static void respond(int listener, struct seccomp_notif_resp response)
{
    TEMP_FAILURE_RETRY(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

void notify_answer(int listener, const struct seccomp_notif *request, long result)
{
    respond(listener, (struct seccomp_notif_resp){
                          .id = request->id, .val = MAX(result, 0), .error = (int)MIN(result, 0)});
}

void notify_answer_with_fd(int listener, const struct seccomp_notif *request, int fd, unsigned flags)
{
    struct seccomp_notif_addfd addition = {
        .id = request->id, .flags = SECCOMP_ADDFD_FLAG_SEND, .srcfd = (uint32_t)fd, .newfd_flags = flags};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition) < 0)
        notify_answer(listener, request, -errno);
}

void notify_continue(int listener, const struct seccomp_notif *request)
{
    respond(listener,
            (struct seccomp_notif_resp){.id = request->id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}
