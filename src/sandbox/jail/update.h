/* Requests that bring the jail of a session up to date. Each waits for init's reply. */
#pragma once

#include "sandbox/jail/jail.h"

/* After a failure init has ended, and every process with it. */
int jail_update(const struct jail *jail, const struct jail_update *update, struct error *err);
/* A writable mount of the MOUNT_SKELETON, without the mounts beneath it. Sets errno. */
int jail_open_skeleton(const struct jail *jail, const struct mount *mount);
