/* A call's cgroup and namespaces. */
#include "sandbox/supervisor/site.h"

#include <string.h>

#include "sandbox/limits/proc_snapshot.h"
#include "sandbox/limits/shmem.h"

struct site_terms site_terms_of(const struct policy *policy)
{
    struct site_terms settings = {policy->limits, policy->require & REQUIRE_CGROUP,
                                  filter_allowlist_suits(&policy->syscalls)};
    settings.limits.wall_ms = settings.limits.output = UNLIMITED; /* The supervisor enforces these two. */
    return settings;
}

static bool is_ready(const struct site *site, const struct site_terms *settings)
{
    return site->limiter && jail_is_waiting(&site->jail) &&
           site->settings.requires_cgroup == settings->requires_cgroup &&
           site->settings.standard_allowlist == settings->standard_allowlist &&
           memcmp(&site->settings.limits, &settings->limits, sizeof settings->limits) == 0;
}

int site_prepare(struct site *site, struct site_terms settings, const struct caller *caller,
                 const char *cgroup_dir, struct error *err)
{
    if (is_ready(site, &settings))
        return 0;
    site_destroy(site);
    site->settings = settings;
    struct limiter_request limits = {.limits = &settings.limits,
                                     .cgroup_dir = cgroup_dir,
                                     .require_cgroup = settings.requires_cgroup,
                                     .host_root = caller->host_root};
    /*
     * Every call needs the host's /proc/PID. Even with audit off, the observer finds there the socket of a
     * refused connection, and who made a refused system call; and the watchdog finds which processes share
     * memory.
     */
    if (proc_snapshot_check_numbering(err) < 0 || limiter_create(&site->limiter, &limits, err) < 0)
        return -1;
    if (jail_spawn(&site->jail, caller, limiter_cgroup(site->limiter), settings.standard_allowlist, err) == 0)
        return 0;
    limiter_explain_failure(site->limiter, err);
    return -1;
}

bool site_is_heavy(const struct site *site)
{
    enum {
        LIGHT_BYTES = 1 << 20
    };
    return shmem_in_scratch(site->jail.handles[JAIL_SCRATCH]) > LIGHT_BYTES;
}

void site_destroy(struct site *site)
{
    jail_destroy(&site->jail);
    limiter_destroy(site->limiter);
    *site = SITE_NONE;
}
