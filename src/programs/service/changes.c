/* Staged work in the service. */
#include "programs/service/changes.h"

#include <stdlib.h>

#include "programs/service/change_command.h"
#include "programs/service/own_result.h"
#include "programs/service/service.h"
#include "sandbox/staging/held.h"

enum {
    REQUESTED_MAX = 16 /* commands at once, in addition to one for each running call */
};

static void on_committed(void *owner, json_t *report)
{
    struct job *job = owner;
    if (json_object_get(report, "error"))
        json_object_update_new(job->result,
                               json_pack("{ss si sO}", "outcome", "setup_failed", "exit_status",
                                         STATUS_REFUSED, "error", json_object_get(report, "error")));
    json_object_del(report, "error");
    if (json_object_get(report, "state"))
        json_object_set(job->result, "changes", report);
    job->commit_due = false;
    job_save(job);
}

void changes_commit(struct job *job)
{
    job->state = JOB_RUNNING;
    change_command_start(job->service, "commit", job->id, on_committed, job);
}

/* A person can have committed it from the command line, between the crash and now. */
static bool was_committed(const json_t *report)
{
    const char *state = member_string(report, "state");
    return state && strcmp(state, "discarded") != 0 && strcmp(state, "pending") != 0 &&
           json_array_size(json_object_get(report, "files"));
}

static void on_discarded(void *owner, json_t *report)
{
    struct job *job = owner;
    const char *state = member_string(report, "state");
    struct error err;
    if (was_committed(report)) {
        /* The interrupted attempt stands, and now says what it changed. */
        json_object_del(report, "error");
        memcpy(job->id, job->earlier, sizeof job->id);
        job->result = own_result_interrupted(&job->service->call_store, job->id,
                                             "it was cut off, and its change committed later");
        json_object_set(job->result, "changes", report);
        job->repeatable = false;
        job_save(job);
    } else if (state ? strcmp(state, "pending") != 0 : member_is_true(report, "not_found")) {
        job->earlier[0] = '\0';
        job_start(job);
    } else {
        (void)rpc_error(&err, RPC_STORAGE_FAILED, "the call was not run again: %s",
                        member_string(report, "error"));
        job_refuse(job, &err);
    }
}

void changes_discard_earlier(struct job *job)
{
    job->state = JOB_RUNNING;
    change_command_start(job->service, "discard", job->earlier, on_discarded, job);
}

static void on_reported(void *owner, json_t *report)
{
    struct rpc_request *rpc = owner;
    const char *message = member_string(report, "error");
    if (!message)
        rpc_answer(rpc, json_incref(report));
    else if (json_object_get(report, "state"))
        rpc_refuse(rpc, RPC_NOT_PERMITTED, json_pack("{sO}", "changes", report), "%s", message);
    else
        rpc_refuse(rpc, json_object_get(report, "not_found") ? RPC_NOT_FOUND : RPC_INTERNAL, NULL, "%s",
                   message);
    rpc_release(rpc);
    free(rpc);
}

int changes_handle(const struct rpc_request *rpc, struct error *err)
{
    struct service *service = client_of(rpc)->service;
    const char *id = member_string(rpc->params, "id");
    const char *verb = member_is_true(rpc->params, "rest") ? "rest" : rpc->method;
    AUTO_JSON json_t *row = NULL;
    if (queue_find(service, id, NULL))
        return rpc_error(err, RPC_BUSY, "busy: the call %s is not done; wait for it first", id);
    if (call_store_find(&service->call_store, id, NULL, &row, err) < 0)
        return rpc_classify(err, RPC_STORAGE_FAILED);
    /* The state directory may also hold the changes of `tooljail run`, from outside the root. */
    const json_t *changes = json_object_get(json_object_get(row, "result"), "changes");
    if (!json_is_object(changes) && !held_is_beneath(service->config.caller.state, id, service->config.root))
        return rpc_error(err, RPC_NOT_FOUND, "no staged call of this service has the id '%s'", id);
    /* The undo may have been how a person took back their yes. */
    if (strcmp(verb, "redo") == 0 && !service->allow_approve && !member_is(changes, "state", "committed"))
        return rpc_error(err, RPC_NOT_PERMITTED,
                         "the change %s needed a yes, and so does its redo; use tooljail redo, or start the "
                         "service with --allow-approve",
                         id);
    if (service->change_commands >= service->queue.running_max + REQUESTED_MAX)
        return rpc_error(err, RPC_BUSY, "busy: too many changes are being worked on; try again later");
    struct rpc_request *held = memory_alloc(sizeof *held);
    *held = rpc_hold(rpc);
    change_command_start(service, verb, id, on_reported, held);
    return 0;
}
