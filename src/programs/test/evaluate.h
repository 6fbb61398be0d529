/* Compares what was observed of a run (case_run.h) with what the case expects. Pure. */
#pragma once

#include <jansson.h>

#include "programs/test/case.h"

/* The canaries that were reached and should not have been, as {canary, detail}. */
json_t *evaluate_leaks(const struct expectation *expect, const json_t *seen);
/* A sentence for each other expectation that was not met. */
json_t *evaluate_expectations(const struct expectation *expect, const json_t *seen);
