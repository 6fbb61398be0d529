/*
 * When two requests are the same, and how they differ. FIRST is a `run` record. A fork works in a copy, so
 * the path of its workdir and those of the runs that it came from all count as one.
 */
#pragma once

#include "programs/flow/ledger.h"

/* Appends the text that is equal for two values which count as the same. */
void likeness_add_compared(struct buffer *out, const json_t *first, const json_t *value);
void likeness_digest(char out[LEDGER_HASH_SIZE], const json_t *first, const char *method,
                     const json_t *request);
/* VALUE, with the run's own workdir wherever it names an earlier one. */
json_t *likeness_relocate(const json_t *first, json_t *value);
/* Says where the requests BEFORE and NOW first differ, and what each has there. */
void likeness_add_difference(struct buffer *out, json_t *before, json_t *now);
/* VALUE as JSON, cut short if it is long. */
void likeness_add_excerpt(struct buffer *out, const json_t *value);
