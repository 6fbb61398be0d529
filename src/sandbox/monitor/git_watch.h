/* The observer's client for git: what it does beside the log, at every audit level. */
#pragma once

#include "sandbox/monitor/decode.h"
#include "sandbox/monitor/git_hider.h"
#include "sandbox/monitor/git_pruner.h"
#include "sandbox/monitor/git_writer.h"

/* A zeroed one can be freed, and has made and staged nothing. */
struct git_watch {
    const struct classifier *files;
    struct notices *notices;
    struct git_writer writer;
    struct git_hider hider;
    struct git_pruner pruner;
    bool has_started, has_looked_above;
};

enum git_watch_result {
    GIT_WATCH_PASSED,   /* the call is still to be judged and answered */
    GIT_WATCH_ANSWERED, /* on LISTENER */
    GIT_WATCH_REFUSED,  /* it is to fail, with the finding */
};

/* The kinds of call to trap for PLAN, whatever POLICY's audit level: a bit for each call_kind. */
unsigned git_watch_kinds(const struct plan *plan, const struct policy *policy);
/* SCRATCH is JAIL_SCRATCH. */
void git_watch_start(struct git_watch *out, const struct classifier *files, int scratch,
                     struct notices *notices);
enum git_watch_result git_watch_take(struct git_watch *watch, int listener,
                                     const struct seccomp_notif *request, const struct watched_call *call,
                                     const struct decoded *decoded, struct finding *finding);
void git_watch_free(struct git_watch *watch);
