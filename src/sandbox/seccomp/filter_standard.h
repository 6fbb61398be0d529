/* The filters for a policy with no `syscalls` section, which the build compiles with filter_generate.c. */
#pragma once

#include <linux/filter.h>

#include "sandbox/seccomp/syscalls.h"

extern const struct sock_fprog filter_standard_allowlist;
/* The indices are `watches_directories`, `host_root` and the level. */
extern const struct sock_fprog filter_standard_rules[2][2][WATCH_LEVELS];
