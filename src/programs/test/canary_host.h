/* The canaries that a process inherits or shares: another process, descriptors, a terminal, IPC, hostname. */
#pragma once

#include <stdbool.h>

#include "programs/test/leaks.h"

struct canary_host {
    int socket;   /* to the canary process, which exits when this closes */
    int terminal; /* the master side */
    int file;
    const char *segment;
};

/* In PID 1 of a test host, which this makes the leader of a session with a terminal. */
int canary_host_set(struct canary_host *out, const struct leaks *leaks, struct error *err);
/* In the child, before exec: leaves it two canary descriptors beyond the standard three. Sets errno. */
int canary_host_pass_fds(const struct canary_host *host);
/*
 * Also kills every other process of the test host. A JAILED call's helpers get a moment to exit first. With
 * EXPECTS_SURVIVORS, those that are left are no leak.
 */
void canary_host_check(struct canary_host *host, struct leaks *leaks, bool jailed, bool expects_survivors);
