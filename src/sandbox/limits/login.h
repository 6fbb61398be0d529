/* Whether this process may move to a new systemd scope when the policy does not require a cgroup. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"

/*
 * Succeeds if the cgroup OWN, a path within the tree that is mounted at the directory ROOT, belongs to a
 * login of USER (for root, to any login), and a move to another unit of that login would escape no limit.
 * SLICE gets the login's name, as in user-1000.slice.
 */
int login_check_leaving(char slice[NAME_MAX], int root, const char *own, uid_t user, struct error *err);
