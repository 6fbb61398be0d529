/* Whether a call may run in the session. It can narrow the limits, and change nothing else. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/text.h"
#include "sandbox/session/session.h"

enum {
    CALLS_MAX = 1000 /* that run, or have left a process running */
};

/* Appends the dotted name of the first key in which two documents differ. */
static void add_difference(struct buffer *out, json_t *ours, json_t *theirs)
{
    for (bool has_found = true; has_found && json_is_object(ours) && json_is_object(theirs);) {
        AUTO_JSON json_t *both = json_copy(ours);
        json_object_update(both, theirs);
        has_found = false;
        for (void *at = json_object_iter(both); at && !has_found; at = json_object_iter_next(both, at)) {
            const char *key = json_object_iter_key(at);
            has_found = !json_equal(json_object_get(ours, key), json_object_get(theirs, key));
            if (!has_found)
                continue;
            buffer_printf(out, "%s%.80s", out->length ? "." : "", key);
            ours = json_object_get(ours, key);
            theirs = json_object_get(theirs, key);
        }
    }
}

static int check_policy(const struct session *session, const char *wanted, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *own = wanted ? session_policy_text(&arena, session->request.policy) : NULL;
    if (!wanted || strcmp(own, wanted) == 0)
        return 0;
    AUTO_JSON json_t *ours = json_loads(own, 0, NULL), *theirs = json_loads(wanted, 0, NULL);
    AUTO_BUFFER struct buffer key = {0};
    add_difference(&key, ours, theirs);
    return error_set(
        err, 0,
        "the session %s keeps the policy that it started with (%s), and this call asks for another, "
        "which differs in %s; name no policy to join it, or stop it first",
        session->result.session_name, session->request.policy->name, buffer_text(&key));
}

static int check_workdir(const struct session *session, const char *wanted, struct error *err)
{
    char real[PATH_MAX];
    const char *own = session->sandbox.plan.workdir;
    if (!wanted || strcmp(wanted, own) == 0 || (realpath(wanted, real) && strcmp(real, own) == 0))
        return 0;
    return error_set(err, 0, "the session %s has the workdir %s, and not %s; use another session there",
                     session->result.session_name, own, wanted);
}

static int narrow_limits(struct session_call *call, struct error *err)
{
#define LIMIT(key, member)                                                                                   \
    {                                                                                                        \
        key, &call->limits.member, call->request.options.limits.member,                                      \
            call->request.options.policy_limits.member                                                       \
    }
    const struct {
        const char *key;
        uint64_t *value, named, of_policy;
    } rows[] = {
        LIMIT("wall_time", wall_ms), LIMIT("cpu_time", cpu_ms),     LIMIT("cpus", millicpus),
        LIMIT("memory", memory),     LIMIT("processes", processes), LIMIT("open_files", open_files),
        LIMIT("disk", disk),         LIMIT("output", output),
    };
#undef LIMIT
    call->limits = call->session->request.policy->limits;
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (rows[i].named != SESSION_LIMIT_SAME && rows[i].named > *rows[i].value)
            return error_set(err, 0,
                             "limits.%s is above that of the session %s, which a later call can only lower; "
                             "stop the session, and start it with the higher limit",
                             rows[i].key, call->session->result.session_name);
        if (rows[i].named != SESSION_LIMIT_SAME)
            *rows[i].value = rows[i].named;
        else if (rows[i].of_policy != SESSION_LIMIT_SAME)
            *rows[i].value = MIN(*rows[i].value, rows[i].of_policy);
    }
    return 0;
}

static int check_request(struct session_call *call, struct error *err)
{
    const struct session *session = call->session;
    const struct session_request *request = &call->request;
    if (!session->is_built) {
        *err = session->result.error;
        return -1;
    }
    if (!request->argv.count || (request->cwd && request->cwd[0] != '/'))
        return error_set(err, 0, "the request is malformed");
    if (session->call_count > CALLS_MAX)
        return error_set(
            err, 0,
            "%d calls of the session %s are running, or have left a process running; end some, or "
            "stop the session",
            CALLS_MAX, session->result.session_name);
    if (check_policy(session, request->policy, err) < 0 || check_workdir(session, request->workdir, err) < 0)
        return -1;
    if (secret_traces_check(&session->sandbox.secrets, &request->argv, &request->env, err) < 0)
        return -1;
    secret_traces_report_changes(&session->sandbox.secrets, &request->caller_env, &call->result.notices);
    secret_traces_overwrite(&session->sandbox.secrets, &request->caller_env);
    return narrow_limits(call, err);
}

/* `approval: ask` holds for each call. */
static bool is_approved(struct session_call *call)
{
    static const char *const sources[] = {[SESSION_APPROVED_BY_FLAG] = "flag",
                                          [SESSION_APPROVED_BY_TERMINAL] = "terminal",
                                          [SESSION_APPROVED_BY_SOCKET] = "socket"};
    const struct session_options *options = &call->request.options;
    if (call->session->request.policy->approval == APPROVAL_NONE)
        return true;
    struct ask ask = {.op = "run",
                      .target = call_command_line(&call->arena, (char *const *)call->request.argv.items),
                      .rule = "approval"};
    struct decision decision = decision_of_prompt(PROMPT_NO_TERMINAL);
    if ((size_t)options->approval < COUNT(sources) && sources[options->approval])
        decision = (struct decision){true, sources[options->approval], true, options->uid};
    return decision_log(&call->events, &ask, decision) && decision.allow;
}

bool session_admit(struct session_call *call)
{
    if (check_request(call, &call->result.error) < 0)
        session_call_end(call, OUTCOME_SETUP_FAILED, SIGKILL);
    else if (!is_approved(call))
        session_call_end(call, OUTCOME_NEEDS_APPROVAL, SIGKILL);
    return !call->has_outcome;
}
