/* What the ledger keeps of what may be secret: a step's request, and a program's stdin. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/db/record_key.h"

/*
 * REQUEST, of a step of TYPE in the run whose `run` record is FIRST, with what may be secret withheld. A
 * call's variables and input leave digests under KEY, and the credentials in a model's request nothing. Both
 * leave nothing if KEY is NULL. A resumed program sends the whole request again.
 */
json_t *recorded_request(const json_t *first, const struct record_key *key, const char *type,
                         json_t *request);
/* The `key_id` of a record that needs KEY. It identifies the key without revealing it. */
json_t *recorded_key_id(const struct record_key *key);

/*
 * Sets the `stdin` and `key_id` of FIRST, unless LENGTH is 0. Every replay and fork needs the input, so it is
 * kept: as base64 of a nonce, the text under AES-256-GCM, and its tag.
 */
int recorded_set_input(json_t *first, const struct record_key *key, const char *bytes, size_t length,
                       struct error *err);
/* Appends it to OUT. */
int recorded_read_input(struct buffer *out, const json_t *first, const struct record_key *key,
                        struct error *err);
