/*
 * Samples a jail for the limits that the kernel does not enforce. The next sample is due when a tool at full
 * speed could first reach a limit, so samples are rare far from a limit and frequent near one.
 */
#include "sandbox/limits/watchdog.h"

#include <fcntl.h>
#include <string.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "sandbox/limits/counters.h"
#include "sandbox/limits/shmem.h"

enum {
    /* The assumed full speed. */
    BYTES_PER_US = 4096,
    US_PER_TASK = 50,

    SHORTEST_US = 2 * 1000,
    LONGEST_US = 1000 * 1000,
    STEADY_US = 100 * 1000,  /* for the unpredictable: a full descriptor table, an unreaped process */
    THROTTLE_US = 50 * 1000, /* also the burst that `cpus` allows */
    IDLE_DIVISOR = 20, /* a jail that has been idle for 20 ms may wait 1 ms, and so on up to STEADY_US */
    REST_FACTOR = 4,   /* sampling takes a fifth of a processor at most */
};

const char *limit_key(enum limit limit)
{
    static const char *const keys[LIMIT_COUNT] = {
        [LIMIT_MEMORY] = "memory",         [LIMIT_CPU_TIME] = "cpu_time", [LIMIT_PROCESSES] = "processes",
        [LIMIT_OPEN_FILES] = "open_files", [LIMIT_DISK] = "disk",
    };
    return keys[limit];
}

static void update_state(struct watchdog *watchdog, enum limit limit, bool reached, enum limit_state state)
{
    if (reached && limit_state_is_worse(state, watchdog->states[limit]))
        watchdog->states[limit] = state;
}

static bool needs_snapshot(const struct watchdog *watchdog)
{
    return !watchdog->cgroup || watchdog->is_shared || watchdog->limits.open_files != UNLIMITED ||
           watchdog->limits.disk != UNLIMITED;
}

static bool throttles(const struct watchdog *watchdog)
{
    return !watchdog->cgroup && watchdog->limits.millicpus < watchdog->processors * 1000;
}

static void check_totals(struct watchdog *watchdog)
{
    update_state(watchdog, LIMIT_CPU_TIME, watchdog->usage.cpu_us / 1000 >= watchdog->limits.cpu_ms,
                 LIMIT_STATE_FATAL);
    update_state(watchdog, LIMIT_DISK, watchdog->written > watchdog->limits.disk, LIMIT_STATE_FATAL);
}

bool watchdog_scratch_is_full(const struct watchdog *watchdog)
{
    struct statfs info;
    return watchdog->limits.disk != UNLIMITED && fstatfs(watchdog->jail.scratch, &info) == 0 &&
           (info.f_bavail == 0 || (info.f_files && !info.f_ffree));
}

static void check_scratch(struct watchdog *watchdog)
{
    update_state(watchdog, LIMIT_DISK, watchdog_scratch_is_full(watchdog), LIMIT_STATE_REFUSED);
}

static void check_open_files(struct watchdog *watchdog)
{
    const struct proc_snapshot *snapshot = &watchdog->snapshot;
    for (size_t i = 0; i < snapshot->processes.count && !watchdog->states[LIMIT_OPEN_FILES]; i++)
        update_state(watchdog, LIMIT_OPEN_FILES,
                     proc_snapshot_holds_files(watchdog->jail.proc, &snapshot->processes.items[i],
                                               watchdog->limits.open_files),
                     LIMIT_STATE_REFUSED);
}

/* A fork that RLIMIT_NPROC refuses leaves no trace, so assume one at the limit, unless there is one task. */
static void check_processes(struct watchdog *watchdog)
{
    uint64_t tasks = watchdog->snapshot.tasks, limit = watchdog->limits.processes;
    if (watchdog->host_root)
        update_state(watchdog, LIMIT_PROCESSES, tasks > limit, LIMIT_STATE_FATAL);
    else
        update_state(watchdog, LIMIT_PROCESSES, tasks >= limit && tasks > 1, LIMIT_STATE_REFUSED);
}

