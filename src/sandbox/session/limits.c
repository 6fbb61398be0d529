/* Holds a session and its calls to their limits, other than `wall_time` and `output`. */
#include "sandbox/session/session.h"

static void on_limit(void *owner, const char *key, bool fatal)
{
    struct session *session = owner;
    struct session_call *call;
    TAILQ_FOREACH (call, &session->calls, link)
        session_call_limit(call, key, fatal);
    if (fatal)
        session_end(session, OUTCOME_CANCELED, "when it reached limits.%s", key);
}

static void on_pause(void *owner, bool paused)
{
    struct session *session = owner;
    jail_send(session->sandbox.jail, JAIL_SIGNAL_ALL, paused ? SIGSTOP : SIGCONT);
}

void session_limits_start(struct session *session)
{
    const int *handles = session->sandbox.jail->handles;
    limiter_start(session->sandbox.prepared->limiter, &session->whole.loop,
                  &(struct limiter_jail){.proc = handles[JAIL_PROC],
                                         .scratch = handles[JAIL_SCRATCH],
                                         .sysv_shm = handles[JAIL_SYSV_SHM],
                                         .reached = on_limit,
                                         .pause = on_pause,
                                         .owner = session});
}

void session_limits_begin_call(struct session_call *call)
{
    (void)call;
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

struct usage session_limits_usage(struct session_call *call)
{
    return (struct usage){microseconds(call->reaped.ru_utime) + microseconds(call->reaped.ru_stime),
                          (uint64_t)call->reaped.ru_maxrss * 1024};
}

void session_limits_return_call(struct session_call *call)
{
    (void)call;
}

void session_limits_forget_call(struct session_call *call)
{
    (void)call;
}
