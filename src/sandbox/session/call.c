/* One call of a session: its creation, its log, and what can end it. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "sandbox/session/session.h"
#include "sandbox/supervisor/explain.h"

enum {
    GRACE_US = 1000 * 1000,      /* from SIGTERM to SIGKILL */
    ABANDON_US = 3 * 1000 * 1000 /* from a cancel to giving up on a slow reader */
};

/* A follower that is far behind loses late events, which the session keeps anyway. */
static bool send_event(void *owner, json_t *event)
{
    struct session_call *call = owner;
    bool is_late = call->log == &call->late, is_sent = true;
    if (is_late)
        json_object_set_new(event, "late", json_true());
    pthread_mutex_lock(&call->session->outbox_lock);
    if (call->connection && !call->has_lost_events)
        is_sent = session_connection_queue(call->connection, json_incref(event));
    pthread_mutex_unlock(&call->session->outbox_lock);
    if (!is_late || call->request.late_log < 0)
        return is_sent;
    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, event);
    return fd_write_all(call->request.late_log, line.data, line.length) == 0 && is_sent;
}

void session_call_emit(struct session_call *call, const char *type, json_t *fields)
{
    if (events_write(&call->events, type, fields))
        return;
    call->has_lost_events = true;
    session_wake(call->session);
}

static void on_new_violation(void *owner, const struct violation *violation)
{
    session_call_emit(owner, "violation", violation_to_json(violation));
}

static void on_new_notice(void *owner, const struct notice *notice)
{
    session_call_emit(owner, "notice", notice_to_event(notice_to_json(notice)));
}

bool session_call_found(void *owner, const struct finding *finding)
{
    struct session_call *call = owner;
    const struct sandbox *sandbox = &call->session->sandbox;
    if (finding->kind == FINDING_LISTING) {
        explain_listing(&call->log->notices, &sandbox->plan, finding);
        return true;
    }
    if (finding->kind == FINDING_FILTERED_COPY)
        explain_copying(&call->log->notices, &sandbox->plan, finding);
    /* Nobody may have read the logs by the session's end, so its last result has these too. */
    if (call->log == &call->late && finding->kind == FINDING_REFUSAL)
        violations_add(&call->session->result.violations, finding);
    if (!violations_add(&call->log->violations, finding) ||
        sandbox->request->policy->audit.on_violation != ON_VIOLATION_KILL)
        return true;
    call->ended_by_violation = true;
    session_wake(call->session);
    return false;
}

bool session_call_has_returned(const struct session_call *call)
{
    return call->phase == SESSION_CALL_RETURNED || call->phase == SESSION_CALL_GONE;
}

void session_call_end(struct session_call *call, enum outcome outcome, int signal)
{
    uint64_t now = clock_now_us(), kill_us = signal == SIGKILL ? now : now + GRACE_US;
    if (!call->has_outcome)
        call->result.outcome = call->ended_by_violation ? OUTCOME_VIOLATION : outcome;
    call->has_outcome = true;
    if (!call->abandon_us)
        call->abandon_us = now + ABANDON_US;
    if (call->phase == SESSION_CALL_STARTING) {
        session_spare_discard(call->session);
        call->session->starting = NULL;
    }
    if (call->phase == SESSION_CALL_QUEUED || call->phase == SESSION_CALL_STARTING)
        call->phase = SESSION_CALL_EXITED;
    if (signal != SIGKILL && call->has_processes)
        session_processes_signal(call, signal);
    if (!call->kill_us || kill_us < call->kill_us)
        call->kill_us = kill_us;
}

/* tooljail's own failure outranks whatever else was known. */
void session_call_fail(struct session_call *call, const struct error *err)
{
    if (session_call_has_returned(call))
        notices_printf(&call->late.notices, "processes_killed", NULL,
                       "what the call had left running was killed: %s", err->message);
    else if (!call->has_outcome || call->result.outcome != OUTCOME_SETUP_FAILED)
        call->result.error = *err;
    session_call_end(call, OUTCOME_SETUP_FAILED, SIGKILL);
    call->result.outcome = OUTCOME_SETUP_FAILED;
}

void session_call_limit(struct session_call *call, const char *key, bool fatal)
{
    if (fatal && !call->has_outcome)
        call->result.limit = key;
    if (fatal)
        session_call_end(call, OUTCOME_LIMIT, strcmp(key, "wall_time") == 0 ? SIGTERM : SIGKILL);
    struct finding finding;
    finding_set_limit(&finding, key);
    session_call_found(call, &finding);
}

