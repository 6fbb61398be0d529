/* Samples a jail for the limits that the kernel does not hold, and says when to sample next. */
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

/* In order of weight. */
enum verdict {
    VERDICT_NONE,
    VERDICT_REFUSED, /* the kernel refuses more, and the tool goes on */
    VERDICT_FATAL
};

struct watchdog {
    /* The owner sets these, and zeroes the rest. */
    struct limits limits;
    const struct cgroup *cgroup; /* or NULL. It holds `memory`, `processes` and `cpus`, and counts CPU time */
    bool host_root;
    struct limiter_jail jail;

    /* What it has found. */
    enum verdict verdicts[LIMIT_COUNT];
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
/* Judges what the kernel has kept of the dead jail. */
void watchdog_finish(struct watchdog *watchdog, const struct rusage *reaped);
void watchdog_free(struct watchdog *watchdog);
