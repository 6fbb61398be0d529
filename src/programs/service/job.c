/* One call, from its request to its stored result. */
#include "programs/service/job.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/db/withhold.h"
#include "programs/service/asks.h"
#include "programs/service/changes.h"
#include "programs/service/rerun.h"
#include "programs/service/service.h"
#include "programs/service/transfer.h"

struct job *job_create(struct service *service, const char *method, json_t *params, uid_t uid)
{
    struct job *job = memory_alloc(sizeof *job);
    *job = (struct job){.service = service,
                        .params = json_incref(params),
                        .key = member_string(params, "key"),
                        .uid = uid,
                        .attempt = 1,
                        .asks = json_object(),
                        .queued_us = clock_now_us()};
    snprintf(job->method, sizeof job->method, "%s", method);
    result_make_id(job->id);
    job->input = (struct live_input){.id = job->id, .events = service->events};
    job->output = (struct kept_output){.state = service->config.caller.state, .id = job->id};
    if (job->key && strcmp(method, "run") == 0)
        job->output.limit = MIN(OUTPUT_KEPT_MAX, service->keep.output_bytes / OUTPUT_STREAMS);
    if (job->key)
        request_fingerprint(job->fingerprint, &service->call_store.key, method, params);
    return job;
}

static void remove_waiter(struct waiter **link)
{
    struct waiter *waiter = *link;
    *link = waiter->next;
    rpc_release(&waiter->rpc);
    free(waiter);
}

void job_destroy(struct job *job)
{
    child_destroy(&job->supervisor);
    live_input_finish(&job->input);
    kept_output_close(&job->output);
    while (job->waiters)
        remove_waiter(&job->waiters);
    buffer_free(&job->reports.partial);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        buffer_free(&job->unpublished[i]);
    json_decref(job->params);
    json_decref(job->asks);
    json_decref(job->result);
    free(job);
}

bool job_has_live_streams(const struct job *job)
{
    return !job->result || job->supervisor.pid;
}

static bool has_open_stdin(const struct job *job)
{
    return member_is_true(job->params, "open_stdin");
}

void job_add_waiter(struct job *job, const struct rpc_request *rpc, bool wants_status, bool wants_events)
{
    struct waiter *waiter = memory_alloc(sizeof *waiter);
    *waiter = (struct waiter){job->waiters, rpc_hold(rpc), wants_status, wants_events};
    job->waiters = waiter;
    if (wants_events)
        asks_repeat(job, rpc);
}

void job_approve(struct job *job, uid_t uid)
{
    if (member_is_true(job->params, "approved"))
        return;
    json_object_set_new(job->params, "approved", json_true());
    job->uid = uid;
    job->approved_since = true;
}

void job_report_error(const struct job *job, const struct rpc_request *rpc, const struct error *err)
{
    rpc_refuse(rpc, err->code, job->result ? json_pack("{sO}", "result", job->result) : NULL, "%s",
               err->message);
}

static void refuse_waiters(struct job *job, const struct error *err)
{
    for (; job->waiters; remove_waiter(&job->waiters))
        job_report_error(job, &job->waiters->rpc, err);
}

/* Before the answer, after which the client may send the key again. */
static void remove_rerun_file(struct job *job)
{
    if (job->has_rerun_file)
        rerun_remove(job->service->config.caller.state, job->key);
    job->has_rerun_file = false;
}

void job_refuse(struct job *job, const struct error *err)
{
    remove_rerun_file(job);
    refuse_waiters(job, err);
    job->state = JOB_ENDED;
    service_schedule(job->service);
}

