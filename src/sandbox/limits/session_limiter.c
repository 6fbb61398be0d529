/*
 * One watchdog samples the whole session. Each call has another, which judges its part of that sample. What
 * the session as a whole has reached is then charged to one call or several.
 */
#include "sandbox/limits/session_limiter.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

#include "lib/base/clock.h"
#include "sandbox/limits/counters.h"
#include "sandbox/limits/shmem.h"

enum {
    SETTLE_US = 1000 * 1000,
    RECHECK_US = 2 * 1000,
    LEAST_ROOM_BYTES = 4 << 20, /* for a command to start in */
};

#define EACH_CALL(call, limiter)                                                                             \
    for (struct limited_call * (call) = (struct limited_call *)(limiter)->accounts.first; (call);            \
         (call) = (struct limited_call *)(call)->account.next)

_Static_assert(offsetof(struct limited_call, account) == 0, "the list of accounts is that of the calls");

static void report(struct session_limiter *limiter, struct limited_call *call, enum limit limit,
                   enum limit_state state)
{
    if (!limit_state_is_worse(state, call->reported[limit]))
        return;
    call->reported[limit] = state;
    call->is_ended |= state == LIMIT_STATE_FATAL;
    limiter->hooks.reached(call->owner, limit_key(limit), state == LIMIT_STATE_FATAL);
}

static void report_own(struct session_limiter *limiter, struct limited_call *call)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        report(limiter, call, limit, call->watchdog.states[limit]);
}

static void exhaust(struct session_limiter *limiter, enum limit limit)
{
    if (limiter->is_exhausted)
        return;
    limiter->is_exhausted = true;
    limiter->memory_events.fd = limiter->pids_events.fd = -1;
    limiter->hooks.exhausted(limiter->hooks.owner, limit_key(limit));
}

static void sample_within(struct session_limiter *limiter, uint64_t wait_us)
{
    uint64_t due = larger(clock_now_us() + wait_us, limiter->rested_us);
    if (limiter->accounts.first && (!limiter->timer.deadline_us || due < limiter->timer.deadline_us))
        limiter->timer.deadline_us = due;
}

/* The kernel does not say whom it refused. These are ever weaker signs that it was this call. */
enum refusal_sign {
    SIGN_GROWN,
    SIGN_ACTIVE,
    SIGN_RUNNING,
    SIGN_ALIVE
};

static bool shows(const struct limited_call *call, enum refusal_sign sign)
{
    switch (sign) {
    case SIGN_GROWN:
        return call->has_grown;
    case SIGN_ACTIVE:
        return call->is_active;
    case SIGN_RUNNING:
        return !call->account.has_exited;
    case SIGN_ALIVE:
        break;
    }
    return true;
}

/* Tells the calls that show the best sign from BEST to WORST. The others are told only if they fail. */
static void report_refusal(struct session_limiter *limiter, enum limit limit, enum refusal_sign best,
                           enum refusal_sign worst)
{
    bool has_told = false;
    for (enum refusal_sign sign = best; sign <= worst && !has_told; sign++) {
        EACH_CALL (call, limiter) {
            call->has_met[limit] = true;
            if (shows(call, sign)) {
                report(limiter, call, limit, LIMIT_STATE_REFUSED);
                has_told = true;
            }
        }
    }
}

static uint64_t count_refused_forks(const struct session_limiter *limiter)
{
    return limiter->watchdog->cgroup ? cgroup_refused_forks(limiter->watchdog->cgroup) : 0;
}

/* UNSEEN is 1 if a command has just been reaped, and so is missing from the snapshot. */
static void check_forks(struct session_limiter *limiter, uint64_t unseen)
{
    const struct watchdog *whole = limiter->watchdog;
    uint64_t refused = count_refused_forks(limiter), tasks = whole->snapshot.tasks + unseen;
    if (refused != limiter->refused_forks)
        report_refusal(limiter, LIMIT_PROCESSES, SIGN_GROWN, SIGN_ALIVE);
    else if (!whole->cgroup && !whole->host_root && tasks >= whole->limits.processes && tasks > 1)
        report_refusal(limiter, LIMIT_PROCESSES, SIGN_GROWN, SIGN_GROWN);
    limiter->refused_forks = refused;
}

