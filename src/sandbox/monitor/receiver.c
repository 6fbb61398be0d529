/* The threads that wait at a seccomp listener, and how they are woken. */
#include "sandbox/monitor/receiver.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/thread.h"

/* SECCOMP_IOCTL_NOTIF_SET_FLAGS, of Linux 6.6. An earlier kernel refuses it, which costs only time. */
#define SET_FLAGS _IOW('!', 4, uint64_t)

enum {
    TICK_US = 500 * 1000,
    STREAK_OF_ONE = 128,
    TURNS_FOR_HELP = 64 /* a shorter command is spared a second thread */
};

struct receiver {
    struct thread thread;
    int listener;
    sem_t decided; /* `hooks` are set, or never will be */
    struct receiver_hooks hooks;
    atomic_bool is_woken;

    pthread_mutex_t lock; /* for the rest */
    /* How many calls in a row one thread has made, up to STREAK_OF_ONE. A command starts alone. */
    uint32_t last_thread, streak;
    uint64_t turns; /* how often the caller was another than the last */
    struct thread helper;
    pthread_cond_t help_wanted;
    bool has_ended;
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

static void *help(void *argument);

/* If it cannot be started, the first thread does it all. */
static void call_for_help(struct receiver *receiver)
{
    cpu_set_t processors;
    if (++receiver->turns == TURNS_FOR_HELP && sched_getaffinity(0, sizeof processors, &processors) == 0 &&
        CPU_COUNT(&processors) > 1)
        thread_start(&receiver->helper, help, receiver, ERROR_IGNORED);
    pthread_cond_signal(&receiver->help_wanted);
}

static void count_call(struct receiver *receiver, uint32_t thread)
{
    pthread_mutex_lock(&receiver->lock);
    bool is_turn = receiver->last_thread && thread != receiver->last_thread;
    if (is_turn)
        set_streak(receiver, 0);
    else if (receiver->streak < STREAK_OF_ONE)
        set_streak(receiver, receiver->streak + 1);
    if (is_turn && !receiver->hooks.woken)
        call_for_help(receiver);
    receiver->last_thread = thread;
    pthread_mutex_unlock(&receiver->lock);
}

/* Waits for one notification. Returns false once no process is left under the filter. */
static bool take_one(struct receiver *receiver)
{
    /* It also fails when a signal has taken the thread out of its call. The ioctl's number fixes the size. */
    struct seccomp_notif request = {0};
    if (ioctl(receiver->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
        return poll(&(struct pollfd){.fd = receiver->listener}, 1, 0) <= 0;
    count_call(receiver, request.pid);
    receiver->hooks.take(receiver->hooks.owner, &request);
    return true;
}

/* Each notification wakes every thread that waits, so this one keeps away while the tool has only one. */
static void *help(void *argument)
{
    struct receiver *receiver = argument;
    for (bool goes_on = true; goes_on;) {
        pthread_mutex_lock(&receiver->lock);
        while (receiver->streak == STREAK_OF_ONE && !receiver->has_ended)
            pthread_cond_wait(&receiver->help_wanted, &receiver->lock);
        goes_on = !receiver->has_ended;
        pthread_mutex_unlock(&receiver->lock);
        goes_on = goes_on && take_one(receiver);
    }
    return NULL;
}

/* Only ppoll(2) can wait for a signal too, without a moment in which one is missed. */
static void serve_with_wakeups(struct receiver *receiver)
{
    sigset_t waiting = thread_defer_interrupts();
    uint64_t tick_us = clock_now_us() + TICK_US;
    for (bool goes_on = true; goes_on;) {
        struct pollfd ready = {.fd = receiver->listener, .events = POLLIN};
        if (clock_now_us() >= tick_us) {
            receiver->hooks.tick(receiver->hooks.owner);
            tick_us = clock_now_us() + TICK_US;
        }
        if (!receiver->is_woken)
            goes_on = (ppoll(&ready, 1, &(struct timespec){.tv_nsec = TICK_US * 1000L}, &waiting) >= 0 ||
                       errno == EINTR) &&
                      !(ready.revents & (POLLHUP | POLLNVAL));
        if (atomic_exchange(&receiver->is_woken, false))
            receiver->hooks.woken(receiver->hooks.owner);
        if (goes_on && ready.revents & POLLIN)
            goes_on = take_one(receiver);
    }
}

static void *receive(void *argument)
{
    struct receiver *receiver = argument;
    thread_allow_interrupts();
    set_streak(receiver, STREAK_OF_ONE);
    TEMP_FAILURE_RETRY(sem_wait(&receiver->decided));
    if (receiver->hooks.woken)
        serve_with_wakeups(receiver);
    else
        while (receiver->hooks.take && take_one(receiver))
            continue;
    return NULL;
}

int receiver_start(struct receiver **out, int listener, struct error *err)
{
    struct receiver *receiver = *out = memory_alloc(sizeof *receiver);
    receiver->listener = listener;
    sem_init(&receiver->decided, 0, 0);
    pthread_mutex_init(&receiver->lock, NULL);
    pthread_cond_init(&receiver->help_wanted, NULL);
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
    /* Before Linux 6.11 the ioctl goes on waiting when the last process is gone. */
    thread_interrupt_and_join(&(*receiver)->thread);
    pthread_mutex_lock(&(*receiver)->lock);
    (*receiver)->has_ended = true;
    pthread_cond_signal(&(*receiver)->help_wanted);
    pthread_mutex_unlock(&(*receiver)->lock);
    thread_interrupt_and_join(&(*receiver)->helper);
    free(*receiver);
    *receiver = NULL;
}
