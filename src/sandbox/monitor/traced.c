/* One thread of the jail under the tracer: what is done at each of its stops. */
#include "sandbox/monitor/traced.h"

#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/memory.h"
#include "sandbox/monitor/registers.h"
#include "sandbox/monitor/tracee.h"

enum {
    SYSCALL_STOP = SIGTRAP | 0x80 /* with PTRACE_O_TRACESYSGOOD */
};

/* A signal during a trapped connect interrupts it, and with EINTR if the socket has a timeout. */
static bool may_have_been_trapped(const struct stopped_call *call, const bool trapped[SYSCALL_NUMBERS])
{
    if (call->number == SYS_connect && call->result == -EINTR)
        return true;
    return call->restartable && call->number >= 0 && call->number < SYSCALL_NUMBERS && trapped[call->number];
}

/* Each of these returns the signal to resume the thread with. */
static int on_signal(struct traced *thread, int number, const bool trapped[SYSCALL_NUMBERS])
{
    pid_t tid = thread->tid;
    struct deferral *deferral = &thread->deferral;
    if (deferral->active) /* Only SIGSTOP gets through. */
        return number;
    deferral_restore(deferral, tid, number);
    if (thread->resumption.active) {
        if (tracee_disposition(tid, number) != SIGNAL_IGNORED)
            resumption_cancel(&thread->resumption, tid);
        return number;
    }
    if (deferral->call_blocks && tracee_disposition(tid, number) == SIGNAL_CAUGHT) {
        deferral->call_blocks = false;
        return number;
    }
    struct stopped_call call;
    if (thread->detaching || !registers_read(tid, &call))
        return number;
    if (may_have_been_trapped(&call, trapped) && tracee_disposition(tid, number) == SIGNAL_CAUGHT) {
        if (!call.restartable)
            registers_replace(tid, &call, call.number, call.arguments);
        return deferral_begin(deferral, tid, number);
    }
    if (resumption_may_apply(&call) && tracee_disposition(tid, number) == SIGNAL_IGNORED)
        resumption_begin(&thread->resumption, tid, &call, thread->wait_began_us);
    return number;
}

/* SIGCONT wakes every traced thread of its process for such a stop, though only one takes the signal. */
static void on_wakeup(struct traced *thread)
{
    struct stopped_call call;
    if (thread->detaching || thread->resumption.active || thread->deferral.active ||
        thread->deferral.call_blocks)
        return;
    if (registers_read(thread->tid, &call) && resumption_may_apply(&call))
        resumption_begin(&thread->resumption, thread->tid, &call, thread->wait_began_us);
}

static bool is_to_be_marked(const struct __ptrace_syscall_info *info)
{
    if (info->op != PTRACE_SYSCALL_INFO_ENTRY || info->arch != seccomp_arch_native())
        return false;
    AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(info->arch, (int)info->entry.nr);
    for (const struct watched_call *call = syscalls_watched; name && call->name; call++)
        if (syscalls_takes_mark(call) && strcmp(call->name, name) == 0)
            return true;
    return false;
}

static void marking_step(struct marking *marking, pid_t tid)
{
    struct __ptrace_syscall_info info = {0};
    if (marking->in_call) {
        registers_set_last_argument(tid, marking->argument);
        marking->in_call = false;
    } else if (marking->is_wanted && ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) > 0 &&
               is_to_be_marked(&info)) {
        marking->argument = info.entry.args[CALL_ARGUMENTS - 1];
        marking->in_call = registers_set_last_argument(tid, syscalls_mark);
    }
}

static int on_syscall(struct traced *thread)
{
    long result;
    marking_step(&thread->marking, thread->tid);
    if (thread->resumption.active)
        resumption_step(&thread->resumption, thread->tid);
    else if (thread->deferral.active && registers_call_ended(thread->tid, &result))
        return deferral_end(&thread->deferral, thread->tid);
    return 0;
}

bool traced_resume(struct traced *thread, int status, const bool trapped[SYSCALL_NUMBERS])
{
    int event = status >> 16, cause = WSTOPSIG(status);
    long number = 0;
    if (cause == SYSCALL_STOP)
        number = on_syscall(thread);
    else if (!event)
        number = on_signal(thread, cause, trapped);
    else if (event == PTRACE_EVENT_STOP && cause == SIGTRAP)
        on_wakeup(thread);
    thread->group_stopped = event == PTRACE_EVENT_STOP && cause != SIGTRAP;

    if (thread->detaching && thread->resumption.active && !thread->resumption.in_call)
        resumption_cancel(&thread->resumption, thread->tid);
    /* A deferred signal needs one more stop, to get its siginfo. */
    if (thread->detaching && !thread->deferral.active && cause != SYSCALL_STOP) {
        /* It fails if the thread was just killed, and then its exit must still be waited for. */
        return ptrace(PTRACE_DETACH, thread->tid, NULL, number) < 0;
    }
    enum __ptrace_request request = PTRACE_CONT;
    if (thread->group_stopped)
        request = PTRACE_LISTEN;
    else if (thread->deferral.active || thread->resumption.active || thread->marking.in_call ||
             (thread->marking.is_wanted && !thread->detaching))
        request = PTRACE_SYSCALL;
    ptrace(request, thread->tid, NULL, number);
    return true;
}

uint64_t traced_deadline(const struct traced *thread)
{
    const uint64_t soon = 1;
    if (thread->detaching)
        return soon;
    if (thread->group_stopped)
        return 0;
    if (thread->deferral.active)
        return thread->deferral.check_us;
    return thread->resumption.active ? thread->resumption.deadline_us : 0;
}

void traced_check(struct traced *thread)
{
    if (thread->deferral.active && !thread->detaching)
        deferral_check(&thread->deferral, thread->tid);
    else
        ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}
