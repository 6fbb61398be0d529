/* The supervisor's event loop. */
#include "lib/base/loop.h"

#include <errno.h>
#include <poll.h>

#include "lib/base/clock.h"
#include "lib/base/memory.h"

void loop_add(struct loop *loop, struct watch *watch)
{
    watch->next = loop->first;
    loop->first = watch;
}

void loop_remove(struct loop *loop, const struct watch *watch)
{
    struct watch **link = &loop->first;
    while (*link && *link != watch)
        link = &(*link)->next;
    if (*link)
        *link = watch->next;
}

static int wait_until(struct pollfd *fds, size_t count, uint64_t deadline_us)
{
    uint64_t now = clock_now_us();
    uint64_t left = deadline_us > now ? deadline_us - now : 0;
    struct timespec timeout = {.tv_sec = (time_t)(left / 1000000), .tv_nsec = (long)(left % 1000000) * 1000};
    return ppoll(fds, count, deadline_us == UINT64_MAX ? NULL : &timeout, NULL);
}

int loop_turn(struct loop *loop, struct error *err)
{
    size_t count = 0;
    uint64_t deadline = UINT64_MAX;
    for (struct watch *watch = loop->first; watch; watch = watch->next) {
        count++;
        if (watch->deadline_us && watch->deadline_us < deadline)
            deadline = watch->deadline_us;
    }
    AUTO_FREE struct pollfd *fds = memory_alloc(count * sizeof *fds);
    struct pollfd *fd = fds;
    for (struct watch *watch = loop->first; watch; watch = watch->next)
        *fd++ = (struct pollfd){.fd = watch->fd, .events = watch->events};
    if (wait_until(fds, count, deadline) < 0 && errno != EINTR)
        return error_set(err, errno, "poll");

    /* A watch that a callback adds goes at the head of the list, so this pass does not reach it. */
    uint64_t now = clock_now_us();
    fd = fds;
    for (struct watch *watch = loop->first; watch; watch = watch->next, fd++) {
        bool due = watch->deadline_us && watch->deadline_us <= now;
        if (due)
            watch->deadline_us = 0;
        if (due || (fd->revents && fd->fd == watch->fd))
            watch->ready(watch->owner);
    }
    return 0;
}
