/*
 * What init does for the copies of `workdir.review`, at the supervisor's request: only it can mount, and only
 * for it does the kernel refuse to unlink a name that is masked or pinned.
 */
#pragma once

#include "sandbox/init/root.h"

/* Answers one request. Fails when the supervisor has closed SERVICE. */
int review_mounts_serve(int service, const struct root *root, const struct jail_spec *spec);
