/*
 * Has a thread's opens and stats trapped from now on, which a filter that is loaded cannot be changed to do.
 * The filter traps them if their sixth argument, which none of them uses, is `syscalls_mark`. The tracer
 * stops the thread at each system call to put that there, and to take it away. That is slow, and for what is
 * rare.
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
