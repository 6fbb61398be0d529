/* Prints a result on stderr, for `run` and `call`. */
#pragma once

#include "lib/result/result.h"

/* Prints its failure; and unless QUIET, its notices, changes and the violations not yet `shown`. */
void report_result(const struct result *result, bool quiet);
/* Appends the line for VIOLATION, with its hint. */
void report_add_violation(struct buffer *lines, const struct violation *violation);
/* A message_source's `take`. OWNER is a running call's result, whose new violations it appends. */
void report_take_violations(void *owner, struct buffer *lines);