static void check_scratch(struct session_limiter *limiter)
{
    bool is_full = watchdog_scratch_is_full(limiter->watchdog);
    if (is_full && !limiter->was_scratch_full)
        report_refusal(limiter, LIMIT_DISK, SIGN_ACTIVE, SIGN_ALIVE);
    EACH_CALL (call, limiter)
        call->has_met[LIMIT_DISK] |= is_full;
    limiter->was_scratch_full = is_full;
}

static uint64_t bytes_in_files(const struct session_limiter *limiter)
{
    const struct limiter_jail *jail = &limiter->watchdog->jail;
    return shmem_in_scratch(jail->scratch) + shmem_in_segments(jail->sysv_shm);
}

/* A call's listener can hang up before the kernel has freed its memory. */
static bool is_settling(const struct session_limiter *limiter)
{
    if (clock_now_us() >= limiter->settled_us)
        return false;
    bool is_dying = false;
    EACH_CALL (call, limiter)
        is_dying |= call->is_ended;
    for (size_t i = 0; i < limiter->accounts.count; i++) {
        const struct process *process = &limiter->accounts.members[i].process;
        is_dying |= process->is_exiting && (process->state != 'Z' || process->threads > 1);
    }
    return is_dying;
}

static struct limited_call *find_largest(const struct session_limiter *limiter, enum limit limit)
{
    struct limited_call *largest = NULL;
    uint64_t most = 0;
    EACH_CALL (call, limiter) {
        const struct proc_snapshot *part = &call->watchdog.snapshot;
        uint64_t held = part->tasks;
        if (limit == LIMIT_MEMORY)
            held = footprint_of_processes(limiter->watchdog->jail.proc, part);
        if (!call->is_ended && held > most) {
            largest = call;
            most = held;
        }
    }
    return largest;
}

/* Files outlast every call, so ending one cannot help if they leave no room for the next. */
static bool files_fill_memory(const struct session_limiter *limiter)
{
    uint64_t limit = limiter->watchdog->limits.memory;
    return bytes_in_files(limiter) > limit - smaller(limit / 4, LEAST_ROOM_BYTES);
}

/* The session is past LIMIT. */
static void end_largest(struct session_limiter *limiter, enum limit limit)
{
    sample_within(limiter, RECHECK_US);
    if (is_settling(limiter))
        return;
    struct limited_call *largest = NULL;
    if (limit != LIMIT_MEMORY || !files_fill_memory(limiter))
        largest = find_largest(limiter, limit);
    if (!largest) {
        exhaust(limiter, limit);
        return;
    }
    limiter->settled_us = clock_now_us() + SETTLE_US;
    report(limiter, largest, limit, LIMIT_STATE_FATAL);
}

static bool is_past_memory(const struct watchdog *whole)
{
    if (whole->cgroup)
        return cgroup_holds_more_than(whole->cgroup, whole->limits.memory);
    return whole->states[LIMIT_MEMORY] == LIMIT_STATE_FATAL;
}

static void check_session(struct session_limiter *limiter)
{
    const struct watchdog *whole = limiter->watchdog;
    /* What has been written stays written. */
    if (whole->states[LIMIT_DISK] == LIMIT_STATE_FATAL)
        exhaust(limiter, LIMIT_DISK);
    else if (is_past_memory(whole))
        end_largest(limiter, LIMIT_MEMORY);
    else if (whole->states[LIMIT_PROCESSES] == LIMIT_STATE_FATAL)
        end_largest(limiter, LIMIT_PROCESSES);
}

/* Stops it again at every sample: a tool can have a timer send it SIGCONT. */
static void throttle(const struct session_limiter *limiter, struct limited_call *call)
{
    bool is_throttled = limiter->watchdog->throttled || call->watchdog.throttled;
    if (is_throttled || (call->is_throttled && !call->is_paused))
        accounts_signal_known(&limiter->accounts, &call->account, limiter->watchdog->jail.proc,
                              is_throttled ? SIGSTOP : SIGCONT);
    call->is_throttled = is_throttled;
}

