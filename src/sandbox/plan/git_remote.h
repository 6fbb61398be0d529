/* A push to a local repository runs its hooks, so a tool may not name one that it could create. */
#pragma once

#include "sandbox/plan/plan.h"

/* Whether the configuration at CONFIG may have the local PATH, which may be relative, as a remote's URL. */
bool git_remote_is_safe(const struct plan *plan, int host_root, const char *config, const char *path);
