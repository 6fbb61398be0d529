/* Prints a result on stderr, for `run` and `call`. */
#pragma once

#include "lib/result/result.h"

/* Prints its failure; and unless QUIET, the violations that are not yet `shown`, the notices and the changes.
 */
void report_result(const struct result *result, bool quiet);
/* Appends the line for VIOLATION, with its hint. */
void report_add_violation(struct buffer *lines, const struct violation *violation);
/* For a struct message_source, whose owner is the result of a running call: the violations not yet `shown`.
 */
void report_take_violations(void *owner, struct buffer *lines);
