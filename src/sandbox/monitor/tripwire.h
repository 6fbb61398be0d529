/*
 * The tripwire: it tells the log of the reads that fail, so that those which succeed need no trap.
 *
 * The jail's own directories are an overlay whose lower layer is a FUSE file system, and a mask that hides is
 * a file of that. A thread here serves it. When a request is news, the tracer stops the tool's thread as its
 * call returns, and the observer classifies that call as it would a trapped one. No wall rests on any of it.
 */
#pragma once

#include <stdatomic.h>

#include "lib/base/thread.h"
#include "sandbox/jail/jail.h"
#include "sandbox/monitor/hearing.h"
#include "sandbox/monitor/lower_layer.h"

struct tripwire {
    struct lower_layer layer;
    struct hearing hearing;
    const struct jail *jail;

    /* While it is set, the supervisor gets LOWER_LAYER_MISS too, so that its lookups keep none from being
     * heard. */
    atomic_bool is_classifying;
    atomic_int unread_thread; /* its call may make a name that the observer could not read, nor clear */
    struct thread thread;
    int device, pid_namespace; /* open only in that thread */
    atomic_bool is_stopping;
    pthread_mutex_t lock; /* for the next */
    struct tracer *tracer;
};

/* Why this host cannot have one, as far as that shows without a jail; or NULL. */
const char *tripwire_obstacle(void);
/* Serves the JAIL_FUSE of JAIL, and takes that. *OUT needs tripwire_free whether or not this succeeds. */
int tripwire_start(struct tripwire **out, struct jail *jail, const struct classifier *files,
                   struct error *err);
/* TRIPWIRE may be NULL from here on. Nothing is heard without a TRACER; set NULL before that is stopped. */
void tripwire_listen(struct tripwire *tripwire, struct tracer *tracer);
/* Afterwards a name that the kernel has not looked up yet gives ENOTCONN. The way to each mount stays open.
 */
void tripwire_stop(struct tripwire *tripwire);
void tripwire_free(struct tripwire *tripwire);
