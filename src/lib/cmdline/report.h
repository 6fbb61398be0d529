/* Tells a person, on stderr, what a result holds. */
#pragma once

#include "lib/result/result.h"

/* Why tooljail, or the exec, failed; if it did. */
void report_failure(const struct result *result);
/* Appends the line for VIOLATION, with its hint. */
void report_add_violation(struct buffer *lines, const struct violation *violation);
/* For a struct interjector, whose owner is the result of a running call: the violations not yet `shown`. */
void report_take_violations(void *owner, struct buffer *lines);
/* A line for each violation that is not yet `shown`, for each notice, and if the call was ended for one. */
void report_violations(const struct result *result);
