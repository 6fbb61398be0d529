/* A run as a timeline of entries, which `show` and `report` each lay out. */
#pragma once

#include "programs/flow/ledger_run.h"
#include "programs/flow/views/blocks.h"

struct timeline_entry {
    uint64_t step;    /* 0 for an event of the whole run */
    bool continues;   /* the step has an earlier entry */
    const char *type; /* the step's, or "decision" or "run" */
    const char *title, *outcome;
    enum tone tone;
    struct string_list facts;
    struct text_blocks request, reply;
    const char *child; /* a run's id, or NULL */
    uint64_t time_ms;
    uint64_t from_ms, to_ms; /* in running time: see struct run_clock */
};

struct timeline {
    struct timeline_entry *items;
    size_t count;
};

/*
 * Lives as long as both ARENA and RUN. A prompt's messages that an earlier step shows are only counted. ONLY,
 * unless 0, is the one step to include, in full.
 */
struct timeline timeline_build(struct arena *arena, const struct ledger_run *run, uint64_t only);
enum tone timeline_state_tone(const char *state);
