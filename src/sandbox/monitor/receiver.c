/* The thread that waits at a seccomp listener, and how it is woken. */
#include "sandbox/monitor/receiver.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/memory.h"
#include "lib/base/thread.h"

/* SECCOMP_IOCTL_NOTIF_SET_FLAGS, of Linux 6.6. An earlier kernel refuses it, which costs only time. */
#define SET_FLAGS _IOW('!', 4, uint64_t)

enum {
    STREAK_OF_ONE = 128
};

struct receiver {
    struct thread thread;
    int listener;
    sem_t decided; /* `hooks` are set, or never will be */
    struct receiver_hooks hooks;
    atomic_bool is_woken;
    /* How many calls in a row one thread has made, up to STREAK_OF_ONE. A command starts alone. */
    uint32_t last_thread, streak;
};

/*
 * With SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP, a lone thread and the observer alternate on one processor, which
 * is fastest. Several threads would all be drawn onto that processor, and lose more than they gain.
 */
static void set_streak(struct receiver *receiver, uint32_t streak)
{
    uint64_t sync_wake_up = streak == STREAK_OF_ONE;
    if (sync_wake_up != (receiver->streak == STREAK_OF_ONE))
        ioctl(receiver->listener, SET_FLAGS, sync_wake_up);
    receiver->streak = streak;
}

static void count_call(struct receiver *receiver, uint32_t thread)
{
    if (receiver->last_thread && thread != receiver->last_thread)
        set_streak(receiver, 0);
    else if (receiver->streak < STREAK_OF_ONE)
        set_streak(receiver, receiver->streak + 1);
    receiver->last_thread = thread;
}

static void *receive(void *argument)
{
    struct receiver *receiver = argument;
    struct pollfd ready = {.fd = receiver->listener, .events = POLLIN};
    sigset_t waiting = thread_defer_interrupts();
    set_streak(receiver, STREAK_OF_ONE);
    TEMP_FAILURE_RETRY(sem_wait(&receiver->decided));
    const struct receiver_hooks *hooks = &receiver->hooks;
    /* POLLHUP: no process is left under the filter. Before Linux 6.11 the ioctl alone would wait for ever. */
    for (bool has_ended = !hooks->take; !has_ended;) {
        ready.revents = 0;
        if (!receiver->is_woken)
            has_ended = (ppoll(&ready, 1, NULL, &waiting) < 0 && errno != EINTR) ||
                        ready.revents & (POLLHUP | POLLNVAL);
        if (atomic_exchange(&receiver->is_woken, false))
            hooks->woken(hooks->owner);
        /* It fails when a signal has taken the thread out of its call. The ioctl's number fixes the size. */
        struct seccomp_notif request = {0};
        if (has_ended || !(ready.revents & POLLIN) ||
            ioctl(receiver->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
            continue;
        count_call(receiver, request.pid);
        hooks->take(hooks->owner, &request);
    }
    return NULL;
}

int receiver_start(struct receiver **out, int listener, struct error *err)
{
    struct receiver *receiver = *out = memory_alloc(sizeof *receiver);
    receiver->listener = listener;
    sem_init(&receiver->decided, 0, 0);
    if (thread_start(&receiver->thread, receive, receiver, err) == 0)
        return 0;
    receiver_join(out);
    return -1;
}

void receiver_serve(struct receiver *receiver, struct receiver_hooks hooks)
{
    receiver->hooks = hooks;
    sem_post(&receiver->decided);
}

void receiver_wake(struct receiver *receiver)
{
    receiver->is_woken = true;
    thread_interrupt(&receiver->thread);
}

void receiver_join(struct receiver **receiver)
{
    if (!*receiver)
        return;
    sem_post(&(*receiver)->decided);
    thread_join(&(*receiver)->thread);
    free(*receiver);
    *receiver = NULL;
}
