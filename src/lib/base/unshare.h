/* Enters new namespaces, and explains why a host refuses them. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

int unshare_network_ipc_uts(struct error *err);
/* Enters a mount namespace, and stops mounts from propagating either way. */
int unshare_mounts(struct error *err);
/* ERR is a failure to make or use a namespace. Appends the likely cause and its fix, and returns -1. */
int unshare_explain(struct error *err);
/* Whether an unprivileged program needs an AppArmor profile to use a user namespace, as on Ubuntu 24.04. */
bool unshare_is_restricted_by_apparmor(void);
