/*
 * What a call needs that does not depend on its files or its command: a cgroup, and init, waiting in its
 * namespaces. They are made while the call is planned, or before it comes; and destroyed after it has been
 * answered.
 */
#pragma once

#include "sandbox/jail/jail.h"
#include "sandbox/limits/limiter.h"

/* All of a policy that a prepared jail depends on. */
struct prepared_jail_settings {
    struct limits limits;
    bool requires_cgroup, standard_allowlist;
    enum limiter_use use;
};

struct prepared_jail {
    struct prepared_jail_settings settings;
    struct limiter *limiter; /* NULL: nothing is prepared */
    struct jail jail;
};

#define PREPARED_JAIL_NONE ((struct prepared_jail){.jail = JAIL_NONE})

struct prepared_jail_settings prepared_jail_settings_of(const struct policy *policy);
/*
 * Keeps PREPARED if it is waiting with these SETTINGS, and otherwise makes a new one. It serves one call. The
 * process must have one thread, and no other child.
 */
int prepared_jail_ensure(struct prepared_jail *prepared, struct prepared_jail_settings settings,
                         const struct caller *caller, const char *cgroup_dir, struct error *err);
/* Whether after its call it still holds much memory, which the next call's watchdog would count as the
 * host's. */
bool prepared_jail_is_heavy(const struct prepared_jail *prepared);
/* Waits until init is gone. */
void prepared_jail_destroy(struct prepared_jail *prepared);
