/* Tells a person what a result from the service holds, in the words that `run` uses. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/result/violations.h"

/* QUIET leaves the violations and notices out. SHOWN and LINE_START are as in a struct result. */
void call_report(const json_t *document, bool quiet, size_t shown, const char *line_start);
/* ENTRY is a violation, or its event, and keeps owning the texts. */
struct violation call_report_read_violation(const json_t *entry);
