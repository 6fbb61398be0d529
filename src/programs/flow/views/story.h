/* A run as a timeline of entries, which `show` and `report` each put in their own form. */
#pragma once

#include "programs/flow/ledger_run.h"
#include "programs/flow/views/passage.h"

struct story_entry {
    uint64_t step;    /* 0 for what befell the whole run */
    bool continues;   /* the step has an earlier entry */
    const char *type; /* the step's, or "decision" or "run" */
    const char *title, *outcome;
    enum tone tone;
    struct string_list facts;
    struct passages asked, got;
    const char *child; /* a run's id, or NULL */
    uint64_t time_ms;
    uint64_t from_ms, to_ms; /* on a clock that stands still while the program does not run */
};

struct story {
    struct story_entry *items;
    size_t count;
};

/*
 * Lives as long as both ARENA and RUN. A prompt's messages that an earlier step shows are only counted. ONLY,
 * unless 0, is the one step to tell of, in full.
 */
struct story story_tell(struct arena *arena, const struct ledger_run *run, uint64_t only);
enum tone story_state_tone(const char *state);
