/* All that a policy opens beyond the default one. See OPENINGS in tooljail-test(5). */
#pragma once

#include "lib/policy/schema.h"

/* Sets *OUT to an array of openings, for the policy that REQUEST loads. */
int openings_find(json_t **out, const struct policy_request *request, struct error *err);
/* The comparison itself, of two values of the section TYPE. HOME is shown as `~`. */
json_t *openings_compare(const struct type *type, const void *standard, const void *given, const char *home);
