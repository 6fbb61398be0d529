/*
 * The whole request of a call that waits for a yes to run. The ledger withholds its variables and its input,
 * which whoever decides must be able to read. So they are in a file of the run's directory until then.
 */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* In each, LEDGER is the ledger's real path, and RECORD the step's `request` record. */
int pending_request_save(const char *ledger, const json_t *record, const json_t *whole, struct error *err);
/* Or NULL. */
json_t *pending_request_load(const char *ledger, const json_t *record);
void pending_request_remove(const char *ledger, const json_t *record);
