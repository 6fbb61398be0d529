/* A running call's open questions: which clients get them, and how an answer reaches its supervisor. */
#include "programs/service/asks.h"

#include <stdlib.h>

#include "programs/service/job_session.h"
#include "programs/service/service.h"
#include "programs/service/waiters.h"
#include "sandbox/supervisor/decision.h"

/* ASK_ID is one of the supervisor's: the call's id, a dot and a number. */
static void relay(struct job *job, const char *ask_id, struct relayed_answer answer)
{
    answer.number = strtoul(ask_id + RESULT_ID_SIZE, NULL, 10);
    if (job_is_in_session(job))
        job_session_control(job, (struct session_control){.kind = SESSION_ANSWER, .answer = answer});
    else
        child_send(&job->supervisor, &answer, sizeof answer);
    json_object_del(job->asks, ask_id);
}

void asks_follow(struct job *job, json_t *event)
{
    const char *ask_id = member_string(event, "ask_id");
    if (!ask_id || !job->service->allow_approve)
        return;
    if (strcmp(member_string(event, "type"), "ask") != 0)
        json_object_del(job->asks, ask_id);
    else if (waiters_follow(job))
        json_object_set(job->asks, ask_id, event);
    else
        relay(job, ask_id, (struct relayed_answer){0});
}

void asks_repeat(const struct job *job, const struct rpc_request *rpc)
{
    for (void *at = json_object_iter(job->asks); at; at = json_object_iter_next(job->asks, at))
        rpc_send_event(rpc, json_copy(json_object_iter_value(at)));
}

int asks_handle_answer(const struct rpc_request *rpc, struct error *err)
{
    const struct service_client *client = client_of(rpc);
    struct service *service = client->service;
    const char *ask_id = member_string(rpc->params, "ask_id");
    bool allow = member_is_true(rpc->params, "allow");
    char id[RESULT_ID_SIZE];
    snprintf(id, sizeof id, "%s", ask_id);
    struct job *job = queue_find(service, id, NULL);
    if (!job)
        job = queue_find_lingering(service, id, NULL);
    if (!job || !json_object_get(job->asks, ask_id))
        return rpc_error(err, RPC_NOT_FOUND, "no question '%s' is open; it may have been decided", ask_id);
    /* The supervisor's `decision` is stored only after it has acted, so the answer is stored before. */
    AUTO_JSON json_t *event =
        call_store_make_event(id, "answer",
                              json_pack("{ss sb sI si}", "ask_id", ask_id, "allow", allow, "uid",
                                        (json_int_t)client->uid, "pid", client->pid));
    if (call_store_event(&service->call_store, id, event, err) < 0)
        return rpc_classify(err, RPC_STORAGE_FAILED);
    relay(job, ask_id, (struct relayed_answer){.allow = allow, .by_user = true, .uid = client->uid});
    rpc_answer(rpc, json_object());
    return 0;
}
