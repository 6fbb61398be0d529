/*
 * `workdir.review`, for one call. A reviewed name starts out under a read-only mask, like a protected one.
 * At the tool's first change it gets a private copy in scratch space, which init mounts over that mask. The
 * observer emulates the calls that a mount forbids: to make, remove or rename the name itself. When the jail
 * is dead, what differs is held as a pending change.
 *
 * The masks protect the host's files, and nothing here removes one. If the tool deceives the observer, the
 * mask refuses its call.
 */
#pragma once

#include "lib/result/violations.h"
#include "sandbox/jail/jail.h"
#include "sandbox/monitor/observer.h"

struct review;

struct review_call {
    const char *id;      /* for a new change */
    const char *after;   /* or NULL: the call's staged change, which is pending */
    const char *command; /* for people */
};

/* Before the jail is built. *OUT is NULL if the call has nothing to do with review. It needs review_free. */
int review_begin(struct review **out, const struct plan *plan, const char *state, struct error *err);

/* The rest take a REVIEW that may be NULL. */
struct extra_traps review_traps(const struct review *review);
/* Once the jail is built, and before the observer starts: shows the tool what earlier calls have held. */
int review_start(struct review *review, const struct jail *jail, struct tracer *tracer,
                 struct touched *touched, struct notices *notices, struct error *err);
/* The observer's client. Its owner is the review. */
notify_client review_intercept;
/* Before each call of a session: shows what has been held since, and says what the host has changed. */
int review_follow(struct review *review, const struct jail *jail, struct error *err);
/* The session itself has held something. */
void review_expect_held(struct review *review);
/* After each call of a session: says which copies have changed since the last time. */
void review_report_edits(struct review *review, struct notices *notices);
/* Whether the clean PATH is at or beneath a name that has a copy. */
bool review_has_copy(const struct review *review, const char *path);
/* The tool is dead: removes the placeholders, and closes our descriptors in the jail. */
void review_stop(struct review *review);
/* After that, and with one thread only: finds what the tool changed, and logs what cannot be held. */
int review_read(struct review *review, struct violations *log, struct error *err);
/* After that: holds what differs, with a notice. */
int review_hold(struct review *review, const struct review_call *call, struct error *err);
void review_free(struct review *review);
