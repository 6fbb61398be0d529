/* One call, from its request to its stored result. */
#include "programs/service/job.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/db/withhold.h"
#include "lib/rpc/wire.h"
#include "programs/service/asks.h"
#include "programs/service/changes.h"
#include "programs/service/own_result.h"
#include "programs/service/rerun.h"
#include "programs/service/service.h"
#include "programs/service/supervise.h"
#include "programs/service/transfer.h"

static void renew_id(struct job *job)
{
    struct result fresh;
    result_init(&fresh);
    memcpy(job->id, fresh.id, sizeof job->id);
    result_free(&fresh);
}

struct job *job_create(struct service *service, const char *method, json_t *params, uid_t uid)
{
    struct job *job = memory_alloc(sizeof *job);
    *job = (struct job){.service = service,
                        .params = json_incref(params),
                        .key = rpc_string(params, "key"),
                        .uid = uid,
                        .attempt = 1,
                        .asks = json_object(),
                        .queued_us = clock_now_us()};
    snprintf(job->method, sizeof job->method, "%s", method);
    renew_id(job);
    job->input = (struct live_input){.id = job->id, .events = service->events};
    job->output = (struct kept_output){.state = service->remit.caller.state, .id = job->id};
    if (job->key && strcmp(method, "run") == 0)
        job->output.limit = MIN(OUTPUT_KEPT_MAX, service->keep.output_bytes / OUTPUT_STREAMS);
    if (job->key)
        request_fingerprint(job->fingerprint, &service->archive.key, method, params);
    return job;
}

static void remove_waiter(struct waiter **place)
{
    struct waiter *waiter = *place;
    *place = waiter->next;
    rpc_release(&waiter->ticket);
    free(waiter);
}

void job_destroy(struct job *job)
{
    child_destroy(&job->supervisor);
    live_input_finish(&job->input);
    kept_output_close(&job->output);
    while (job->waiters)
        remove_waiter(&job->waiters);
    for (size_t i = 0; i < COUNT(job->heard); i++)
        buffer_free(&job->heard[i]);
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
    return json_is_true(json_object_get(job->params, "open_stdin"));
}

void job_add_waiter(struct job *job, const struct ticket *ticket, bool wants_status, bool wants_events)
{
    struct waiter *waiter = memory_alloc(sizeof *waiter);
    *waiter = (struct waiter){job->waiters, rpc_hold(ticket), wants_status, wants_events};
    job->waiters = waiter;
    if (wants_events)
        asks_repeat(job, ticket);
}

void job_approve(struct job *job, uid_t uid)
{
    if (json_is_true(json_object_get(job->params, "approved")))
        return;
    json_object_set_new(job->params, "approved", json_true());
    job->uid = uid;
    job->approved_since = true;
}

static void refuse_waiters(struct job *job, const struct error *err)
{
    for (; job->waiters; remove_waiter(&job->waiters))
        rpc_refuse(&job->waiters->ticket, err, job->result ? json_pack("{sO}", "result", job->result) : NULL);
}

/* Before the answer, after which the client may send the key again. */
static void remove_rerun_file(struct job *job)
{
    if (job->has_rerun_file)
        rerun_remove(job->service->remit.caller.state, job->key);
    job->has_rerun_file = false;
}

