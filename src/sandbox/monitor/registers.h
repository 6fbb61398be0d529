/* The system call that a thread in a ptrace stop is leaving. The tracer's only code per architecture. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

enum {
    CALL_ARGUMENTS = 6
};

struct stopped_call {
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
    bool restartable; /* the kernel makes it again, unless a handler without SA_RESTART runs */
    long result;      /* otherwise */
    struct user_regs_struct registers;
};

/* At a signal-delivery stop. False if the thread was in no call, or in one of which too little is known. */
bool registers_read(pid_t tid, struct stopped_call *out);
/* The next two are for a CALL that is not restartable. This has the thread make another in its place. */
void registers_replace(pid_t tid, const struct stopped_call *call, long number,
                       const uint64_t arguments[CALL_ARGUMENTS]);
/* This has it return from CALL. */
void registers_return(pid_t tid, const struct stopped_call *call, long result);
/* At a syscall stop. At a call's start, the filter has yet to see it. */
bool registers_set_last_argument(pid_t tid, uint64_t value);
/* At a syscall stop: whether it is the one at the call's end. An interrupted call's *RESULT is -EINTR. */
bool registers_call_ended(pid_t tid, long *result);
