/* Landlock repeats the mounts' grants as a second wall. It sets no network right: the namespace does that. */
#pragma once

#include "sandbox/init/spec.h"

/* A ruleset for the mounts of SPEC, which are in place beneath ROOT. */
int landlock_build(int *ruleset, const struct jail_spec *spec, int root, struct error *err);
int landlock_enforce(int ruleset, struct error *err);
