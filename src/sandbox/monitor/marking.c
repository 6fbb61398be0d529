/* Marks a thread's opens and stats for the filter. */
#include "sandbox/monitor/marking.h"

#include <seccomp.h>
#include <string.h>
#include <sys/ptrace.h>

#include "lib/base/memory.h"
#include "sandbox/monitor/registers.h"
#include "sandbox/seccomp/syscalls.h"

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

void marking_step(struct marking *marking, pid_t tid)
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