void job_refuse(struct job *job, const struct error *err)
{
    remove_rerun_file(job);
    refuse_waiters(job, err);
    job->state = JOB_ENDED;
    service_review(job->service);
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
    /* It has the id, which `write_stdin` needs. */
    bool is_needed = has_open_stdin(job) && wire_text_is(event, "type", "start");
    for (const struct waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        if (waiter->wants_events || (is_needed && !waiter->wants_status))
            rpc_notify(&waiter->ticket, json_copy(event));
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
        rpc_answer(&job->waiters->ticket,
                   job->waiters->wants_status
                       ? json_pack("{ss ss sO}", "state", "done", "id", job->id, "result", job->result)
                       : json_incref(job->result));
}

static bool runs_again(const struct job *job)
{
    const char *outcome = rpc_string(job->result, "outcome");
    if (strcmp(outcome, "needs_approval") == 0)
        return job->approved_since && !job->canceled;
    /* Only a client can send the input again. */
    if (has_open_stdin(job) && !job->waiters)
        return false;
    return strcmp(outcome, "interrupted") == 0 && job->key && job->repeatable && !job->canceled &&
           job->attempt < JOB_ATTEMPTS_MAX;
}

void job_save(struct job *job)
{
    struct service *service = job->service;
    service_review(service);
    live_input_finish(&job->input);
    /* Only a key can ask for a result again. */
    AUTO_JSON json_t *stored = job->key ? json_incref(job->result) : transfer_withhold_file(job->result);
    if (archive_finish(&service->archive, job->commit_due ? "committing" : "done", stored, job->key != NULL,
                       &job->trouble) < 0) {
        error_prepend(&job->trouble, "the call %s has ended, but its result cannot be stored yet", job->id);
        job->trouble.code = RPC_STORAGE_FAILED;
        if (job->state != JOB_UNSAVED)
            service->say("%s", job->trouble.message);
        job->state = JOB_UNSAVED;
        refuse_waiters(job, &job->trouble);
        return;
    }
    if (job->commit_due) {
        changes_commit(job);
        return;
    }
    stats_count_call(&service->stats, rpc_string(job->result, "outcome"), job->started_us - job->queued_us,
                     clock_now_us() - job->started_us);
    if (runs_again(job)) {
        json_decref(job->result);
        job->result = NULL;
        job->trouble.code = 0;
        job->attempt++;
        memcpy(job->earlier, job->id, sizeof job->earlier);
        live_input_reset(&job->input);
        memset(job->published, 0, sizeof job->published);
        renew_id(job);
        job->state = JOB_QUEUED;
    } else {
        remove_rerun_file(job);
        answer_waiters(job);
        job->state = JOB_ENDED;
    }
}

static void take_report(struct job *job, const char *line, size_t length)
{
    AUTO_JSON json_t *event = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    const char *type = rpc_string(event, "type");
    if (!type)
        return;
    if (strcmp(type, "result") == 0) {
        job->result = json_incref(json_object_get(event, "result"));
        job->commit_due = json_is_true(json_object_get(event, "commit_due")) && !job->trouble.code;
        if (job->events > JOB_EVENTS_MAX)
            json_object_set_new(job->result, "events_dropped",
                                json_integer((json_int_t)(job->events - JOB_EVENTS_MAX)));
        job_pace(job);
        return;
    }
    /* As with --log, a call whose record cannot be kept does not go on. */
    bool is_kept =
        strcmp(type, "start") != 0 && strcmp(type, "usage") != 0 &&
        (strcmp(type, "violation") == 0 || strcmp(type, "notice") == 0 || ++job->events <= JOB_EVENTS_MAX);
    if (is_kept && archive_event(&job->service->archive, job->id, event, &job->trouble) < 0) {
        job->trouble.code = RPC_STORAGE_FAILED;
        job_cancel(job);
    }
    asks_follow(job, event);
    publish(job, event);
}

static void hear_reports(struct job *job, const char *bytes, size_t length)
{
    struct buffer *line = &job->heard[CHANNEL_REPORTS];
    const char *end = bytes + length;
    for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes))); bytes = newline + 1) {
        buffer_add(line, bytes, (size_t)(newline - bytes));
        take_report(job, line->data, line->length);
        buffer_free(line);
    }
    buffer_add(line, bytes, (size_t)(end - bytes));
}

/* All that was heard but the last KEEP bytes. */
static void publish_output(struct job *job, enum channel channel, size_t keep)
{
    struct buffer *heard = &job->heard[channel];
    size_t length = heard->length - keep;
    if (length == 0)
        return;
    AUTO_JSON json_t *fields = json_pack("{ss sI}", "stream", output_names[channel - CHANNEL_STDOUT],
                                         "offset", (json_int_t)job->published[channel]);
    job->published[channel] += length;
    if (job_is_followed(job)) {
        json_object_update_new(fields, wire_bytes(heard->data, length));
        publish_own(job, "output", json_incref(fields));
    }
    memmove(heard->data, heard->data + length, keep);
    heard->length = keep;
}

static void on_heard(void *owner, enum channel channel, const char *bytes, size_t length)
{
    struct job *job = owner;
    if (channel == CHANNEL_REPORTS) {
        hear_reports(job, bytes, length);
        return;
    }
    kept_output_add(&job->output, channel - CHANNEL_STDOUT, bytes, length);
    buffer_add(&job->heard[channel], bytes, length);
    publish_output(job, channel, text_unfinished(job->heard[channel].data, job->heard[channel].length));
    job_pace(job);
}

/* What cannot be recorded here fails closed: the output counts as not kept, and no input as the same. */
static void record_streams(struct job *job)
{
    struct archive *archive = &job->service->archive;
    struct error err;
    uint64_t size = kept_output_finish(&job->output, job->result);
    if (size && archive_add_output(archive, job->id, size, &err) < 0) {
        job->service->say("%s", err.message);
        kept_output_remove(job->output.state, job->id);
    }
    if (!has_open_stdin(job))
        return;
    live_input_finish(&job->input);
    json_object_set_new(job->result, "stdin_bytes", json_integer((json_int_t)job->input.read));
    char digest[RECORD_DIGEST_SIZE];
    live_input_digest(digest, &job->input, &archive->key);
    if (job->key && archive_add_input(archive, job->id, digest, job->input.ended, &err) < 0)
        job->service->say("%s", err.message);
}

