/* A process that stays in the systemd unit which this one is about to leave. */
#pragma once

#include "lib/base/error.h"

/* It is no child of this process, holds none of its descriptors, and ends when this process does. */
int anchor_start(struct error *err);
