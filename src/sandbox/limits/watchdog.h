/* Samples a jail for the limits that the kernel does not enforce, and schedules the next sample. */
#pragma once

#include "sandbox/limits/cgroup.h"
#include "sandbox/limits/footprint.h"
#include "sandbox/limits/idle_check.h"

enum limit {
    LIMIT_MEMORY,
    LIMIT_CPU_TIME,
    LIMIT_PROCESSES,
    LIMIT_OPEN_FILES,
    LIMIT_DISK,
    LIMIT_COUNT
};

enum limit_state {
    LIMIT_STATE_NONE,
    LIMIT_STATE_REFUSED, /* the kernel refuses more, and the tool goes on */
    LIMIT_STATE_FATAL
};

static inline bool limit_state_is_worse(enum limit_state state, enum limit_state other)
{
    return state != other && (state == LIMIT_STATE_FATAL || other == LIMIT_STATE_NONE);
}

struct watchdog {
    /* The owner sets these, and zeroes the rest. */
    struct limits limits;
    const struct cgroup *cgroup; /* or NULL. Enforces `memory`, `processes` and `cpus`; counts CPU time */
    bool host_root;
    struct limiter_jail jail;

    /* What it has found. */
    enum limit_state states[LIMIT_COUNT];
    struct usage usage;
    bool throttled; /* the tool should be stopped until the next sample */

    struct proc_snapshot snapshot;
    struct idle_check idle_check;
    struct footprint footprint;
    uint64_t written, processors, host_shmem_at_start, most_mapped_files, possible_peak;
    uint64_t sampled_us, active_us; /* the last sample, and the last that found a change */
    uint64_t activity;              /* a sum that changes when the jail does anything */
    double cpu_credit_us;
};

/* Both return the microseconds until the next sample is due, or 0 if none ever is. */
uint64_t watchdog_start(struct watchdog *watchdog);
uint64_t watchdog_sample(struct watchdog *watchdog);
/* Checks the limits against the rusage of the jail's reaped processes. */
void watchdog_finish(struct watchdog *watchdog, const struct rusage *reaped);
void watchdog_free(struct watchdog *watchdog);
