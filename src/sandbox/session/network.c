/* A session's network: gives the gateway's reports to their calls, and opens ports and hosts on demand. */
#include "lib/base/text.h"
#include "sandbox/session/session.h"

static void on_refused(void *owner, const struct finding *finding)
{
    struct session *session = owner;
    struct session_call *call = session_latest_call(session);
    if (call)
        session_call_found(call, finding);
    else
        violations_add(&session->result.violations, finding);
}

static void on_connection(void *owner, const char *target, const char *address, struct traffic traffic)
{
    struct session_call *call = session_latest_call(owner);
    if (call)
        session_call_emit(call, "connection",
                          json_pack("{so so sI sI}", "target", text_json(target), "address",
                                    text_json(address), "sent_bytes", (json_int_t)traffic.sent_bytes,
                                    "received_bytes", (json_int_t)traffic.received_bytes));
}

static bool on_question(void *owner, const struct question *question)
{
    egress_answer(((struct session *)owner)->sandbox.egress, question->slot, false);
    return true;
}

static void on_failure(void *owner, const struct error *err)
{
    session_end(owner, OUTCOME_SETUP_FAILED, "when %s", err->message);
}

void session_network_start(struct session *session)
{
    egress_start(session->sandbox.egress, &session->whole.loop, session->sandbox.sockets,
                 &(struct egress_hooks){on_refused, on_connection, on_question, on_failure, session,
                                        &session->result.notices});
}

bool session_network_return_call(struct session_call *call)
{
    (void)call;
    return true;
}

void session_network_forget_call(struct session_call *call)
{
    (void)call;
}

void session_network_answer(struct session_call *call, const struct session_control *control)
{
    (void)call;
    (void)control;
}

json_t *session_network_publish(struct session *session, const struct session_request *request,
                                struct error *err)
{
    (void)session;
    (void)request;
    error_format(err, ENOSYS, "publish");
    return NULL;
}

json_t *session_network_allow(struct session *session, const struct session_request *request,
                              struct error *err)
{
    (void)session;
    (void)request;
    error_format(err, ENOSYS, "allow");
    return NULL;
}
