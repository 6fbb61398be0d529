/* One run while its program is up: starts it, decides when it stops, and records how. */
#pragma once

#include "programs/flow/model/endpoint.h"
#include "programs/flow/program_socket.h"
#include "programs/flow/session.h"
#include "programs/flow/steps.h"

enum {
    STATUS_SUSPENDED = 75,
    STATUS_OVER_BUDGET = 137
};

/* Set the first three fields, and zero the rest. */
struct run {
    struct flow_session *session;
    void (*stopped)(struct run *run); /* its processes are gone and no step is busy; it may be freed */
    void *owner;
    struct arena arena;
    struct ledger_run history;
    struct steps steps;
    struct program_socket server;
    struct model_endpoint *models;
    struct subreaper program;
    struct event *update, *idle_timer;
    struct run_outcome outcome;
};

/* RUN needs run_free whether or not this succeeds. */
int run_load(struct run *run, const char *id, struct error *err);
/* OUTPUT becomes the program's stdout. */
int run_start(struct run *run, int output, struct error *err);
void run_free(struct run *run);

/* Appends RECORDS, an array, and frees it. If that fails, so does the run, whatever its outcome was. */
int run_record(struct run *run, json_t *records);
/* Makes the run check its steps and its outcome again, on a later turn of the event loop. */
void run_schedule_update(struct run *run);
/* Ends the program. The run stops once the steps in flight have ended. Only the first outcome counts. */
void run_halt(struct run *run, const char *state, int status, const char *reason);
/* The same, for a failure that is not the program's. */
void run_fail(struct run *run, const struct error *err);
