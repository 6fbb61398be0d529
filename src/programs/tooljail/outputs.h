/* Opens the files that --log and --result name, refusing links and special files that a jail made. */
#pragma once

#include "sandbox/plan/host.h"

/* PATH is absolute. FLAGS is O_APPEND or O_TRUNC. Returns the descriptor. */
int outputs_open(const struct host *host, const char *path, int flags, struct error *err);
/* Adds the fix to the kernel's refusal to open such a file. */
void outputs_advise(struct error *err);
/* A copy of RESULT for a log, whose streams have only their sizes. */
json_t *outputs_without_text(const json_t *result);
