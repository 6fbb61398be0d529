/* Gains CAP_DAC_OVERRIDE over the caller's own files, since a tool may have given them any mode. */
#pragma once

#include "lib/base/error.h"

/* Enters a user namespace for good, which gives no access to other users' files. Needs a single thread. */
int dac_override_acquire(struct error *err);
