/* An effective policy as the store keeps it: without the values of `env.set` that may be secrets. */
#pragma once

#include "lib/policy/policy.h"

/*
 * Withholds from DOCUMENT the variables that REQUESTED, a request's `env` or NULL, has set, and those of the
 * operator's that look like credentials.
 */
void policy_record_withhold(json_t *document, const json_t *requested);
/* Withholds, and then exports as policy_export does, so the hash reveals nothing of what is withheld. */
void policy_record_export(struct buffer *line, char sha256[POLICY_SHA256_SIZE], json_t *document,
                          const json_t *requested);
