/* Asks systemd for a cgroup of our own. */
#pragma once

#include <limits.h>

#include "base/error.h"

/*
 * Asks the caller's service manager (the system's, for root) to move this process into a new, delegated
 * scope, and gives that unit's name. The move itself follows shortly after this returns.
 */
int scope_request(char name[NAME_MAX], struct error *err);
