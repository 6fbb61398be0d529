/* Brings a call store of version 1, which holds each request whole, to the current version. */
#pragma once

#include "programs/service/archive.h"

/* Does nothing to a current one. STATE is its directory. One that is cut off starts over at the next call. */
int migration_run(struct archive *archive, const char *state, struct error *err);
