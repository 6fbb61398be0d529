/*
 * Enforces limits in a jail that has several calls: the session's on all of them together, and each call's
 * own on its processes. It takes the place of limiter_start, and sleeps while no call has a process.
 */
#pragma once

#include "sandbox/limits/accounts.h"
#include "sandbox/limits/watchdog.h"

/* One call. The owner sets `is_paused`, and the account's `marker` and `command`. */
struct limited_call {
    struct account account;
    void *owner;
    bool is_paused; /* by the owner, so the end of a throttle must not continue it */

    struct watchdog watchdog; /* for its own limits and usage */
    enum limit_state reported[LIMIT_COUNT];
    bool has_met[LIMIT_COUNT]; /* the session was at this limit while the command ran */
    bool has_grown, is_active; /* in the last sample */
    bool is_open, is_ended, is_throttled;
};

struct session_limiter_hooks {
    /* The call whose `owner` is CALL has reached the limit KEY. If FATAL, kill it, but do not close it yet.
     */
    void (*reached)(void *call, const char *key, bool fatal);
    /* The session is past KEY, and ending a call cannot help. Called once. */
    void (*exhausted)(void *owner, const char *key);
    void *owner;
};

struct session_limiter {
    struct watchdog *watchdog; /* the limiter's */
    struct session_limiter_hooks hooks;
    struct accounts accounts;
    struct watch timer, memory_events, pids_events;
    uint64_t rested_us;  /* no sample is due before then, whatever happens */
    uint64_t settled_us; /* by then the call that was last ended should have given back what it held */
    uint64_t refused_forks;
    bool was_scratch_full, is_exhausted;
};

/* Of JAIL, only the descriptors count. OUT must not move. */
void session_limiter_start(struct session_limiter *out, struct limiter *limiter, struct loop *loop,
                           const struct limiter_jail *jail, struct session_limiter_hooks hooks);
/* Whether the session has room for one more process. */
bool session_limiter_has_room(struct session_limiter *limiter);
/* Before the command starts. LIMITS are no wider than the session's, and have its `disk`. */
void session_limiter_open(struct session_limiter *limiter, struct limited_call *call,
                          const struct limits *limits, void *owner);
/* The command has been reaped, with the rusage REAPED. This may still call `reached` for it. */
void session_limiter_note_exit(struct session_limiter *limiter, struct limited_call *call,
                               const struct rusage *reaped, bool has_failed, bool has_processes);
/* The call has no process left. */
void session_limiter_close(struct session_limiter *limiter, struct limited_call *call);

/* Brings `accounts` up to date, and checks no limit. Sets errno. */
int session_limiter_refresh(struct session_limiter *limiter);
/* Calls `exhausted` if the kernel has killed the jail for its memory. For when init has died. */
void session_limiter_check_cgroup(struct session_limiter *limiter);
/* So far, at most a second old. Also after session_limiter_close. */
struct usage session_limiter_usage(const struct limited_call *call);
