/* Finds the grants of a policy that one of its rules makes useless. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/policy/policy.h"
#include "lib/result/notices.h"

/* Adds a notice for each, with the line that removes the rule. HOME and WORKDIR are clean and link-free. */
void unused_find(struct notices *out, const struct policy *policy, const char *home, const char *workdir);
/* Adds PATTERN as it would be typed in the list of a `remove`. */
void unused_add_entry(struct buffer *out, const char *pattern, const char *home);
