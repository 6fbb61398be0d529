/* The private copies of one call, and what the parts of this directory share. Paths are the jail's. */
#pragma once

#include "sandbox/review/review.h"
#include "sandbox/staging/copy.h"
#include "sandbox/staging/held.h"

enum copy_view {
    VIEW_MASKED,   /* it could not be copied, and stays read-only */
    VIEW_MOUNTED,  /* the kernel serves the copy */
    VIEW_ABSENT,   /* the tool has no such file */
    VIEW_EMULATED, /* only one of it and the host's file is a directory, so it cannot be mounted */
};

struct copy {
    const char *path;
    enum copy_view view;
    bool is_listed;                 /* whether its directory has an entry for it, whatever the view */
    int placeholder;                /* or -1 */
    struct file_list original;      /* the copy as the tool first saw it */
    uint64_t own_state, host_state; /* from copies_state, as last reported */
};

/* A path, relative to the workdir, that the tool has changed with all beneath it. */
struct edit {
    const char *path;
    bool removes;
    const struct copy *copy;
};

struct review {
    struct arena arena;
    const struct plan *plan;
    const char *state;
    struct time_window window;
    int host; /* the workdir, with no mask */
    struct extra_traps traps;
    struct store store; /* locked until the held changes are shown */
    struct held_list held;
    struct string_list seen; /* the ids of those */
    bool is_outdated;        /* the host has changed a file of one */

    /* For review_follow. */
    struct timespec pending_changed; /* the ctime of the store's directory of pending changes */
    bool has_new_held;
    struct string_list missed; /* the ids of changes that were held after their name had a copy */

    /* From review_start. */
    const struct classifier *classifier;
    struct touched *touched;
    struct tracer *tracer;
    struct notices *notices;
    int service;
    int workdir; /* as the jail sees it */

    /* From the first copy. */
    int directory;      /* REVIEW_DIRECTORY */
    int tree;           /* REVIEW_TREE in that */
    int read_only_tree; /* the same, for directories that the tool is handed */
    dev_t device;
    struct copier copier;
    LIST(struct copy *) copies;

    /* From review_read. */
    struct violations *log;
    LIST(struct edit) edits;
};

/* PATH relative to the workdir, and to the tree, with a leading slash. */
const char *review_inner(const struct review *review, const char *path);
/* The reverse. */
const char *review_absolute(struct review *review, const char *inner);

/* Shows the held changes that are not `seen` yet. */
int review_show_new_held(struct review *review, const struct jail *jail, struct error *err);

/* follow.c. A number that changes with the files of COPY beneath ROOT, the tree or the host's workdir. */
uint64_t copies_state(const struct review *review, int root, const struct copy *copy);

/* copies.c. The copy at or above PATH, or NULL. */
struct copy *copies_find(const struct review *review, const char *path);
/* Copies the reviewed NAME, applies the held changes, and shows that. NULL, with a notice, on failure. */
struct copy *copies_add(struct review *review, const char *name);
/* After a change to PATH: if that is the name of COPY, which may be NULL, updates its mount. Sets errno. */
int copies_show_if_top(struct review *review, struct copy *copy, const char *path);
/* Updates the mount only if a change on the host has detached it, or has made the name. */
int copies_repair(struct review *review, struct copy *copy);
void copies_release_placeholder(const struct review *review, struct copy *copy);
/* The parent of the workdir's PATH beneath ROOT, if the tool could make a file in it. Sets errno. */
int copies_open_writable_parent(const struct review *review, int root, const char *path);

/* emulate.c. Carries the call out on PATH in the tree, which COPY holds. */
struct notify_reply emulate_call(struct review *review, struct copy *copy, const char *path,
                                 const struct trapped_call *trapped);
/* Answers getdents64(2) for a directory in which the kernel would list a name wrongly. */
struct notify_reply emulate_listing(const struct review *review, const struct trapped_call *trapped);
/* If the thread opened its descriptor FD in COPY's mask, gives it one for the same directory in COPY. */
void emulate_reopen(const struct review *review, const struct copy *copy, const struct trapped_call *trapped,
                    int fd);
/* The reply for RESULT, or for errno if that is negative. */
struct notify_reply emulate_reply(long result);

/* rename.c. An end of a rename. */
struct rename_end {
    const char *path;
    struct copy *copy; /* or NULL for a file of the workdir's own */
};

/* As renameat2(2), between ends that are not on one mount. */
int rename_across(struct review *review, struct rename_end from, struct rename_end to, unsigned flags);
