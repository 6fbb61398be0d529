/* Brings a call that the tripwire has heard to the observer of its command, as if the filter had trapped it.
 */
#pragma once

#include <sys/queue.h>

#include "sandbox/monitor/receiver.h"
#include "sandbox/monitor/tracer.h"

struct heard {
    STAILQ_ENTRY(heard) link;
    struct seccomp_notif request; /* its `id` is the tracer's for the hold, or 0 if the thread has run on */
    const struct watched_call *call;
    /* What hearing_read fills. */
    struct decoded decoded;
    pid_t jail_pid;
    char program[PATH_MAX];
};

/* An observer's queue. Set the first two fields. */
struct ear {
    ino_t marker; /* of JAIL_MARKER, or 0 for every thread */
    struct receiver *receiver;

    struct ear *next;
    STAILQ_HEAD(, heard) queue;
    size_t count;
};

/* Safe from any thread. */
struct hearing {
    const struct watched_call *calls[SYSCALL_NUMBERS];
    pthread_mutex_t lock;
    struct ear *ears;
};

/* Whether the log learns of CALL, with these ARGUMENTS, from the tripwire and not from a trap. */
bool hearing_covers(const struct watched_call *call, const __u64 *arguments);

void hearing_init(struct hearing *out);
void hearing_add(struct hearing *hearing, struct ear *ear);
/* What is in its queue stays there. */
void hearing_remove(struct hearing *hearing, struct ear *ear);
/* A hold's hook, whose owner is the struct hearing. */
tracer_hold_hook hearing_on_stop;
/* Whether a thread that waits for the tripwire's reply is known to be in a call that this covers. */
bool hearing_is_reading(const struct hearing *hearing, pid_t tid);
/* For a thread that waits for the tripwire's reply, and is not the tracer's to hold. */
void hearing_on_untraced(struct hearing *hearing, pid_t tid);
/* The next in the queue, or NULL; for the caller to free. If its thread is held, it has yet to be read. */
struct heard *hearing_take(struct hearing *hearing, struct ear *ear);
void hearing_read(struct heard *heard);
