/* Tells a person what a result from the service holds, in the words that `run` uses. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* QUIET leaves the violations out. */
void call_report(const json_t *document, bool quiet);
