/* Brings a call store of version 1, which holds each request whole, to the current version. */
#pragma once

#include "programs/service/call_store.h"

/* Does nothing to a current one. STATE is its directory. If interrupted, it starts over next time. */
int migration_run(struct call_store *store, const char *state, struct error *err);
