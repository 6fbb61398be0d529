/* One thread of the jail under the tracer: what is done at each of its stops. */
#pragma once

#include "sandbox/monitor/deferral.h"
#include "sandbox/monitor/resumption.h"
#include "sandbox/seccomp/syscalls.h"

/*
 * Starts trapping a thread's opens and stats, although a loaded filter cannot be changed. The filter traps
 * them if their sixth argument, which none of them uses, is `syscalls_mark`. The tracer stops the thread at
 * each system call to set that argument, and to restore it. That is slow, but rarely needed.
 */
struct marking {
    bool is_wanted;
    bool in_call; /* a marked one */
    uint64_t argument;
};

/* See tracer_hold. */
struct hold {
    enum {
        HOLD_NONE,
        HOLD_AWAITS_STOP,
        HOLD_KEPT,
        HOLD_RELEASED
    } phase;
    uint64_t number;
    int status; /* of the stop that it is kept in */
};

struct traced {
    struct traced *next;
    pid_t tid;
    bool has_stopped; /* ever */
    bool group_stopped;
    bool detaching; /* a debugger wants it */
    uint64_t wait_began_us;
    struct deferral deferral;
    struct resumption resumption;
    struct marking marking;
    struct hold hold;
};

/*
 * Resumes THREAD from the stop that waitpid(2) reported as STATUS. TRAPPED says, by number, which calls may
 * wait for the observer. Returns false if the thread is no longer traced.
 */
bool traced_resume(struct traced *thread, int status, const bool trapped[SYSCALL_NUMBERS]);
/* When it next needs traced_check, or 0. A time that has passed means soon. */
uint64_t traced_deadline(const struct traced *thread);
void traced_check(struct traced *thread);
