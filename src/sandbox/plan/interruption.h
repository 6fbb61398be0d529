/* What ends a call while it is still being set up: its wall time, or a signal that cancels it. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "lib/base/error.h"

struct interruption {
    uint64_t deadline_us; /* or 0 */
    sigset_t signals;     /* they count while they are blocked and pending */
};

/* Fails with ECANCELED once set-up should stop, and from then on. INTERRUPTION may be NULL. */
int interruption_check(const struct interruption *interruption, struct error *err);
