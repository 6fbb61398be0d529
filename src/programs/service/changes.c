/*
 * Staged work in the service. It runs tooljail commit, discard, undo, redo and diff in a child process,
 * because they wait for locks and disks, and enter a user namespace.
 */
#include "programs/service/changes.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "programs/service/service.h"
#include "sandbox/staging/held.h"

enum {
    TRIES = 3,
    REQUESTED_MAX = 16 /* commands at once, in addition to one for each running call */
};

/* What the command printed: the `changes` object, or for diff {"text", "base64"}. A failure has `error`. */
typedef void change_command_done(void *owner, json_t *report);

struct change_command {
    struct service *service;
    const char *verb; /* "rest" is diff --rest */
    char id[RESULT_ID_SIZE];
    change_command_done *done;
    void *owner;
    int tries;
    struct service_child child;
    struct buffer received[CHANNEL_END];
};

static bool is_rest(const struct change_command *command)
{
    return strcmp(command->verb, "rest") == 0;
}

static bool is_diff(const struct change_command *command)
{
    return is_rest(command) || strcmp(command->verb, "diff") == 0;
}

static int exec_command(void *argument)
{
    if (!child_await(&(int){0}))
        return STATUS_REFUSED;
    const struct change_command *command = argument;
    const struct service_config *config = &command->service->config;
    const char *option = is_diff(command) ? "--" : "--json";
    execl(config->runner, config->runner, is_diff(command) ? "diff" : command->verb, "--state",
          config->caller.state, is_rest(command) ? "--rest" : option, command->id, NULL);
    return STATUS_REFUSED;
}

static void free_output(struct change_command *command)
{
    for (size_t i = 0; i < COUNT(command->received); i++)
        buffer_free(&command->received[i]);
}

/* Frees REPORT. */
static void finish(struct change_command *command, json_t *report)
{
    command->service->change_commands--;
    command->done(command->owner, report);
    service_schedule(command->service);
    json_decref(report);
    free_output(command);
    free(command);
}

static json_t *failure(const char *message)
{
    return json_pack("{so}", "error", text_json(message));
}

static void attempt(struct change_command *command)
{
    struct error err;
    command->tries++;
    free_output(command);
    int control;
    pid_t pid = child_fork(exec_command, command, &control, &err);
    if (pid < 0 || child_adopt(&command->child, command->service->events, pid, control, -1, &err) < 0)
        finish(command, failure(err.message));
}

static void on_received(void *owner, enum child_channel channel, const char *bytes, size_t length)
{
    struct change_command *command = owner;
    if (!is_diff(command) || command->received[channel].length <= CATALOG_OUTPUT_MAX)
        buffer_add(&command->received[channel], bytes, length);
}

/* NULL if the command failed without a report. */
static json_t *read_report(const struct change_command *command, int status)
{
    const struct buffer *output = &command->received[CHANNEL_STDOUT];
    if (is_diff(command) && status != 0)
        return NULL;
    if (is_diff(command) && output->length > CATALOG_OUTPUT_MAX)
        return failure("the patch is larger than 12 MiB; use tooljail diff");
    if (is_diff(command) && !is_rest(command))
        return member_pack_bytes(output->data, output->length);
    return json_loads(buffer_text(output), 0, NULL);
}

static void on_ended(void *owner)
{
    struct change_command *command = owner;
    int status = child_reap(&command->child);
    /* Each command is safe to repeat, and first finishes what was cut off. */
    if (WIFSIGNALED(status) && command->tries < TRIES) {
        attempt(command);
        return;
    }
    json_t *report = read_report(command, status);
    if (!report) {
        struct error err;
        const char *errors = buffer_text(&command->received[CHANNEL_STDERR]);
        error_format(&err, 0, "tooljail %s failed with wait status %d", command->verb, status);
        if (*errors)
            error_format(&err, 0, "%.*s", (int)strcspn(errors, "\n"), errors);
        report = failure(err.message);
    }
    finish(command, report);
}

/* Calls DONE exactly once, perhaps before it returns. ID is one that the service made. */
static void start_command(struct service *service, const char *verb, const char *id,
                          change_command_done *done, void *owner)
{
    struct change_command *command = memory_alloc(sizeof *command);
    *command = (struct change_command){
        .service = service,
        .verb = verb,
        .done = done,
        .owner = owner,
        .child = {.streams = true, .received = on_received, .ended = on_ended, .owner = command}};
    snprintf(command->id, sizeof command->id, "%s", id);
    service->change_commands++;
    attempt(command);
}

static void on_committed(void *owner, json_t *report)
{
    struct job *job = owner;
    if (json_object_get(report, "error"))
        result_json_fail(job->result, member_text(report, "error"));
    json_object_del(report, "error");
    if (json_object_get(report, "state"))
        json_object_set(job->result, "changes", report);
    job->commit_due = false;
    job_save(job);
}

void changes_commit(struct job *job)
{
    job->state = JOB_RUNNING;
    start_command(job->service, "commit", job->id, on_committed, job);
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
        job->result = call_store_interrupted_result(&job->service->call_store, job->id,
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
    start_command(job->service, "discard", job->earlier, on_discarded, job);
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
    if (json_is_null(json_object_get(row, "result")))
        return rpc_error(err, RPC_NOT_PERMITTED, "the session %s is live; close it first", id);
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
    start_command(service, verb, id, on_reported, held);
    return 0;
}
