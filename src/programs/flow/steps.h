/*
 * Matches what a program asks for with what its run has recorded.
 *
 * A request claims the earliest unclaimed step with its digest. Recorded replies are given in the order in
 * which they were first given. Nothing is executed until every recorded step is claimed: a request that
 * matches none may only have overtaken the others, and is a divergence if they do not come.
 */
#pragma once

#include <sys/queue.h>

#include "programs/flow/ledger_run.h"
#include "programs/flow/program_socket.h"

struct run;
struct step;
struct model_call;

struct step_type {
    const char *name;
    /* Executes a recorded step that has no reply. Ends, now or later, in one of the step_ calls below. */
    void (*start)(struct step *step);
    /* Optional. The run is halting while the step is busy. */
    void (*interrupt)(struct step *step);
};

extern const struct step_type step_tool, step_model, step_ask, step_sleep, step_value, step_child;

struct step {
    STAILQ_ENTRY(step) link;
    struct run *run;
    const struct step_type *type;
    size_t number;        /* 0 until it is recorded */
    json_t *unrecorded;   /* its `request` record, until that is numbered and written */
    json_t *full_request; /* its request with nothing withheld, until it has a reply; NULL for a model's */
    json_t *value;        /* what a `step` is to record */
    bool busy, done, canceled;
    struct step_waiter *waiters; /* who awaits it on the socket */
    struct model_call *model_call;
    void *work; /* its type's, while it is busy */
};

struct steps {
    json_t *unclaimed; /* by digest, the numbers of recorded steps, latest first */
    size_t unclaimed_count;
    LIST(struct step *) claimed; /* by number, from 1; NULL if unclaimed */
    LIST(size_t) order;          /* the numbers of the recorded replies, in their order */
    size_t delivered, ready;     /* how far in that order; and claimed steps whose reply waits for its turn */
    bool unordered;
    STAILQ_HEAD(, step) queued;
    size_t busy, waiting;
};

void steps_load(struct run *run);
/* REQUEST identifies the step. LABELS may be NULL. Nothing is answered before the loop's next turn. */
struct step *steps_submit(struct run *run, const struct step_type *type, const char *method, json_t *request,
                          json_t *labels);
/* Answers and starts all that can be. */
void steps_advance(struct run *run);
/* Whether a request waits for recorded steps to be claimed. */
bool steps_are_blocked(const struct run *run);
/* They were not claimed in time: relaxes the order or starts an unfinished step, or else diverges. */
void steps_time_out(struct run *run);
/* Halts the run, with the difference. */
void steps_diverge(struct run *run);
void steps_interrupt(struct run *run);
void steps_free(struct run *run);

/* Its records. They move when the run records a new step. */
const struct ledger_step *step_records(const struct step *step);
/* The `request` of its first record, which withholds what may be secret. */
json_t *step_request(const struct step *step);
/* These record a `reply` or a `wait` with FIELDS, and free them. An undecided wait is not recorded again. */
int step_reply(struct step *step, json_t *fields);
void step_wait(struct step *step, json_t *fields);
/* Leaves it unfinished, for a resume. With ERR, the run fails. */
void step_defer(struct step *step, const struct error *err);

/* Asks the service to end a tool call. */
void step_tool_cancel(struct step *step);
/* A model_requested hook, for a run. */
void step_model_requested(void *run, struct model_call *call, json_t *request);
