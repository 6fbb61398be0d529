/* Holds a session and its calls to their limits, other than `wall_time` and `output`. */
#include "lib/base/clock.h"
#include "sandbox/session/session.h"

enum {
    LAYER_PERIOD_US = 100 * 1000
};

static void on_reached(void *call, const char *key, bool fatal)
{
    session_call_limit(call, key, fatal);
}

static void on_exhausted(void *owner, const char *key)
{
    struct session *session = owner;
    struct session_call *call;
    /* No grace, in which they could take more. */
    jail_send(session->sandbox.jail, JAIL_SIGNAL_ALL, SIGKILL);
    TAILQ_FOREACH (call, &session->calls, link)
        if (call->tool && (call->has_processes || !session_call_has_returned(call)))
            session_call_limit(call, key, true);
    session_end(session, OUTCOME_CANCELED, "when it reached limits.%s", key);
}

/* The limiter counts bytes as they are written, which misses fallocate and a state directory in memory. */
static void on_layer(void *owner)
{
    struct session *session = owner;
    uint64_t began = clock_now_us();
    if (session->phase != SESSION_SERVING)
        return;
    if (staging_poll(&session->sandbox.staging, session->request.policy->limits.disk))
        on_exhausted(session, "disk");
    else if (session->limiter.accounts.first)
        session->whole.layer.deadline_us = began + LAYER_PERIOD_US + 10 * (clock_now_us() - began);
}

void session_limits_start(struct session *session)
{
    const int *handles = session->sandbox.jail->handles;
    session_limiter_start(&session->limiter, session->sandbox.prepared->limiter, &session->whole.loop,
                          &(struct limiter_jail){.proc = handles[JAIL_PROC],
                                                 .scratch = handles[JAIL_SCRATCH],
                                                 .sysv_shm = handles[JAIL_SYSV_SHM]},
                          (struct session_limiter_hooks){on_reached, on_exhausted, session});
    session->whole.layer = (struct watch){.fd = -1, .ready = on_layer, .owner = session};
    loop_add(&session->whole.loop, &session->whole.layer);
}

int session_limits_admit_call(struct session_call *call, struct error *err)
{
    struct session *session = call->session;
    if (call->limits.disk < session->request.policy->limits.disk)
        return error_set(err, 0,
                         "limits.disk cannot be lower for one call, since the calls of the session %s share "
                         "its scratch space; leave it out, or set it for a session of its own",
                         session->name);
    if (!session_limiter_has_room(&session->limiter)) {
        session_call_limit(call, "processes", false);
        return error_set(err, 0,
                         "the session %s has as many processes as limits.processes allows; wait for some to "
                         "end, or stop the session",
                         session->name);
    }
    session_limiter_open(&session->limiter, &call->limited, &call->limits, call);
    if (session->sandbox.staging.active && !session->whole.layer.deadline_us)
        session->whole.layer.deadline_us = clock_now_us() + LAYER_PERIOD_US;
    return 0;
}

void session_limits_begin_call(struct session_call *call)
{
    call->limited.account.marker = call->marker_inode;
    call->limited.account.command = call->tool;
}

void session_limits_follow_call(struct session_call *call)
{
    struct session_limiter *limiter = &call->session->limiter;
    if (!call->limited.is_open || (call->phase != SESSION_CALL_EXITED && !session_call_has_returned(call)))
        return;
    bool has_failed = call->result.exit_code != 0 && !call->has_outcome;
    if (!call->limited.account.has_exited)
        session_limiter_note_exit(limiter, &call->limited, &call->reaped, has_failed, call->has_processes);
    if (!call->has_processes)
        session_limiter_close(limiter, &call->limited);
}

struct usage session_limits_usage(struct session_call *call)
{
    return session_limiter_usage(&call->limited);
}

void session_limits_forget_call(struct session_call *call)
{
    if (call->limited.is_open)
        session_limiter_close(&call->session->limiter, &call->limited);
}
