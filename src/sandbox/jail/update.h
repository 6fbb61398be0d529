/* Requests that bring the jail of a session up to date. Each waits for init's reply. */
#pragma once

#include "sandbox/jail/jail.h"

/* After a failure init has ended, and every process with it. */
int jail_update(const struct jail *jail, const struct jail_update *update, struct error *err);
/* Has the overlays of PLAN, if it has any, show what the host has changed beneath them. */
int jail_refresh_begin(const struct jail *jail, const struct plan *plan, int *reply, struct error *err);
/* Waits until init has done that. REPLY is -1 if there was nothing to do. */
int jail_refresh_await(int reply, struct error *err);
/* A writable mount of the MOUNT_SKELETON, without the mounts beneath it. Sets errno. */
int jail_open_skeleton(const struct jail *jail, const struct mount *mount);
/* Returns once init has served every request so far, or is gone. For any jail, and from any thread. */
void jail_await_requests(const struct jail *jail);
