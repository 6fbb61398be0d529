/* Defers a signal that has interrupted a trapped call. */
#include "sandbox/monitor/deferral.h"

#include <string.h>
#include <sys/ptrace.h>

#include "lib/base/clock.h"
#include "sandbox/monitor/tracee.h"

enum {
    FIRST_QUEUED_SIGNAL = 32, /* the kernel's SIGRTMIN */
    CHECK_PERIOD_US = 5000,
    UNKNOWN_WAIT_US = 1000000
};

static bool set_mask(pid_t tid, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask) == 0;
}

int deferral_begin(struct deferral *deferral, pid_t tid, int number)
{
    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof deferral->mask, &deferral->mask) < 0 ||
        !set_mask(tid, UINT64_MAX))
        return number;
    deferral->active = true;
    deferral->began_us = clock_now_us();
    deferral->check_us = deferral->began_us + CHECK_PERIOD_US;
    deferral->to_raise = 0;
    /*
     * Returning a signal that is now blocked makes the kernel queue it again. That is only the fallback:
     * another thread may then take it, and leave this one asleep in its call.
     */
    if (deferral->saved.si_signo || ptrace(PTRACE_GETSIGINFO, tid, NULL, &deferral->saved) < 0)
        return number;
    deferral->to_raise = number;
    return 0;
}

/* wchan is read twice, as the thread may move on between the reads of wchan and of its state. */
static bool sleeps_in_call(const struct deferral *deferral, pid_t tid)
{
    char before[TRACEE_WAIT_SIZE], after[TRACEE_WAIT_SIZE];
    bool named = tracee_wait_name(tid, before);
    if (strstr(before, "seccomp") || tracee_state(tid) != 'S')
        return false;
    tracee_wait_name(tid, after);
    /* A running thread has no wchan, nor has any thread on a kernel without symbols. */
    return strcmp(before, after) == 0 && (named || clock_now_us() - deferral->began_us > UNKNOWN_WAIT_US);
}

void deferral_check(struct deferral *deferral, pid_t tid)
{
    if (sleeps_in_call(deferral, tid))
        deferral->call_blocks = ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
    deferral->check_us = clock_now_us() + CHECK_PERIOD_US;
}

int deferral_end(struct deferral *deferral, pid_t tid)
{
    deferral->active = false;
    set_mask(tid, deferral->mask);
    return deferral->to_raise;
}

void deferral_restore(struct deferral *deferral, pid_t tid, int number)
{
    siginfo_t arriving;
    if (deferral->saved.si_signo != number || ptrace(PTRACE_GETSIGINFO, tid, NULL, &arriving) < 0)
        return;
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &deferral->saved);
    /* What deferral_end raised comes as SI_KERNEL, behind others of its number. Each moves back one place. */
    if (number >= FIRST_QUEUED_SIGNAL && arriving.si_code != SI_KERNEL)
        deferral->saved = arriving;
    else
        deferral->saved.si_signo = 0;
}
