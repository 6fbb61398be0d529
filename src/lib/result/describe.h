/* The parts of a result in words. The strings live in ARENA, and hold a jail's raw bytes: escape them. */
#pragma once

#include "lib/result/result.h"

/* How the call ended, in a sentence, with its error. */
const char *describe_outcome(struct arena *arena, const struct result *result);
/* As in "exit 1", "signal 9", "limit: memory" and "canceled". */
const char *describe_outcome_briefly(struct arena *arena, const struct result *result);
/* Why the command did not run, or why tooljail failed, with the fix; or "". */
const char *describe_failure(struct arena *arena, const struct result *result);
/* What was refused, as in "read" or "syscall". */
const char *describe_action(const struct violation *violation);
/* As in "refused read /x by /bin/cat, 2 times: HINT" and "reached the limit on memory: HINT". */
const char *describe_violation(struct arena *arena, const struct violation *violation);
/* As in "filesystem read /x". */
const char *describe_violation_briefly(struct arena *arena, const struct violation *violation);
/* What became of the changes that are not in the workdir; or "". */
const char *describe_changes(struct arena *arena, const struct result *result);
