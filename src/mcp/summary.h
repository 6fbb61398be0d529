/* A result in a few lines that a model can act on. */
#pragma once

#include "base/text.h"

/* How the call ended, what was refused, what a staged call changed, and the notices. */
void summary_add(struct buffer *out, const json_t *result);
/* Only the last two of those. Changes have a line if they have not reached the workdir. */
void summary_add_effects(struct buffer *out, const json_t *result);
/* What was kept of each stream, under its name. */
void summary_add_output(struct buffer *out, const json_t *result);
