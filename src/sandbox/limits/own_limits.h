/* Whether a policy's limits are worth the time that it takes to ask systemd for a cgroup. */
#pragma once

#include "lib/policy/policy.h"

/* Whether a limit that a cgroup enforces or counts differs from the default policy's. */
bool own_limits_want_cgroup(const struct limits *limits);
