/* Where tooljail's other executables are. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* The path of this executable. */
int helper_self(char out[PATH_MAX], struct error *err);
/* Finds the helper NAME beside this executable, or else in libexec. PATH and the environment play no part. */
int helper_find(char out[PATH_MAX], const char *name, struct error *err);
