/* What call.c, which sets a call up and takes it down, shares with supervisor.c, which sees it through. */
#pragma once

#include <signal.h>

#include "sandbox/monitor/observer.h"
#include "sandbox/review/planted.h"
#include "sandbox/review/review.h"
#include "sandbox/supervisor/call.h"
#include "sandbox/supervisor/delivery.h"
#include "sandbox/supervisor/questions.h"
#include "sandbox/supervisor/staging.h"
#include "sandbox/supervisor/streams.h"

struct supervisor {
    const struct call_request *request;
    struct result *result;
    struct plan plan;
    struct network_plan network;
    struct site *site;
    struct egress *egress;
    struct staging staging;
    struct review *review; /* or NULL */
    struct streams streams;
    struct questions questions;
    struct classifier classifier;
    struct observer observer;
    struct git_watch git;
    struct touched touched;
    struct mask_watch mask_watch;
    struct hard_links links;
    struct planted planted;
    struct tracer *tracer; /* or NULL */

    struct loop loop;
    struct watch reports; /* from init; its deadline is for an init that does not finish */
    struct watch signals;
    struct watch wall_time;       /* first the limit, then the grace after it */
    struct watch ticks;           /* for `usage` events */
    struct watch layer;           /* for the size of a staged workdir's layer */
    struct watch late_mask_watch; /* for the start of their thread */
    struct watch survivors;       /* for the processes that outlive the tool */
    uint64_t started_us, exited_us;
    struct interruption interruption; /* of set-up; its deadline is the wall time's */
    enum delivery_end delivery;
    bool decided; /* the outcome is known; the first cause to end the call is the one reported */
    atomic_bool ended_by_violation;
    bool tool_ended; /* by itself or by a signal, before init swept up */
    bool done;
    bool interrupted; /* a signal has come that asks for the end, whatever the tool made of it */
    bool hurried;     /* a signal came while the last output waited for its reader */
    struct rusage reaped;
};

/* The signals that `signals.fd` should take, which must be blocked before any thread starts. */
void supervisor_signals(sigset_t *set);
/* From the tool's start to the death of its last process. */
void supervisor_run(struct supervisor *supervisor, const int *sockets);
/* Once the jail is dead: takes the pending signals, and says whether to stop waiting for a reader. */
bool supervisor_is_impatient(void *owner);
/* Settles the outcome, once nothing more can be found. TROUBLE is a late failure of our own, or NULL. */
void supervisor_conclude(struct supervisor *supervisor, const struct error *trouble);
