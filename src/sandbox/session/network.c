/* A session's network: gives the gateway's reports to their calls, and holds a result until they have come.
 */
#include <string.h>

#include "lib/base/clock.h"
#include "sandbox/session/session.h"

enum {
    SECOND_US = 1000 * 1000,
    FIRST_MARK = 2,                 /* 0 is none, and 1 the gateway's own */
    LEAST_WAIT_US = SECOND_US,      /* for delivery, even past the time limit */
    ENDED_WAIT_US = SECOND_US / 10, /* the same for a call that was ended */
};

static void on_refused(void *call, const struct finding *finding)
{
    session_call_found(call, finding);
}

static void on_connection(void *call, const char *target, const char *address, struct traffic traffic)
{
    session_call_emit(call, "connection", egress_connection_to_json(target, address, traffic));
}

static void on_lost_log(void *owner)
{
    ((struct session_call *)owner)->has_lost_events = true;
}

/* Once the command has ended, its client has stopped listening for questions. */
static bool on_question(void *owner, const struct question *question)
{
    struct session_call *call = owner;
    struct session *session = call->session;
    struct questions *questions = &call->network.questions;
    if (!questions->events) {
        *questions = (struct questions){.events = &call->events,
                                        .timeout_ms = session->request.policy->ask_timeout_ms,
                                        .egress = session->sandbox.egress,
                                        .denied = on_refused,
                                        .cancel = on_lost_log,
                                        .owner = call};
        questions_start(questions, &session->whole.loop);
    }
    questions->has_client = call->connection && call->request.options.answers && !call->network.has_ended;
    questions->ended = call->network.has_ended && !session_call_has_returned(call);
    return questions_add(questions, question);
}

void session_network_answer(struct session_call *call, const struct session_control *control)
{
    questions_answer(&call->network.questions, &control->answer,
                     control->from_terminal ? "terminal" : "socket");
}

/* These three take what comes for no call, as when the session ends. */
static void on_stray_refusal(void *owner, const struct finding *finding)
{
    violations_add(&((struct session *)owner)->result.violations, finding);
}

static void on_stray_connection(void *session, const char *target, const char *address,
                                struct traffic traffic)
{
    session_log_event(session, "connection", egress_connection_to_json(target, address, traffic));
}

static bool on_stray_question(void *owner, const struct question *question)
{
    struct session *session = owner;
    struct finding finding;
    finding_set(&finding, BOUNDARY_NETWORK, question->op, question->target, question->rule,
                "it needed a yes, and there was nobody to ask");
    on_stray_refusal(session, &finding);
    egress_answer(session->sandbox.egress, question->slot, false);
    return true;
}

/* A socket with no mark is taken for the latest call's. */
static struct session_call *call_of(const struct session *session, uint32_t mark)
{
    if (!mark)
        return session_latest_call(session);
    struct session_call *call;
    TAILQ_FOREACH (call, &session->calls, link)
        if (call->network.mark.number == mark)
            return call;
    return NULL;
}

static struct egress_call *find_call(void *owner, uint32_t mark)
{
    struct session *session = owner;
    struct session_call *call = call_of(session, mark);
    if (!call)
        return &session->sandbox.egress->call;
    call->network.reports.notices = &call->log->notices;
    call->network.reports.traffic = &call->log->traffic;
    /* A late failure is reported each time that it happens, so a count would not be one of hosts. */
    if (session_call_has_returned(call))
        call->network.reports.connect_failures = call->network.reports.losses = 0;
    return &call->network.reports;
}

static void on_opened(void *owner, uint32_t mark)
{
    struct session *session = owner;
    struct session_call *call = call_of(session, mark);
    if (call)
        call->network.mark.is_used = true;
    if (!call || call->network.mark.number != mark || call->network.has_ended)
        egress_settle(session->sandbox.egress, mark);
}

static void on_settled(void *owner, uint32_t mark)
{
    struct session_call *call;
    TAILQ_FOREACH (call, &((struct session *)owner)->calls, link)
        if (call->network.mark.number == mark)
            call->network.is_settling = false;
}

static void on_failure(void *owner, const struct error *err)
{
    session_end(owner, OUTCOME_SETUP_FAILED, "when its network failed: %s", err->message);
}

