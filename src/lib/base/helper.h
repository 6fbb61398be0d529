/* Where tooljail's other executables are. */
#pragma once

#include <limits.h>

#include "lib/base/memory.h"

/* The path of this executable. */
int helper_self(char out[PATH_MAX], struct error *err);
/* Finds the helper NAME beside this executable, or else in libexec. PATH and the environment play no part. */
int helper_find(char out[PATH_MAX], const char *name, struct error *err);
/* Adds the path that each helper has, or would have, in the directory of PROGRAM. */
void helper_list_beside(struct string_list *out, struct arena *arena, const char *program);
