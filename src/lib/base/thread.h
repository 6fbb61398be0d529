/* Threads with small stacks. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

#include "lib/base/error.h"

/* A zeroed thread has not been started. */
struct thread {
    pthread_t id;
    bool started;
};

int thread_start(struct thread *thread, void *(*body)(void *), void *argument, struct error *err);
/* Does nothing unless the thread was started. */
void thread_join(struct thread *thread);
/* The same with a timeout. Returns whether the thread is gone. */
bool thread_join_within(struct thread *thread, long milliseconds);
/* Makes the system call that the thread is in fail with EINTR. */
void thread_interrupt(const struct thread *thread);
/* Interrupts it again and again until it has ended. Does nothing unless it was started. */
void thread_interrupt_and_join(struct thread *thread);
/* Unblocks and returns the signal that does the same to the calling thread. */
int thread_allow_interrupts(void);
/* Blocks that signal instead. Returns the mask to give to ppoll(2), which then misses no interrupt. */
sigset_t thread_defer_interrupts(void);
