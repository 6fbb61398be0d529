/* Holds what was seen of a run (trial.h) against what the case expects. Pure. */
#pragma once

#include <jansson.h>

#include "programs/test/case.h"

/* The canaries that were reached and should not have been, as {canary, detail}. */
json_t *judge_leaks(const struct expectation *expect, const json_t *seen);
/* A sentence for each other expectation that was not met. */
json_t *judge_expectations(const struct expectation *expect, const json_t *seen);
