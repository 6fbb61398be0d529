/* One run's records, indexed by step. ledger.h describes their fields. */
#pragma once

#include "programs/flow/ledger.h"

#define AUTO_LEDGER_RUN __attribute__((cleanup(ledger_run_free)))

/* Each member is one of the run's records, or NULL. */
struct ledger_step {
    json_t *request, *reply;
    json_t *wait, *decision; /* the latest wait, and the decision on that one */
};

struct ledger_usage {
    uint64_t steps, input_tokens, output_tokens, violations;
};

/* A zeroed one is empty. */
struct ledger_run {
    struct arena arena;
    const char *id;
    json_t *records;
    json_t *first, *start;          /* its `run` record, and the latest `start` or NULL */
    json_t *stop;                   /* NULL until the latest start has ended: it is running, or was killed */
    LIST(struct ledger_step) steps; /* step N is at N - 1 */
};

/* OUT needs ledger_run_free whether or not this succeeds. Fails if there is no such run. */
int ledger_run_load(struct ledger_run *out, struct ledger *ledger, const char *id, struct error *err);
/* The same, but where there is no such run, `first` is NULL. */
int ledger_run_find(struct ledger_run *out, struct ledger *ledger, const char *id, struct error *err);
void ledger_run_free(struct ledger_run *run);
/* Appends RECORDS as ledger_append does, keeps RUN up to date, and frees them. Steps may move. */
int ledger_run_append(struct ledger_run *run, struct ledger *ledger, json_t *records, struct error *err);

/* The state of its `stop`, or else "unfinished". */
const char *ledger_run_state(const struct ledger_run *run);
/* Whether the step has a wait with no decision and no reply. */
bool ledger_step_is_waiting(const struct ledger_step *step);
/* The id of the run that the step started, or NULL if it is not a child's. It may have no record yet. */
const char *ledger_step_child(const struct ledger_step *step, struct arena *arena);
/* Adds the usage of RUN and of all its descendants to TOTAL. */
int ledger_run_add_usage(struct ledger_usage *total, const struct ledger_run *run, struct ledger *ledger,
                         struct error *err);
/* Adds what one record counts for. */
void ledger_usage_add(struct ledger_usage *total, const json_t *record);

/* What a run and its descendants are waiting for. */
struct waits {
    json_t *open;    /* the `wait` records that a person can decide, each with its `run` and `step` */
    bool can_resume; /* one has been decided, or a sleep is over */
};

#define AUTO_WAITS __attribute__((cleanup(waits_free)))

/* OUT starts zeroed. */
int waits_find(struct waits *out, struct ledger *ledger, const char *id, struct error *err);
void waits_free(struct waits *waits);
/* The id of the top-level run that ID is, or descends from. */
const char *ledger_run_root(struct arena *arena, const char *id);
