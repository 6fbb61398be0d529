/* The thread that waits at a seccomp listener, and how it is woken. */
#include "sandbox/monitor/receiver.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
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
    sem_t decided; /* `take` is set, or never will be */
    void (*take)(void *owner, const struct seccomp_notif *request);
    void *owner;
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
    set_streak(receiver, STREAK_OF_ONE);
    TEMP_FAILURE_RETRY(sem_wait(&receiver->decided));
    if (!receiver->take)
        return NULL;
    /* POLLHUP: no process is left under the filter. Before Linux 6.11 the ioctl alone would wait for ever. */
    while (TEMP_FAILURE_RETRY(poll(&ready, 1, -1)) > 0 && !(ready.revents & (POLLHUP | POLLNVAL))) {
        /* It fails when a signal has taken the thread out of its call. The ioctl's number fixes the size. */
        struct seccomp_notif request = {0};
        if (!(ready.revents & POLLIN) || ioctl(receiver->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
            continue;
        count_call(receiver, request.pid);
        receiver->take(receiver->owner, &request);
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

void receiver_serve(struct receiver *receiver, void (*take)(void *owner, const struct seccomp_notif *request),
                    void *owner)
{
    receiver->take = take;
    receiver->owner = owner;
    sem_post(&receiver->decided);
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
