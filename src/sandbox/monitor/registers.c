/* The system call that a thread in a ptrace stop is leaving. */
#include "sandbox/monitor/registers.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "sandbox/monitor/tracee.h"

/* The kernel's own results for an interrupted call, which only a tracer sees. */
enum {
    ERESTARTSYS = 512,
    ERESTART_RESTARTBLOCK = 516
};

static bool transfer(enum __ptrace_request request, pid_t tid, struct user_regs_struct *registers)
{
    struct iovec set = {registers, sizeof *registers};
    /* A 32-bit program has a shorter set. */
    return ptrace(request, tid, (long)NT_PRSTATUS, &set) == 0 && set.iov_len == sizeof *registers;
}

#if defined(__x86_64__)

bool registers_read(pid_t tid, struct stopped_call *out)
{
    struct user_regs_struct now = {0};
    if (!transfer(PTRACE_GETREGSET, tid, &now) || (long)now.orig_rax < 0)
        return false;
    *out = (struct stopped_call){.number = (long)now.orig_rax,
                                 .arguments = {now.rdi, now.rsi, now.rdx, now.r10, now.r8, now.r9},
                                 .restartable = (long)now.rax == -ERESTARTSYS,
                                 .result = (long)now.rax,
                                 .registers = now};
    return true;
}

void registers_replace(pid_t tid, const struct stopped_call *call, long number,
                       const uint64_t arguments[CALL_ARGUMENTS])
{
    enum {
        SYSCALL_INSTRUCTION_SIZE = 2
    };
    struct user_regs_struct next = call->registers;
    next.rip -= SYSCALL_INSTRUCTION_SIZE;
    next.orig_rax = UINT64_MAX; /* in no call, so the kernel restarts none */
    next.rax = (uint64_t)number;
    next.rdi = arguments[0];
    next.rsi = arguments[1];
    next.rdx = arguments[2];
    next.r10 = arguments[3];
    next.r8 = arguments[4];
    next.r9 = arguments[5];
    transfer(PTRACE_SETREGSET, tid, &next);
}

void registers_return(pid_t tid, const struct stopped_call *call, long result)
{
    struct user_regs_struct next = call->registers;
    next.rax = (uint64_t)result;
    transfer(PTRACE_SETREGSET, tid, &next);
}

#elif defined(__aarch64__)

/*
 * Before the stop, do_signal() forgets the call's number and rewinds an interrupted call. So the thread looks
 * like one that is about to make the call, and either may be treated as the other. A call that has returned
 * has lost its first argument to its result.
 */
bool registers_read(pid_t tid, struct stopped_call *out)
{
    const uint32_t svc = 0xd4000001;
    struct user_regs_struct now = {0};
    uint32_t instruction;
    if (!transfer(PTRACE_GETREGSET, tid, &now) ||
        !tracee_read(tid, now.pc, &instruction, sizeof instruction) || instruction != svc)
        return false;
    *out = (struct stopped_call){.number = (long)now.regs[8], .restartable = true};
    return true;
}

/* Every call that is read here is restartable. */
void registers_replace(pid_t tid, const struct stopped_call *call, long number,
                       const uint64_t arguments[CALL_ARGUMENTS])
{
    (void)tid, (void)call, (void)number, (void)arguments;
    abort();
}

void registers_return(pid_t tid, const struct stopped_call *call, long result)
{
    (void)tid, (void)call, (void)result;
    abort();
}

#else
#error "the tracer knows x86-64 and arm64"
#endif

bool registers_set_last_argument(pid_t tid, uint64_t value)
{
    struct user_regs_struct registers;
    if (!transfer(PTRACE_GETREGSET, tid, &registers))
        return false;
#if defined(__x86_64__)
    registers.r9 = value;
#else
    registers.regs[CALL_ARGUMENTS - 1] = value;
#endif
    return transfer(PTRACE_SETREGSET, tid, &registers);
}

bool registers_call_ended(pid_t tid, long *result)
{
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) < 0 || info.op != PTRACE_SYSCALL_INFO_EXIT)
        return false;
    *result = info.exit.rval;
    if (*result <= -ERESTARTSYS && *result >= -ERESTART_RESTARTBLOCK)
        *result = -EINTR;
    return true;
}
