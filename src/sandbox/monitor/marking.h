/*
 * Starts trapping a thread's opens and stats, although a loaded filter cannot be changed. The filter traps
 * them if their sixth argument, which none of them uses, is `syscalls_mark`. The tracer stops the thread at
 * each system call to set that argument, and to restore it. That is slow, but rarely needed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* One for each thread; zeroed at first. */
struct marking {
    bool is_wanted;
    bool in_call; /* a marked one */
    uint64_t argument;
};

/* At a syscall stop. */
void marking_step(struct marking *marking, pid_t tid);
