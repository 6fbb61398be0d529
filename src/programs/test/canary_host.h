/* The canaries that a process inherits or shares: a neighbour, descriptors, a terminal, IPC, the host's name.
 */
#pragma once

#include <stdbool.h>

#include "programs/test/leaks.h"

struct canary_host {
    int line;     /* to the canary process, which exits when this closes */
    int terminal; /* the master side */
    int file;
    const char *segment;
};

/* In PID 1 of a room, which this makes the leader of a session with a terminal. */
int canary_host_set(struct canary_host *out, const struct leaks *leaks, struct error *err);
/* In the child that is about to become the call: leaves it two descriptors beyond the standard three. Sets
 * errno. */
int canary_host_bequeath(const struct canary_host *host);
/* Also ends every other process of the room. A JAILED call's helpers get a moment to end by themselves. */
void canary_host_check(struct canary_host *host, struct leaks *leaks, bool jailed);
