/* The thread that waits at a seccomp listener. It can be started before it is known whom it will serve. */
#pragma once

#include <linux/seccomp.h>

#include "lib/base/error.h"

struct receiver;

struct receiver_hooks {
    void (*take)(void *owner, const struct seccomp_notif *request);
    /* Optional: after receiver_wake, before any later notification. Without it, two threads may `take` at
     * once. */
    void (*woken)(void *owner);
    void (*tick)(void *owner); /* with `woken`: at least once a second */
    void *owner;
};

/* LISTENER stays the caller's, and must be open until receiver_join. */
int receiver_start(struct receiver **out, int listener, struct error *err);
/* From now on the thread calls these. Until then a watched call waits. */
void receiver_serve(struct receiver *receiver, struct receiver_hooks hooks);
/* From any thread. */
void receiver_wake(struct receiver *receiver);
/* One that serves ends only when the tool's processes are all reaped. *RECEIVER may be NULL, and is after. */
void receiver_join(struct receiver **receiver);
