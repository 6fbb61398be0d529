/* Where tooljail's other executables are. */
#pragma once

#include <limits.h>

#include "lib/base/memory.h"

/*
 * The service starts with this as GLIBC_TUNABLES, unless its caller has some, and then removes it. malloc's
 * per-thread cache has chunks all over the heap, and each session's fork would get a copy of all those pages.
 */
#define HELPER_SERVICE_TUNABLES "glibc.malloc.tcache_count=0x0"

/* The path of this executable. */
int helper_self(char out[PATH_MAX], struct error *err);
/* Finds the helper NAME beside this executable, or else in libexec. PATH and the environment play no part. */
int helper_find(char out[PATH_MAX], const char *name, struct error *err);
/* Adds the path that each helper has, or would have, in the directory of PROGRAM. */
void helper_list_beside(struct string_list *out, struct arena *arena, const char *program);
