/* Chooses between a cgroup and the watchdog, runs them on the event loop, and reports reached limits. */
#include "sandbox/limits/limiter.h"

#include <inttypes.h>
#include <poll.h>

#include "lib/base/clock.h"
#include "sandbox/limits/cleaner.h"
#include "sandbox/limits/own_limits.h"
#include "sandbox/limits/subtree.h"
#include "sandbox/limits/watchdog.h"

#define FIX_GIVEN                                                                                            \
    "name an empty cgroup v2 directory that is yours and has the memory and pids controllers (and cpu, for " \
    "`cpus`), and start tooljail within the same delegated subtree"
#define FIX_REQUIRED                                                                                         \
    "on a systemd host with cgroup v2, install dbus-user-session, run `loginctl enable-linger` and set "     \
    "XDG_RUNTIME_DIR=/run/user/$(id -u); or pass --cgroup DIR; or take `cgroup` out of `require` to "        \
    "accept the watchdog"
#define FIX_OPTIONAL "with `require: [cgroup]` tooljail asks systemd for a cgroup; or pass --cgroup DIR"

struct limiter {
    struct cgroup cgroup;
    struct error why_no_cgroup;
    bool is_shared, has_scope; /* systemd removes a scope, and the cgroup in it, once it is empty */
    pid_t cleaner;
    struct watchdog watchdog; /* also with a cgroup, for the limits that a cgroup lacks */
    struct watch timer, memory_events, pids_events;
    enum limit_state reported[LIMIT_COUNT];
    bool paused;
};

static int use_given(struct limiter *limiter, const struct limiter_request *request, struct error *err)
{
    struct cgroup *cgroup = &limiter->cgroup;
    int subtree = subtree_open_given(request->cgroup_dir, request->limits, err);
    if (subtree >= 0 && cgroup_create(cgroup, subtree, request->limits, limiter->is_shared, err) == 0 &&
        cgroup_try_entry(cgroup, err) == 0)
        return 0;
    error_prepend(err, "--cgroup");
    return error_advise(err, FIX_GIVEN);
}

static int use_found(struct limiter *limiter, const struct limiter_request *request, struct error *err)
{
    struct error *why = &limiter->why_no_cgroup;
    int subtree = subtree_open_own(request->limits, why);
    if (subtree < 0) {
        bool outlives_unit = request->use == LIMITER_FOR_DETACHED_SESSION;
        if (request->require_cgroup)
            subtree = subtree_open_scope(request->limits, outlives_unit, why);
        else if (limiter->is_shared || own_limits_want_cgroup(request->limits))
            subtree = subtree_try_scope(request->limits, outlives_unit, why);
        limiter->has_scope = subtree >= 0;
    }
    if (subtree >= 0 &&
        cgroup_create(&limiter->cgroup, subtree, request->limits, limiter->is_shared, why) == 0)
        return 0;
    if (request->require_cgroup)
        return error_set(err, 0, "the policy requires a cgroup: %s; " FIX_REQUIRED, why->message);
    error_append(why, FIX_OPTIONAL);
    return 0;
}

int limiter_create(struct limiter **out, const struct limiter_request *request, struct error *err)
{
    struct limiter *limiter = memory_alloc(sizeof *limiter);
    limiter->cgroup = CGROUP_NONE;
    limiter->is_shared = request->use != LIMITER_FOR_CALL;
    int status;
    if (request->cgroup_dir)
        status = use_given(limiter, request, err);
    else
        status = use_found(limiter, request, err);
    if (status == 0 && limiter->is_shared && limiter->cgroup.dir >= 0 && !limiter->has_scope)
        status = limiter->cleaner = cleaner_start(limiter->cgroup.subtree, err);
    if (status < 0) {
        limiter_destroy(limiter);
        return -1;
    }
    limiter->watchdog = (struct watchdog){
        .limits = *request->limits,
        .cgroup = limiter->cgroup.dir < 0 ? NULL : &limiter->cgroup,
        .host_root = request->host_root,
    };
    *out = limiter;
    return 0;
}

int limiter_cgroup(const struct limiter *limiter)
{
    return limiter->cgroup.dir;
}

const char *limiter_why_no_cgroup(const struct limiter *limiter)
{
    return limiter->watchdog.cgroup ? NULL : limiter->why_no_cgroup.message;
}

