/*
 * Keeps the masks in place while the host changes files. A mask is a mount, which follows its file when the
 * host moves that away, and cannot be put on an absent name. So a thread watches the host's directories, and
 * has init mask what the host puts there. Until then, the observer refuses the name.
 */
#pragma once

#include <stdatomic.h>

#include "lib/base/thread.h"
#include "sandbox/jail/jail.h"
#include "sandbox/monitor/touched.h"

enum {
    MASK_WATCH_MOST_SCANNED =
        1000 /* directories to watch for new secrets; the user's editor needs watches too */
};

/* Set the first group of fields. */
struct mask_watch {
    const struct classifier *files;
    const struct jail *jail;
    struct touched *touched;
    bool is_urgent;    /* it is worth an inotify(7) instance from the start */
    bool has_tripwire; /* so no trap refuses a secret in a new directory */
    bool keeps_events; /* for a session, which starts the thread again and again; see mask_watch_rest */

    pthread_mutex_t lock;
    json_t *secrets; /* as keys: those that the host has made during the call */
    pthread_mutex_t watcher_lock;
    struct mask_watcher *watcher;    /* or NULL */
    atomic_bool has_asked;           /* for a mask, since mask_watch_catch_up */
    _Atomic uint64_t catching_up_us; /* all that this has taken */
    struct thread thread;
    int stop;
    bool has_events; /* with `events`: the inotify(7) instance that was kept */
    int events;
};

/* Whether the jail has a hidden file that the host could replace. */
bool mask_watch_has_hidden_file(const struct plan *plan);
/* It also masks what the host has made since the plan was begun. */
int mask_watch_start(struct mask_watch *mask_watch, struct error *err);
/* Returns once all that the host has made so far is masked, whether or not the thread runs. */
void mask_watch_catch_up(struct mask_watch *mask_watch);
/* Refuses access to a secret that the host has made during the call. */
notify_client mask_watch_handle;
/* Whether the link-free PATH is such a secret. */
bool mask_watch_has_secret(struct mask_watch *mask_watch, const char *path);
/* Lets the thread end, which can take some milliseconds. mask_watch_join waits for it. */
void mask_watch_stop(const struct mask_watch *mask_watch);
void mask_watch_join(struct mask_watch *mask_watch);
/* After that: closes what `keeps_events` has kept, which takes some milliseconds. */
void mask_watch_rest(struct mask_watch *mask_watch);
/* After that, with a new plan: forgets the secrets, for which the plan now has rules. */
void mask_watch_forget(struct mask_watch *mask_watch);
void mask_watch_free(struct mask_watch *mask_watch);
