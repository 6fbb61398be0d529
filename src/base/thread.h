/* Threads with small stacks. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

/* A zeroed thread has not been started. */
struct thread {
    pthread_t id;
    bool started;
};

int thread_start(struct thread *thread, void *(*body)(void *), void *argument, struct error *err);
/* Does nothing unless the thread was started. */
void thread_join(struct thread *thread);
