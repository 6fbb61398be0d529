/*
 * The tracer: a thread that attaches to each of the tool's threads with ptrace, so that no signal fails a
 * trapped call (deferral.h). It undoes what being traced would change (resumption.h), and detaches from a
 * thread that a debugger wants. No security check depends on it: a thread that escapes it only sees EINTR.
 */
#pragma once

#include "lib/policy/policy.h"
#include "sandbox/monitor/notify.h"

struct tracer;

/*
 * Attaches to INIT, before it is asked to start a command, and moves on to the first process that it forks.
 * INIT need not be dumpable, as this process owns the user namespace in which it was executed. *OUT stays
 * NULL where ptrace is forbidden, which is no failure. With INIT 0 it waits for tracer_adopt.
 */
int tracer_start(struct tracer **out, pid_t init, const struct syscall_policy *policy, struct error *err);
/* Attaches to the process PIDFD, and then writes 8 bytes to GATE, even if that failed. Takes both. */
void tracer_adopt(struct tracer *tracer, int pidfd, int gate);
/* Takes CALL_WAIT, to record its start, and CALL_DEBUG, which continues once its target is detached. */
notify_client tracer_handle;
/* In the tracer's thread, while TID is stopped. Returns whether it is to stay so, until tracer_release of
 * HOLD. */
typedef bool tracer_hold_hook(void *owner, pid_t tid, uint64_t hold);
/*
 * For a thread that is blocked in a call, which no signal can end: has it stop as that call returns, and HOOK
 * run then. False if it is not traced. One caller at a time.
 */
bool tracer_hold(struct tracer *tracer, pid_t tid, tracer_hold_hook *hook, void *owner);
/* False once the thread is gone. */
bool tracer_is_holding(struct tracer *tracer, uint64_t hold);
void tracer_release(struct tracer *tracer, uint64_t hold);
/* From when it returns, every thread's opens and stats are marked: see traced.h. */
void tracer_mark_reads(struct tracer *tracer);
/* SIGSTOP takes effect only through the tracer. Waits a while for that; call it before stopping oneself. */
void tracer_await_stop(struct tracer *tracer);
/* Detaches from every thread that is left. *TRACER may be NULL, and is afterwards. */
void tracer_stop(struct tracer **tracer);
