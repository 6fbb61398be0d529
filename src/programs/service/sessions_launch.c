/* Starts a session of the service. */
#include "programs/service/sessions_launch.h"

#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/db/withhold.h"
#include "programs/service/service.h"
#include "programs/service/session_store.h"
#include "programs/service/session_terms.h"
#include "sandbox/session/start.h"

void sessions_remember_variables(const struct served_session *session)
{
    struct sessions *sessions = &session->service->sessions;
    if (json_object_size(sessions->variables) >= sessions->max)
        json_object_del(sessions->variables, json_object_iter_key(json_object_iter(sessions->variables)));
    if (json_object_get(session->terms, "env") || json_object_get(session->terms, "caller_env"))
        member_put(&sessions->variables, session->name, json_incref(session->terms));
}

/* ROW is the session of this name that ended before, or NULL. */
static void choose_terms(struct served_session *session, json_t *row, const char *method, json_t *params)
{
    struct service *service = session->service;
    json_t *stored = json_object_get(row, "terms");
    json_t *remembered = row ? json_object_get(service->sessions.variables, session->name) : NULL;
    bool loses_env = !remembered && json_object_size(json_object_get(stored, "env"));
    json_object_del(stored, "env");
    json_object_del(stored, "caller_env");
    session->terms = terms_choose(&service->config, method, params, remembered ? remembered : stored);
    if (!row)
        return;
    const char *reason = member_string(row, "reason");
    loses_env &= !json_object_get(session->terms, "env");
    session->previous_reason = json_string(reason ? reason : "for a reason that could not be stored");
    session->restart =
        json_sprintf("the session %s ended %s; this is a new one, without the processes and the private "
                     "files of the last%s. "
                     "The result with the id %s says what that left",
                     session->name, json_string_value(session->previous_reason),
                     loses_env ? ", or the env of its session_open" : "", member_text(row, "id"));
}

static int record(const struct served_session *session, const char *document, uid_t uid, struct error *err)
{
    AUTO_JSON json_t *terms = withhold_params(session->terms, NULL, NULL);
    json_t *request = json_pack("{ss}", "session", session->name);
    json_object_update(request, terms);
    json_object_del(request, "fresh_inode");
    AUTO_JSON json_t *call = json_pack(
        "{ss sI sI ss ss si sb ss ss ss sO? so ss sO}", "id", session->id, "time_ms",
        (json_int_t)clock_unix_ms(), "uid", (json_int_t)uid, "method", "session_open", "fingerprint", "",
        "attempt", 1, "repeatable", false, "policy", request_policy_name(terms), "policy_sha256",
        session->policy_sha256, "document", document, "labels", json_object_get(terms, "labels"), "request",
        request, "name", session->name, "terms", terms);
    if (session_store_begin(&session->service->call_store, call, err) == 0)
        return 0;
    error_prepend(err, "the session was not started");
    return rpc_classify(err, RPC_STORAGE_FAILED);
}

/* The supervisor of a service that was killed keeps the name until the kernel has taken its jail down. */
static int start_once_free(struct session_started *out, const struct session_config *config,
                           struct error *err)
{
    enum {
        PAUSE_US = 2000,
        TRIES = 500
    };
    for (int tries = 1; session_start(out, config, err) < 0; tries++) {
        if (err->code != EEXIST || tries == TRIES)
            return -1;
        usleep(PAUSE_US);
    }
    return 0;
}

static int fork_supervisor(struct served_session *session, const struct request *jail, struct error *err)
{
    const struct service_config *config = &session->service->config;
    AUTO_ARENA struct arena arena = {0};
    const char *const label[] = {"session", session->name, NULL};
    struct call_request call = request_to_call(&arena, config, jail);
    call.argv = (char *const *)label;
    struct session_config start = {.name = session_registered_name(&arena, session->name),
                                   .request = &call,
                                   .policy_sha256 = session->policy_sha256,
                                   .has_options = true,
                                   .open_files = &config->open_files,
                                   .log = -1};
    memcpy(start.id, session->id, sizeof start.id);
    struct session_started started;
    /* Or the fork would keep its own copy of the store's cached pages for as long as it lives. */
    db_drop_cache(&session->service->call_store.db);
    if (start_once_free(&started, &start, err) < 0) {
        if (err->code == EEXIST)
            return rpc_error(err, RPC_BUSY, "busy: the last session named %s is still ending; try again",
                             session->name);
        return rpc_classify(err, RPC_INTERNAL);
    }
    json_decref(started.previous);
    session->pid = started.pid;
    return started.connection;
}

/* No request is sent until the record is stored, so a supervisor without one has run nothing. */
static int start_recorded(struct served_session *session, const struct request *jail, uid_t uid,
                          struct error *err)
{
    struct catalog_entry effective = {0};
    catalog_export(&effective, &jail->policy, json_object_get(session->terms, "env"));
    AUTO_BUFFER struct buffer document = effective.document;
    memcpy(session->policy_sha256, effective.sha256, sizeof effective.sha256);
    terms_digest_boundary(session->boundary_sha256, &session->service->config, session->terms);
    int connection = fork_supervisor(session, jail, err);
    if (connection < 0 || record(session, document.data, uid, err) == 0)
        return connection;
    close(connection);
    kill(session->pid, SIGTERM);
    spares_reap_later(&session->service->spares, session->pid);
    return -1;
}

static int check_and_start(struct served_session *session, struct request *request, const char *method,
                           json_t *params, uid_t uid, struct error *err)
{
    const struct service_config *config = &session->service->config;
    AUTO_REQUEST struct request jail = {0};
    if (request_build_session(&jail, config, session->terms, err) < 0) {
        if (session->previous_reason)
            error_append(err,
                         "what a request leaves out is as in the last session named %s, until session_close",
                         session->name);
        return -1;
    }
    session->limits = jail.policy.limits;
    if (request &&
        request_build_in_session(request, config, method, params, session->terms, &session->limits, err) < 0)
        return -1;
    return start_recorded(session, &jail, uid, err);
}

int sessions_launch(struct served_session *session, struct request *request, const char *method,
                    json_t *params, uid_t uid, struct error *err)
{
    struct service *service = session->service;
    AUTO_JSON json_t *row = NULL;
    if (session_store_find(&service->call_store, session->name, &row, err) < 0)
        return rpc_classify(err, RPC_STORAGE_FAILED);
    choose_terms(session, row, method, params);
    session->has_new_workdir =
        member_is_true(params, "fresh_workdir") && (!terms_have_fresh_workdir(session->terms) ||
                                                    access(member_text(session->terms, "workdir"), F_OK) < 0);
    if (session->has_new_workdir &&
        terms_make_workdir(session->terms, &service->config, session->id, err) < 0)
        return -1;
    int connection = check_and_start(session, request, method, params, uid, err);
    if (connection >= 0)
        json_object_del(service->sessions.variables, session->name);
    else if (session->has_new_workdir)
        rmdir(member_text(session->terms, "workdir"));
    return connection;
}
