/* Opens the server's session, notices when it is a new one, and closes it. */
#include "programs/mcp/session.h"

#include <stdlib.h>

#include "lib/base/fd.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/report.h"
#include "lib/rpc/private_service.h"
#include "programs/mcp/summary.h"

enum {
    LISTED_JOBS = 8
};

json_t *mcp_session_open_params(const struct mcp_session *session)
{
    return json_pack("{ss ss}", "session", session->name, "policy", session->backend->policy);
}

static void drop_all_jobs(struct mcp_session *session)
{
    while (session->job_count)
        job_free(&session->jobs[--session->job_count]);
    session->last_lost_number = session->last_number;
}

/* The result in the service's answer to METHOD, which says what a session has left; or NULL. Frees PARAMS. */
static json_t *fetch_end(const struct mcp_session *session, const char *method, json_t *params)
{
    AUTO_FD int socket = private_service_connect(session->backend->handle, ERROR_IGNORED);
    AUTO_JSON json_t *message = socket < 0 ? NULL : rpc_call(socket, method, params, NULL, NULL);
    json_decref(params);
    json_t *end = json_object_get(rpc_unpack_reply(message).result, "result");
    return json_is_object(end) ? json_incref(end) : NULL;
}

static void report_end(const struct mcp_session *session, const json_t *end)
{
    if (!end) {
        cli_print("the session %s was killed, with what it had in its private directories", session->name);
        return;
    }
    AUTO_ARENA struct arena arena = {0};
    struct result result = result_from_json(&arena, end);
    report_result(&result, false);
}

/* What the old session has left is for both the user and the model to know, so it is added to EFFECTS too. */
static void note_restart(struct mcp_session *session, const json_t *opened, struct buffer *effects)
{
    session->restarts++;
    drop_all_jobs(session);
    AUTO_JSON json_t *end = fetch_end(session, "get", json_pack("{ss}", "id", session->id));
    const json_t *notices = json_object_get(opened, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++)
        cli_print("note: %s", member_text(json_array_get(notices, i), "message"));
    report_end(session, end);
    summary_add_effects(effects, opened);
    summary_add_effects(effects, end);
}

/* A command that was meant for another directory, or relies on a variable, could do harm. So none is run. */
bool mcp_session_check_opened(struct mcp_session *session, const struct rpc_reply *reply, unsigned restarts,
                              struct buffer *problem)
{
    if (reply->error) {
        buffer_printf(problem, "The jail could not be started: %s", reply->reason);
        return false;
    }
    AUTO_BUFFER struct buffer effects = {0};
    if (*session->id && !member_is(reply->result, "id", session->id))
        note_restart(session, reply->result, &effects);
    snprintf(session->id, sizeof session->id, "%s", member_text(reply->result, "id"));
    if (restarts == session->restarts)
        return true;
    buffer_add_text(
        problem,
        "This call was not carried out (session_restarted): the jail had ended, and this is a new one. The "
        "shell's directory and variables, all jobs, and the files in /tmp and the home are gone. "
        "Set up again what you need, and repeat the call.");
    buffer_add_text(problem, buffer_text(&effects));
    return false;
}

void mcp_session_add_params(const struct mcp_session *session, json_t *params)
{
    json_object_update_new(params, json_pack("{ss ss}", "session", session->name, "session_id", session->id));
}

void mcp_session_close(struct mcp_session *session)
{
    if (*session->id) {
        AUTO_JSON json_t *end =
            fetch_end(session, "session_close", json_pack("{ss}", "session", session->name));
        report_end(session, end);
    }
    drop_all_jobs(session);
    free(session->jobs);
}

unsigned mcp_session_add_job(struct mcp_session *session, struct mcp_job *job)
{
    job->number = ++session->last_number;
    session->jobs = memory_resize(session->jobs, (session->job_count + 1) * sizeof *job);
    job_copy(&session->jobs[session->job_count++], job);
    return job->number;
}

struct mcp_job *mcp_session_job(const struct mcp_session *session, unsigned number)
{
    for (size_t i = 0; i < session->job_count; i++)
        if (session->jobs[i].number == number)
            return &session->jobs[i];
    return NULL;
}

static void add_latest_jobs(struct buffer *out, const struct mcp_session *session)
{
    buffer_add_text(out, session->job_count ? "The latest jobs:" : "There are no jobs.");
    for (size_t i = 0; i < session->job_count && i < LISTED_JOBS; i++) {
        const struct mcp_job *job = &session->jobs[session->job_count - 1 - i];
        buffer_printf(out, "\n- %u: ", job->number);
        text_add_printable(out, job->command);
    }
}

struct mcp_job *mcp_session_find_job(const struct mcp_session *session, const json_t *arguments,
                                     struct error *err)
{
    double given = json_number_value(json_object_get(arguments, "job"));
    unsigned number = given <= session->last_number ? (unsigned)given : 0;
    const char *why = "has ended, and you have read all of it";
    if (!number || number < given)
        why = "does not exist";
    else if (mcp_session_job(session, number))
        return mcp_session_job(session, number);
    else if (number <= session->last_lost_number)
        why = "is gone, with the jail that it ran in";
    AUTO_BUFFER struct buffer others = {0};
    add_latest_jobs(&others, session);
    error_format(err, 0, "Job %g %s. %s", given, why, others.data);
    return NULL;
}

void mcp_session_drop_job(struct mcp_session *session, unsigned number)
{
    struct mcp_job *job = mcp_session_job(session, number);
    if (!job)
        return;
    job_free(job);
    session->job_count--;
    memmove(job, job + 1, (size_t)(session->jobs + session->job_count - job) * sizeof *job);
}
