/* A run as one HTML page, which runs no script and fetches nothing. */
#pragma once

#include "programs/flow/ledger_run.h"

/* Appends the page of RUN, with its descendants. */
int page_add(struct buffer *out, const struct ledger_run *run, struct ledger *ledger, struct error *err);
