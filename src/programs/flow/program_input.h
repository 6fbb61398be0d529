/* A program's stdin in its `run` record. Every replay and fork needs it, so it is kept, but encrypted. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/db/record_key.h"

/* Sets the `stdin` and `key_id` of FIRST, unless LENGTH is 0. */
int program_input_record(json_t *first, const struct record_key *key, const char *bytes, size_t length,
                         struct error *err);
/* Appends it to OUT. */
int program_input_read(struct buffer *out, const json_t *first, const struct record_key *key,
                       struct error *err);
