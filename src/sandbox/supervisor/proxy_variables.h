/*
 * The supervisor's own proxy variables, for its gateway. They may hold a password, so they travel in a file
 * that only the gateway reads. A service's client has no part in them.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/policy/network.h"

/* Sets *OUT to a file of NAME=VALUE, each with a NUL after it; or to -1 if POLICY has no use for any. */
int proxy_variables_hold(int *out, const struct network_policy *policy, struct error *err);
