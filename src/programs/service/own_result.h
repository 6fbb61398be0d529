/* The results that the service makes itself, for calls whose supervisor reports none. */
#pragma once

#include "lib/result/result.h"
#include "programs/service/call_store.h"

/* With nothing in it but that OUTCOME. ERROR may be NULL. */
json_t *own_result_bare(const char *id, const char *policy, enum outcome outcome, const char *error);
/* For the stored call ID: it has the violations and notices so far. */
json_t *own_result_interrupted(struct call_store *call_store, const char *id, const char *cause);
