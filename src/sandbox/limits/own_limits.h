/* Whether a policy's limits are worth the time that it takes to ask systemd for a cgroup. */
#pragma once

#include "lib/policy/policy.h"

/* Whether LIMITS has one that a cgroup holds or counts, and that is not the default policy's. */
bool own_limits_want_cgroup(const struct limits *limits);
