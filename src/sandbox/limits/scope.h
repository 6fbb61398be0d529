/* Asks systemd for a cgroup of our own. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

struct scope_options {
    const char *bus;   /* the path of its socket; NULL leaves that to the environment */
    const char *slice; /* NULL: the manager's choice */
    uint64_t deadline_us;
    bool outlives_unit; /* stopping the unit that this process leaves is not to stop it */
};

/*
 * Asks the caller's service manager (the system's, for root) to move this process into a new, delegated
 * scope, and gives that unit's name. The move itself follows shortly after this returns. After a failure at
 * the deadline it may still come.
 */
int scope_request(char name[NAME_MAX], const struct scope_options *options, struct error *err);
