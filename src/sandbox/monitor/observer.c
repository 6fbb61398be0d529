/* The dispatcher of seccomp notifications: decodes each once, offers it to the clients, and replies. */
#include "sandbox/monitor/observer.h"

#include <seccomp.h>

#include "sandbox/monitor/clients.h"
#include "sandbox/monitor/seed.h"
#include "sandbox/monitor/tracee.h"

/* Returns false if the finding ends the tool's run. */
static bool log_finding(const struct observer *observer, const struct trapped_call *trapped)
{
    struct finding *finding = trapped->finding;
    /* A limit is logged for the whole jail, with no process. */
    if (finding->boundary == BOUNDARY_RESOURCE)
        return observer->found(observer->owner, finding);
    finding->pid = tracee_jail_pid(trapped->tid);
    tracee_program(trapped->tid, finding->program);
    /* Until its first exec, the tool's process runs our own executable, whose path is not the jail's. */
    if (!observer->tool_began)
        finding->program[0] = '\0';
    /* Of a thread that was killed meanwhile, only the registers are known to be its own. */
    if (!trapped_is_waiting(trapped)) {
        if (finding->boundary != BOUNDARY_SYSCALL)
            return true;
        finding->pid = 0;
        finding->program[0] = '\0';
    }
    return observer->found(observer->owner, finding);
}

/* The first client that takes the call decides the reply. Those after it never see the call. */
static struct notify_reply offer_to_clients(struct observer *observer, const struct trapped_call *trapped)
{
    const struct {
        notify_client *handle; /* or NULL */
        void *owner;
    } clients[] = {
        /* First, so that no other client can let a forbidden call continue. */
        {refused_call_handle, observer},
        /* It takes getrandom, which is not a watched call. From here on, `call` is never NULL. */
        {seeder_handle, observer->seeder},
        /* These calls have no file or address for the rest to check. */
        {tracer_handle, observer->tracer},
        {sysinfo_handle, observer},
        /* The kernel fails such an open with EMFILE before it resolves the path. */
        {access_check_open_limit, observer},
        /* A secret that the host has just made has no mask yet. Nobody may open it for the tool. */
        {mask_watch_handle, observer->mask_watch},
        /* Records a change before it is made, whether by the kernel or by one of the next two. */
        {touched_handle, observer->mask_watch->touched},
        /* These two emulate calls that a mask would refuse, and that the log must then not show. */
        {git_watch_handle, observer->git},
        {observer->review_client, observer->review_owner},
        /* The log, and the guard of absent names. A stat of a script counts, and a stat goes no further. */
        {access_check_script, observer},
        {access_check_stat, observer},
        {access_check_connect, observer},
        {access_check_files, observer},
        /* The rest prepare for a call that is expected to succeed. Those that may refuse it come first. */
        {hard_links_handle, observer->links},
        {observer->staging_client, observer->staging_owner},
        {moves_handle, observer->moves},
        /* Last, so that staging records the files as they were before the copy-up. */
        {overlay_rename_handle, observer},
    };
    for (size_t i = 0; i < COUNT(clients); i++) {
        if (!clients[i].handle)
            continue;
        struct notify_reply reply = clients[i].handle(clients[i].owner, trapped);
        if (reply.has_finding && !log_finding(observer, trapped))
            return notify_no_reply;
        if (reply.action != NOTIFY_NOT_MINE)
            return reply;
    }
    return notify_continue;
}

static void dispatch(void *owner, const struct seccomp_notif *request)
{
    struct observer *observer = owner;
    const struct seccomp_data *data = &request->data;
    bool is_native = data->arch == seccomp_arch_native() && data->nr >= 0 && data->nr < SYSCALL_NUMBERS;
    struct decoded decoded;
    struct finding finding;
    struct trapped_call trapped = {.listener = observer->listener,
                                   .request = request,
                                   .tid = (pid_t)request->pid,
                                   .is_native = is_native,
                                   .call = is_native ? observer->watched[data->nr] : NULL,
                                   .decoded = &decoded,
                                   .files = observer->files,
                                   .finding = &finding};
    if (trapped.call)
        decode_call(&decoded, &trapped);
    if (observer->enter)
        observer->enter(observer->owner);
    /* In a session, our own program also enters the tool's directory under the filter. */
    if (!trapped.call || (trapped.call->kind != CALL_EXEC && trapped.call->kind != CALL_ENTER))
        observer->tool_began = true;
    struct notify_reply reply = offer_to_clients(observer, &trapped);
    if (observer->leave)
        observer->leave(observer->owner);
    notify_send(observer->listener, request->id, reply);
}

int observer_start(struct observer *observer, struct error *err)
{
    for (const struct watched_call *call = syscalls_watched; call->name; call++) {
        int number = seccomp_syscall_resolve_name(call->name);
        if (number >= 0 && number < SYSCALL_NUMBERS &&
            !LIST_FIND(observer->policy->syscalls.deny, call->name))
            observer->watched[number] = call;
    }
    if (observer->policy->seed.given &&
        seeder_start(&observer->seeder, observer->policy->seed.value, observer->pairs, err) < 0)
        return -1;
    if (!observer->receiver && receiver_start(&observer->receiver, observer->listener, err) < 0)
        return -1;
    receiver_serve(observer->receiver, dispatch, observer);
    return 0;
}

void observer_join(struct observer *observer)
{
    receiver_join(&observer->receiver);
    seeder_stop(observer->seeder);
}
