/* A copy of a run's workdir as it was at an earlier step, made by reverting the patches in the ledger. */
#pragma once

#include "programs/flow/ledger_run.h"

/*
 * The `reply` records, latest first and each with its workdir as `inner`, whose changes RUN and its
 * descendants made in steps that had not ended before the record SEQ. NULL if one of those steps may have
 * changed the workdir in a way that is not recorded.
 */
json_t *rewind_plan(struct ledger *ledger, const struct ledger_run *run, uint64_t seq, struct error *err);
/* Copies the workdir FROM to the new directory TO, and reverts PLAN there. A failure leaves no copy. */
int rewind_copy(const char *from, const char *to, const json_t *plan, struct error *err);
/* Removes such a copy. */
void rewind_remove(const char *copy);
