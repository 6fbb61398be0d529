/* A call's side of a staged workdir: its layer before the jail, and its commit or removal after it. */
#pragma once

#include "sandbox/monitor/git_writer.h"
#include "sandbox/plan/plan.h"
#include "sandbox/review/review.h"
#include "sandbox/staging/originals.h"
#include "sandbox/staging/store.h"
#include "sandbox/staging/writers.h"
#include "sandbox/supervisor/call.h"

struct staging {
    bool active, is_read;
    bool needs_approval;  /* the host would run something in it */
    bool has_failed_call; /* of a session, whose change is then kept pending, and not lost */
    const char *layers;   /* the stage's path, for init */
    struct stage stage;
    int workdir;
    struct originals originals;
    struct writers writers;
    uint64_t bytes;
};

/* Makes the layer, if PLAN is staged. OUT starts zeroed, and needs staging_end either way. */
int staging_begin(struct staging *out, const struct call_request *request, struct plan *plan, const char *id,
                  struct error *err);
/* The observer's client. Its owner is the staging. */
notify_client staging_note_call;
/* Now and then: notes whether the clock has been set, and says whether the layer is past DISK_LIMIT. */
bool staging_poll(struct staging *staging, uint64_t disk_limit);
/* The jail is gone: reads what has changed, sets `bytes`, and logs what cannot be committed. One thread only.
 */
int staging_read(struct staging *staging, const struct plan *plan, struct git_writer *git,
                 uint64_t disk_limit, struct violations *log, struct error *err);
/* `on-success` means that no limit was hit, not even one that only made a call fail. */
bool staging_has_succeeded(const struct result *result);
/* The outcome is known: commits, keeps or discards the change, and sets the result's `changes`. */
void staging_finalize(struct staging *staging, const struct call_request *request, struct result *result);
/* After that, staged or not: holds the change to reviewed files, which is kept only if a staged change is. */
void staging_hold_reviewed(const struct staging *staging, struct review *review,
                           const struct call_request *request, struct result *result);
void staging_end(struct staging *staging, const struct call_request *request);
/* ARGV as a change's record has it. */
const char *staging_command_line(struct arena *arena, char *const *argv);
