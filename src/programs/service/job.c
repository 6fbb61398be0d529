/* One call, from its request to its stored result. */
#include "programs/service/job.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/db/withhold.h"
#include "programs/service/changes.h"
#include "programs/service/job_reports.h"
#include "programs/service/job_session.h"
#include "programs/service/readers.h"
#include "programs/service/rerun.h"
#include "programs/service/service.h"
#include "programs/service/transfer.h"
#include "programs/service/waiters.h"

struct job *job_create(struct service *service, const char *method, json_t *params, uid_t uid)
{
    struct job *job = memory_alloc(sizeof *job);
    *job = (struct job){.service = service,
                        .params = json_incref(params),
                        .key = member_string(params, "key"),
                        .uid = uid,
                        .attempt = 1,
                        .input_file = -1,
                        .is_open_ended = request_is_open_ended(params),
                        .asks = json_object(),
                        .queued_us = clock_now_us()};
    snprintf(job->method, sizeof job->method, "%s", method);
    result_make_id(job->id);
    job->input = (struct live_input){
        .id = job->id, .events = service->events, .is_terminal = request_has_terminal(params)};
    job->output = (struct kept_output){.state = service->config.caller.state,
                                       .id = job->id,
                                       .keeps_newest = job->is_open_ended || job_is_in_session(job)};
    if (job_is_command(job) && (job->key || job->output.keeps_newest))
        job->output.limit = MIN(OUTPUT_KEPT_MAX, service->keep.output_bytes / OUTPUT_STREAMS);
    if (job->key)
        request_fingerprint(job->fingerprint, &service->call_store.key, method, params);
    return job;
}

void job_destroy(struct job *job)
{
    child_destroy(&job->supervisor);
    fd_close(&job->input_file);
    readers_forget(job, NULL);
    live_input_finish(&job->input);
    kept_output_close(&job->output);
    waiters_forget(job, NULL);
    buffer_free(&job->reports.partial);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        buffer_free(&job->unpublished[i]);
        capture_free(&job->transferred[i]);
    }
    json_decref(job->params);
    json_decref(job->asks);
    json_decref(job->result);
    free(job);
}

bool job_has_live_streams(const struct job *job)
{
    return !job->result || job->supervisor.pid;
}

bool job_is_in_session(const struct job *job)
{
    return json_object_get(job->params, "session") != NULL;
}

bool job_is_command(const struct job *job)
{
    return strcmp(job->method, "run") == 0;
}

const char *job_policy_name(const struct job *job)
{
    const struct served_session *session =
        job_is_in_session(job) ? sessions_find(job->service, member_text(job->params, "session")) : NULL;
    return request_policy_name(session ? session->terms : job->params);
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
    waiters_refuse(job, err);
    readers_refuse(job, err);
    job->state = JOB_ENDED;
    service_schedule(job->service);
}

static void publish_result(struct job *job)
{
    if (!waiters_follow(job))
        return;
    json_t *brief = json_copy(job->result);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        json_t *stream = json_object_get(job->result, output_names[i]);
        json_object_set_new(brief, output_names[i],
                            json_pack("{sO sO}", "bytes", json_object_get(stream, "bytes"), "truncated",
                                      json_object_get(stream, "truncated")));
    }
    waiters_publish_own(job, "result", brief);
}

void job_answer(struct job *job)
{
    job->state = job->lingers ? JOB_LINGERING : JOB_ENDED;
    waiters_answer(job);
    readers_wake(job, true);
    service_schedule(job->service);
    if (!job->lingers)
        return;
    /* It may linger for days, and has no more use for its input, which may be large. */
    json_object_del(job->params, "stdin");
    json_object_del(job->params, "stdin_base64");
}

static bool runs_again(const struct job *job)
{
    enum outcome outcome = outcome_from_json(job->result);
    if (outcome == OUTCOME_NEEDS_APPROVAL)
        return job->approved_since && !job->canceled;
    /* Only a client can send the input again. */
    if (request_has_open_stdin(job->params) && !job->waiters)
        return false;
    return outcome == OUTCOME_INTERRUPTED && job->key && job->repeatable && !job->canceled &&
           job->attempt < JOB_ATTEMPTS_MAX;
}

static const char *stored_state(const struct job *job)
{
    if (job->commit_due)
        return "committing";
    return job->lingers ? "lingering" : "done";
}

