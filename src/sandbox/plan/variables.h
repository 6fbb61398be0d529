/* Which of the caller's variables a policy lets the tool inherit. */
#pragma once

#include "lib/policy/policy.h"

/* VALUE as the tool gets it under `inherit`, without credentials; or NULL if it does not get NAME. */
const char *variables_inherit(struct arena *arena, const struct inherit_policy *policy, const char *name,
                              const char *value);
/* The first of PATTERNS that matches NAME, or NULL. One that is NAME itself comes before a wildcard. */
const char *variables_match(const struct entry_list *patterns, const char *name);
