/*
 * Finds a cgroup v2 directory in which a call may make its cgroup. Each function returns its descriptor,
 * with the controllers that LIMITS needs enabled for its children, or -1.
 */
#pragma once

#include "lib/policy/policy.h"

/* The directory that the caller named. */
int subtree_open_given(const char *path, const struct limits *limits, struct error *err);
/* The subtree that was delegated to this process, if there is one. */
int subtree_open_own(const struct limits *limits, struct error *err);
/* When the operator asks: sets on our unit the xattr of Delegate=yes, which a user's systemd 252 omits. */
void subtree_mark_own_unit(void);
/* A new one from systemd. This process moves there for the rest of its life. See struct scope_options. */
int subtree_open_scope(const struct limits *limits, bool outlives_unit, struct error *err);
/* The same where a cgroup is optional: only if the move escapes no limit, and with a short timeout. */
int subtree_try_scope(const struct limits *limits, bool outlives_unit, struct error *err);