void job_save(struct job *job)
{
    struct service *service = job->service;
    service_schedule(service);
    live_input_finish(&job->input);
    if (job->session_id[0])
        json_object_set_new(
            job->result, "session",
            json_pack("{ss ss}", "name", member_text(job->params, "session"), "id", job->session_id));
    if (!job_is_command(job))
        transfer_add_error(job->result);
    /* Only a keyed call's result can be requested again, so only that needs the file's contents. */
    AUTO_JSON json_t *stored = job->key ? json_incref(job->result) : transfer_withhold_file(job->result);
    if (call_store_finish(&service->call_store, stored_state(job), stored, job->key != NULL,
                          &job->storage_error) < 0) {
        error_prepend(&job->storage_error, "the call %s has ended, but its result cannot be stored yet",
                      job->id);
        job->storage_error.code = RPC_STORAGE_FAILED;
        if (job->state != JOB_UNSAVED)
            service->log("%s", job->storage_error.message);
        job->state = JOB_UNSAVED;
        waiters_refuse(job, &job->storage_error);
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
        publish_result(job);
        job_answer(job);
    }
}

/* A failure to store it fails closed: the output counts as not kept. */
void job_save_output(struct job *job)
{
    struct error err;
    uint64_t size = kept_output_save(&job->output, job->result, job->lingers);
    if (size && call_store_add_output(&job->service->call_store, job->id, size, &err) < 0) {
        job->service->log("%s", err.message);
        kept_output_remove(job->output.state, job->id);
    }
}

static int keep_for_rerun(struct job *job, struct error *err)
{
    if (!job->key || !job->repeatable || job->has_rerun_file || request_has_open_stdin(job->params))
        return 0;
    job->has_rerun_file = true;
    return rerun_save(job->service->config.caller.state, job->params, err);
}

/* SHA256 and DOCUMENT are those of the effective policy. Each may be NULL. */
static int record(struct job *job, const char *sha256, const char *document, struct error *err)
{
    if (queue_check_storage(job->service, err) < 0)
        return -1;
    json_t *request = withhold_params(job->params, NULL, NULL);
    if (job->session_id[0])
        json_object_set_new(request, "session_id", json_string(job->session_id));
    AUTO_JSON json_t *call =
        json_pack("{ss sI sI ss ss? ss si sb ss ss? ss? sO? so}", "id", job->id, "time_ms",
                  (json_int_t)clock_unix_ms(), "uid", (json_int_t)job->uid, "method", job->method, "key",
                  job->key, "fingerprint", job->fingerprint, "attempt", job->attempt, "repeatable",
                  job->repeatable, "policy", job_policy_name(job), "policy_sha256", sha256, "document",
                  document, "labels", json_object_get(job->params, "labels"), "request", request);
    if (keep_for_rerun(job, err) == 0 &&
        call_store_begin(&job->service->call_store, call, job->key != NULL, err) == 0)
        return 0;
    error_prepend(err, "the call was not started");
    return rpc_classify(err, RPC_STORAGE_FAILED);
}

static int record_request(struct job *job, const struct request *request, struct error *err)
{
    struct catalog_entry narrowed = {0};
    const struct catalog_entry *effective = request->unnarrowed ? request->unnarrowed : &narrowed;
    if (!request->unnarrowed)
        catalog_export(&narrowed, &request->policy, json_object_get(job->params, "env"));
    job->repeatable = request_is_repeatable(&request->policy);
    int status = record(job, effective->sha256, effective->document.data, err);
    buffer_free(&narrowed.document);
    return status;
}

/* For a call that is on record, and will not run. */
static void save_unstarted(struct job *job, const char *cause)
{
    job->state = JOB_RUNNING;
    job->result = result_json_bare(job->id, job_policy_name(job),
                                   job->canceled ? OUTCOME_CANCELED : OUTCOME_SETUP_FAILED,
                                   job->canceled ? NULL : cause);
    job_save(job);
}

void job_fail(struct job *job, const char *cause)
{
    struct error err;
    job->started_us = clock_now_us();
    job->repeatable = !job_is_in_session(job);
    if (record(job, NULL, NULL, &err) < 0)
        job_refuse(job, &err);
    else
        save_unstarted(job, cause);
}

static int open_input(struct job *job, struct error *err)
{
    if (request_has_open_stdin(job->params) && !job->input.has_pipe && live_input_open(&job->input) < 0)
        return error_set(err, errno, "make a pipe for the tool's input");
    return 0;
}

