/* A run's summary: the figures for `list` and `stats`, and the heading of `show` and `report`. */
#pragma once

#include "programs/flow/ledger_run.h"
#include "programs/flow/views/blocks.h"

/* The time for which the program ran. A zeroed clock is at the start. */
struct run_clock {
    uint64_t active_ms, last_ms;
    bool running;
};

/* Takes a run's records in order. After a crash, time counts up to the last record before it. */
void run_clock_advance(struct run_clock *clock, const json_t *record);

/* Whether a run in STATE has no outcome yet. */
bool summary_is_open(const char *state);
/* The object that tooljail-flow(1) describes under `list`, or NULL. */
json_t *summary_make(const struct ledger_run *run, struct ledger *ledger, struct error *err);
/* An array of that for each run, oldest first, or NULL. */
json_t *summary_list(struct ledger *ledger, struct error *err);
/* The members of SUMMARY other than its state and figures. SUMMARY must outlive the blocks. */
struct text_blocks summary_blocks(struct arena *arena, const json_t *summary);
