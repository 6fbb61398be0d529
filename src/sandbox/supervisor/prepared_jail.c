/* A call's cgroup and namespaces. */
#include "sandbox/supervisor/prepared_jail.h"

#include <string.h>

#include "sandbox/limits/proc_snapshot.h"
#include "sandbox/limits/shmem.h"

struct prepared_jail_settings prepared_jail_settings_of(const struct policy *policy)
{
    struct prepared_jail_settings settings = {policy->limits, policy->require & REQUIRE_CGROUP,
                                              filter_allowlist_suits(&policy->syscalls), LIMITER_FOR_CALL};
    settings.limits.wall_ms = settings.limits.output = UNLIMITED; /* The supervisor enforces these two. */
    return settings;
}

static bool is_ready(const struct prepared_jail *prepared, const struct prepared_jail_settings *settings)
{
    return prepared->limiter && jail_is_waiting(&prepared->jail) && prepared->settings.use == settings->use &&
           prepared->settings.requires_cgroup == settings->requires_cgroup &&
           prepared->settings.standard_allowlist == settings->standard_allowlist &&
           memcmp(&prepared->settings.limits, &settings->limits, sizeof settings->limits) == 0;
}

int prepared_jail_ensure(struct prepared_jail *prepared, struct prepared_jail_settings settings,
                         const struct caller *caller, const char *cgroup_dir, struct error *err)
{
    if (is_ready(prepared, &settings))
        return 0;
    prepared_jail_destroy(prepared);
    prepared->settings = settings;
    struct limiter_request limits = {.use = settings.use,
                                     .limits = &settings.limits,
                                     .cgroup_dir = cgroup_dir,
                                     .require_cgroup = settings.requires_cgroup,
                                     .host_root = caller->host_root};
    /*
     * Every call needs the host's /proc/PID. Even with audit off, the observer finds there the socket of a
     * refused connection, and who made a refused system call; and the watchdog finds which processes share
     * memory.
     */
    if (proc_snapshot_check_numbering(err) < 0 || limiter_create(&prepared->limiter, &limits, err) < 0)
        return -1;
    if (jail_spawn(&prepared->jail, caller, limiter_cgroup(prepared->limiter), settings.standard_allowlist,
                   err) == 0)
        return 0;
    limiter_explain_failure(prepared->limiter, err);
    return -1;
}

bool prepared_jail_is_heavy(const struct prepared_jail *prepared)
{
    enum {
        LIGHT_BYTES = 1 << 20
    };
    return shmem_in_scratch(prepared->jail.handles[JAIL_SCRATCH]) > LIGHT_BYTES;
}

void prepared_jail_destroy(struct prepared_jail *prepared)
{
    jail_destroy(&prepared->jail);
    limiter_destroy(prepared->limiter);
    *prepared = PREPARED_JAIL_NONE;
}
