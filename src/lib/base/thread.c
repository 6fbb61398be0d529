/* Threads with small stacks. */
#include "lib/base/thread.h"

#include <signal.h>
#include <time.h>

/* Less than a huge page, so that the kernel cannot back a stack with one. */
enum {
    STACK_SIZE = 512 << 10
};

int thread_start(struct thread *thread, void *(*body)(void *), void *argument, struct error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int code = pthread_create(&thread->id, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    thread->started = code == 0;
    return code ? error_set(err, code, "start a thread") : 0;
}

void thread_join(struct thread *thread)
{
    if (thread->started)
        pthread_join(thread->id, NULL);
    thread->started = false;
}

bool thread_join_within(struct thread *thread, long milliseconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    long nanoseconds = deadline.tv_nsec + milliseconds * 1000000;
    deadline = (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    if (thread->started && pthread_clockjoin_np(thread->id, NULL, CLOCK_MONOTONIC, &deadline) == 0)
        thread->started = false;
    return !thread->started;
}

static void do_nothing(int number)
{
    (void)number;
}

static int interrupting_signal(void)
{
    sigaction(SIGURG, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    return SIGURG;
}

void thread_interrupt(const struct thread *thread)
{
    pthread_kill(thread->id, interrupting_signal());
}

void thread_interrupt_and_join(struct thread *thread)
{
    while (thread->started) {
        thread_interrupt(thread);
        thread_join_within(thread, 1);
    }
}

int thread_allow_interrupts(void)
{
    int number = interrupting_signal();
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    return number;
}

sigset_t thread_defer_interrupts(void)
{
    int number = interrupting_signal();
    sigset_t only, waiting;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_BLOCK, &only, &waiting);
    sigdelset(&waiting, number);
    return waiting;
}
