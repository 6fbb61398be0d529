/* What a call's supervisor sends. */
#include "programs/service/job_reports.h"

#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "programs/service/asks.h"
#include "programs/service/late.h"
#include "programs/service/readers.h"
#include "programs/service/service.h"
#include "programs/service/session_exchange.h"
#include "programs/service/transfer.h"
#include "programs/service/waiters.h"

static void take_result(struct job *job, json_t *report)
{
    job->result = json_incref(json_object_get(report, "result"));
    job->commit_due = member_is_true(report, "commit_due") && !job->storage_error.code;
    job->lingers = member_is_true(report, "alive");
    if (job->events > JOB_EVENTS_MAX)
        json_object_set_new(job->result, "events_dropped",
                            json_integer((json_int_t)(job->events - JOB_EVENTS_MAX)));
    job_throttle(job);
}

/* As with --log, a call whose record cannot be kept does not go on. */
static void store_event(struct job *job, const char *type, json_t *event)
{
    bool is_kept =
        strcmp(type, "start") != 0 && strcmp(type, "usage") != 0 &&
        (strcmp(type, "violation") == 0 || strcmp(type, "notice") == 0 || ++job->events <= JOB_EVENTS_MAX);
    if (is_kept && call_store_event(&job->service->call_store, job->id, event, &job->storage_error) < 0) {
        job->storage_error.code = RPC_STORAGE_FAILED;
        job_cancel(job);
    }
}

static void on_report(void *owner, const char *line, size_t length)
{
    struct job *job = owner;
    AUTO_JSON json_t *event = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    const char *type = member_string(event, "type");
    if (!type)
        return;
    if (job->result) {
        late_store_event(job, event);
        asks_follow(job, event);
    } else if (strcmp(type, "result") == 0) {
        take_result(job, event);
    } else if (exchange_came_too_late(event)) {
        job_miss_session(job);
    } else if (strcmp(type, "error") == 0) {
        job->result = result_json_bare(job->id, job_policy_name(job), OUTCOME_SETUP_FAILED,
                                       member_text(event, "message"));
    } else {
        store_event(job, type, event);
        asks_follow(job, event);
        waiters_publish(job, event);
    }
}

/* Publishes all but the last KEEP bytes. */
static void publish_output(struct job *job, size_t stream, size_t keep)
{
    struct buffer *output = &job->unpublished[stream];
    size_t length = output->length - keep;
    if (length == 0)
        return;
    if (waiters_follow(job))
        waiters_publish_own(job, "output",
                            output_event(stream, job->published[stream], output->data, length));
    job->published[stream] += length;
    memmove(output->data, output->data + length, keep);
    output->length = keep;
}

static void add_output(struct job *job, size_t stream, const char *bytes, size_t length)
{
    if (!job_is_command(job)) {
        capture_add(&job->transferred[stream], bytes, length);
        return;
    }
    kept_output_add(&job->output, stream, bytes, length);
    readers_wake(job, false);
    if (job->state != JOB_RUNNING)
        return;
    struct buffer *output = &job->unpublished[stream];
    buffer_add(output, bytes, length);
    publish_output(job, stream, text_unfinished(output->data, output->length));
    job_throttle(job);
}

/* A failure to store it fails closed: any input counts as different. */
static void record_input(struct job *job)
{
    struct call_store *call_store = &job->service->call_store;
    /* The tool's descriptor shares its offset with this one. */
    if (job->input_file >= 0 && job_is_command(job))
        json_object_set_new(job->result, "stdin_bytes",
                            json_integer(MAX(lseek(job->input_file, 0, SEEK_CUR), 0)));
    fd_close(&job->input_file);
    if (!request_has_open_stdin(job->params))
        return;
    live_input_finish(&job->input);
    json_object_set_new(job->result, "stdin_bytes", json_integer((json_int_t)job->input.read));
    char digest[RECORD_DIGEST_SIZE];
    struct error err;
    live_input_digest(digest, &job->input, &call_store->key);
    if (job->key && call_store_add_input(call_store, job->id, digest, job->input.ended, &err) < 0)
        job->service->log("%s", err.message);
}

