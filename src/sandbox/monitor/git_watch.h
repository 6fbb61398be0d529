/* The observer's client for git. It works at every audit level. */
#pragma once

#include "sandbox/monitor/git_hider.h"
#include "sandbox/monitor/git_pruner.h"
#include "sandbox/monitor/git_writer.h"
#include "sandbox/monitor/notify.h"

/* A zeroed one can be freed, and has made and staged nothing. */
struct git_watch {
    const struct classifier *files;
    struct notices *notices;
    struct git_writer writer;
    struct git_hider hider;
    struct git_pruner pruner;
    /* The listener of the call that last got these notices, or -1. A session has one for each call. */
    int started_in, looked_above_in;
};

/* The kinds of call to trap for PLAN, whatever POLICY's audit level: a bit for each call_kind. */
unsigned git_watch_kinds(const struct plan *plan, const struct policy *policy);
/* SCRATCH is JAIL_SCRATCH. */
void git_watch_start(struct git_watch *out, const struct classifier *files, int scratch,
                     struct notices *notices);
notify_client git_watch_handle;
/* Before a session's next call, whose listener may have the number of an earlier one. */
void git_watch_forget_call(struct git_watch *watch);
/* Before a session's plan is replaced, once git_pruner_sweep and git_writer_made have been asked. */
void git_watch_forget_plan(struct git_watch *watch);
void git_watch_free(struct git_watch *watch);
