/*
 * Resumes a call that an ignored signal has cut short. The kernel drops such a signal at once, unless the
 * thread is traced. Most calls then restart by themselves; but some waits fail with EINTR, and a transfer
 * that has begun returns a short count. The thread is made to wait on, or to transfer the rest.
 */
#pragma once

#include "sandbox/monitor/registers.h"

/* One for each thread; zeroed at first. */
struct resumption {
    bool active;  /* the thread must be made to stop as it enters and leaves each call */
    bool in_call; /* between those two stops */
    struct stopped_call call;
    const struct resumable *kind;
    bool transfers_all;   /* a short count is not the call's end */
    uint64_t done;        /* bytes so far */
    uint64_t deadline_us; /* or 0. From then on, interrupt the thread */
    long timeout_result;
};

/* Whether CALL may have been cut short. It is cheap, and has false positives. */
bool resumption_may_apply(const struct stopped_call *call);
/*
 * At a stop that an ignored signal has caused. WAIT_BEGAN_US is when the observer last saw the thread begin a
 * timed wait, or 0. The start of a socket's wait is unknown, so its timeout counts from now.
 */
void resumption_begin(struct resumption *resumption, pid_t tid, const struct stopped_call *call,
                      uint64_t wait_began_us);
/* At each syscall stop while it is active. */
void resumption_step(struct resumption *resumption, pid_t tid);
/* At a stop that is not `in_call`: the call returns as one that a signal has interrupted. */
void resumption_cancel(struct resumption *resumption, pid_t tid);
