/* Brings a call store of version 1, which holds each request whole, to the current version. */
#pragma once

#include "programs/service/archive.h"

/* Does nothing to a current one. STATE is its directory. If interrupted, it starts over next time. */
int migration_run(struct archive *store, const char *state, struct error *err);
