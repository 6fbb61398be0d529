/* A result in a few lines that a model can act on. JSON is the result. */
#pragma once

#include "lib/base/text.h"

/* How the call ended. */
void summary_add_outcome(struct buffer *out, const json_t *json);
/* Violations, changes that are not in the workdir, and notices. Each line starts with a newline. */
void summary_add_effects(struct buffer *out, const json_t *json);
/* The first few violations, without the members that a model has no use for. */
json_t *summary_violations(const json_t *json);
/* What was kept of each stream, under its name. */
void summary_add_output(struct buffer *out, const json_t *json);
