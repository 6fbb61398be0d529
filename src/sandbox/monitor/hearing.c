/* Brings a call that the tripwire has heard to the observer of its command. */
#include "sandbox/monitor/hearing.h"

#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox/monitor/lower_layer.h"
#include "sandbox/monitor/registers.h"
#include "sandbox/monitor/tracee.h"

enum {
    MOST_QUEUED = 256 /* of threads that run on; one that is held can have only one */
};

bool hearing_covers(const struct watched_call *call, const __u64 *arguments)
{
    if (call->kind == CALL_OPEN)
        return call->flags && !(arguments[call->flags - 1] & syscalls_open_writes);
    if (call->kind == CALL_STAT)
        return !call->wanted || !(arguments[call->wanted - 1] & W_OK);
    return call->kind == CALL_ENTER || call->kind == CALL_LIST;
}

void hearing_init(struct hearing *out)
{
    *out = (struct hearing){.lock = PTHREAD_MUTEX_INITIALIZER};
    for (const struct watched_call *call = syscalls_watched; call->name; call++) {
        int number = hearing_covers(call, (const __u64[CALL_ARGUMENTS]){0})
                         ? seccomp_syscall_resolve_name(call->name)
                         : -1;
        if (number >= 0 && number < SYSCALL_NUMBERS)
            out->calls[number] = call;
    }
}

void hearing_add(struct hearing *hearing, struct ear *ear)
{
    STAILQ_INIT(&ear->queue);
    pthread_mutex_lock(&hearing->lock);
    ear->next = hearing->ears;
    hearing->ears = ear;
    pthread_mutex_unlock(&hearing->lock);
}

void hearing_remove(struct hearing *hearing, struct ear *ear)
{
    pthread_mutex_lock(&hearing->lock);
    struct ear **link = &hearing->ears;
    while (*link && *link != ear)
        link = &(*link)->next;
    if (*link)
        *link = ear->next;
    pthread_mutex_unlock(&hearing->lock);
}

/* NULL if the log has no use for CALL, or has had it from a trap. */
static struct heard *create(const struct hearing *hearing, pid_t tid, const struct stopped_call *call)
{
    const struct watched_call *watched =
        call->number >= 0 && call->number < SYSCALL_NUMBERS ? hearing->calls[call->number] : NULL;
    struct seccomp_notif request = {.pid = (uint32_t)tid};
    memcpy(request.data.args, call->arguments, sizeof request.data.args);
    if (!watched || !hearing_covers(watched, request.data.args))
        return NULL;
    struct heard *heard = memory_alloc(sizeof *heard);
    heard->call = watched;
    heard->request = request;
    return heard;
}

/* Takes HEARD. Returns whether an observer will get it. */
static bool post(struct hearing *hearing, struct heard *heard)
{
    pthread_mutex_lock(&hearing->lock);
    struct ear *ear = hearing->ears;
    ino_t marker = ear && ear->marker ? tracee_marker((pid_t)heard->request.pid) : 0;
    while (ear && ear->marker != marker)
        ear = ear->next;
    bool is_taken = ear && (heard->request.id || ear->count < MOST_QUEUED);
    if (is_taken) {
        STAILQ_INSERT_TAIL(&ear->queue, heard, link);
        ear->count++;
        receiver_wake(ear->receiver);
    } else {
        free(heard);
    }
    pthread_mutex_unlock(&hearing->lock);
    return is_taken;
}

bool hearing_on_stop(void *owner, pid_t tid, uint64_t hold)
{
    struct stopped_call call;
    if (!registers_read(tid, &call))
        return false;
    if (call.result == -LOWER_LAYER_MISS)
        registers_return(tid, &call, -ENOENT);
    struct heard *heard = create(owner, tid, &call);
    if (!heard)
        return false;
    heard->request.id = hold;
    return post(owner, heard);
}

bool hearing_is_reading(const struct hearing *hearing, pid_t tid)
{
    struct stopped_call call;
    AUTO_FREE struct heard *heard =
        tracee_blocked_call(tid, &call.number, call.arguments) ? create(hearing, tid, &call) : NULL;
    return heard != NULL;
}

void hearing_on_untraced(struct hearing *hearing, pid_t tid)
{
    struct stopped_call call;
    struct heard *heard =
        tracee_blocked_call(tid, &call.number, call.arguments) ? create(hearing, tid, &call) : NULL;
    if (!heard)
        return;
    hearing_read(heard);
    post(hearing, heard);
}

struct heard *hearing_take(struct hearing *hearing, struct ear *ear)
{
    pthread_mutex_lock(&hearing->lock);
    struct heard *heard = STAILQ_FIRST(&ear->queue);
    if (heard) {
        STAILQ_REMOVE_HEAD(&ear->queue, link);
        ear->count--;
    }
    pthread_mutex_unlock(&hearing->lock);
    return heard;
}

void hearing_read(struct heard *heard)
{
    pid_t tid = (pid_t)heard->request.pid;
    struct trapped_call trapped = {.request = &heard->request, .tid = tid, .call = heard->call};
    if (heard->call->kind == CALL_LIST)
        decode_listing(&heard->decoded, &trapped);
    else
        decode_call(&heard->decoded, &trapped);
    heard->jail_pid = tracee_jail_pid(tid);
    tracee_program(tid, heard->program);
}
