/* Loads the seccomp filters that the supervisor has compiled into the calling process. */
#pragma once

#include "sandbox/init/spec.h"

/*
 * Needs no_new_privs. *LISTENER is -1 unless the filter `listens`, and also where an ancestor has a listener,
 * as the kernel allows only one: then the fallback refuses on its own.
 */
int filter_load(const struct filter_spec *filter, int *listener, struct error *err);
