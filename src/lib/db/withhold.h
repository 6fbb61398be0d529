/* The params of a call that may hold a secret, and what stands for them in a record. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* What a record may keep of VALUE, as a new reference. */
typedef json_t *withhold_digest(const void *owner, const json_t *value);

/* A new reference to {"withheld": DIGEST or true}. An empty string, or such a marker, stays as it is. */
json_t *withhold_value(json_t *value, withhold_digest *digest, const void *owner);
/* The same for each value of MAP, whose names stay. */
json_t *withhold_values(json_t *map, withhold_digest *digest, const void *owner);
/*
 * A copy of PARAMS with its input and the values of `env` withheld so. Those of `caller_env` are too, but get
 * no digest: they play no part in whether two requests are the same.
 */
json_t *withhold_params(json_t *params, withhold_digest *digest, const void *owner);
/* Whether withhold_params would make a digest of anything. PARAMS may be NULL. */
bool withhold_finds_input(json_t *params);
/* Whether VALUE is the marker of a withheld value. */
bool withhold_is_marker(const json_t *value);
