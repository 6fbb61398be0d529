/* The state of one command. sandbox_exec.c starts and ends it, and supervisor.c is its event loop. */
#pragma once

#include <signal.h>

#include "sandbox/monitor/observer.h"
#include "sandbox/supervisor/questions.h"
#include "sandbox/supervisor/sandbox.h"
#include "sandbox/supervisor/streams.h"

/* What ended the wait, once the jail was dead, for the gateway to deliver what the tool sent. */
enum delivery_end {
    DELIVERY_FINISHED,
    DELIVERY_OUT_OF_TIME,
    DELIVERY_INTERRUPTED
};

struct supervisor {
    struct sandbox *sandbox;
    const struct sandbox_command *command;
    struct result *result;
    struct streams streams;
    struct questions questions;
    struct observer observer;
    struct git_watch git;
    struct touched touched;
    struct mask_watch mask_watch;
    struct hard_links links;
    struct moves moves;
    struct tracer *tracer; /* or NULL */
    bool hears_reads;      /* by the tripwire; in a session, that is of the latest call */

    struct loop loop;
    struct watch reports; /* from init; its deadline is for an init that does not finish */
    struct watch signals;
    struct watch wall_time;       /* first the limit, then the grace after it */
    struct watch ticks;           /* for `usage` events */
    struct watch layer;           /* for the size of a staged workdir's layer */
    struct watch late_mask_watch; /* for the start of its thread */
    struct watch survivors;       /* for the processes that outlive the tool */
    uint64_t exited_us;
    enum delivery_end delivery;
    bool has_outcome; /* the outcome is known; the first cause to end the call is the one reported */
    atomic_bool ended_by_violation;
    bool tool_ended; /* by itself or by a signal, before init killed the rest */
    bool done;
    bool interrupted;  /* a signal has come that asks for the end, whatever the tool made of it */
    bool stop_waiting; /* a signal came while the last output waited for its reader */
    struct rusage reaped;
};

/* The signals that `signals.fd` should take, which must be blocked before any thread starts. */
void supervisor_signals(sigset_t *set);
/* From the tool's start to the death of its last process. */
void supervisor_run(struct supervisor *supervisor);
/* Once the jail is dead: takes the pending signals, and says whether to stop waiting for a reader. */
bool supervisor_stops_waiting(void *owner);
/* Sets the outcome, once nothing more can be found. LATE_ERROR is a late failure of our own, or NULL. */
void supervisor_finalize(struct supervisor *supervisor, const struct error *late_error);

/* The parts of that which a session uses too. Its supervisor stands for all of its calls together. */

/* Readies the observer's clients, which give their notices to NOTICES. It starts no thread. */
void supervisor_prepare_monitor(struct supervisor *supervisor, struct notices *notices);
/* An observer with those clients, which lacks its listener, `found` and `owner`. */
struct observer supervisor_observer(struct supervisor *supervisor);
struct enforcement sandbox_enforcement(const struct sandbox *sandbox, bool hears_reads);
/* The jail's PATH has only what it can see, so the policy can cause "not found" with no call refused. */
void sandbox_explain_missing(const struct sandbox *sandbox, const char *command, struct violations *log);
/* Once every process of the tool's is dead: stops the threads and the gateway, and keeps the files left. */
void supervisor_collect(struct supervisor *supervisor);
/* After that, with no thread but the tripwire's: reads the changes, sets the outcome, and commits, holds or
 * discards them. */
void supervisor_conclude(struct supervisor *supervisor, const struct error *late_error);
void supervisor_free(struct supervisor *supervisor);

/* Steps at a command's end. Every process of the tool's is dead, and the jail is not yet destroyed. */
void files_left_keep(struct supervisor *supervisor);
/* The same, and with no thread but the tripwire's. */
int project_end_search(struct supervisor *supervisor, struct error *err);
/* Two parts of that, which a session takes after each call. The first returns whether it has marked any. */
bool project_end_mark_secrets(struct supervisor *supervisor);
void project_end_report_secrets(const struct supervisor *supervisor, struct notices *notices);
/* After review_hold. */
void project_end_hold(struct supervisor *supervisor);