static int start_supervisor(struct job *job, const struct request *request, struct error *err)
{
    job_reports_expect(job);
    if (open_input(job, err) < 0)
        return -1;
    job->supervisor.input = job->input.has_pipe ? &job->input.ends[0] : NULL;
    AUTO_JSON json_t *json =
        json_pack("{ss sO ss sI sb}", "method", job->method, "params", job->params, "id", job->id, "uid",
                  (json_int_t)job->uid, "streams", job->supervisor.streams);
    AUTO_FD int task = fd_from_bytes("task", "", 0);
    if (task < 0 || text_write_json_line(task, json) < 0)
        return error_set(err, errno, "hand the call to its supervisor");
    return spares_assign(&job->service->spares, &job->supervisor, &request->policy, task, err);
}

static void mark_running(struct job *job)
{
    job->state = JOB_RUNNING;
    waiters_answer(job);
}

static void start_alone(struct job *job)
{
    /* Built again, so that a policy that was tightened while the call was queued applies to it. */
    AUTO_REQUEST struct request request = {0};
    struct error err;
    if (request_build(&request, &job->service->config, job->method, job->params, &err) < 0)
        job_fail(job, err.message);
    else if (record_request(job, &request, &err) < 0)
        job_refuse(job, &err);
    else if (start_supervisor(job, &request, &err) < 0)
        save_unstarted(job, err.message);
    else
        mark_running(job);
}

void job_miss_session(struct job *job)
{
    struct served_session *session = sessions_find(job->service, member_text(job->params, "session"));
    struct error err;
    bool is_recorded = job->session_id[0];
    if (session && strcmp(session->id, job->session_id) == 0)
        session->state = SERVED_ENDING;
    job->canceled |= session && session->is_closed;
    child_destroy(&job->supervisor);
    if (is_recorded && call_store_withdraw(&job->service->call_store, job->id, &err) < 0) {
        save_unstarted(job, err.message);
        return;
    }
    job->session_id[0] = '\0';
    job->state = JOB_QUEUED;
    service_schedule(job->service);
    if (++job->sessions_missed == JOB_ATTEMPTS_MAX)
        job_fail(job, "the session keeps ending before it takes the call");
}

static void send_to_session(struct job *job, struct served_session *session, const struct request *request)
{
    struct error err;
    AUTO_FD int connection = sessions_connect(session, &err);
    if (connection < 0) {
        if (err.code == ENOENT)
            job_miss_session(job);
        else
            job_fail(job, err.message);
        return;
    }
    memcpy(job->session_id, session->id, sizeof job->session_id);
    job_reports_expect(job);
    if (record(job, session->policy_sha256, NULL, &err) < 0)
        job_refuse(job, &err);
    else if (open_input(job, &err) == 0 &&
             job_session_start(job, session, fd_take(&connection), request, &err) == 0)
        mark_running(job);
    else if (err.code == EPIPE)
        job_miss_session(job);
    else
        save_unstarted(job, err.message);
}

/* Such a call is never `repeatable`: a new session lacks what the calls before it did. */
static void start_in_session(struct job *job)
{
    struct served_session *session = sessions_find(job->service, member_text(job->params, "session"));
    if (session && session->state != SERVED_LIVE)
        return;
    AUTO_REQUEST struct request request = {0};
    struct error err;
    if (sessions_obtain(&session, &request, job->service, job->method, job->params, job->uid, &err) < 0)
        job_refuse(job, &err);
    else if (session->state == SERVED_LIVE)
        send_to_session(job, session, &request);
}

void job_start(struct job *job)
{
    job->started_us = clock_now_us();
    job->approved_since = false;
    if (job->canceled)
        job_fail(job, NULL);
    else if (job_is_in_session(job))
        start_in_session(job);
    else if (job->earlier[0])
        changes_discard_earlier(job);
    else
        start_alone(job);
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
    else if (job_is_in_session(job))
        job_session_control(job, (struct session_control){.kind = SESSION_CANCEL});
}

void job_forget(struct job *job, const struct service_client *client)
{
    waiters_forget(job, client);
    readers_forget(job, client);
    job_throttle(job);
    if (job->origin != client)
        return;
    job->origin = NULL;
    if (!job->key && !member_is_true(job->params, "background") && !job->lingers)
        job_cancel(job);
}

void job_throttle(struct job *job)
{
    /* After the result, only what the pipes hold is left, and a slow client must not delay the call's end. */
    child_pause(&job->supervisor, !job->result && waiters_are_behind(job));
}