static void send_signal(struct session_call *call, int number)
{
    if (call->phase == SESSION_CALL_RUNNING)
        jail_signal_launched(call->session->sandbox.jail, call->tool, number);
    else if (call->phase == SESSION_CALL_QUEUED || call->phase == SESSION_CALL_STARTING)
        call->early_signal = number;
    else if (call->phase == SESSION_CALL_RETURNED)
        session_processes_signal(call, number);
}

void session_call_control(struct session_call *call, const struct session_control *control)
{
    switch (control->kind) {
    case SESSION_CANCEL:
        session_call_end(call, OUTCOME_CANCELED, control->number ? control->number : SIGTERM);
        break;
    case SESSION_SIGNAL:
        send_signal(call, control->number);
        break;
    case SESSION_PAUSE:
        if (call->has_processes)
            session_processes_signal(call, control->number ? SIGSTOP : SIGCONT);
        break;
    case SESSION_RESIZE:
        call->request.options.terminal.size = control->size;
        if (call->terminal >= 0)
            ioctl(call->terminal, TIOCSWINSZ, &control->size);
        break;
    case SESSION_ANSWER:
        session_network_answer(call, control);
        break;
    }
}

void session_call_disconnect(struct session_call *call)
{
    pthread_mutex_lock(&call->session->outbox_lock);
    call->connection->call = NULL;
    call->connection = NULL;
    pthread_mutex_unlock(&call->session->outbox_lock);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        session_relay_drop_sink(&call->output[i]);
    if (!session_call_has_returned(call))
        session_call_end(call, OUTCOME_CANCELED, SIGTERM);
}

static void init_log(struct session_call *call, struct result *log)
{
    const struct result *whole = &call->session->result;
    *log = (struct result){.policy_name = whole->policy_name,
                           .policy = whole->policy,
                           .policy_sha256 = whole->policy_sha256,
                           .session_name = whole->session_name,
                           .session_id = whole->session_id,
                           .outcome = OUTCOME_SETUP_FAILED,
                           .exit_code = -1,
                           .violations = {.policy = &whole->policy->audit, on_new_violation, call},
                           .notices = {.added = on_new_notice, .owner = call}};
    snprintf(log->id, sizeof log->id, "%s", call->request.id ? call->request.id : "");
}

/* The loop's turn ends in session_calls_advance, which is all that a timer has to cause. */
static void on_timer(void *owner)
{
    (void)owner;
}

static void on_hangup(void *owner)
{
    struct session_call *call = owner;
    call->has_processes = false;
    call->hangup.fd = -1;
}

void session_call_create(struct session_connection *connection, const struct session_request *request,
                         struct arena *arena)
{
    struct session *session = connection->session;
    struct loop *loop = &session->whole.loop;
    struct session_call *call = connection->call = memory_alloc(sizeof *call);
    call->session = session;
    call->connection = connection;
    call->arena = *arena;
    *arena = (struct arena){0};
    call->request = *request;
    call->events = (struct events){.fd = -1, .id = call->result.id, .sink = send_event, .owner = call};
    call->log = &call->result;
    call->marker = call->terminal = call->observer.listener = -1;
    call->started_us = clock_now_us();
    init_log(call, &call->result);
    init_log(call, &call->late);
    call->timer = (struct watch){.fd = -1, .ready = on_timer};
    call->hangup = (struct watch){.fd = -1, .ready = on_hangup, .owner = call};
    loop_add(loop, &call->timer);
    loop_add(loop, &call->hangup);
    session_relay_init(&call->input, loop);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        session_relay_init(&call->output[i], loop);
    TAILQ_INSERT_TAIL(&session->calls, call, link);
    session->call_count++;
    if (request->restart)
        notices_printf(&call->result.notices, "session_restarted", NULL, "%s", request->restart);
    session_admit(call);
}

void session_call_destroy(struct session_call *call)
{
    struct session *session = call->session;
    struct session_relay *relays[] = {&call->input, &call->output[0], &call->output[1]};
    for (size_t i = 0; i < COUNT(relays); i++) {
        session_relay_close(relays[i]);
        loop_remove(&session->whole.loop, &relays[i]->watch);
    }
    session_limits_forget_call(call);
    session_network_forget_call(call);
    if (call->connection) {
        call->connection->is_answered = true;
        session_call_disconnect(call);
    }
    loop_remove(&session->whole.loop, &call->timer);
    loop_remove(&session->whole.loop, &call->hangup);
    TAILQ_REMOVE(&session->calls, call, link);
    session->call_count--;
    fd_close(&call->observer.listener);
    fd_close(&call->marker);
    fd_close(&call->terminal);
    session_request_close(&call->request);
    call_plan_free(&call->plan);
    result_free(&call->result);
    result_free(&call->late);
    arena_free(&call->arena);
    free(call);
}
