/* What a run and its descendants are waiting for. */
#pragma once

#include "programs/flow/ledger_run.h"

struct waits {
    json_t *open;    /* the `wait` records that a person can decide, each with its `run` and `step` */
    bool can_resume; /* one has been decided, or a sleep is over */
};

#define AUTO_WAITS __attribute__((cleanup(waits_free)))

/* OUT starts zeroed. */
int waits_find(struct waits *out, struct ledger *ledger, const char *id, struct error *err);
void waits_free(struct waits *waits);
/* The id of the top-level run that ID is, or descends from. */
const char *waits_root(struct arena *arena, const char *id);
