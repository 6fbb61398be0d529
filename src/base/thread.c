/* Threads with small stacks. */
#include "base/thread.h"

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