void limiter_explain_failure(const struct limiter *limiter, struct error *err)
{
    if (limiter->watchdog.cgroup && cgroup_ran_out_of_memory(&limiter->cgroup))
        error_format(err, 0,
                     "limits.memory is %" PRIu64 " bytes, too little to set up the jail; allow 8MiB or more",
                     limiter->watchdog.limits.memory);
}

rlim_t limiter_process_rlimit(const struct limiter *limiter)
{
    /* The kernel counts per user namespace, so the count is the jail's alone. Init is among them. */
    uint64_t processes = limiter->watchdog.limits.processes;
    if (limiter->watchdog.cgroup || processes == UNLIMITED)
        return RLIM_INFINITY;
    return processes + cgroup_init_tasks(limiter->is_shared);
}

struct watchdog *limiter_watchdog(struct limiter *limiter)
{
    return &limiter->watchdog;
}

static void report(struct limiter *limiter)
{
    const struct limiter_jail *jail = &limiter->watchdog.jail;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        enum limit_state state = limiter->watchdog.states[limit];
        if (!limit_state_is_worse(state, limiter->reported[limit]))
            continue;
        limiter->reported[limit] = state;
        jail->reached(jail->owner, limit_key(limit), state == LIMIT_STATE_FATAL);
    }
}

/* The first event decides the limit's state, so the file is not polled after it. */
static void read_events(void *owner)
{
    struct limiter *limiter = owner;
    if (limiter->pids_events.fd >= 0 && cgroup_refused_forks(&limiter->cgroup) > 0) {
        limiter->pids_events.fd = -1;
        limiter->watchdog.states[LIMIT_PROCESSES] = LIMIT_STATE_REFUSED;
    }
    if (limiter->memory_events.fd >= 0 && cgroup_ran_out_of_memory(&limiter->cgroup)) {
        limiter->memory_events.fd = -1;
        limiter->watchdog.states[LIMIT_MEMORY] = LIMIT_STATE_FATAL;
    }
    report(limiter);
}

static void sample_after(struct limiter *limiter, uint64_t wait_us)
{
    limiter->timer.deadline_us = wait_us ? clock_now_us() + wait_us : 0;
}

static void sample(void *owner)
{
    struct limiter *limiter = owner;
    const struct limiter_jail *jail = &limiter->watchdog.jail;
    sample_after(limiter, watchdog_sample(&limiter->watchdog));
    /* Stop it again at every sample: a tool can have a timer send it SIGCONT. */
    if (limiter->watchdog.throttled || limiter->paused)
        jail->pause(jail->owner, limiter->watchdog.throttled);
    limiter->paused = limiter->watchdog.throttled;
    report(limiter);
}

void limiter_start(struct limiter *limiter, struct loop *loop, const struct limiter_jail *jail)
{
    struct watch events = {.events = POLLPRI, .ready = read_events, .owner = limiter};
    limiter->memory_events = limiter->pids_events = events;
    limiter->memory_events.fd = limiter->cgroup.memory_events;
    limiter->pids_events.fd = limiter->cgroup.pids_events;
    limiter->timer = (struct watch){.fd = -1, .ready = sample, .owner = limiter};
    loop_add(loop, &limiter->memory_events);
    loop_add(loop, &limiter->pids_events);
    loop_add(loop, &limiter->timer);

    limiter->watchdog.jail = *jail;
    sample_after(limiter, watchdog_start(&limiter->watchdog));
}

void limiter_final_sample(struct limiter *limiter)
{
    watchdog_sample(&limiter->watchdog);
    report(limiter);
}

void limiter_finish(struct limiter *limiter, const struct rusage *reaped)
{
    watchdog_finish(&limiter->watchdog, reaped);
    if (limiter->is_shared)
        return;
    read_events(limiter);
    limiter->memory_events.fd = limiter->pids_events.fd = -1;
    limiter->timer.deadline_us = 0;
}

struct usage limiter_usage(struct limiter *limiter)
{
    if (!limiter->watchdog.cgroup)
        return limiter->watchdog.usage;
    return (struct usage){cgroup_cpu_us(&limiter->cgroup), cgroup_peak_memory(&limiter->cgroup)};
}

void limiter_destroy(struct limiter *limiter)
{
    if (!limiter)
        return;
    watchdog_free(&limiter->watchdog);
    cgroup_destroy(&limiter->cgroup);
    cleaner_stop(limiter->cleaner);
    memory_release(&limiter);
}