static uint64_t sample_call(struct session_limiter *limiter, struct limited_call *call)
{
    struct watchdog *own = &call->watchdog;
    uint64_t tasks_before = own->snapshot.tasks;
    uint64_t wait_us = watchdog_sample_part(own, limiter->watchdog->last_sample,
                                            accounts_select(&limiter->accounts, &call->account));
    call->has_grown = own->snapshot.tasks > larger(tasks_before, 1);
    call->is_active = own->active_us == own->sampled_us;
    if (own->states[LIMIT_MEMORY] == LIMIT_STATE_FATAL && !call->is_ended)
        limiter->settled_us = clock_now_us() + SETTLE_US;
    report_own(limiter, call);
    throttle(limiter, call);
    return wait_us;
}

static void take_sample(struct session_limiter *limiter)
{
    struct watchdog *whole = limiter->watchdog;
    uint64_t began_us = clock_thread_cpu_us(), wait_us = watchdog_sample(whole);
    if (whole->last_sample == SAMPLE_TAKEN)
        accounts_update(&limiter->accounts, &whole->snapshot, whole->jail.proc, whole->usage.cpu_us);
    EACH_CALL (call, limiter)
        wait_us = smaller(wait_us, sample_call(limiter, call));
    limiter->rested_us = clock_now_us() + watchdog_rest_us(clock_thread_cpu_us() - began_us);
    limiter->timer.deadline_us = 0;
    sample_within(limiter, wait_us);
}

static void on_timer(void *owner)
{
    struct session_limiter *limiter = owner;
    if (limiter->is_exhausted || !limiter->accounts.first)
        return;
    take_sample(limiter);
    check_forks(limiter, 0);
    check_scratch(limiter);
    check_session(limiter);
}

void session_limiter_check_cgroup(struct session_limiter *limiter)
{
    const struct watchdog *whole = limiter->watchdog;
    if (whole->cgroup && cgroup_ran_out_of_memory(whole->cgroup))
        exhaust(limiter, LIMIT_MEMORY);
}

/* Reading the two files is also what clears their events. */
static void on_cgroup_event(void *owner)
{
    struct session_limiter *limiter = owner;
    session_limiter_check_cgroup(limiter);
    if (count_refused_forks(limiter) != limiter->refused_forks || is_past_memory(limiter->watchdog))
        sample_within(limiter, 0);
}

void session_limiter_start(struct session_limiter *out, struct limiter *limiter, struct loop *loop,
                           const struct limiter_jail *jail, struct session_limiter_hooks hooks)
{
    struct watchdog *whole = limiter_watchdog(limiter);
    struct watch events = {.fd = -1, .events = POLLPRI, .ready = on_cgroup_event, .owner = out};
    *out = (struct session_limiter){.watchdog = whole,
                                    .hooks = hooks,
                                    .timer = {.fd = -1, .ready = on_timer, .owner = out},
                                    .memory_events = events,
                                    .pids_events = events};
    if (whole->cgroup) {
        out->memory_events.fd = whole->cgroup->memory_events;
        out->pids_events.fd = whole->cgroup->pids_events;
    }
    loop_add(loop, &out->memory_events);
    loop_add(loop, &out->pids_events);
    loop_add(loop, &out->timer);
    whole->jail = *jail;
    whole->is_shared = true;
    whole->limits.cpu_ms = whole->limits.open_files = UNLIMITED;
    watchdog_start(whole);
}

int session_limiter_refresh(struct session_limiter *limiter)
{
    struct watchdog *whole = limiter->watchdog;
    if (watchdog_refresh(whole) < 0)
        return -1;
    accounts_update(&limiter->accounts, &whole->snapshot, whole->jail.proc, whole->usage.cpu_us);
    return 0;
}

static uint64_t count_tasks(const struct session_limiter *limiter)
{
    uint64_t tasks = 0;
    for (size_t i = 0; i < limiter->accounts.count; i++)
        tasks += limiter->accounts.members[i].process.threads;
    /* The commands that no snapshot has had yet. */
    EACH_CALL (call, limiter)
        tasks += !call->account.has_exited && !call->account.living.faults;
    return tasks;
}

