/* Notices for what the violation log leaves out: quieted refusals, and files that were only tested for. */
#pragma once

#include "lib/result/result.h"
#include "sandbox/monitor/classify.h"

/* A program has listed a directory of the jail's own. From any thread. */
void explain_listing(struct notices *notices, const struct plan *plan, const struct finding *finding);
/* Once the outcome is known. */
void explain_result(struct result *result, const struct plan *plan, char *const *argv);
/* For a FINDING_FILTERED_COPY: a notice if the program makes copies, which lack the credential too. */
void explain_copying(struct notices *notices, const struct plan *plan, const struct finding *finding);
