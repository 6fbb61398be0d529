/* Takes each call from its start to its result, and from there to the end of its last process. */
#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "sandbox/session/session.h"

enum {
    SECOND_US = 1000 * 1000,
    RETRY_US = 2 * 1000,
    UNWATCHED_US = 200 * 1000, /* how often to look for the processes of a call that has no listener */
    /* A helper, such as `tee` in a process substitution, prints its last just after the command has exited.
     */
    HELPER_WAIT_US = 100 * 1000,
    /* Of each stream after the result. Beyond some calls it is less, which bounds the sum. */
    LATE_OUTPUT = 256 << 10,
    CROWDED_LATE_OUTPUT = 16 << 10,
    CROWDED_CALLS = 32,
};

static void wake_at(struct session_call *call, uint64_t at_us)
{
    if (!call->timer.deadline_us || at_us < call->timer.deadline_us)
        call->timer.deadline_us = at_us;
}

/* If AT_US is still to come, the loop wakes then. */
static bool is_due(struct session_call *call, uint64_t at_us)
{
    if (clock_now_us() >= at_us)
        return true;
    wake_at(call, at_us);
    return false;
}

static void retry_soon(struct session_call *call)
{
    wake_at(call, clock_now_us() + RETRY_US);
}

static void check_time(struct session_call *call)
{
    uint64_t wall_ms = call->limits.wall_ms;
    if (!call->has_outcome && wall_ms < UINT64_MAX / 2000 && is_due(call, call->started_us + wall_ms * 1000))
        session_call_limit(call, "wall_time", true);
    if (call->phase != SESSION_CALL_RUNNING)
        return;
    if (is_due(call, (call->tick_us ? call->tick_us : call->started_us) + SECOND_US)) {
        call->tick_us = clock_now_us();
        wake_at(call, call->tick_us + SECOND_US);
        session_call_emit(call, "usage",
                          result_usage_to_json(call->tick_us - call->started_us, session_limits_usage(call),
                                               call->result.traffic));
    }
}

static bool has_live_processes(const struct session_call *call)
{
    return call->has_processes && !call->killing.is_done;
}

static void check_processes(struct session_call *call)
{
    if (call->ended_by_violation && !call->kill_us)
        session_call_end(call, OUTCOME_VIOLATION, SIGKILL);
    if (call->has_lost_events && !call->kill_us) {
        struct error err;
        error_format(&err, 0,
                     "the call's events could not be written, or its client has stopped reading them");
        session_call_fail(call, &err);
    }
    if (call->has_processes && call->observer.listener < 0 && call->phase != SESSION_CALL_RUNNING) {
        call->has_processes = session_processes_remain(call);
        wake_at(call, clock_now_us() + UNWATCHED_US);
    }
    /* A debugger in another call can keep the command's exit from init for as long as it likes. */
    if (call->phase == SESSION_CALL_RUNNING && !has_live_processes(call) && call->kill_us &&
        is_due(call, call->kill_us + SECOND_US))
        call->phase = SESSION_CALL_EXITED;
    session_limits_follow_call(call);
    if (has_live_processes(call) && call->kill_us && is_due(call, call->kill_us)) {
        session_processes_kill(call);
        retry_soon(call);
    }
}

static bool is_flushed(const struct session_call *call)
{
    return session_relay_is_flushed(&call->output[0]) && session_relay_is_flushed(&call->output[1]);
}

static void drain(struct session_call *call)
{
    for (size_t i = 0; i < OUTPUT_STREAMS && !call->is_drained; i++)
        session_relay_drain(&call->output[i]);
    call->is_drained = true;
}

/* Whether all that belongs to the call's own output has been written to its client. */
static bool has_delivered(struct session_call *call)
{
    bool may_print = call->has_processes && (call->output[0].source >= 0 || call->output[1].source >= 0);
    if (may_print && !is_due(call, call->exited_us + HELPER_WAIT_US))
        return false;
    drain(call);
    if (!is_flushed(call) && call->abandon_us && is_due(call, call->abandon_us))
        for (size_t i = 0; i < OUTPUT_STREAMS; i++)
            session_relay_drop_sink(&call->output[i]);
    return is_flushed(call);
}

static void set_outcome(struct session_call *call)
{
    struct result *result = &call->result;
    enum on_violation action = result->policy->audit.on_violation;
    bool violated = result->violations.count > 0;
    if (!call->has_exited)
        result->signal = SIGKILL;
    if (call->has_outcome)
        return;
    if (violated && (action == ON_VIOLATION_KILL || (action == ON_VIOLATION_FAIL && result->exit_code == 0)))
        result->outcome = OUTCOME_VIOLATION;
    else
        result->outcome = result->signal ? OUTCOME_SIGNALED : OUTCOME_EXITED;
}

