/*
 * The seccomp trigger: a thread that takes the filter's notifications, has each call classified, and
 * answers. It lets a watched call continue to the walls, and gives a refused one EPERM. It never lets a
 * call continue on the strength of the tool's memory, which another thread could change.
 */
#pragma once

#include "lib/base/thread.h"
#include "sandbox/monitor/classify.h"
#include "sandbox/monitor/connect.h"
#include "sandbox/monitor/decode.h"
#include "sandbox/monitor/git_watch.h"
#include "sandbox/monitor/hard_links.h"
#include "sandbox/monitor/mask_watch.h"
#include "sandbox/monitor/moves.h"
#include "sandbox/monitor/tracer.h"
#include "sandbox/seccomp/syscalls.h"

/* A thread of the tool's, stopped in a watched call. */
struct trapped_call {
    const struct watched_call *call;
    const struct seccomp_notif *request;
    const struct decoded *decoded;
};

enum stand_in {
    STAND_IN_NONE,     /* the call is judged like any other */
    STAND_IN_CONTINUE, /* it goes on to the walls, and is nothing for the log */
    STAND_IN_ANSWERED,
};

/* Set the first group of fields. */
struct observer {
    int listener;
    int pairs;   /* JAIL_PAIRS */
    int overlay; /* see copy_up_ask; or -1 */
    enum watch_level level;
    bool host_root;
    struct tracer *tracer; /* NULL only at WATCH_REFUSALS */
    struct git_watch *git;
    struct mask_watch *mask_watch;
    struct hard_links *links;
    const struct policy *policy;
    const struct classifier *files;
    const struct connect_classifier *network;
    /* Returns false if the call is ending; the tool's thread then gets no answer. */
    bool (*found)(void *owner, const struct finding *finding);
    void *owner;
    /* Optional. Sees each watched call before the log does, and may answer it in the kernel's place. */
    enum stand_in (*stand_in)(void *owner, const struct trapped_call *trapped);
    void *stand_in_owner;
    /* Optional. Sees each watched call that is about to go on, and that no wall is known to refuse.
     * Returns 0, or an errno with which the call fails instead. */
    int (*continues)(void *owner, const struct classifier *files, const struct trapped_call *trapped);
    void *continues_owner;

    struct thread thread;
    struct seeder *seeder; /* or NULL */
    struct moves moves;    /* from WATCH_WRITES up; free its arena */
    bool tool_began;
    size_t scripts_seen;
    const struct watched_call *watched[SYSCALL_NUMBERS]; /* by number; without those the policy denies */
};

int observer_start(struct observer *observer, struct error *err);
/* Call it once the tool's processes are all reaped, which is what ends the thread. */
void observer_join(struct observer *observer);