/* Between two samples, the jail's own pages can have grown by one for each fault. */
static void note_faults(struct watchdog *watchdog, uint64_t new_faults)
{
    uint64_t possible = watchdog->footprint.bytes + new_faults * (uint64_t)getpagesize();
    watchdog->possible_peak = larger(watchdog->possible_peak, possible);
}

static void check_memory(struct watchdog *watchdog, uint64_t new_faults)
{
    const struct proc_snapshot *snapshot = &watchdog->snapshot;
    note_faults(watchdog, new_faults);
    for (size_t i = 0; i < snapshot->processes.count; i++)
        watchdog->most_mapped_files =
            larger(watchdog->most_mapped_files, snapshot->processes.items[i].mapped_files);
    watchdog->footprint = footprint_measure(&watchdog->jail, &watchdog->snapshot, watchdog->limits.memory,
                                            watchdog->host_shmem_at_start);
    watchdog->usage.peak_memory_bytes = larger(watchdog->usage.peak_memory_bytes, watchdog->footprint.bytes);
    update_state(watchdog, LIMIT_MEMORY, watchdog->footprint.bytes > watchdog->limits.memory,
                 LIMIT_STATE_FATAL);
}

/* Without a snapshot nothing is enforced, so each limit that depends on one counts as exceeded. */
static void fail_closed(struct watchdog *watchdog)
{
    const struct limits *limits = &watchdog->limits;
    update_state(watchdog, LIMIT_DISK, limits->disk != UNLIMITED, LIMIT_STATE_FATAL);
    if (watchdog->cgroup)
        return;
    update_state(watchdog, LIMIT_MEMORY, limits->memory != UNLIMITED, LIMIT_STATE_FATAL);
    update_state(watchdog, LIMIT_CPU_TIME, limits->cpu_ms != UNLIMITED, LIMIT_STATE_FATAL);
    update_state(watchdog, LIMIT_PROCESSES, limits->processes != UNLIMITED && watchdog->host_root,
                 LIMIT_STATE_FATAL);
}

/* A token bucket: time earns credit at the rate of `cpus`, and the tool is stopped while it is in debt. */
static void throttle(struct watchdog *watchdog, uint64_t elapsed_us, uint64_t spent_us)
{
    double rate = (double)watchdog->limits.millicpus / 1000;
    double credit = watchdog->cpu_credit_us + (double)elapsed_us * rate - (double)spent_us;
    watchdog->cpu_credit_us = credit < THROTTLE_US * rate ? credit : THROTTLE_US * rate;
    watchdog->throttled = credit < 0;
}

static uint64_t time_to_nearest_limit(const struct watchdog *watchdog)
{
    const struct limits *limits = &watchdog->limits;
    uint64_t wait = LONGEST_US;
    if (limits->cpu_ms != UNLIMITED) {
        uint64_t left_ms = smaller(excess(limits->cpu_ms, watchdog->usage.cpu_us / 1000), UINT32_MAX);
        wait = smaller(watchdog->cgroup ? wait : STEADY_US, left_ms * 1000 / watchdog->processors);
    }
    if (limits->open_files != UNLIMITED || limits->disk != UNLIMITED)
        wait = smaller(smaller(wait, STEADY_US), excess(limits->disk, watchdog->written) / BYTES_PER_US);
    if (watchdog->cgroup)
        return wait;
    wait = smaller(wait, excess(limits->memory, watchdog->footprint.at_most) / BYTES_PER_US);
    uint64_t to_fill = smaller(excess(limits->processes, watchdog->snapshot.tasks), UINT32_MAX) * US_PER_TASK;
    wait = smaller(wait, watchdog->host_root ? to_fill : larger(to_fill, STEADY_US));
    return throttles(watchdog) ? smaller(wait, THROTTLE_US) : wait;
}