/* Hold `monitor_lock`. */
static void conclude(struct session_call *call)
{
    struct session *session = call->session;
    struct result *result = &call->result;
    struct error err;
    result->usage = session_limits_usage(call);
    session->notices.forward = &result->notices;
    if (result->outcome == OUTCOME_EXEC_FAILED && result->error.code == ENOENT)
        sandbox_explain_missing(&session->sandbox, call->request.argv.items[0], &result->violations);
    if (session_host_after_call(call, &err) < 0)
        session_call_fail(call, &err);
    set_outcome(call);
    session_host_explain(call);
    session->notices.forward = &session->result.notices;
    const struct session_options *options = &call->request.options;
    bool is_harmless = options->may_fail ||
                       (options->harmless_exit_from && result->exit_code >= options->harmless_exit_from);
    if (!staging_has_succeeded(result) && !is_harmless)
        session->sandbox.staging.has_failed_call = true;
}

static void send_result(struct session_call *call, json_t *result)
{
    struct session *session = call->session;
    bool follows = call->request.options.follows;
    call->phase = SESSION_CALL_RETURNED;
    call->is_drained = false;
    session->last_active_us = clock_now_us();
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        /* One that was never opened, as stderr where it is joined to stdout. */
        fd_close(&call->request.streams[i + 1]);
        if (!follows)
            session_relay_drop_sink(&call->output[i]);
        call->late.output[i].limit = session->call_count > CROWDED_CALLS ? CROWDED_LATE_OUTPUT : LATE_OUTPUT;
        session_relay_resume(&call->output[i], &call->late.output[i]);
        capture_free(&call->result.output[i]);
    }
    session_relay_close(&call->input);
    struct session_connection *connection = call->connection;
    bool has_more = call->has_processes || call->output[0].source >= 0 || call->output[1].source >= 0;
    json_t *message = json_pack("{ss so sb}", "type", "result", "result", result, "alive", has_more);
    pthread_mutex_lock(&session->outbox_lock);
    if (connection)
        session_connection_queue(connection, message);
    else
        json_decref(message);
    pthread_mutex_unlock(&session->outbox_lock);
    if (connection && !follows) {
        connection->is_answered = true;
        session_call_disconnect(call);
    }
}

/* A call that is being ended returns only when its last process has gone. */
static void try_to_return(struct session_call *call)
{
    struct session *session = call->session;
    if ((call->kill_us && has_live_processes(call)) || !has_delivered(call))
        return;
    if ((call->tool && !session_network_return_call(call)) || !session_try_lock(session)) {
        retry_soon(call);
        return;
    }
    call->result.wall_us = clock_now_us() - call->started_us;
    if (call->tool)
        conclude(call);
    call->log = &call->late;
    /* With the lock, so that no late event comes before it. */
    send_result(call, result_to_json(&call->result, call->request.options.captures));
    pthread_mutex_unlock(&session->monitor_lock);
}

static void try_to_leave(struct session_call *call)
{
    if (call->has_processes)
        return;
    /* A follower gets the last output, unless the session is ending without it. */
    drain(call);
    if (!is_flushed(call) && call->session->phase != SESSION_DEAD)
        return;
    if (call->tool && !session_network_leave_call(call)) {
        wake_at(call, clock_now_us() + SECOND_US);
        return;
    }
    observer_join(&call->observer);
    session_keep_late(call);
    call->phase = SESSION_CALL_GONE;
}

static void advance(struct session_call *call)
{
    struct session *session = call->session;
    call->timer.deadline_us = 0;
    if (call->phase == SESSION_CALL_QUEUED && !session->starting)
        session_launch(call);
    if (call->phase == SESSION_CALL_QUEUED && !session->starting)
        retry_soon(call);
    if (call->phase == SESSION_CALL_STARTING)
        session_launch_continue(call);
    if (call->phase != SESSION_CALL_EXITED && !session_call_has_returned(call))
        check_time(call);
    check_processes(call);
    if (call->phase == SESSION_CALL_EXITED)
        try_to_return(call);
    if (call->phase == SESSION_CALL_RETURNED)
        try_to_leave(call);
    /* Returning may have ended it. */
    if (has_live_processes(call) && call->kill_us && !call->timer.deadline_us)
        retry_soon(call);
}

void session_calls_advance(struct session *session)
{
    for (struct session_call *call = TAILQ_FIRST(&session->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        advance(call);
        if (call->phase != SESSION_CALL_GONE)
            continue;
        bool has_run = call->tool;
        session_call_destroy(call);
        if (session->call_count || session->phase != SESSION_SERVING)
            continue;
        session_host_idle(session);
        /* Random bytes under a seed depend on the pids, which must not depend on a spare's expiry. */
        if (has_run && session->phase == SESSION_SERVING && !session->request.policy->seed.given)
            session_spare_request_soon(session);
    }
}
