/* Digests requests, and describes how two differ. FIRST is a `run` record. A fork works in a copy, so the
 * path of its workdir and those of the runs that it came from all count as the same.
 */
#pragma once

#include "programs/flow/ledger.h"

/* Appends VALUE's canonical form, which is equal for two values that count as the same. */
void request_add_canonical(struct buffer *out, const json_t *first, const json_t *value);
void request_digest(char out[LEDGER_HASH_SIZE], const json_t *first, const char *method,
                    const json_t *request);
/* VALUE, with the run's own workdir wherever it names an earlier one. */
json_t *request_relocate(const json_t *first, json_t *value);
/* Describes where the requests BEFORE and NOW first differ, and what each has there. */
void request_add_difference(struct buffer *out, json_t *before, json_t *now);
/* VALUE as JSON, cut short if it is long. */
void request_add_excerpt(struct buffer *out, const json_t *value);
