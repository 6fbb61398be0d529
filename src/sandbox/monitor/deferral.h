/*
 * Defers a signal that has interrupted a trapped call. The wait for the observer can be interrupted where the
 * call itself could not, and a tracer cannot see which of the two was. So the call is made again with every
 * signal blocked, and the signal is delivered after it. If the call then sleeps, it does block: it is
 * interrupted after all, as it would be outside.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* One for each thread; zeroed at first. */
struct deferral {
    bool active;       /* until the call's end, at which the thread must be made to stop */
    bool call_blocks;  /* so the next handler may interrupt it */
    uint64_t began_us; /* while active */
    uint64_t check_us; /* when deferral_check is due */
    uint64_t mask;     /* the thread's own, while active */
    int to_raise;      /* at the call's end, or 0 */
    siginfo_t saved;   /* until it is delivered, and then si_signo is 0 */
};

/* At the delivery stop of the signal NUMBER. Returns the signal to resume the thread with. */
int deferral_begin(struct deferral *deferral, pid_t tid, int number);
/* Interrupts the call if it blocks. */
void deferral_check(struct deferral *deferral, pid_t tid);
/* At the call's end. Returns the signal to resume the thread with. */
int deferral_end(struct deferral *deferral, pid_t tid);
/* At every delivery stop: gives a signal that was deferred its siginfo back. */
void deferral_restore(struct deferral *deferral, pid_t tid, int number);
