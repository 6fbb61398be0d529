/* Refuses and logs the system calls that the filter traps in order to forbid them. */
#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "sandbox/monitor/clients.h"

/* Names the use that was refused, for the calls of which only some uses are. */
static const char *describe(struct arena *arena, const char *name, const struct seccomp_data *data)
{
    if (!strcmp(name, "clone") || !strcmp(name, "unshare"))
        return arena_printf(arena, "%s(new namespace)", name);
    if (!strcmp(name, "ioctl"))
        return (uint32_t)data->args[1] == TIOCSTI ? "ioctl(TIOCSTI)" : "ioctl(TIOCLINUX)";
    if (!strcmp(name, "socket") || !strcmp(name, "socketpair"))
        return arena_printf(arena, "%s(family %d, protocol %d)", name, (int)data->args[0],
                            (int)data->args[2]);
    return name;
}

/* Decided from the registers alone, which the tool cannot change while it waits. */
static bool is_refused(const struct observer *observer, const struct trapped_call *trapped)
{
    const struct watched_call *call = trapped->call;
    if (!call)
        return !observer->seeder || !trapped->is_native || trapped->request->data.nr != SYS_getrandom ||
               LIST_FIND(observer->policy->syscalls.deny, "getrandom");
    /* A watched call is refused only if it would make a setuid or setgid file that is root's. */
    bool mode_counts = call->kind != CALL_OPEN || !call->flags ||
                       trapped_argument(trapped, call->flags) & syscalls_open_creates;
    return observer->host_root && mode_counts && trapped_argument(trapped, call->mode) & (S_ISUID | S_ISGID);
}

struct notify_reply refused_call_handle(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    if (!is_refused(observer, trapped))
        return notify_not_mine;
    AUTO_ARENA struct arena arena = {0};
    const struct seccomp_data *data = &trapped->request->data;
    struct finding *finding = trapped->finding;
    AUTO_FREE char *name = trapped->is_native ? seccomp_syscall_resolve_num_arch(data->arch, data->nr) : NULL;
    const struct entry *denial = name ? LIST_FIND(observer->policy->syscalls.deny, name) : NULL;
    if (!name)
        finding_set(finding, BOUNDARY_SYSCALL, "other_abi",
                    arena_printf(&arena, "call %d of ABI %#x", data->nr, data->arch), "built-in",
                    "only the machine's own 64-bit system calls are allowed");
    else if (denial)
        finding_set(finding, BOUNDARY_SYSCALL, name, name, "syscalls.deny",
                    arena_printf(&arena, "denied by the policy '%s'", denial->origin));
    else if (trapped->call)
        finding_set(finding, BOUNDARY_SYSCALL, name, arena_printf(&arena, "%s(setuid or setgid mode)", name),
                    "built-in", "the file would be root's; run tooljail as another user");
    else
        finding_set(finding, BOUNDARY_SYSCALL, name, describe(&arena, name, data), "syscalls.allow",
                    arena_printf(&arena, "allow it in the policy, with syscalls: {allow: [%s]}", name));
    return notify_logged(notify_return(-EPERM));
}