uint64_t watchdog_rest_us(uint64_t cost_us)
{
    return smaller(larger(cost_us * REST_FACTOR, SHORTEST_US), LONGEST_US);
}

static uint64_t next_interval(const struct watchdog *watchdog, uint64_t cost_us)
{
    if (!needs_snapshot(watchdog) && watchdog->limits.cpu_ms == UNLIMITED)
        return 0;
    uint64_t wait = time_to_nearest_limit(watchdog);
    wait = larger(wait, smaller((watchdog->sampled_us - watchdog->active_us) / IDLE_DIVISOR, STEADY_US));
    return larger(wait, watchdog_rest_us(cost_us));
}

uint64_t watchdog_start(struct watchdog *watchdog)
{
    bool limits_cpu = watchdog->limits.cpu_ms != UNLIMITED || watchdog->limits.millicpus != UNLIMITED;
    /* All that are online, since a tool can widen its own affinity. Asking reads a file. */
    watchdog->processors = limits_cpu ? (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) : 1;
    watchdog->host_shmem_at_start = shmem_on_host();
    watchdog->sampled_us = watchdog->active_us = clock_now_us();
    return next_interval(watchdog, 0);
}

int watchdog_refresh(struct watchdog *watchdog)
{
    struct proc_snapshot *snapshot = &watchdog->snapshot;
    int status = 0;
    if (needs_snapshot(watchdog))
        status = proc_snapshot_take(snapshot, watchdog->jail.proc, watchdog->limits.disk != UNLIMITED);
    watchdog->usage.cpu_us = watchdog->cgroup ? cgroup_cpu_us(watchdog->cgroup) : snapshot->cpu_us;
    watchdog->written = snapshot->written;
    return status;
}

static void check_all(struct watchdog *watchdog, uint64_t new_faults)
{
    if (watchdog->last_sample == SAMPLE_FAILED)
        fail_closed(watchdog);
    check_totals(watchdog);
    check_scratch(watchdog);
    check_open_files(watchdog);
    if (!watchdog->cgroup) {
        check_processes(watchdog);
        check_memory(watchdog, new_faults);
    }
}

/* Returns its cost in CPU time. On a busy host, wall time would overstate it and delay the next sample. */
static uint64_t measure_and_check(struct watchdog *watchdog)
{
    uint64_t began = clock_thread_cpu_us(), faults_before = watchdog->snapshot.faults;
    idle_check_end(&watchdog->idle_check);
    if (needs_snapshot(watchdog) && watchdog->sampled_us - watchdog->active_us >= STEADY_US)
        idle_check_begin(&watchdog->idle_check, watchdog->jail.proc);
    watchdog->last_sample = watchdog_refresh(watchdog) < 0 ? SAMPLE_FAILED : SAMPLE_TAKEN;
    if (watchdog->last_sample == SAMPLE_FAILED)
        idle_check_end(&watchdog->idle_check);
    if (watchdog->is_shared)
        memset(watchdog->states, 0, sizeof watchdog->states);
    check_all(watchdog, watchdog->snapshot.faults - faults_before);
    return clock_thread_cpu_us() - began;
}

/* Ends a sample that began at NOW. Returns the microseconds until the next. */
static uint64_t conclude(struct watchdog *watchdog, uint64_t now, uint64_t cost_us)
{
    const struct proc_snapshot *snapshot = &watchdog->snapshot;
    if (throttles(watchdog))
        throttle(watchdog, now - watchdog->sampled_us,
                 excess(watchdog->usage.cpu_us, watchdog->throttled_cpu_us));
    watchdog->throttled_cpu_us = watchdog->usage.cpu_us;

    uint64_t activity =
        watchdog->usage.cpu_us + snapshot->faults + snapshot->written + watchdog->footprint.bytes;
    if (activity != watchdog->activity || watchdog->throttled)
        watchdog->active_us = now;
    watchdog->activity = activity;
    watchdog->sampled_us = now;
    return next_interval(watchdog, cost_us);
}

