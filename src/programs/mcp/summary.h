/* A result in a few lines that a model can act on. */
#pragma once

#include "lib/base/text.h"

/* How the call ended. */
void summary_add_outcome(struct buffer *out, const json_t *result);
/* What was refused, changes that have not reached the workdir, and the notices. Each line begins with a
 * newline. */
void summary_add_effects(struct buffer *out, const json_t *result);
/* The first few violations, without the members that a model has no use for. */
json_t *summary_violations(const json_t *result);
/* What was kept of each stream, under its name. */
void summary_add_output(struct buffer *out, const json_t *result);