/* Init is under no RLIMIT_NPROC, so without this each call could add a process to a full session. */
bool session_limiter_has_room(struct session_limiter *limiter)
{
    uint64_t limit = limiter->watchdog->limits.processes;
    return count_tasks(limiter) < limit ||
           (session_limiter_refresh(limiter) == 0 && count_tasks(limiter) < limit);
}

static uint64_t if_narrower(uint64_t own, uint64_t shared)
{
    return own < shared ? own : UNLIMITED;
}

void session_limiter_open(struct session_limiter *limiter, struct limited_call *call,
                          const struct limits *limits, void *owner)
{
    const struct watchdog *whole = limiter->watchdog;
    *call = (struct limited_call){.owner = owner, .is_open = true};
    call->watchdog = (struct watchdog){
        .limits = {.cpu_ms = limits->cpu_ms,
                   .open_files = limits->open_files,
                   .memory = if_narrower(limits->memory, whole->limits.memory),
                   .processes = if_narrower(limits->processes, whole->limits.processes),
                   .millicpus = if_narrower(limits->millicpus, whole->limits.millicpus),
                   .disk = UNLIMITED},
        /* RLIMIT_NPROC counts the whole session, so for its own count any call is exempt, as root is. */
        .host_root = true,
        .jail = {.proc = whole->jail.proc, .scratch = -1, .sysv_shm = -1},
    };
    accounts_open(&limiter->accounts, &call->account);
    sample_within(limiter, smaller(watchdog_wake(limiter->watchdog), watchdog_start(&call->watchdog)));
}

/* A short call has no sample, so its rusage and the files that it leaves are all that is seen of it. */
static void check_remains(struct session_limiter *limiter, struct limited_call *call,
                          const struct rusage *reaped)
{
    struct watchdog *whole = limiter->watchdog, *own = &call->watchdog;
    uint64_t own_memory = own->limits.memory;
    own->limits.memory = smaller(own_memory, whole->limits.memory);
    own->usage.cpu_us = larger(own->usage.cpu_us, call->account.total.cpu_us);
    watchdog_finish(own, reaped);
    own->limits.memory = own_memory;
    report_own(limiter, call);

    watchdog_add_written(whole, excess((uint64_t)reaped->ru_oublock * 512, call->account.command_written));
    if (whole->written > whole->limits.disk)
        exhaust(limiter, LIMIT_DISK);
    if (bytes_in_files(limiter) > whole->limits.memory)
        exhaust(limiter, LIMIT_MEMORY);
}

void session_limiter_note_exit(struct session_limiter *limiter, struct limited_call *call,
                               const struct rusage *reaped, bool has_failed, bool has_processes)
{
    bool is_alone = limiter->accounts.first == &call->account && !call->account.next;
    accounts_note_exit(&limiter->accounts, &call->account, reaped);
    bool needs_sample = has_processes || (has_failed && !is_alone);
    if (needs_sample) {
        take_sample(limiter);
    } else {
        EACH_CALL (other, limiter)
            other->has_grown = other->is_active = false;
    }
    check_remains(limiter, call, reaped);
    call->is_active = true;
    if (needs_sample || limiter->watchdog->cgroup)
        check_forks(limiter, 1);
    check_scratch(limiter);
    if (needs_sample)
        check_session(limiter);

    static const enum limit shared[] = {LIMIT_PROCESSES, LIMIT_DISK};
    for (size_t i = 0; i < COUNT(shared); i++) {
        if (has_failed && call->has_met[shared[i]])
            report(limiter, call, shared[i], LIMIT_STATE_REFUSED);
        /* What it has left running can be refused again. */
        if (call->reported[shared[i]] == LIMIT_STATE_REFUSED)
            call->reported[shared[i]] = LIMIT_STATE_NONE;
    }
}

void session_limiter_close(struct session_limiter *limiter, struct limited_call *call)
{
    call->is_open = false;
    accounts_close(&limiter->accounts, &call->account);
    watchdog_free(&call->watchdog);
    if (limiter->accounts.first)
        return;
    limiter->timer.deadline_us = 0;
    watchdog_sleep(limiter->watchdog, bytes_in_files(limiter));
}

struct usage session_limiter_usage(const struct limited_call *call)
{
    return call->watchdog.usage;
}
