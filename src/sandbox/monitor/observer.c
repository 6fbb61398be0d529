/* The dispatcher of seccomp notifications: decodes each once, offers it to the clients, and replies. */
#include "sandbox/monitor/observer.h"

#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/path.h"
#include "sandbox/monitor/clients.h"
#include "sandbox/monitor/mirror.h"
#include "sandbox/monitor/seed.h"
#include "sandbox/monitor/tracee.h"

/* Until its first exec, the tool's process runs init's executable, whose path is not the jail's. */
static bool has_tool_begun(struct observer *observer, pid_t tid)
{
    if (!observer->tool_began)
        observer->tool_began = !tracee_has_program_of(tid, observer->mask_watch->jail->pid);
    return observer->tool_began;
}

/* Returns false if the finding ends the tool's run. */
static bool log_finding(const struct observer *observer, const struct trapped_call *trapped)
{
    struct finding *finding = trapped->finding;
    /* A limit is logged for the whole jail, with no process. */
    if (finding->boundary == BOUNDARY_RESOURCE)
        return observer->found(observer->owner, finding);
    finding->pid = tracee_jail_pid(trapped->tid);
    tracee_program(trapped->tid, finding->program);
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
        {fstatfs_handle, observer},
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
        {scripts_handle, observer},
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

static void enter(struct observer *observer)
{
    pthread_mutex_lock(&observer->lock);
    if (observer->enter)
        observer->enter(observer->owner);
    if (observer->tripwire)
        observer->tripwire->is_classifying = true;
}

static void leave(struct observer *observer)
{
    if (observer->tripwire)
        observer->tripwire->is_classifying = false;
    if (observer->leave)
        observer->leave(observer->owner);
    pthread_mutex_unlock(&observer->lock);
}

/* Nothing in scratch space refuses a change of an open file's attributes, and no client needs its path. */
static void drop_needless_access(struct decoded *decoded, const struct plan *plan)
{
    const struct access *access = decoded->accesses;
    if (decoded->access_count == 1 && decoded->is_descriptor && access->kind == ACCESS_METADATA &&
        plan_mount_at(plan, access->path)->kind == MOUNT_SCRATCH && !plan_mask_at(plan, access->path))
        decoded->access_count = 0;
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
    decoded.access_count = 0;
    if (trapped.call)
        decode_call(&decoded, &trapped);
    if (decoded.access_count == 1 && observer->workdir)
        lookup_ahead(observer->files->jail_root, observer->workdir, decoded.accesses);
    enter(observer);
    drop_needless_access(&decoded, observer->files->plan);
    /* No trapped read stands in for a mask here. A new program at least starts with every one in place. */
    if (has_tool_begun(observer, trapped.tid) && observer->hears_reads && trapped.call &&
        trapped.call->kind == CALL_EXEC) {
        mask_watch_catch_up(observer->mask_watch);
        mirror_catch_up(observer->tripwire, observer->files, false);
    }
    struct notify_reply reply = offer_to_clients(observer, &trapped);
    if (reply.action == NOTIFY_CONTINUE && observer->tripwire && trapped.call)
        reply = own_names_handle(observer, &trapped);
    leave(observer);
    notify_send(observer->listener, request->id, reply);
}

/* The call has failed already, so only the clients that log get it. Returns false as log_finding does. */
static bool log_heard(struct observer *observer, const struct heard *heard)
{
    struct finding finding;
    struct trapped_call trapped = {.listener = -1,
                                   .request = &heard->request,
                                   .tid = (pid_t)heard->request.pid,
                                   .is_native = true,
                                   .call = heard->call,
                                   .decoded = &heard->decoded,
                                   .files = observer->files,
                                   .finding = &finding};
    struct notify_reply reply = mask_watch_handle(observer->mask_watch, &trapped);
    if (reply.action == NOTIFY_NOT_MINE)
        reply = access_check_stat(observer, &trapped);
    if (reply.action == NOTIFY_NOT_MINE)
        reply = access_check_files(observer, &trapped);
    if (!reply.has_finding)
        return true;
    finding.pid = heard->jail_pid;
    snprintf(finding.program, sizeof finding.program, "%s",
             has_tool_begun(observer, trapped.tid) ? heard->program : "");
    return observer->found(observer->owner, &finding);
}

static void take_heard(void *owner)
{
    struct observer *observer = owner;
    for (struct heard *heard; (heard = hearing_take(&observer->tripwire->hearing, &observer->ear));
         free(heard)) {
        uint64_t hold = heard->request.id;
        if (hold)
            hearing_read(heard);
        /* If it was killed meanwhile, its number may be another process's. */
        if (hold && !tracer_is_holding(observer->tracer, hold))
            continue;
        enter(observer);
        bool goes_on = log_heard(observer, heard);
        leave(observer);
        /* A thread that was not held got a plain ENOENT, which overlayfs has to forget. */
        if (!hold)
            jail_send(observer->mask_watch->jail, JAIL_FORGET, 0);
        else if (goes_on)
            tracer_release(observer->tracer, hold);
    }
}

static void on_tick(void *owner)
{
    struct observer *observer = owner;
    enter(observer);
    mirror_catch_up(observer->tripwire, observer->files, true);
    leave(observer);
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
    const struct plan *plan = observer->files->plan;
    /* In scratch space a lookup is the tripwire's business too. */
    if (plan->mode != WORKDIR_SCRATCH && !(observer->tripwire && path_within(plan->home, plan->workdir)))
        observer->workdir = arena_copy(&observer->arena, plan->workdir);
    observer->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    observer->ear = (struct ear){.marker = observer->marker, .receiver = observer->receiver};
    struct receiver_hooks hooks = {.take = dispatch, .owner = observer};
    if (observer->hears_reads) {
        hearing_add(&observer->tripwire->hearing, &observer->ear);
        hooks.woken = take_heard;
        hooks.tick = on_tick;
    }
    receiver_serve(observer->receiver, hooks);
    return 0;
}

void observer_join(struct observer *observer)
{
    if (observer->hears_reads)
        hearing_remove(&observer->tripwire->hearing, &observer->ear);
    receiver_join(&observer->receiver);
    for (struct heard *heard;
         observer->hears_reads && (heard = hearing_take(&observer->tripwire->hearing, &observer->ear));)
        free(heard);
    seeder_stop(observer->seeder);
    arena_free(&observer->arena);
}
