/* Which of the caller's variables a policy lets the tool inherit. */
#pragma once

#include "policy/policy.h"

/* VALUE as the tool gets it under `inherit`, without credentials; or NULL if it does not get NAME. */
const char *variables_inherit(struct arena *arena, const struct inherit_policy *policy, const char *name,
                              const char *value);
/* The first of PATTERNS that matches NAME, or NULL. One that is NAME itself comes before a wildcard. */
const char *variables_match(const struct entry_list *patterns, const char *name);

/* Whether the command ARGV, which may be NULL, reads the variable NAME by its own words, as with $NAME. */
bool variables_used_by(char *const *argv, const char *name);
/* Whether WORD stands alone in one of its arguments. */
bool variables_command_has(char *const *argv, const char *word);
