/* The requests that wait for a call. */
#include "programs/service/waiters.h"

#include <stdlib.h>

#include "programs/service/asks.h"
#include "programs/service/late.h"
#include "programs/service/service.h"

void waiters_add(struct job *job, const struct rpc_request *rpc, enum waiter_wish wish, bool wants_events)
{
    struct waiter *waiter = memory_alloc(sizeof *waiter);
    *waiter = (struct waiter){job->waiters, rpc_hold(rpc), wish, wants_events};
    job->waiters = waiter;
    if (wants_events)
        asks_repeat(job, rpc);
}

static void remove_waiter(struct waiter **link)
{
    struct waiter *waiter = *link;
    *link = waiter->next;
    rpc_release(&waiter->rpc);
    free(waiter);
}

bool waiters_follow(const struct job *job)
{
    for (const struct waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        if (waiter->wants_events)
            return true;
    return false;
}

bool waiters_are_behind(const struct job *job)
{
    for (const struct waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        if (waiter->wants_events && client_is_behind(client_of(&waiter->rpc)))
            return true;
    return false;
}

void waiters_publish(struct job *job, json_t *event)
{
    /* The `start` event has the call's id, which `write_stdin` needs. */
    bool is_needed = request_has_open_stdin(job->params) && member_is(event, "type", "start");
    for (const struct waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        if (waiter->wants_events || (is_needed && waiter->wish == WANTS_RESULT))
            rpc_send_event(&waiter->rpc, json_copy(event));
}

void waiters_publish_own(struct job *job, const char *type, json_t *fields)
{
    AUTO_JSON json_t *event = call_store_make_event(job->id, type, fields);
    waiters_publish(job, event);
}

void waiters_answer_status(const struct rpc_request *rpc, json_t *result, bool alive)
{
    struct error err;
    json_t *status = late_status(&client_of(rpc)->service->call_store, result, alive, &err);
    if (status)
        rpc_answer(rpc, status);
    else
        rpc_refuse(rpc, err.code, json_pack("{sO}", "result", result), "%s", err.message);
}

void waiters_answer_unfinished(const struct rpc_request *rpc, const struct job *job)
{
    json_t *status = json_pack("{ss ss sn}", "state", job->state == JOB_QUEUED ? "queued" : "running", "id",
                               job->id, "result");
    if (job_is_in_session(job))
        json_object_update_new(status, json_pack("{sb s{s[] s[]}}", "alive", job->state != JOB_QUEUED, "late",
                                                 "violations", "notices"));
    if (job_is_in_session(job) && strcmp(rpc->method, "get") == 0) {
        AUTO_JSON json_t *stored = call_store_interrupted_result(&job->service->call_store, job->id, "");
        json_object_set_new(status, "so_far",
                            json_pack("{sO sO}", "violations", json_object_get(stored, "violations"),
                                      "notices", json_object_get(stored, "notices")));
    }
    rpc_answer(rpc, status);
}

/* False if the waiter has to go on waiting. */
static bool answer(const struct job *job, const struct waiter *waiter)
{
    bool lingers = job->state == JOB_LINGERING, is_done = lingers || job->state == JOB_ENDED;
    if (!is_done && waiter->wish == WANTS_START)
        waiters_answer_unfinished(&waiter->rpc, job);
    else if (!is_done || (lingers && waiter->wish == WANTS_END))
        return false;
    else if (waiter->wish == WANTS_RESULT)
        rpc_answer(&waiter->rpc, json_incref(job->result));
    else
        waiters_answer_status(&waiter->rpc, job->result, lingers);
    return true;
}

void waiters_answer(struct job *job)
{
    for (struct waiter **link = &job->waiters; *link;) {
        if (answer(job, *link))
            remove_waiter(link);
        else
            link = &(*link)->next;
    }
}

void waiters_refuse(struct job *job, const struct error *err)
{
    for (; job->waiters; remove_waiter(&job->waiters))
        job_report_error(job, &job->waiters->rpc, err);
}

void waiters_forget(struct job *job, const struct service_client *client)
{
    for (struct waiter **link = &job->waiters; *link;) {
        if (!client || client_of(&(*link)->rpc) == client)
            remove_waiter(link);
        else
            link = &(*link)->next;
    }
}
