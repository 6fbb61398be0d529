/*
 * What a call needs that does not depend on its files or its command: a cgroup, and init, waiting in its
 * namespaces. They are made while the call is planned, or before it comes; and destroyed after it has been
 * answered.
 */
#pragma once

#include "sandbox/jail/jail.h"
#include "sandbox/limits/limiter.h"

/* All of a policy that a prepared jail depends on. */
struct site_terms {
    struct limits limits;
    bool requires_cgroup, standard_allowlist;
};

struct site {
    struct site_terms settings;
    struct limiter *limiter; /* NULL: nothing is prepared */
    struct jail jail;
};

#define SITE_NONE ((struct site){.jail = JAIL_NONE})

struct site_terms site_terms_of(const struct policy *policy);
/*
 * Keeps PREPARED if it is waiting with these SETTINGS, and otherwise makes a new one. It serves one call. The
 * process must have one thread, and no other child.
 */
int site_prepare(struct site *site, struct site_terms settings, const struct caller *caller,
                 const char *cgroup_dir, struct error *err);
/* Whether after its call it still holds much memory, which the next call's watchdog would count as the
 * host's. */
bool site_is_heavy(const struct site *site);
/* Waits until init is gone. */
void site_destroy(struct site *site);
