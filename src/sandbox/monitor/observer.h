/*
 * The observer: a thread that receives the filter's notifications and dispatches them to its clients. It
 * never lets a forbidden system call continue because of the tool's memory, which another thread could
 * change.
 */
#pragma once

#include "sandbox/monitor/git_watch.h"
#include "sandbox/monitor/hard_links.h"
#include "sandbox/monitor/mask_watch.h"
#include "sandbox/monitor/moves.h"
#include "sandbox/monitor/tripwire.h"

/* Set the first group of fields. */
struct observer {
    int listener;
    int pairs;   /* JAIL_PAIRS */
    int overlay; /* see services_copy_up; or -1 */
    enum watch_level level;
    bool host_root;
    struct tracer *tracer;     /* NULL only at WATCH_REFUSALS */
    struct tripwire *tripwire; /* NULL unless the jail has one */
    bool hears_reads;          /* by that; the filter leaves them alone */
    struct git_watch *git;
    struct mask_watch *mask_watch;
    struct hard_links *links;
    struct moves *moves; /* only where writes are trapped */
    const struct policy *policy;
    uint64_t open_files; /* the command's limit */
    const struct classifier *files;
    const struct connect_classifier *network;
    struct call_mark *mark; /* NULL outside a session */
    ino_t marker;           /* there, the inode of the call's JAIL_MARKER */
    /* Logs a finding. Returns false if that ends the tool, whose thread then gets no reply. */
    bool (*found)(void *owner, const struct finding *finding);
    /* Optional. They enclose each notification, for observers that share their clients. */
    void (*enter)(void *owner), (*leave)(void *owner);
    void *owner;
    /* Optional clients, with their owners, from the folders that may include this one. */
    notify_client *review_client, *staging_client;
    void *review_owner, *staging_owner;
    struct receiver *receiver; /* optional: one that was started ahead, which the observer takes */

    struct seeder *seeder; /* or NULL */
    struct ear ear;
    struct arena arena;
    const char *workdir;  /* a copy, as a session may replace the plan while the lock is not held */
    pthread_mutex_t lock; /* for the clients, and the fields below */
    bool tool_began;
    size_t scripts_seen;
    const struct watched_call *watched[SYSCALL_NUMBERS]; /* by number; without those the policy denies */
};

int observer_start(struct observer *observer, struct error *err);
/* Call it once the tool's processes are all reaped, which is what ends the thread. */
void observer_join(struct observer *observer);