bool job_is_followed(const struct job *job)
{
    for (const struct waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        if (waiter->wants_events)
            return true;
    return false;
}

static void publish(struct job *job, json_t *event)
{
    /* The `start` event has the call's id, which `write_stdin` needs. */
    bool is_needed = has_open_stdin(job) && member_is(event, "type", "start");
    for (const struct waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        if (waiter->wants_events || (is_needed && !waiter->wants_status))
            rpc_send_event(&waiter->rpc, json_copy(event));
}

/* For an event that is not the supervisor's. Frees FIELDS. */
static void publish_own(struct job *job, const char *type, json_t *fields)
{
    char time[TIMESTAMP_SIZE];
    AUTO_JSON json_t *event =
        json_pack("{ss ss ss}", "id", job->id, "time", clock_format(time, clock_unix_ms()), "type", type);
    json_object_update_new(event, fields);
    publish(job, event);
}

static void answer_waiters(struct job *job)
{
    json_t *brief = json_copy(job->result);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        json_t *stream = json_object_get(job->result, output_names[i]);
        json_object_set_new(brief, output_names[i],
                            json_pack("{sO sO}", "bytes", json_object_get(stream, "bytes"), "truncated",
                                      json_object_get(stream, "truncated")));
    }
    publish_own(job, "result", brief);
    for (; job->waiters; remove_waiter(&job->waiters))
        rpc_answer(&job->waiters->rpc, output_answer(job->result, job->waiters->wants_status));
}

static bool runs_again(const struct job *job)
{
    enum outcome outcome = outcome_from_json(job->result);
    if (outcome == OUTCOME_NEEDS_APPROVAL)
        return job->approved_since && !job->canceled;
    /* Only a client can send the input again. */
    if (has_open_stdin(job) && !job->waiters)
        return false;
    return outcome == OUTCOME_INTERRUPTED && job->key && job->repeatable && !job->canceled &&
           job->attempt < JOB_ATTEMPTS_MAX;
}

void job_save(struct job *job)
{
    struct service *service = job->service;
    service_schedule(service);
    live_input_finish(&job->input);
    /* Only a keyed call's result can be requested again, so only that needs the file's contents. */
    AUTO_JSON json_t *stored = job->key ? json_incref(job->result) : transfer_withhold_file(job->result);
    if (call_store_finish(&service->call_store, job->commit_due ? "committing" : "done", stored,
                          job->key != NULL, &job->storage_error) < 0) {
        error_prepend(&job->storage_error, "the call %s has ended, but its result cannot be stored yet",
                      job->id);
        job->storage_error.code = RPC_STORAGE_FAILED;
        if (job->state != JOB_UNSAVED)
            service->log("%s", job->storage_error.message);
        job->state = JOB_UNSAVED;
        refuse_waiters(job, &job->storage_error);
        return;
    }
    if (job->commit_due) {
        changes_commit(job);
        return;
    }
    stats_count_call(&service->stats, outcome_from_json(job->result), job->started_us - job->queued_us,
                     clock_now_us() - job->started_us);
    if (runs_again(job)) {
        json_decref(job->result);
        job->result = NULL;
        job->storage_error.code = 0;
        job->attempt++;
        memcpy(job->earlier, job->id, sizeof job->earlier);
        live_input_reset(&job->input);
        memset(job->published, 0, sizeof job->published);
        result_make_id(job->id);
        job->state = JOB_QUEUED;
    } else {
        remove_rerun_file(job);
        answer_waiters(job);
        job->state = JOB_ENDED;
    }
}

static void on_report(void *owner, const char *line, size_t length)
{
    struct job *job = owner;
    AUTO_JSON json_t *event = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    const char *type = member_string(event, "type");
    if (!type)
        return;
    if (strcmp(type, "result") == 0) {
        job->result = json_incref(json_object_get(event, "result"));
        job->commit_due = member_is_true(event, "commit_due") && !job->storage_error.code;
        if (job->events > JOB_EVENTS_MAX)
            json_object_set_new(job->result, "events_dropped",
                                json_integer((json_int_t)(job->events - JOB_EVENTS_MAX)));
        job_throttle(job);
        return;
    }
    /* As with --log, a call whose record cannot be kept does not go on. */
    bool is_kept =
        strcmp(type, "start") != 0 && strcmp(type, "usage") != 0 &&
        (strcmp(type, "violation") == 0 || strcmp(type, "notice") == 0 || ++job->events <= JOB_EVENTS_MAX);
    if (is_kept && call_store_event(&job->service->call_store, job->id, event, &job->storage_error) < 0) {
        job->storage_error.code = RPC_STORAGE_FAILED;
        job_cancel(job);
    }
    asks_follow(job, event);
    publish(job, event);
}

/* Publishes all but the last KEEP bytes. */
static void publish_output(struct job *job, size_t stream, size_t keep)
{
    struct buffer *output = &job->unpublished[stream];
    size_t length = output->length - keep;
    if (length == 0)
        return;
    if (job_is_followed(job))
        publish_own(job, "output", output_event(stream, job->published[stream], output->data, length));
    job->published[stream] += length;
    memmove(output->data, output->data + length, keep);
    output->length = keep;
}

static void on_received(void *owner, enum child_channel channel, const char *bytes, size_t length)
{
    struct job *job = owner;
    if (channel == CHANNEL_REPORTS) {
        rpc_lines_add_all(&job->reports, bytes, length);
        return;
    }
    size_t stream = channel - CHANNEL_STDOUT;
    struct buffer *output = &job->unpublished[stream];
    kept_output_add(&job->output, stream, bytes, length);
    buffer_add(output, bytes, length);
    publish_output(job, stream, text_unfinished(output->data, output->length));
    job_throttle(job);
}

/* A failure to store these fails closed: the output counts as not kept, and any input as different. */
static void record_streams(struct job *job)
{
    struct call_store *call_store = &job->service->call_store;
    struct error err;
    uint64_t size = kept_output_finish(&job->output, job->result);
    if (size && call_store_add_output(call_store, job->id, size, &err) < 0) {
        job->service->log("%s", err.message);
        kept_output_remove(job->output.state, job->id);
    }
    if (!has_open_stdin(job))
        return;
    live_input_finish(&job->input);
    json_object_set_new(job->result, "stdin_bytes", json_integer((json_int_t)job->input.read));
    char digest[RECORD_DIGEST_SIZE];
    live_input_digest(digest, &job->input, &call_store->key);
    if (job->key && call_store_add_input(call_store, job->id, digest, job->input.ended, &err) < 0)
        job->service->log("%s", err.message);
}

static void on_ended(void *owner)
{
    struct job *job = owner;
    /* A supervisor that has sent its result is destroying its jail; the answer need not wait for that. */
    int status = job->result ? 0 : child_reap(&job->supervisor);
    spares_reap_later(&job->service->spares, job->supervisor.pid);
    job->supervisor.pid = 0;
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        publish_output(job, i, 0);
    buffer_free(&job->reports.partial);
    json_object_clear(job->asks);
    if (!job->result) {
        char cause[64];
        snprintf(cause, sizeof cause, "the call's supervisor ended with %s %d",
                 WIFSIGNALED(status) ? "signal" : "status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
        job->result = call_store_interrupted_result(&job->service->call_store, job->id, cause);
    } else if (job->storage_error.code) {
        result_json_fail(job->result, job->storage_error.message);
    }
    record_streams(job);
    job_save(job);
}

static int keep_for_rerun(struct job *job, struct error *err)
{
    if (!job->key || !job->repeatable || job->has_rerun_file || has_open_stdin(job))
        return 0;
    job->has_rerun_file = true;
    return rerun_save(job->service->config.caller.state, job->params, err);
}

/* REQUEST is NULL for a call that will not start. */
static int record(struct job *job, const struct request *request, struct error *err)
{
    struct catalog_entry narrowed = {0};
    const struct catalog_entry *effective = request && request->unnarrowed ? request->unnarrowed : &narrowed;
    if (request && !request->unnarrowed)
        catalog_export(&narrowed, &request->policy, json_object_get(job->params, "env"));
    job->repeatable = !request || request_is_repeatable(&request->policy);
    AUTO_JSON json_t *call = json_pack(
        "{ss sI sI ss ss? ss si sb ss ss? ss? sO? so}", "id", job->id, "time_ms", (json_int_t)clock_unix_ms(),
        "uid", (json_int_t)job->uid, "method", job->method, "key", job->key, "fingerprint", job->fingerprint,
        "attempt", job->attempt, "repeatable", job->repeatable, "policy", request_policy_name(job->params),
        "policy_sha256", request ? effective->sha256 : NULL, "document", effective->document.data, "labels",
        json_object_get(job->params, "labels"), "request", withhold_params(job->params, NULL, NULL));
    buffer_free(&narrowed.document);
    if (keep_for_rerun(job, err) == 0 &&
        call_store_begin(&job->service->call_store, call, job->key != NULL, err) == 0)
        return 0;
    error_prepend(err, "the call was not started");
    return rpc_classify(err, RPC_STORAGE_FAILED);
}

static int start_supervisor(struct job *job, const struct request *request, struct error *err)
{
    bool streams = job->output.limit || job_is_followed(job);
    job->supervisor =
        (struct service_child){.streams = streams, .received = on_received, .ended = on_ended, .owner = job};
    job->reports = (struct rpc_lines){.received = on_report, .owner = job};
    if (has_open_stdin(job) && live_input_open(&job->input) < 0)
        return error_set(err, errno, "make a pipe for the tool's input");
    job->supervisor.input = has_open_stdin(job) ? &job->input.ends[0] : NULL;
    AUTO_JSON json_t *json = json_pack("{ss sO ss sI sb}", "method", job->method, "params", job->params, "id",
                                       job->id, "uid", (json_int_t)job->uid, "streams", streams);
    AUTO_FD int task = fd_from_bytes("task", "", 0);
    if (task < 0 || text_write_json_line(task, json) < 0)
        return error_set(err, errno, "hand the call to its supervisor");
    return spares_assign(&job->service->spares, &job->supervisor, &request->policy, task, err);
}

void job_start(struct job *job)
{
    job->started_us = clock_now_us();
    job->approved_since = false;
    if (job->earlier[0] && !job->canceled) {
        changes_discard_earlier(job);
        return;
    }
    /* Built again, so that a policy that was tightened while the call was queued applies to it. */
    AUTO_REQUEST struct request request = {0};
    struct error refusal, err;
    bool starts = !job->canceled &&
                  request_build(&request, &job->service->config, job->method, job->params, &refusal) == 0;
    if (queue_check_storage(job->service, &err) < 0 || record(job, starts ? &request : NULL, &err) < 0) {
        job_refuse(job, &err);
        return;
    }
    job->state = JOB_RUNNING;
    if (starts && start_supervisor(job, &request, &refusal) == 0)
        return;
    job->result = result_json_bare(job->id, request_policy_name(job->params),
                                   job->canceled ? OUTCOME_CANCELED : OUTCOME_SETUP_FAILED,
                                   job->canceled ? NULL : refusal.message);
    job_save(job);
}

void job_cancel(struct job *job)
{
    struct error err;
    if (job->state == JOB_RUNNING && job->key && job->repeatable && !job->canceled &&
        call_store_forbid_repeat(&job->service->call_store, job->id, &err) < 0)
        job->service->log("%s", err.message);
    job->canceled = true;
    if (job->state == JOB_QUEUED)
        job_start(job); /* which only records it */
    else if (job->supervisor.pid)
        kill(job->supervisor.pid, SIGTERM);
}

void job_forget(struct job *job, const struct service_client *client)
{
    for (struct waiter **link = &job->waiters; *link;) {
        if (client_of(&(*link)->rpc) == client)
            remove_waiter(link);
        else
            link = &(*link)->next;
    }
    job_throttle(job);
    if (job->origin != client)
        return;
    job->origin = NULL;
    if (!job->key)
        job_cancel(job);
}

void job_throttle(struct job *job)
{
    bool behind = false;
    for (const struct waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        behind |= waiter->wants_events && client_is_behind(client_of(&waiter->rpc));
    /* After the result, only what the pipes hold is left, and a slow client must not delay the call's end. */
    child_pause(&job->supervisor, behind && !job->result);
}
