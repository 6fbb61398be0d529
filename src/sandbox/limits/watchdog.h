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

/* Its key in the policy. */
const char *limit_key(enum limit limit);

enum sample {
    SAMPLE_TAKEN,
    SAMPLE_SKIPPED, /* the jail has been idle since the one before */
    SAMPLE_FAILED
};

struct watchdog {
    /* The owner sets these, and zeroes the rest. */
    struct limits limits;
    const struct cgroup *cgroup; /* or NULL. Enforces `memory`, `processes` and `cpus`; counts CPU time */
    bool host_root;
    bool is_shared; /* by a session's calls: it always takes snapshots, and `states` is of the last alone */
    struct limiter_jail jail;

    /* What it has found. */
    enum limit_state states[LIMIT_COUNT];
    struct usage usage;
    enum sample last_sample;
    bool throttled; /* the tool should be stopped until the next sample */

    struct proc_snapshot snapshot;
    struct idle_check idle_check;
    struct footprint footprint;
    uint64_t written, processors, host_shmem_at_start, most_mapped_files, possible_peak;
    uint64_t sampled_us, active_us; /* the last sample, and the last that found a change */
    uint64_t activity;              /* a sum that changes when the jail does anything */
    uint64_t throttled_cpu_us;      /* the CPU time that the credit has been charged with */
    double cpu_credit_us;
};

/* Both return the microseconds until the next sample is due, or 0 if none ever is. */
uint64_t watchdog_start(struct watchdog *watchdog);
uint64_t watchdog_sample(struct watchdog *watchdog);
/* Checks the limits against the rusage of the jail's reaped processes. */
void watchdog_finish(struct watchdog *watchdog, const struct rusage *reaped);
void watchdog_free(struct watchdog *watchdog);

/* The rest is for a session. */

/* As watchdog_sample, for one call's PART, which it takes over, of a SAMPLE of the whole jail. */
uint64_t watchdog_sample_part(struct watchdog *watchdog, enum sample sample, struct proc_snapshot part);
/* Renews the snapshot and the CPU time, and checks nothing. Sets errno. */
int watchdog_refresh(struct watchdog *watchdog);
/* The jail has no process left, and holds IN_FILES bytes. */
void watchdog_sleep(struct watchdog *watchdog, uint64_t in_files);
/* A command starts. Returns the microseconds until the next sample is due. */
uint64_t watchdog_wake(struct watchdog *watchdog);
/* Adds BYTES that a process wrote after the last snapshot that had it. */
void watchdog_add_written(struct watchdog *watchdog, uint64_t bytes);
bool watchdog_scratch_is_full(const struct watchdog *watchdog);
/* The least wait after a sample that took COST_US of CPU time. */
uint64_t watchdog_rest_us(uint64_t cost_us);
