/*
 * The output of a call that its result has no room for. The ledger keeps it as blobs, and the step's `reply`
 * lists them, so that a resumed program is given all of it again.
 */
#pragma once

#include "programs/flow/ledger.h"

/*
 * PIECES is the `output` of a reply that is being built: for each stream a list of [START, END, SHA256], or
 * null if the service has not kept it. Returns the params of the next `read_output` that RESULT calls for, or
 * NULL.
 */
json_t *long_output_next_request(json_t *pieces, const json_t *result);
/* Takes the ANSWER to that request, which is NULL if it was refused. */
int long_output_add(json_t *pieces, const json_t *result, const json_t *answer, struct ledger *ledger,
                    struct error *err);
/* Answers a program's `read_output` from a REPLY. NULL, with an rpc_code, if that lacks it. */
json_t *long_output_read(struct ledger *ledger, const json_t *reply, const json_t *params, struct error *err);