static void on_ended(void *owner)
{
    struct job *job = owner;
    /* One that has given its result is taking its jail down, and the answer need not wait for that. */
    int status = job->result ? 0 : child_reap(&job->supervisor);
    spares_let_go(&job->service->spares, job->supervisor.pid);
    job->supervisor.pid = 0;
    publish_output(job, CHANNEL_STDOUT, 0);
    publish_output(job, CHANNEL_STDERR, 0);
    buffer_free(&job->heard[CHANNEL_REPORTS]);
    json_object_clear(job->asks);
    if (!job->result) {
        char cause[64];
        snprintf(cause, sizeof cause, "the call's supervisor ended with %s %d",
                 WIFSIGNALED(status) ? "signal" : "status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
        job->result = own_result_interrupted(&job->service->archive, job->id, cause);
    } else if (job->trouble.code) {
        json_object_update_new(job->result,
                               json_pack("{ss si so}", "outcome", "setup_failed", "exit_status",
                                         STATUS_REFUSED, "error", text_json(job->trouble.message)));
    }
    record_streams(job);
    job_save(job);
}

static int keep_for_rerun(struct job *job, struct error *err)
{
    if (!job->key || !job->repeatable || job->has_rerun_file || has_open_stdin(job))
        return 0;
    job->has_rerun_file = true;
    return rerun_save(job->service->remit.caller.state, job->params, err);
}

/* REQUEST is NULL for a call that will not start. */
static int record(struct job *job, const struct request *request, struct error *err)
{
    struct offer narrowed = {0};
    const struct offer *effective = request && request->as_offered ? request->as_offered : &narrowed;
    if (request && !request->as_offered)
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
        archive_begin(&job->service->archive, call, job->key != NULL, err) == 0)
        return 0;
    error_prepend(err, "the call was not started");
    return rpc_classify(err, RPC_STORAGE_FAILED);
}

static int start_supervisor(struct job *job, const struct request *request, struct error *err)
{
    bool streams = job->output.limit || job_is_followed(job);
    job->supervisor = (struct child){.streams = streams, .heard = on_heard, .ended = on_ended, .owner = job};
    int input = -1;
    if (has_open_stdin(job) && (input = live_input_open(&job->input)) < 0)
        return error_set(err, errno, "make a pipe for the tool's input");
    job->supervisor.input = input < 0 ? NULL : &job->input.ends[0];
    AUTO_FD int task =
        supervise_describe(&(struct assignment){job->method, job->params, job->id, job->uid, streams});
    if (task < 0)
        return error_set(err, errno, "hand the call to its supervisor");
    return spares_employ(&job->service->spares, &job->supervisor, &request->policy, task, err);
}

void job_start(struct job *job)
{
    job->started_us = clock_now_us();
    job->approved_since = false;
    if (job->earlier[0] && !job->canceled) {
        changes_clear_way(job);
        return;
    }
    /* Built afresh, so that a policy tightened while the call was queued holds for it. */
    AUTO_REQUEST struct request request = {0};
    struct error refusal, err;
    bool starts = !job->canceled &&
                  request_build(&request, &job->service->remit, job->method, job->params, &refusal) == 0;
    if (queue_check_storage(job->service, &err) < 0 || record(job, starts ? &request : NULL, &err) < 0) {
        job_refuse(job, &err);
        return;
    }
    job->state = JOB_RUNNING;
    if (starts && start_supervisor(job, &request, &refusal) == 0)
        return;
    job->result = own_result_bare(job->id, request_policy_name(job->params),
                                  job->canceled ? OUTCOME_CANCELED : OUTCOME_SETUP_FAILED,
                                  job->canceled ? NULL : refusal.message);
    job_save(job);
}

void job_cancel(struct job *job)
{
    struct error err;
    if (job->state == JOB_RUNNING && job->key && job->repeatable && !job->canceled &&
        archive_forbid_repeat(&job->service->archive, job->id, &err) < 0)
        job->service->say("%s", err.message);
    job->canceled = true;
    if (job->state == JOB_QUEUED)
        job_start(job); /* which only records it */
    else if (job->supervisor.pid)
        kill(job->supervisor.pid, SIGTERM);
}

void job_forget(struct job *job, const struct peer *peer)
{
    for (struct waiter **place = &job->waiters; *place;) {
        if ((*place)->ticket.peer == peer)
            remove_waiter(place);
        else
            place = &(*place)->next;
    }
    job_pace(job);
    if (job->origin != peer)
        return;
    job->origin = NULL;
    if (!job->key)
        job_cancel(job);
}

void job_pace(struct job *job)
{
    bool behind = false;
    for (const struct waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        behind |= waiter->wants_events && peer_is_behind(waiter->ticket.peer);
    /* After the result only a few pipefuls are left, and the call must not wait for a reader to end. */
    child_pause(&job->supervisor, behind && !job->result);
}
