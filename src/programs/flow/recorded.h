/* What the ledger keeps of a step's request. A resumed program sends the whole of it again. */
#pragma once

#include <jansson.h>

#include "lib/db/record_key.h"

/*
 * REQUEST, of a step of TYPE in the run whose `run` record is FIRST, with what may be secret withheld. A
 * call's variables and input leave digests under KEY, and the credentials in a model's request nothing. Both
 * leave nothing if KEY is NULL.
 */
json_t *recorded_request(const json_t *first, const struct record_key *key, const char *type,
                         json_t *request);
/* The `key_id` of a record that needs KEY. It identifies the key without revealing it. */
json_t *recorded_key_id(const struct record_key *key);