void session_network_start(struct session *session)
{
    struct egress *egress = session->sandbox.egress;
    /* A service's client has no such command. */
    if (!strstr(session->config->name, SESSION_OF_SERVICE))
        egress->classifier.session = session->name;
    egress->is_offline = session->request.replay != NULL;
    egress->call = (struct egress_call){.refused = on_stray_refusal,
                                        .connection = on_stray_connection,
                                        .asked = on_stray_question,
                                        .owner = session,
                                        .notices = &session->result.notices,
                                        .traffic = &session->result.traffic,
                                        .session = egress->classifier.session};
    egress_start(egress, &session->whole.loop, session->sandbox.sockets,
                 &(struct egress_hooks){on_failure, find_call, on_opened, on_settled, session});
}

struct call_mark *session_network_begin_call(struct session_call *call)
{
    const struct session *session = call->session;
    call->network.reports = (struct egress_call){.refused = on_refused,
                                                 .connection = on_connection,
                                                 .asked = on_question,
                                                 .owner = call,
                                                 .notices = &call->result.notices,
                                                 .session = session->sandbox.egress->classifier.session};
    if (!watch_traps_network(session->sandbox.jail->level))
        return NULL;
    call->network.mark.number = (uint32_t)(FIRST_MARK + session->calls_started % (UINT32_MAX - FIRST_MARK));
    return &call->network.mark;
}

/* A call that has not used the gateway does not wait for it. */
static void settle(struct session_call *call)
{
    struct session_call_network *network = &call->network;
    struct egress *egress = call->session->sandbox.egress;
    network->is_final = !call->has_processes;
    network->asked_us = clock_now_us();
    if (network->mark.is_used || !network->mark.number)
        network->is_settling = egress_settle(egress, network->mark.number);
}

static bool is_settled(struct session_call *call)
{
    struct egress *egress = call->session->sandbox.egress;
    if (call->network.is_settling)
        egress_check_silence(egress, call->network.asked_us);
    return !call->network.is_settling || !egress->gateway;
}

static bool may_wait(const struct session_call *call)
{
    uint64_t now = clock_now_us(), waited_us = now - call->network.asked_us, wall_ms = call->limits.wall_ms;
    if (call->has_outcome)
        return waited_us < ENDED_WAIT_US;
    return waited_us < LEAST_WAIT_US || (now - call->started_us) / 1000 < wall_ms;
}

/* A call does not succeed while bytes that its command believes were sent are lost. What it started lives on.
 */
static void note_loss(struct session_call *call)
{
    const struct error *loss = &call->network.reports.loss;
    if (!loss->message[0] || call->has_outcome || call->ended_by_violation || call->result.exit_code != 0)
        return;
    call->result.error = *loss;
    call->result.outcome = OUTCOME_SETUP_FAILED;
    call->has_outcome = true;
}

bool session_network_return_call(struct session_call *call)
{
    struct session_call_network *network = &call->network;
    if (!network->has_ended) {
        egress_catch_up(call->session->sandbox.egress);
        network->has_ended = true;
        questions_end(&network->questions);
        settle(call);
    }
    if (!is_settled(call) && may_wait(call))
        return false;
    if (!is_settled(call) && !call->has_outcome)
        notices_printf(&call->result.notices, "not_delivered", NULL,
                       "at the time limit, bytes that the tool sent were still on their way; should they be "
                       "lost, that is reported with the call's late output");
    egress_call_sum_up(&network->reports);
    note_loss(call);
    return true;
}

bool session_network_leave_call(struct session_call *call)
{
    struct session_call_network *network = &call->network;
    /* The gateway's last reports then go to the session's own result. */
    if (call->session->phase == SESSION_DEAD)
        return true;
    /* One at a time, or an earlier answer would be taken for that of the last. */
    if (is_settled(call) && !network->is_final) {
        egress_catch_up(call->session->sandbox.egress);
        settle(call);
    }
    return is_settled(call);
}

void session_network_forget_call(struct session_call *call)
{
    struct session *session = call->session;
    struct questions *questions = &call->network.questions;
    session->result.traffic.sent_bytes += call->result.traffic.sent_bytes + call->late.traffic.sent_bytes;
    session->result.traffic.received_bytes +=
        call->result.traffic.received_bytes + call->late.traffic.received_bytes;
    if (!questions->events)
        return;
    questions_end(questions);
    questions_stop(questions, &session->whole.loop);
}