uint64_t watchdog_sample(struct watchdog *watchdog)
{
    uint64_t now = clock_now_us(), cost_us = 0;
    if (idle_check_is_idle(&watchdog->idle_check, &watchdog->snapshot))
        watchdog->last_sample = SAMPLE_SKIPPED;
    else
        cost_us = measure_and_check(watchdog);
    return conclude(watchdog, now, cost_us);
}

uint64_t watchdog_sample_part(struct watchdog *watchdog, enum sample sample, struct proc_snapshot part)
{
    uint64_t new_faults = excess(part.faults, watchdog->snapshot.faults);
    proc_snapshot_free(&watchdog->snapshot);
    watchdog->snapshot = part;
    watchdog->usage.cpu_us = larger(watchdog->usage.cpu_us, part.cpu_us);
    watchdog->last_sample = sample;
    if (sample != SAMPLE_SKIPPED)
        check_all(watchdog, new_faults);
    return conclude(watchdog, clock_now_us(), 0);
}

void watchdog_sleep(struct watchdog *watchdog, uint64_t in_files)
{
    idle_check_end(&watchdog->idle_check);
    proc_snapshot_clear(&watchdog->snapshot);
    watchdog->footprint = (struct footprint){in_files, in_files};
}

/* The idle check knows only the processes that there were. */
uint64_t watchdog_wake(struct watchdog *watchdog)
{
    idle_check_end(&watchdog->idle_check);
    watchdog->active_us = watchdog->sampled_us;
    return next_interval(watchdog, 0);
}

void watchdog_add_written(struct watchdog *watchdog, uint64_t bytes)
{
    watchdog->snapshot.written_by_orphans += bytes;
    watchdog->written = larger(watchdog->written, proc_snapshot_written(&watchdog->snapshot));
}

/* The tool began as a fork of init, and keeps that peak size across its exec. Ours stands in for it. */
static uint64_t inherited_peak(void)
{
    AUTO_BUFFER struct buffer status = {0};
    counters_read(&status, AT_FDCWD, "/proc/self/status");
    return counters_get(buffer_text(&status), "VmHWM:") * 1024;
}

/*
 * ru_maxrss is the largest resident size that a process reached, but includes mapped files, which do not
 * count. So it is capped by what page faults can account for: a fault on a file maps many pages, and one on
 * anonymous memory maps one.
 */
static void check_peak(struct watchdog *watchdog, const struct rusage *reaped)
{
    uint64_t resident = excess((uint64_t)reaped->ru_maxrss * 1024, watchdog->most_mapped_files);
    note_faults(watchdog, excess((uint64_t)reaped->ru_minflt, watchdog->snapshot.faults));
    uint64_t peak = smaller(resident, watchdog->possible_peak);
    watchdog->usage.peak_memory_bytes = larger(watchdog->usage.peak_memory_bytes, peak);
    update_state(watchdog, LIMIT_MEMORY, peak > watchdog->limits.memory && peak > inherited_peak(),
                 LIMIT_STATE_FATAL);
}

void watchdog_finish(struct watchdog *watchdog, const struct rusage *reaped)
{
    uint64_t reaped_us = counters_cpu_us(reaped);
    watchdog->usage.cpu_us =
        watchdog->cgroup ? cgroup_cpu_us(watchdog->cgroup) : larger(watchdog->usage.cpu_us, reaped_us);
    watchdog->written = larger(watchdog->written, (uint64_t)reaped->ru_oublock * 512);
    watchdog->throttled = false;
    check_totals(watchdog);
    check_scratch(watchdog);
    if (!watchdog->cgroup)
        check_peak(watchdog, reaped);
}

void watchdog_free(struct watchdog *watchdog)
{
    idle_check_end(&watchdog->idle_check);
    proc_snapshot_free(&watchdog->snapshot);
}
