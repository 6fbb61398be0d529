/* The records with which a fork starts. */
#pragma once

#include "programs/flow/ledger_run.h"

/* The fields of a `reply` to STEP, from the BYTES of a user's file. NULL on failure. */
json_t *fork_reply(const struct ledger_step *step, const struct buffer *bytes, struct error *err);
/* A copy of ORIGIN's `run` record, which still has ORIGIN's workdir, and names no service. */
json_t *fork_first(const struct ledger_run *origin, size_t number);
/* Appends to RECORDS the steps that had ended before step NUMBER, and then that step with REPLY. */
void fork_add_steps(json_t *records, const struct ledger_run *origin, size_t number, json_t *reply);
