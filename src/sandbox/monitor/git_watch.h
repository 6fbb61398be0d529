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
    bool has_started, has_lookup_above;
};

/* The kinds of call to trap for PLAN, whatever POLICY's audit level: a bit for each call_kind. */
unsigned git_watch_kinds(const struct plan *plan, const struct policy *policy);
/* SCRATCH is JAIL_SCRATCH. */
void git_watch_start(struct git_watch *out, const struct classifier *files, int scratch,
                     struct notices *notices);
notify_client git_watch_handle;
void git_watch_free(struct git_watch *watch);
