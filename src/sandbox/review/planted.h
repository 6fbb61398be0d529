/*
 * What the host would run, and no mask can protect in advance: a new repository's hooks and settings, lines
 * added to a rebase, an agent's settings in a new place. When the jail is dead they are taken out of the
 * workdir, and held as a pending change, as they are after each call of a session. For git this goes by the
 * files alone, and not by what was observed.
 */
#pragma once

#include "lib/result/violations.h"
#include "sandbox/monitor/touched.h"
#include "sandbox/monitor/tripwire.h"
#include "sandbox/review/trigger_file.h"

/* A file that was moved aside, beside its place. */
struct planted_file {
    const char *path, *aside, *what;
    bool is_reviewed; /* an agent's settings, which later calls see */
};

/* Zeroed, it does nothing. */
struct planted {
    struct arena arena;
    struct arena saved; /* of `before`, where that is from the plan */
    struct plan *plan;
    struct host host;
    struct trigger_files before;
    struct trigger_files first_touched; /* of repositories that only the observer has found */
    struct scan scan;                   /* of the workdir as it is now */
    LIST(struct planted_file) files;
    json_t *listed; /* their paths, as keys */

    /* For a session. */
    struct timespec checked; /* when `before` was begun; CLOCK_REALTIME_COARSE */
    json_t *late_masks;      /* as keys: those that came while a process ran, which may have a way beneath */
};

/* Before the jail is built. */
int planted_begin(struct planted *out, struct plan *plan, int host_root, struct error *err);
/* With a session's new plan, if the tool can have changed nothing: takes the host's files as they are. */
int planted_renew(struct planted *planted, struct error *err);
/* The `enters_repository` of struct touched. */
void planted_note_repository(void *planted, const char *top);

struct planted_search {
    int root;       /* the host's; or for a staged workdir the jail's, where nothing is then taken out */
    const char *id; /* for the names of the files that are moved aside */
    struct touched *touched;
    bool was_watched;
    struct tripwire *tripwire; /* or NULL. `root` needs its thread, which is stopped only if it must be */
    struct violations *log;
    struct notices *notices;
};

/* Once the jail is dead, and with no thread but that. Fills `files`, also if it fails. */
int planted_take_out(struct planted *planted, const struct planted_search *search, struct error *err);
/*
 * For a session, whose processes may be running: returns whether planted_take_out would find work, and does
 * all else that it does. What is judged harmless becomes `before`, as the very bytes that were judged.
 */
int planted_check(struct planted *planted, const struct planted_search *search, struct error *err);
/* Whether `before` has a file that the tool could write. */
bool planted_has_writable(const struct planted *planted);
/* planted_hold.c: after planted_take_out, and after review_hold. Moves them into pending changes, with
 * notices. */
int planted_hold(struct planted *planted, const char *state, const char *command, void (*make_id)(char *),
                 struct notices *notices, struct error *err);
/* It then does nothing. */
void planted_free(struct planted *planted);