/* A call that no client has canceled is canceled by the service, or by the end of its session. */
static void explain_cancel(struct job *job)
{
    AUTO_ARENA struct arena arena = {0};
    if (outcome_from_json(job->result) != OUTCOME_CANCELED)
        return;
    const char *reason = job->cancel_reason;
    if (!job->canceled && job_is_in_session(job)) {
        const struct served_session *session =
            sessions_find(job->service, member_text(job->params, "session"));
        reason = arena_printf(&arena, "its session ended %s",
                              session && session->stop_reason ? session->stop_reason : "while it ran");
    }
    if (!reason)
        return;
    struct notice notice = {.kind = "processes_killed",
                            .message = arena_printf(&arena, "the call was canceled: %s", reason)};
    json_array_append_new(json_object_get(job->result, "notices"), notice_to_json(&notice));
}

/* JOB has its result, and all of the command's own output has been read. */
static void conclude(struct job *job)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        publish_output(job, i, 0);
        buffer_free(&job->unpublished[i]);
    }
    explain_cancel(job);
    if (job->storage_error.code)
        result_json_fail(job->result, job->storage_error.message);
    job_save_output(job);
    if (!job->lingers) {
        json_object_clear(job->asks);
        buffer_free(&job->reports.partial);
        kept_output_close(&job->output);
    }
    record_input(job);
    job_save(job);
}

/* In a session the channels stay open for what the command has left, so the result does not wait for them. */
static void conclude_in_session(struct job *job)
{
    child_drain(&job->supervisor);
    job->lingers &= job_is_command(job);
    if (!job->lingers)
        child_destroy(&job->supervisor);
    if (!job_is_command(job))
        transfer_add_output(job->result, job->method, job->transferred);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        capture_free(&job->transferred[i]);
        job->transferred[i] = (struct capture){0};
    }
    conclude(job);
}

static void on_received(void *owner, enum child_channel channel, const char *bytes, size_t length)
{
    struct job *job = owner;
    if (channel != CHANNEL_REPORTS) {
        add_output(job, channel - CHANNEL_STDOUT, bytes, length);
        return;
    }
    rpc_lines_add_all(&job->reports, bytes, length);
    if (job_is_in_session(job) && job->result && job->state == JOB_RUNNING)
        conclude_in_session(job);
}

static void interrupt(struct job *job, const char *cause)
{
    job->result = call_store_interrupted_result(&job->service->call_store, job->id, cause);
    job->storage_error.code = 0;
}

static void on_ended(void *owner)
{
    struct job *job = owner;
    /* A supervisor that has sent its result is destroying its jail; the answer need not wait for that. */
    int status = job->result ? 0 : child_reap(&job->supervisor);
    spares_reap_later(&job->service->spares, job->supervisor.pid);
    job->supervisor.pid = 0;
    if (!job->result) {
        char cause[64];
        snprintf(cause, sizeof cause, "the call's supervisor ended with %s %d",
                 WIFSIGNALED(status) ? "signal" : "status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
        interrupt(job, cause);
    }
    conclude(job);
}

static void on_ended_in_session(void *owner)
{
    struct job *job = owner;
    if (!job->result) {
        interrupt(job, "the session's supervisor ended while the call ran");
        conclude(job);
        return;
    }
    job->lingers = false;
    json_object_clear(job->asks);
    late_finish(job);
    if (job->state == JOB_LINGERING)
        job_answer(job);
}

void job_reports_expect(struct job *job)
{
    job->supervisor = (struct service_child){.streams = job->output.limit || waiters_follow(job),
                                             .received = on_received,
                                             .ended = job_is_in_session(job) ? on_ended_in_session : on_ended,
                                             .owner = job};
    job->reports = (struct rpc_lines){.received = on_report, .owner = job};
    job->transferred[0].limit = job->transferred[1].limit = TRANSFER_OUTPUT_MAX;
}
